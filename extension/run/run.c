#include "postgres.h"

#include "miscadmin.h"
#include "nodes/value.h"
#include "storage/ipc.h"
#include "tcop/tcopprot.h"
#include "utils/backend_status.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "base/config.h"
#include "base/lock.h"
#include "catalog/catalog.h"
#include "run/fault.h"
#include "run/kind.h"
#include "run/meter.h"
#include "run/run.h"
#include "session/session.h"
#include "worker/dispatcher.h"

/* CALL gives a run that is under way this long to end, as most are over in a moment. */
#define CHECKPOINT_PATIENCE_MS 3000
#define CHECKPOINT_POLL_MS 20

#define MAX_WARNINGS 50

/* A run, with what only this file needs to know of it. */
typedef struct Envelope
{
	Run run;
	const char *job_name;
	MemoryContext context;
	const char *locked_checkpoint; /* if it is ours to release */
	bool holds_job;
	bool left_running; /* whether its committed record says running */
	Meter meter;
	ErrorData *error;
	List *warnings; /* kept here as well, since a rollback takes them from the record */
} Envelope;

static Envelope *current = NULL;

static void
describe_run(void *argument)
{
	const Envelope *envelope = argument;

	if (envelope->run.id != 0)
		errcontext("tidemark job \"%s\", run " INT64_FORMAT, envelope->job_name, envelope->run.id);
	else
		errcontext("tidemark job \"%s\"", envelope->job_name);
}

void
run_report_progress(Run *run)
{
	Envelope *envelope = (Envelope *) run;

	/* The status view reads this from pg_stat_activity, as the record is not yet committed. */
	if (meter_report(&envelope->meter, run->job->name, run->counts.read, run->rows_expected))
		pgstat_report_activity(STATE_RUNNING,
		                       psprintf("%s /* read " INT64_FORMAT " of " INT64_FORMAT " */",
		                                debug_query_string ? debug_query_string : "",
		                                run->counts.read, run->rows_expected));
}

void
run_commit(Run *run)
{
	MemoryContext context;

	if (!lock_is_mine(LOCK_JOB, run->job->name))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("job \"%s\" has lost the lock on its checkpoint", run->job->name),
		        errhint("Its SQL and triggers must not call pg_advisory_unlock_all()."));

	/* A run commits any number of batches, and must keep nothing of each. */
	context = MemoryContextSwitchTo(CurTransactionContext);
	record_counts(run);
	run_report_progress(run);
	MemoryContextSwitchTo(context);
	xact_commit();
}

void
run_warn(Run *run, const char *message, const char *hint)
{
	Envelope *envelope = (Envelope *) run;
	char *warning = hint ? psprintf("%s. %s", message, hint) : pstrdup(message);
	MemoryContext context;

	if (list_length(envelope->warnings) >= MAX_WARNINGS ||
	    list_member(envelope->warnings, makeString(warning)))
		return;
	ereport(WARNING, errmsg("%s", message), hint ? errhint("%s", hint) : 0);
	record_warning(run, warning);
	context = MemoryContextSwitchTo(envelope->context);
	envelope->warnings = lappend(envelope->warnings, makeString(pstrdup(warning)));
	MemoryContextSwitchTo(context);
}

static void
wait_for_lock(const Job *job, LockKind kind, const char *name, LockSpan span)
{
	for (int waited = 0; !lock_try(kind, name, span); waited += CHECKPOINT_POLL_MS)
	{
		if (waited >= CHECKPOINT_PATIENCE_MS && xact_mode() != XACT_WORKER)
			ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
			        errmsg("job \"%s\" is already running, or its checkpoint is in use", job->name),
			        errdetail("Process %d holds checkpoint \"%s\".", lock_holder(kind, name),
			                  job->checkpoint_key),
			        errhint("tidemark.start() queues a run to follow that one."));
		xact_commit();
		xact_declare_passive();
		xact_sleep(CHECKPOINT_POLL_MS);
	}
}

static void
release_locks(Envelope *envelope)
{
	if (envelope->holds_job)
		lock_release(LOCK_JOB, envelope->job_name);
	if (envelope->locked_checkpoint)
		lock_release(LOCK_CHECKPOINT, envelope->locked_checkpoint);
	envelope->holds_job = false;
	envelope->locked_checkpoint = NULL;
}

/* Returns the definition as it stands once the locks are held. */
static Job *
lock_job(Envelope *envelope)
{
	/* In the caller's transaction, the checkpoint's new position is final only at its end. */
	LockSpan span = xact_mode() == XACT_CALLER ? FOR_TRANSACTION : FOR_SESSION;
	Job *job = job_load(envelope->job_name);
	const char *key;

	do
	{
		release_locks(envelope);
		key = job->checkpoint_key;
		wait_for_lock(job, LOCK_CHECKPOINT, key, span);
		envelope->locked_checkpoint = span == FOR_SESSION ? key : NULL;
		wait_for_lock(job, LOCK_JOB, job->name, FOR_SESSION);
		envelope->holds_job = true;
		job = job_load(envelope->job_name);
	} while (strcmp(job->checkpoint_key, key) != 0);

	if (job->owner != GetUserId())
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
		        errmsg("the owner of job \"%s\" changed as its run began", job->name));
	return job;
}

