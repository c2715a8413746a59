/*
 * The dispatcher's task that starts a worker for each queued run, and those workers' entry point.
 */
#include "postgres.h"

#include "tcop/tcopprot.h"
#include "utils/backend_status.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "base/config.h"
#include "base/lock.h"
#include "bgworker/launch.h"
#include "catalog/catalog.h"
#include "job/kind.h"
#include "mirror/mirror.h"
#include "run/record.h"
#include "schedule/cron.h"
#include "sync/parallel.h"
#include "worker/dispatcher.h"

/* How often to look for runs that other processes have ended. Our own workers wake us on exit. */
#define QUEUED_POLL_MS 200
#define RUNNING_POLL_MS 1000

#define LOG_INTERVAL_MS 60000

PGDLLEXPORT void tidemark_run_main(Datum argument);
PGDLLEXPORT void tidemark_writer_main(Datum argument);

/* A worker that this dispatcher has started. */
typedef struct RunWorker
{
	int64 run_id;
	char *checkpoint_key;
	BackgroundWorkerHandle *handle;
} RunWorker;

/* A run that is queued or running. */
typedef struct OpenRun
{
	int64 id;
	const char *job_name;
	const char *checkpoint_key;
	Oid owner;
	int pid;
	bool queued;
	bool in_worker; /* it was not started by CALL in someone's session */
} OpenRun;

static List *launched = NIL; /* of RunWorker, in TopMemoryContext */

/*
 * The entry point of a run's worker. It executes one run and exits, so that nothing which a job
 * does to its session can affect the next.
 */
void
tidemark_run_main(Datum argument)
{
	int64 run_id = worker_begin();
	TextResult *run;

	debug_query_string = psprintf("tidemark run " INT64_FORMAT, run_id);
	xact_enter(XACT_WORKER);
	pgstat_report_activity(STATE_RUNNING, debug_query_string);
	run = catalog_query("SELECT job_name FROM tidemark.sync_run WHERE id = $1::bigint", 1,
	                    int_text(run_id));
	xact_leave();
	if (run->nrows > 0)
		(void) run_execute(result_text(run, 0, 0), false, run_id, XACT_WORKER, job_attempt);
}

/* The entry point of a run's parallel writer. */
void
tidemark_writer_main(Datum argument)
{
	parallel_write(mirror_apply_to_member);
}

/*
 * Return a list of OpenRun, those that have waited longest first. Of a job's queued runs only the
 * last is listed, since the others are merged into it when it starts.
 */
static List *
open_runs(void)
{
	TextResult *rows = catalog_query(
	    "SELECT id, name, coalesce(checkpoint_key, name), owner::oid, pid, status = 'queued',"
	    "  started_by <> 'run' "
	    "FROM (SELECT min(id) AS first, max(id) AS id FROM tidemark.sync_run"
	    "  WHERE status = 'queued' OR status = 'running' GROUP BY job_name, status) AS open "
	    "JOIN tidemark.sync_run USING (id) JOIN tidemark.sync_job ON name = job_name ORDER BY first",
	    0);
	List *runs = NIL;

	for (int i = 0; i < rows->nrows; i++)
	{
		OpenRun *run = palloc(sizeof(OpenRun));

		*run = (OpenRun){result_int(rows, i, 0), result_text(rows, i, 1), result_text(rows, i, 2),
		                 result_int(rows, i, 3), result_int(rows, i, 4),  result_bool(rows, i, 5),
		                 result_bool(rows, i, 6)};
		runs = lappend(runs, run);
	}
	return runs;
}

/* Whether one of our workers has this run, or another on the same checkpoint. */
static bool
has_worker(const OpenRun *run)
{
	foreach_ptr (RunWorker, worker, launched)
		if (worker->run_id == run->id || strcmp(worker->checkpoint_key, run->checkpoint_key) == 0)
			return true;
	return false;
}

/* Whether a worker has been launched for this very run. */
static bool
is_starting(const OpenRun *run)
{
	foreach_ptr (RunWorker, worker, launched)
		if (worker->run_id == run->id)
			return true;
	return false;
}

