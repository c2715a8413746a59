/*
 * The dispatcher: the one background worker of each database that starts the others. It performs
 * each of its tasks in turn, sleeps until one is due or it is woken, and exits when nothing is left
 * to do.
 *
 * No wake-up is lost. A process that commits work then looks at the dispatcher's lock, and starts a
 * dispatcher if it is free. A dispatcher that is about to exit releases the lock, and then looks
 * for work once more. So at least one of the two sees the other.
 */
#include "postgres.h"

#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "postmaster/interrupt.h"
#include "storage/latch.h"
#include "storage/lock.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/wait_event.h"

#include "alert/alert.h"
#include "base/lock.h"
#include "base/xact.h"
#include "bgworker/launch.h"
#include "catalog/catalog.h"
#include "worker/dispatcher.h"

#define SHORTEST_PAUSE_MS 50
#define NAP_MS 1000
#define LONGEST_PAUSE_MS 60000

PG_FUNCTION_INFO_V1(tidemark_housekeep);
PGDLLEXPORT void tidemark_dispatcher_main(Datum argument);

static const Task *const tasks[] = {&run_workers_task, &stale_task, &sender_task, &pollers_task,
                                    &housekeeping_task};

/* tidemark.housekeep(), which pg_cron calls each minute: wake the dispatcher. */
Datum
tidemark_housekeep(PG_FUNCTION_ARGS)
{
	dispatcher_wake_at_commit();
	PG_RETURN_VOID();
}

/*
 * Whether a command is waiting for us to leave this database. DROP DATABASE and CREATE DATABASE ...
 * TEMPLATE lock the database, and then wait for its sessions to end.
 */
static bool
database_is_locked(void)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, InvalidOid, DatabaseRelationId, MyDatabaseId, 0);
	if (LockAcquire(&tag, RowExclusiveLock, true, true) == LOCKACQUIRE_NOT_AVAIL)
		return true;
	(void) LockRelease(&tag, RowExclusiveLock, true);
	return false;
}

/* Call work with the argument in a transaction of its own. Returns false if it has failed. */
static bool
in_transaction(void (*work)(void *), void *argument)
{
	bool succeeded;

	xact_enter(XACT_WORKER);
	xact_declare_passive();
	succeeded = !OidIsValid(catalog_table("sync_job")) || task_try(work, argument);
	xact_leave();
	MemoryContextReset(CurrentMemoryContext);
	return succeeded;
}

static void
perform_tasks(void)
{
	Assert(lock_is_mine(LOCK_SERVICE, DISPATCHER_LOCK));
	for (size_t i = 0; i < lengthof(tasks); i++)
		(void) in_transaction(tasks[i]->perform, NULL);
}

/* Set a long to the time until the next task is due, if any is. */
static void
find_next_due(void *argument)
{
	long *earliest = argument;

	for (size_t i = 0; i < lengthof(tasks); i++)
	{
		long due_ms = tasks[i]->due_in();

		if (due_ms != NEVER_DUE && (*earliest == NEVER_DUE || due_ms < *earliest))
			*earliest = due_ms;
	}
}

/*
 * Return the time until the next task is due, or NEVER_DUE. Ask only when all have been performed:
 * one that waits for a lock or a worker resets the latch, and so may swallow a wake-up.
 */
static long
next_due(void)
{
	long due_ms = NEVER_DUE;

	return in_transaction(find_next_due, &due_ms) ? due_ms : NAP_MS;
}

/* Sleep until the time is up or we are woken. Returns false if the dispatcher must exit. */
static bool
pause_for(long milliseconds)
{
	long left = Max(Min(milliseconds, LONGEST_PAUSE_MS), SHORTEST_PAUSE_MS);
	int events = WL_TIMEOUT;

	for (; left > 0 && !(events & WL_LATCH_SET); left -= NAP_MS)
	{
		events = WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
		                   Min(left, NAP_MS), PG_WAIT_EXTENSION);
		CHECK_FOR_INTERRUPTS();
		if (database_is_locked())
			return false;
	}
	ResetLatch(MyLatch);
	if (ConfigReloadPending)
	{
		ConfigReloadPending = false;
		ProcessConfigFile(PGC_SIGHUP);
	}
	return true;
}

/*
 * The dispatcher's entry point. Its argument is a delay in milliseconds. It exits at once if
 * another dispatcher holds the lock.
 */
void
tidemark_dispatcher_main(Datum argument)
{
	xact_sleep(worker_begin());

	/* A row that someone has locked must not hold up the other tasks. See task_try(). */
	SetConfigOption("lock_timeout", "200ms", PGC_SUSET, PGC_S_SESSION);

	while (lock_try(LOCK_SERVICE, DISPATCHER_LOCK, FOR_SESSION))
	{
		long due_ms;

		for (perform_tasks(); (due_ms = next_due()) != NEVER_DUE; perform_tasks())
		{
			if (!pause_for(due_ms))
				return;
		}
		lock_release(LOCK_SERVICE, DISPATCHER_LOCK);
		if (next_due() == NEVER_DUE)
			return;
	}
}