static void
execute_attempt(Envelope *envelope, int attempt)
{
	Run *run = &envelope->run;

	if (attempt > 1)
	{
		xact_commit();
		xact_declare_passive();
		xact_sleep(config_backoff_ms(attempt - 1));
		xact_commit();
	}
	job_kind(run->job)->execute(run);
}

/* Returns NULL, or the attempt's error after undoing what it had not committed. */
static ErrorData *
try_attempt(Envelope *envelope, int attempt)
{
	MemoryContext context =
	    AllocSetContextCreate(envelope->context, "tidemark attempt", ALLOCSET_DEFAULT_SIZES);
	ErrorData *volatile error = NULL;
	ListCell *cell;

	PG_TRY();
	{
		MemoryContextSwitchTo(context);
		execute_attempt(envelope, attempt);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(envelope->context);
		error = CopyErrorData();
		FlushErrorState();
	}
	PG_END_TRY();

	/* A cancel that came now would leave the failure unrecorded. */
	HOLD_INTERRUPTS();
	MemoryContextSwitchTo(envelope->context);
	if (error)
		xact_rollback();
	session_close_all();
	MemoryContextDelete(context);
	foreach (cell, error ? envelope->warnings : NIL)
		record_warning(&envelope->run, strVal(lfirst(cell)));
	RESUME_INTERRUPTS();
	return error;
}

static ErrorData *
execute_with_retries(Envelope *envelope)
{
	Run *run = &envelope->run;

	/* The caller's transaction keeps its snapshot and its locks, so the fault would only recur. */
	int retries = xact_mode() == XACT_CALLER ? 0 : job_int(run->job, "retries", 0);

	for (int attempt = 1;; attempt++)
	{
		ErrorData *error = try_attempt(envelope, attempt);
		const char *fault;

		if (!error || attempt > retries || !fault_is_passing(error))
			return error;
		fault = fault_outcome(error).error;

		/* A cancel is left for the next attempt, which will record it. */
		HOLD_INTERRUPTS();
		ereport(NOTICE,
		        errmsg("%s: trying again in %.1f s (retry %d of %d)", run->job->name,
		               config_backoff_ms(attempt) / 1000.0, attempt, retries),
		        errdetail("%s", fault));
		record_retry(run, fault);
		RESUME_INTERRUPTS();
	}
}

static void
record_outcome(const Run *run, const ErrorData *error)
{
	Outcome outcome = error ? fault_outcome(error) : (Outcome){.status = "succeeded"};

	if (!error && run->quiet)
		record_end_quietly(run);
	else
	{
		if (!error)
			record_counts(run);
		(void) record_end(run->id, "running", &outcome);
	}
}

static void
execute_and_record(void *argument)
{
	Envelope *envelope = argument;
	Run *run = &envelope->run;
	ErrorData *error;
	bool was_cancelled;
	bool cancelled_late;

	run->job = lock_job(envelope);
	record_end_earlier_runs(run->job->name);
	if (!record_start(run))
		return;
	xact_commit();
	envelope->left_running = xact_mode() != XACT_CALLER;

	job_use_settings(run->job);
	envelope->meter = meter_begin();
	fault_start_timer(run->job);
	error = execute_with_retries(envelope);
	fault_stop_timer(run->job, error);
	was_cancelled = error && error->sqlerrcode == ERRCODE_QUERY_CANCELED;

	/* A cancel that came after the work must not cost the run its record, so it waits for that. */
	cancelled_late = QueryCancelPending && !error;
	QueryCancelPending = false;

	/* PostgreSQL signals a cancel twice, to the process and to its group, and one may be late. */
	if (was_cancelled)
		HOLD_CANCEL_INTERRUPTS();
	record_outcome(run, error);
	xact_commit();
	if (was_cancelled)
	{
		QueryCancelPending = false;
		RESUME_CANCEL_INTERRUPTS();
	}
	if (cancelled_late)
		QueryCancelPending = InterruptPending = true;
	envelope->left_running = false;
	envelope->error = error;
}

/* A run that could not record its own end is ended by the dispatcher. */
static void
leave_to_dispatcher(int code pg_attribute_unused(), Datum argument pg_attribute_unused())
{
	if (current && current->left_running)
		dispatcher_wake();
}

int64
run_execute(const char *job_name, bool force, int64 queued_id, XactMode mode)
{
	static bool registered = false;
	Envelope *envelope = palloc0(sizeof(Envelope));
	ErrorContextCallback context = {error_context_stack, describe_run, envelope};

	if (current)
		ereport(
		    ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		    errmsg("job \"%s\" cannot run inside a run of job \"%s\"", job_name, current->job_name),
		    errhint("Use after_job, or tidemark.start()."));
	if (!registered)
		before_shmem_exit(leave_to_dispatcher, 0);
	registered = true;

	envelope->run =
	    (Run){.id = queued_id, .force = force, .began = GetCurrentTimestamp(), .rows_expected = -1};
	envelope->job_name = job_name;
	envelope->context = CurrentMemoryContext;
	error_context_stack = &context;
	current = envelope;
	PG_TRY();
	{
		xact_run(mode, execute_and_record, envelope);
	}
	PG_FINALLY();
	{
		fault_stop_timer(envelope->run.job, NULL);
		release_locks(envelope);
		leave_to_dispatcher(0, 0);
		current = NULL;
	}
	PG_END_TRY();
	error_context_stack = context.previous;

	if (envelope->error)
		ReThrowError(envelope->error);
	return envelope->run.id;
}