/* Fail the run of a worker that has exited, if that run is still queued. */
static void
fail_if_never_begun(void *argument)
{
	static const Outcome never_started = {"failed", "53000",
	                                      "the run's worker ended before it began",
	                                      .hint = "The server log gives the cause."};

	(void) record_end(((const RunWorker *) argument)->run_id, "queued", &never_started);
}

/* Remove the workers that have exited from the list. */
static void
forget_ended_workers(void)
{
	ListCell *cell;

	foreach (cell, launched)
	{
		RunWorker *worker = lfirst(cell);

		if (worker_is_alive(worker->handle))
			continue;
		(void) task_try(fail_if_never_begun, worker);
		launched = foreach_delete_current(launched, cell);
		pfree(worker->handle);
		pfree(worker->checkpoint_key);
		pfree(worker);
	}
}

/* Fail a running run if its process is gone. */
static void
end_if_orphan(void *argument)
{
	const OpenRun *run = argument;

	if (record_is_orphan(run->id, run->job_name, run->pid))
		record_end_orphan(run->id);
}

/* Whether the run's owner can have a worker. If not, the run is failed. */
static bool
may_launch(OpenRun *run)
{
	ErrorData *error = worker_try_role(run->owner, run->job_name);

	if (error)
	{
		Outcome outcome = outcome_of_error(error);

		(void) record_end(run->id, "queued", &outcome);
	}
	return error == NULL;
}

/* Start a worker for the run. Returns false if no worker process is free. */
static bool
launch(const OpenRun *run)
{
	MemoryContext context = MemoryContextSwitchTo(TopMemoryContext);
	BackgroundWorkerHandle *handle = worker_launch(&(WorkerSpec){.type = "tidemark worker",
	                                                             .function = "tidemark_run_main",
	                                                             .role = run->owner,
	                                                             .argument = run->id},
	                                               TopMemoryContext);

	Assert(run->queued && !has_worker(run));
	if (handle)
	{
		RunWorker *worker = palloc(sizeof(RunWorker));

		*worker = (RunWorker){run->id, pstrdup(run->checkpoint_key), handle};
		launched = lappend(launched, worker);
	}
	MemoryContextSwitchTo(context);
	return handle != NULL;
}

/* Log that runs are waiting for a process, at most once a minute. */
static void
log_no_free_process(void)
{
	static TimestampTz logged_at = 0;
	TimestampTz now = GetCurrentTimestamp();

	if (!TimestampDifferenceExceeds(logged_at, now, LOG_INTERVAL_MS))
		return;
	logged_at = now;
	ereport(LOG, errmsg("tidemark runs are waiting, as no worker process is free"),
	        errhint("Raise max_worker_processes."));
}

/* Fail the runs whose process is gone, and start queued ones up to tidemark.max_workers. */
static void
perform(void *unused)
{
	List *runs;
	int busy;
	int spare = worker_free_processes();

	forget_ended_workers();
	runs = open_runs();
	busy = list_length(launched);
	foreach_ptr (OpenRun, run, runs)
	{
		if (run->queued || has_worker(run))
			continue;
		(void) task_try(end_if_orphan, run);

		/* A worker that an earlier dispatcher started counts against the limit too. */
		busy += run->in_worker;
	}
	foreach_ptr (OpenRun, run, runs)
		spare -= run->queued && is_starting(run);
	foreach_ptr (OpenRun, run, runs)
	{
		if (busy >= config_max_workers)
			break;
		if (!run->queued || has_worker(run) ||
		    lock_holder(LOCK_CHECKPOINT, run->checkpoint_key) != 0 || !may_launch(run))
			continue;

		/* While some run makes progress, the last process is left to pg_cron. */
		if ((busy > 0 && spare <= 1 && cron_uses_workers()) || !launch(run))
		{
			log_no_free_process();
			break;
		}
		busy++;
		spare--;
	}
}

static long
due_in(void)
{
	TextResult *any =
	    catalog_query("SELECT EXISTS (SELECT FROM tidemark.sync_run WHERE status = 'queued'),"
	                  "  EXISTS (SELECT FROM tidemark.sync_run WHERE status = 'running')",
	                  0);

	if (result_bool(any, 0, 0))
		return QUEUED_POLL_MS;
	return result_bool(any, 0, 1) ? RUNNING_POLL_MS : NEVER_DUE;
}

const Task run_workers_task = {perform, due_in};
