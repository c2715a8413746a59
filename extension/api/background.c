/* The SQL functions for background runs: start(), wait() and cancel(). */
#include "postgres.h"

#include <signal.h>

#include "access/xact.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "tcop/pquery.h"
#include "utils/timestamp.h"

#include "api/background.h"
#include "base/arguments.h"
#include "base/lock.h"
#include "base/memory.h"
#include "bgworker/board.h"
#include "bgworker/launch.h"
#include "catalog/catalog.h"
#include "run/record.h"

#define FIRST_POLL_MS 5
#define LAST_POLL_MS 100
#define POLLS_PER_WAKE 10

/* stop_poll() lets a poll end by itself for this long, and gives up after the second. */
#define STOP_GRACE_MS 250
#define STOP_PATIENCE_MS 5000

PG_FUNCTION_INFO_V1(tidemark_start);
PG_FUNCTION_INFO_V1(tidemark_wait);
PG_FUNCTION_INFO_V1(tidemark_cancel);
PG_FUNCTION_INFO_V1(tidemark_poll_status);
PG_FUNCTION_INFO_V1(tidemark_run_is_orphan);

/* Whether we are called by a plain SELECT that is its own transaction, and not by a function. */
static bool
is_lone_select(void)
{
	return !IsTransactionBlock() && !error_context_stack && ActivePortal &&
	       ActivePortal->strategy == PORTAL_ONE_SELECT &&
	       !TransactionIdIsValid(GetTopTransactionIdIfAny());
}

/* Queue a run and return its id. Raises if the job's owner cannot have a worker. */
static int64
start(const Job *job, bool force, Sharing sharing)
{
	worker_check_role(job->owner, job->name);
	return record_queue(job->name, force, "start", sharing);
}

Datum
tidemark_start(PG_FUNCTION_ARGS)
{
	Job *job = job_load_runnable(required_text(fcinfo, 0, "name"));

	PreventCommandIfReadOnly("tidemark.start()");
	PG_RETURN_INT64(
	    start(job, optional_flag(fcinfo, 1), is_lone_select() ? SHARE_ANY_RUN : SHARE_OWN_RUN));
}

/* Return the status that the run ended in. If it has not ended, report progress and return NULL. */
static const char *
poll_run(int64 run_id, const char *job_name, Meter *meter)
{
	TextResult *run = catalog_query_latest(
	    "SELECT status, finished_at IS NOT NULL, rows_read, coalesce(rows_expected, -1) "
	    "FROM tidemark.sync_job LEFT JOIN tidemark.sync_run ON id = $1::bigint WHERE name = $2",
	    2, int_text(run_id), job_name);

	/* No row means that the job was dropped. No record means that a poll found nothing to do. */
	if (run->nrows == 0)
		return "cancelled";
	if (!result_text(run, 0, 0))
		return "succeeded";
	if (result_bool(run, 0, 1))
		return result_text(run, 0, 0);

	if (strcmp(result_text(run, 0, 0), "queued") == 0)
		*meter = meter_begin();
	(void) meter_report(meter, job_name, result_int(run, 0, 2), result_int(run, 0, 3));
	return NULL;
}

/*
 * Wait for the run to end, and return its status. With between_commits, commit before each sleep,
 * so that the wait holds no old snapshot.
 */
static char *
await(int64 run_id, const char *job_name, bool between_commits)
{
	MemoryContext scratch = memory_create("tidemark wait");
	MemoryContext context = MemoryContextSwitchTo(scratch);
	Meter meter = meter_begin();
	const char *status;

	for (int64 polls = 1; !(status = poll_run(run_id, job_name, &meter)); polls++)
	{
		/* After a restart no dispatcher may be running, to start the run or see that it died. */
		if (polls % POLLS_PER_WAKE == 0)
			(void) dispatcher_wake();
		if (between_commits)
		{
			xact_commit();
			xact_declare_passive();
		}
		xact_sleep(Min(FIRST_POLL_MS * polls, LAST_POLL_MS));
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(context);
	status = pstrdup(status);
	MemoryContextDelete(scratch);
	return unconstify(char *, status);
}

/* tidemark.wait(): wait for a run to end, and return its status. */
Datum
tidemark_wait(PG_FUNCTION_ARGS)
{
	int64 run_id = DatumGetInt64(required_argument(fcinfo, 0, "run_id"));
	TextResult *run = catalog_query_latest(
	    "SELECT job_name, xmin, finished_at IS NULL FROM tidemark.sync_run WHERE id = $1::bigint",
	    1, int_text(run_id));
	Job *job;

	if (run->nrows == 0 &&
	    catalog_query_latest(
	        "SELECT FROM tidemark.sync_job_state WHERE $1::bigint = ANY (quiet_runs)", 1,
	        int_text(run_id))
	            ->nrows > 0)
		PG_RETURN_TEXT_P(cstring_to_text("succeeded"));
	if (run->nrows == 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
		        errmsg("run " INT64_FORMAT " does not exist", run_id));
	job = job_load(result_text(run, 0, 0));
	if (TransactionIdIsCurrentTransactionId(result_int(run, 0, 1)) ||
	    (result_bool(run, 0, 2) && lock_is_mine(LOCK_CHECKPOINT, job->checkpoint_key)))
		ereport(
		    ERROR, errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
		    errmsg("cannot wait for run " INT64_FORMAT " before this transaction commits", run_id),
		    errdetail("A worker sees only what is committed."),
		    errhint("Commit after tidemark.start(), then wait; or use CALL tidemark.run()."));
	if (is_lone_select())
		xact_declare_statement_passive();
	PG_RETURN_TEXT_P(cstring_to_text(await(run_id, job->name, false)));
}

/* Cancel a run if it is still queued, and return whether it was. */
static bool
cancel_queued(int64 run_id)
{
	static const Outcome cancelled = {"cancelled", "57014", .error = "cancelled before it began"};

	return record_end(run_id, "queued", &cancelled);
}

/* Send a cancel to the process that runs the job, and return whether there is one. */
static bool
cancel_running(const char *job_name)
{
	int pid = lock_holder(LOCK_JOB, job_name);

	return pid > 0 && kill(pid, SIGINT) == 0;
}

void
stop_poll(const Job *job)
{
	for (int waited = 0; waited < STOP_PATIENCE_MS; waited += STOP_GRACE_MS)
	{
		if (lock_take_within(LOCK_CHECKPOINT, job->checkpoint_key, STOP_GRACE_MS))
			return;
		if (board_status(job->name).is_being_polled)
			(void) cancel_running(job->name);
	}
}

Datum
tidemark_poll_status(PG_FUNCTION_ARGS)
{
	PollStatus status = board_status(required_text(fcinfo, 0, "job_name"));
	Datum values[] = {TimestampTzGetDatum(status.polled_at), BoolGetDatum(status.is_being_polled),
	                  TimestampTzGetDatum(status.since)};
	bool nulls[lengthof(values)] = {0};
	TupleDesc columns;

	if (!status.is_listed)
		PG_RETURN_NULL();
	(void) get_call_result_type(fcinfo, NULL, &columns);
	return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(columns), values, nulls));
}

