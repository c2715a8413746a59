/*
 * Transactions of a run, wherever it executes: in CALL, in a worker, or inside the caller's own
 * transaction block.
 *
 * Between xact_enter() and xact_leave() a subtransaction and a snapshot are always open. So any
 * error can be caught by PG_CATCH, even around commits, and xact_rollback() makes the session
 * usable again. Each function here leaves CurrentMemoryContext as it found it.
 */
#ifndef TIDEMARK_XACT_H
#define TIDEMARK_XACT_H

#include "nodes/nodes.h"

typedef enum XactMode
{
	XACT_PROCEDURE, /* a top-level CALL */
	XACT_WORKER,    /* a background worker */
	XACT_CALLER     /* the caller's transaction, which we cannot end */
} XactMode;

extern void xact_enter(XactMode mode);
extern void xact_leave(void);
extern XactMode xact_mode(void);

/*
 * Enters, calls work, and leaves; on an error it undoes what is not committed, and raises. Use it
 * anywhere but in a worker: an error that skips xact_leave() leaves the session in a
 * subtransaction.
 */
extern void xact_run(XactMode mode, void (*work)(void *), void *argument);

/* The mode for a procedure that was called with this fcinfo->context. */
extern XactMode xact_mode_of_call(Node *call_context);

/* Calls apply now and in each later transaction. Its xact_set() lasts until leaving. */
extern void xact_use_settings(void (*apply)(const void *), const void *argument);

/* Sets a server setting until its nesting level ends. NULL stands for the session's default. */
extern void xact_set(const char *name, const char *value);

/* Both begin a new READ COMMITTED transaction. Under XACT_CALLER they end only a subtransaction. */
extern void xact_commit(void);
extern void xact_rollback(void);

/* Whatever synchronous_commit says, for what another server or a file is about to rely on. */
extern void xact_commit_to_disk(void);

/* Runs work in a subtransaction. Returns NULL, or its error once undone. Raises a cancel. */
extern ErrorData *xact_try(void (*work)(void *), void *argument);

/*
 * Declares that this transaction will write no user's rows, so that jobs that read this database
 * need not hold their checkpoints back for it. They see it in pg_locks, as the shared advisory lock
 * (PASSIVE_LOCK_CLASS, 0). Does nothing under XACT_CALLER.
 */
#define PASSIVE_LOCK_CLASS 1953064037
extern void xact_declare_passive(void);

/* The same, for a caller who knows that the statement around it is the whole transaction. */
extern void xact_declare_statement_passive(void);

/* Sleeps, and can be cancelled. */
extern void xact_sleep(long milliseconds);

#endif
