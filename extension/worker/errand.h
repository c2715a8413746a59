/* One transaction in another database, done by a worker as a superuser while we wait. */
#ifndef TIDEMARK_ERRAND_H
#define TIDEMARK_ERRAND_H

/* Raises the errand's error. function is a worker's entry point that calls errand_serve(). */
extern void errand_run(Oid database, const char *function, const char *request);

extern void errand_serve(void (*serve)(const char *request));

#endif
