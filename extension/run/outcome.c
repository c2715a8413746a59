/* Makes a run's outcome, and keeps the timer that enforces a job's timeout. */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/latch.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"

#include "base/error.h"
#include "run/record.h"

/* The timer keeps firing at this interval, in case the job's own SQL catches the cancel. */
#define TIMER_REPEAT_MS 1000

static TimeoutId timer = MAX_TIMEOUTS;
static volatile sig_atomic_t timed_out = false;

/*
 * Whether the error is a cancel request to this process. A statement timeout, here or on a remote
 * server, has the same SQLSTATE, but must count as a failure and be reported. So we compare
 * message_id, which is never translated.
 */
static bool
is_local_cancel(const ErrorData *error)
{
	return error->sqlerrcode == ERRCODE_QUERY_CANCELED && error->message_id &&
	       strcmp(error->message_id, "canceling statement due to user request") == 0;
}

Outcome
outcome_of_success(const Run *run)
{
	return (Outcome){"succeeded", .caught_up_at = run->trace == RUN_SKIPPED ? 0 : run->began};
}

Outcome
outcome_of_error(const ErrorData *error)
{
	return (Outcome){
	    .status = is_local_cancel(error) ? "cancelled" : "failed",
	    .sqlstate = pstrdup(unpack_sql_state(error->sqlerrcode)),
	    .error = error_text(error),
	    .hint = error->hint,
	};
}

static void
on_timer(void)
{
	timed_out = true;
	QueryCancelPending = true;
	InterruptPending = true;
	SetLatch(MyLatch);
}

void
run_timer_start(const Job *job)
{
	int64 limit = job_microseconds(job, "timeout", 0);

	timed_out = false;
	if (limit <= 0)
		return;
	if (timer == MAX_TIMEOUTS)
		timer = RegisterTimeout(USER_TIMEOUT, on_timer);
	enable_timeout_every(timer, GetCurrentTimestamp() + limit, TIMER_REPEAT_MS);
}

void
run_timer_stop(const Job *job, ErrorData *error)
{
	if (timer != MAX_TIMEOUTS)
		disable_timeout(timer, false);
	if (!timed_out)
		return;
	timed_out = false;
	QueryCancelPending = false;
	if (error && is_local_cancel(error))
	{
		/* Without its message_id, the error counts as a failure and not as a cancel. */
		error->message_id = NULL;
		error->message =
		    psprintf("job \"%s\" ran past its timeout of %s", job->name, job_text(job, "timeout"));
		error->hint = pstrdup("The next run resumes after the batches that this one committed.");
	}
}
