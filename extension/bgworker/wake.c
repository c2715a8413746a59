/* Wakes the dispatcher: the one worker of each database that starts the others. */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "storage/proc.h"
#include "storage/procarray.h"

#include "base/lock.h"
#include "bgworker/launch.h"

/* Time for the old dispatcher to exit, and for a DROP EXTENSION that ended it to take its locks. */
#define RESTART_DELAY_MS 1000

static bool wake_at_commit = false;

WorkerSpec
dispatcher_spec(Oid database)
{
	return (WorkerSpec){"tidemark dispatcher", "tidemark_dispatcher_main", .database = database};
}

bool
dispatcher_wake(void)
{
	WorkerSpec spec = dispatcher_spec(InvalidOid);
	int pid = lock_holder(LOCK_SERVICE, DISPATCHER_LOCK);
	PGPROC *process = pid > 0 ? BackendPidGetProc(pid) : NULL;

	if (process)
		SetLatch(&process->procLatch);
	return process || RecoveryInProgress() || worker_launch_detached(&spec);
}

/* If the database is being dropped or copied, the new one cannot connect until that has ended. */
void
dispatcher_restart(void)
{
	WorkerSpec spec = dispatcher_spec(InvalidOid);

	spec.argument = RESTART_DELAY_MS;
	(void) worker_launch_detached(&spec);
}

static void
on_transaction_end(XactEvent event, void *argument)
{
	if (event == XACT_EVENT_COMMIT && wake_at_commit && !dispatcher_wake())
		ereport(WARNING, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
		        errmsg("tidemark's background work is put off, as no worker process is free"),
		        errdetail("It is taken up at the next start(), wait() or housekeep()."),
		        errhint("Raise max_worker_processes."));
	if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT || event == XACT_EVENT_PREPARE)
		wake_at_commit = false;
}

void
dispatcher_wake_at_commit(void)
{
	static bool registered = false;

	if (!registered)
		RegisterXactCallback(on_transaction_end, NULL);
	registered = true;
	wake_at_commit = true;
}
