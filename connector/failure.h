#ifndef TIDEMARK_FAILURE_H
#define TIDEMARK_FAILURE_H

/* Sends the failure that a driver reported, and forgets it. */
extern void failure_send(void);

#endif
