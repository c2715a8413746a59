/*
 * Exclusive locks on names, within this database.
 *
 * They are how tidemark's processes find each other, so it needs no shared_preload_libraries, and a
 * process that dies leaves nothing behind. pg_locks shows them as advisory locks whose objsubid is
 * the LockKind. SQL's advisory lock functions cannot take such locks.
 */
#ifndef TIDEMARK_LOCK_H
#define TIDEMARK_LOCK_H

#include "base/list.h"

typedef enum LockKind
{
	LOCK_CHECKPOINT = 29801, /* held by a run, or by an edit of the checkpoint */
	LOCK_JOB,                /* held by the process that runs the job, for just that long */
	LOCK_DEFINITION,         /* orders edits of jobs that must agree with one another */
	LOCK_SERVICE,            /* held by a worker of which a database has only one */
	LOCK_WORKER,             /* held by every worker, on a name of its own */
	LOCK_BOARD /* held by the dispatcher, on the number of the pollers' shared memory */
} LockKind;

typedef enum LockSpan
{
	FOR_TRANSACTION,
	FOR_SESSION
} LockSpan;

/* Wait for the lock. */
extern void lock_take(LockKind kind, const char *name, LockSpan span);

/* Take the lock if it is free, and return whether it was taken. */
extern bool lock_try(LockKind kind, const char *name, LockSpan span);

/* Wait up to so long for the lock, for this transaction, and return whether it was taken. */
extern bool lock_take_within(LockKind kind, const char *name, int milliseconds);

/* Release a lock that was taken FOR_SESSION, if it is still held. */
extern void lock_release(LockKind kind, const char *name);

/* Whether this process holds the lock. */
extern bool lock_is_mine(LockKind kind, const char *name);

/* Return the PID that holds the lock: 0 if none does, or -1 for a prepared transaction. */
extern int lock_holder(LockKind kind, const char *name);

/* Return the holders of all locks of a kind, as a list of such PIDs. */
extern List *lock_holders(LockKind kind);

/* Take or release a session's lock on a number, so that other processes can read that number. */
extern void lock_publish(LockKind kind, uint32 number);
extern void lock_withdraw(LockKind kind, uint32 number);

/* Return the number that some process has published, or 0. */
extern uint32 lock_published(LockKind kind);

#endif