/* tidemark.cancel(): cancel a job's queued and running runs, and return whether it had any. */
Datum
tidemark_cancel(PG_FUNCTION_ARGS)
{
	Job *job = job_load_runnable(required_text(fcinfo, 0, "name"));
	TextResult *queued = catalog_query(
	    "SELECT id FROM tidemark.sync_run WHERE job_name = $1 AND status = 'queued' AND pid IS NULL",
	    1, job->name);
	bool found = false;

	for (int row = 0; row < queued->nrows; row++)
		found |= cancel_queued(result_int(queued, row, 0));
	if (job_is_polled(job))
		ereport(NOTICE, errmsg("job \"%s\" has a poll_interval, and will poll again", job->name),
		        errhint("To stop it, set its enabled to false in tidemark.sync_job."));
	PG_RETURN_BOOL(cancel_running(job->name) || found);
}

/* Whether a running run has lost its process. If so, wake the dispatcher to record its failure. */
Datum
tidemark_run_is_orphan(PG_FUNCTION_ARGS)
{
	bool orphan = record_is_orphan(PG_GETARG_INT64(0), required_text(fcinfo, 1, "job_name"),
	                               PG_GETARG_INT32(2));

	if (orphan)
		(void) dispatcher_wake();
	PG_RETURN_BOOL(orphan);
}

/* Wait for the run. If the wait ends in an error, such as Ctrl-C, cancel the run too. */
static void
await_or_cancel(void *argument)
{
	int64 run_id = ((const Run *) argument)->id;
	const char *job_name = ((const Run *) argument)->job->name;
	MemoryContext context = CurrentMemoryContext;

	xact_commit();
	PG_TRY();
	{
		(void) await(run_id, job_name, true);
	}
	PG_CATCH();
	{
		ErrorData *error;

		/* PostgreSQL signals a cancel twice. The second must not stop us passing on the first. */
		HOLD_CANCEL_INTERRUPTS();
		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();
		xact_rollback();
		if (!cancel_queued(run_id) &&
		    catalog_exists(
		        "SELECT FROM tidemark.sync_run WHERE id = $1::bigint AND status = 'running'", 1,
		        int_text(run_id)))
			(void) cancel_running(job_name);
		xact_commit();
		QueryCancelPending = false;
		RESUME_CANCEL_INTERRUPTS();
		ReThrowError(error);
	}
	PG_END_TRY();
}

/* Raise a finished run's warnings and error in this session. */
static void
repeat_messages(int64 run_id, const char *job_name)
{
	TextResult *warnings =
	    catalog_query("SELECT unnest(warnings) FROM tidemark.sync_run WHERE id = $1::bigint", 1,
	                  int_text(run_id));
	TextResult *failure = catalog_query("SELECT sqlstate, error, error_hint FROM tidemark.sync_run "
	                                    "WHERE id = $1::bigint AND status <> 'succeeded'",
	                                    1, int_text(run_id));
	const char *code, *hint;

	for (int row = 0; row < warnings->nrows; row++)
		ereport(WARNING, errmsg("%s", result_text(warnings, row, 0)));
	if (failure->nrows == 0)
		return;
	code = result_text(failure, 0, 0);
	hint = result_text(failure, 0, 2);
	ereport(ERROR, errcode(MAKE_SQLSTATE(code[0], code[1], code[2], code[3], code[4])),
	        errmsg("%s", result_text(failure, 0, 1)), hint ? errhint("%s", hint) : 0,
	        errcontext("tidemark job \"%s\", run " INT64_FORMAT, job_name, run_id));
}

int64
run_through_worker(Job *job, bool force, XactMode mode)
{
	const char *owner = GetUserNameFromId(job->owner, true);
	int64 run_id;

	Assert(job->owner != GetUserId());
	if (mode == XACT_CALLER && owner)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
		        errmsg("only its owner can run job \"%s\" inside a transaction block", job->name),
		        errdetail("A job runs as its owner, which for anyone else takes a worker."),
		        errhint("Use SET ROLE %s first, or call it outside the block.",
		                quote_identifier(owner)));
	run_id = start(job, force, SHARE_ANY_RUN);
	xact_run(mode, await_or_cancel, &(Run){.id = run_id, .job = job});
	repeat_messages(run_id, job->name);
	return run_id;
}
