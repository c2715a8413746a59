#include "postgres.h"

#include "miscadmin.h"
#include "nodes/value.h"
#include "storage/ipc.h"
#include "tcop/tcopprot.h"
#include "utils/backend_status.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "base/config.h"
#include "base/error.h"
#include "base/lock.h"
#include "bgworker/launch.h"
#include "catalog/catalog.h"
#include "run/meter.h"
#include "run/poll.h"
#include "run/record.h"
#include "run/run.h"

/* CALL gives a run that is under way this long to end, as most are over in a moment. */
#define CHECKPOINT_PATIENCE_MS 3000
#define CHECKPOINT_POLL_MS 20

#define MAX_WARNINGS 50

/* The state of one call of run_execute(). */
typedef struct Execution
{
	Run run;
	const char *job_name;
	void (*attempt)(Run *run);
	const char *locked_checkpoint; /* its key, if the lock is ours to release */
	bool holds_job;
	bool left_running; /* whether its committed record says running */
	ErrorData *error;
} Execution;

/* The run that this process is executing, if any. */
static Execution *current = NULL;

static void
describe_run(void *argument)
{
	const Execution *execution = argument;

	if (execution->run.id != 0)
		errcontext("tidemark job \"%s\", run " INT64_FORMAT, execution->job_name,
		           execution->run.id);
	else
		errcontext("tidemark job \"%s\"", execution->job_name);
}

Run *
run_for_member(Run *run, Job *member)
{
	Run *part = palloc(sizeof(Run));

	*part = (Run){run->id,
	              member,
	              run->force,
	              run->began,
	              .rows_expected = -1,
	              .poll = run->poll,
	              .parent = run,
	              .memory = run->memory,
	              .sessions = run->sessions};
	return part;
}

int64
run_record_id(Run *run)
{
	run = run_root(run);
	if (run->poll)
		poll_open_record(run);
	return run->id;
}

char *
run_name_table(const Run *member, const char *message)
{
	const char *table = job_text(member->job, "source_table");

	if (table && strncmp(message, psprintf("%s ", table), strlen(table) + 1) == 0)
		return pstrdup(message);
	return psprintf("%s: %s", table ? table : member->job->name, message);
}

void
run_report_progress(Run *run)
{
	/* The status view reads this from pg_stat_activity, as the record is not yet committed. */
	if (meter_report(&run->meter, run->job->name, run->counts.read, run->rows_expected))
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
	char *warning = hint ? psprintf("%s. %s", message, hint) : pstrdup(message);
	MemoryContext context;

	run->has_warned = true;
	if (run->parent)
	{
		run_warn(run->parent, run_name_table(run, message), hint);
		return;
	}
	if (list_length(run->warnings) >= MAX_WARNINGS ||
	    list_member(run->warnings, makeString(warning)))
		return;
	if (run->poll && poll_has_warned(run, warning))
		return;
	ereport(WARNING, errmsg("%s", message), hint ? errhint("%s", hint) : 0);
	if (!run_is_adhoc(run))
		record_warning(run, warning);
	context = MemoryContextSwitchTo(run->memory);
	run->warnings = lappend(run->warnings, makeString(pstrdup(warning)));
	MemoryContextSwitchTo(context);
}

void
run_note(Run *run, Severity severity, const char *message, const char *hint)
{
	Finding *finding = palloc(sizeof(Finding));

	*finding = (Finding){severity, message, hint, GAP_NONE};
	run->findings = lappend(run->findings, finding);
}

void
run_note_gap(Run *run, Gap gap, const char *message, const char *hint)
{
	run_note(run, SEVERITY_WARNING, message, hint);
	((Finding *) llast(run->findings))->gap = gap;
}

void
run_note_last_failure(Run *run)
{
	TextResult *failure = catalog_query(
	    "SELECT error FROM tidemark.sync_run JOIN tidemark.sync_job_state USING (job_name) "
	    "WHERE job_name = $1 AND failures > 0 AND error IS NOT NULL ORDER BY id DESC LIMIT 1",
	    1, run->job->name);

	if (failure->nrows > 0 && !run->parent)
		run_note_gap(run, GAP_PRESENT,
		             psprintf("the last run failed: %s", result_value(failure, 0, 0)), NULL);
}

void
run_note_guarantee(Run *run, const char *promise, const char *hint)
{
	foreach_ptr (Finding, finding, run->findings)
		if (finding->severity == SEVERITY_ERROR || finding->gap != GAP_NONE)
		{
			run_note(run, SEVERITY_WARNING,
			         "guarantee: the copy may lack rows or values, for the reasons above", NULL);
			return;
		}
	run_note(run, SEVERITY_INFO, psprintf("guarantee: %s", promise), hint);
}

