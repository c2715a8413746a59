/*
 * Starts dynamic background workers. PostgreSQL restarts none of them, because our tables record
 * what is left to do.
 */
#ifndef TIDEMARK_BGWORKER_LAUNCH_H
#define TIDEMARK_BGWORKER_LAUNCH_H

#include "postmaster/bgworker.h"

typedef struct WorkerSpec
{
	const char *type;     /* its backend_type in pg_stat_activity */
	const char *function; /* PGDLLEXPORT void function(Datum), which calls worker_begin() first */
	Oid database;         /* InvalidOid for this one */
	Oid role;             /* InvalidOid for the bootstrap superuser */
	int64 argument;
} WorkerSpec;

/*
 * Start a worker, and return its handle, allocated in memory. Returns NULL if all of
 * max_worker_processes are in use. Our latch is set when the worker exits.
 */
extern BackgroundWorkerHandle *worker_launch(const WorkerSpec *spec, MemoryContext memory);

/* Start a worker that nobody waits for. Returns false if no process is free, and never raises. */
extern bool worker_launch_detached(const WorkerSpec *spec);

/* How many of max_worker_processes are free. A worker counts only once it has connected. */
extern int worker_free_processes(void);

/* Whether the worker is running, or has yet to start. */
extern bool worker_is_alive(BackgroundWorkerHandle *handle);

/* In a new worker: connect, switch to a lasting memory context, and return the spec's argument. */
extern int64 worker_begin(void);

/* Raise if a worker could not connect to this database as the role. */
extern void worker_check_role(Oid role, const char *job_name);

/* The same, but return the error, or NULL. */
extern ErrorData *worker_try_role(Oid role, const char *job_name);

/* Terminate all of tidemark's workers in this database, without waiting for them. */
extern void worker_terminate_all(void);

/* In wake.c: */

#define DISPATCHER_LOCK "dispatcher"

/* Wake the dispatcher, or start it. Returns false if no worker process is free. */
extern bool dispatcher_wake(void);

/* Describes the dispatcher of a database, or with InvalidOid of this one. */
extern WorkerSpec dispatcher_spec(Oid database);

/* In a dispatcher that is exiting: start another, which waits a second before it takes over. */
extern void dispatcher_restart(void);

/* Wake the dispatcher when this transaction commits, and not at all if it rolls back. */
extern void dispatcher_wake_at_commit(void);

/* In launcher.c: register the worker that wakes each database's dispatcher after a restart. */
extern void launcher_register(void);

/* In cross_db_call.c: */

/*
 * Send a request to a new worker in the database, wait for it, and raise its error if it had one.
 * function names the worker's entry point, which must call cross_db_serve().
 */
extern void cross_db_call(Oid database, const char *function, const char *request);

/* In the worker: pass the request to serve in a transaction, and report the outcome. */
extern void cross_db_serve(void (*serve)(const char *request));

#endif