/* Takes a lock. A worker waits for as long as it takes, and a CALL for a moment. */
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
release_locks(Execution *execution)
{
	if (execution->holds_job)
		lock_release(LOCK_JOB, execution->job_name);
	if (execution->locked_checkpoint)
		lock_release(LOCK_CHECKPOINT, execution->locked_checkpoint);
	execution->holds_job = false;
	execution->locked_checkpoint = NULL;
}

/* Locks the job and its checkpoint, and returns the definition as it stands once they are held. */
static Job *
lock_job(Execution *execution)
{
	/* In the caller's transaction, the checkpoint's new position is final only at its end. */
	LockSpan span = xact_mode() == XACT_CALLER ? FOR_TRANSACTION : FOR_SESSION;
	Job *job = job_load(execution->job_name);
	const char *key;

	do
	{
		release_locks(execution);
		key = job->checkpoint_key;
		wait_for_lock(job, LOCK_CHECKPOINT, key, span);
		execution->locked_checkpoint = span == FOR_SESSION ? key : NULL;
		wait_for_lock(job, LOCK_JOB, job->name, FOR_SESSION);
		execution->holds_job = true;
		job = job_load(execution->job_name);
	} while (strcmp(job->checkpoint_key, key) != 0);

	if (job->owner != GetUserId())
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
		        errmsg("the owner of job \"%s\" changed as its run began", job->name));
	return job;
}

/* The same for a poll. Returns NULL if the job is in use, or is no longer polled here. */
static Job *
try_lock_job(Execution *execution)
{
	Job *job = job_find(execution->job_name);

	if (!job || !lock_try(LOCK_CHECKPOINT, job->checkpoint_key, FOR_SESSION))
		return NULL;
	execution->locked_checkpoint = job->checkpoint_key;
	execution->holds_job = lock_try(LOCK_JOB, job->name, FOR_SESSION);
	job = execution->holds_job ? job_find(execution->job_name) : NULL;
	return job && job_is_polled(job) && job->owner == GetUserId() &&
	               strcmp(job->checkpoint_key, execution->locked_checkpoint) == 0
	           ? job
	           : NULL;
}

/* Makes one attempt, after a pause unless it is the first. */
static void
execute_attempt(Execution *execution, int attempt)
{
	Run *run = &execution->run;

	if (attempt > 1)
	{
		xact_commit();
		xact_declare_passive();
		xact_sleep(config_backoff_ms(attempt - 1));
		xact_commit();
	}
	run->findings = NIL;
	catalog_require_updated();
	execution->attempt(run);
}

/* Returns NULL, or the attempt's error after undoing what it had not committed. */
static ErrorData *
try_attempt(Execution *execution, int attempt)
{
	Run *run = &execution->run;
	MemoryContext context =
	    AllocSetContextCreate(run->memory, "tidemark attempt", ALLOCSET_DEFAULT_SIZES);
	ErrorData *volatile error = NULL;

	PG_TRY();
	{
		MemoryContextSwitchTo(context);
		execute_attempt(execution, attempt);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(run->memory);
		error = CopyErrorData();
		FlushErrorState();
	}
	PG_END_TRY();

	/* A cancel that came now would leave the failure unrecorded. */
	HOLD_INTERRUPTS();
	MemoryContextSwitchTo(run->memory);
	if (error)
	{
		xact_rollback();
		session_cache_reclaim(run->sessions, error);
	}
	MemoryContextDelete(context);
	foreach_ptr (String, warning, error ? run->warnings : NIL)
		record_warning(run, strVal(warning));
	RESUME_INTERRUPTS();
	return error;
}

/*
 * Whether an error shows a failover or a restart: the server says so, or it refuses to connect
 * after it dropped the previous attempt's link.
 */
static bool
shows_failover(int previous, int code)
{
	bool was_dropped = previous == ERRCODE_CONNECTION_FAILURE ||
	                   previous == ERRCODE_ADMIN_SHUTDOWN || previous == ERRCODE_CRASH_SHUTDOWN;

	return code == ERRCODE_CANNOT_CONNECT_NOW ||
	       (was_dropped && (code == ERRCODE_SQLCLIENT_UNABLE_TO_ESTABLISH_SQLCONNECTION ||
	                        code == ERRCODE_UNDEFINED_DATABASE));
}

/* Makes attempts until one succeeds or may not be repeated. Returns NULL, or the last error. */
static ErrorData *
execute_with_retries(Execution *execution)
{
	Run *run = &execution->run;

	/*
	 * The caller's transaction keeps its snapshot and its locks, so the error would only recur. A
	 * poller must not sleep for one job, so the next poll is the retry.
	 */
	int usual_retries =
	    xact_mode() == XACT_CALLER || run->poll ? 0 : job_int(run->job, "retries", 0);
	int retries = usual_retries;
	int previous_code = 0;

	for (int attempt = 1;; attempt++)
	{
		ErrorData *error = try_attempt(execution, attempt);
		const char *cause;

		if (error && session_cache_give_up_snapshots(run->sessions, error))
		{
			record_retry(run, NULL);
			error = try_attempt(execution, 1);
		}
		if (!error || !error_is_transient(error))
			return error;

		/* A failover takes up to a minute, and twice the default number of pauses make 63 s. */
		if (shows_failover(previous_code, error->sqlerrcode))
			retries = 2 * usual_retries;
		if (attempt > retries)
			return error;
		previous_code = error->sqlerrcode;
		cause = error_text(error);

		/* A cancel is left for the next attempt, which will record it. */
		HOLD_INTERRUPTS();
		ereport(NOTICE,
		        errmsg("%s: trying again in %.1f s (retry %d of %d)", run->job->name,
		               config_backoff_ms(attempt) / 1000.0, attempt, retries),
		        errdetail("%s", cause));
		record_retry(run, cause);
		RESUME_INTERRUPTS();
	}
}

static void
record_outcome(Run *run, const ErrorData *error)
{
	Outcome outcome = error ? outcome_of_error(error) : outcome_of_success(run);

	if (!error)
		record_counts(run);
	if (run->poll)
		poll_end(run, outcome, error);
	else if (!error && run->trace != RUN_RECORDED)
		record_end_quietly(run);
	else
		(void) record_end(run->id, "running", &outcome);
}

/*
 * Takes the locks, makes the attempts, and commits the run's record. Leaves any error to be raised.
 */
static void
execute_and_record(void *argument)
{
	Execution *execution = argument;
	Run *run = &execution->run;
	ErrorData *error;
	bool was_cancelled;
	bool cancelled_late;

	if (!(run->job = run->poll ? try_lock_job(execution) : lock_job(execution)))
		return;
	record_end_earlier_runs(run->job->name);
	if (run->poll)
		poll_begin(run);
	else if (!record_start(run))
		return;
	xact_commit();
	execution->left_running = xact_mode() != XACT_CALLER;

	job_use_settings(run->job);
	run->meter = meter_begin();
	run_timer_start(run->job);
	run->sessions = run->poll ? run->poll->sessions : session_cache_create();
	error = execute_with_retries(execution);
	if (!run->poll)
		session_cache_close(run->sessions);
	run_timer_stop(run->job, error);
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
	execution->left_running = false;
	execution->error = error;
}

/* Wakes the dispatcher if the run could not record its own end, so that it ends the run instead. */
static void
leave_to_dispatcher(int code, Datum argument)
{
	if (current && current->left_running)
		dispatcher_wake();
}

/* Executes a run of which only what its caller decides is filled in. */
static int64
execute(const char *job_name, Run run, XactMode mode, void (*attempt)(Run *run))
{
	static bool registered = false;
	Execution *execution = palloc0(sizeof(Execution));
	ErrorContextCallback context = {error_context_stack, describe_run, execution};

	if (current)
		ereport(
		    ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		    errmsg("job \"%s\" cannot run inside a run of job \"%s\"", job_name, current->job_name),
		    errhint("Use after_job, or tidemark.start()."));
	if (!registered)
		before_shmem_exit(leave_to_dispatcher, 0);
	registered = true;

	run.began = GetCurrentTimestamp();
	run.rows_expected = -1;
	run.memory = CurrentMemoryContext;
	execution->run = run;
	execution->job_name = job_name;
	execution->attempt = attempt;
	error_context_stack = &context;
	current = execution;
	PG_TRY();
	{
		xact_run(mode, execute_and_record, execution);
	}
	PG_FINALLY();
	{
		run_timer_stop(execution->run.job, NULL);
		release_locks(execution);
		leave_to_dispatcher(0, 0);
		current = NULL;
	}
	PG_END_TRY();
	error_context_stack = context.previous;

	if (execution->error)
		ReThrowError(execution->error);
	return execution->run.id;
}

int64
run_execute(const char *job_name, bool force, int64 queued_id, XactMode mode,
            void (*attempt)(Run *run))
{
	return execute(job_name, (Run){.id = queued_id, .force = force}, mode, attempt);
}

void
run_poll(const char *job_name, Poll *poll, void (*attempt)(Run *run))
{
	(void) execute(job_name, (Run){.poll = poll}, XACT_WORKER, attempt);
}
