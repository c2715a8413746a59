/*
 * The leader of a queue's run. It keeps the worklist filled with newly claimed rows and with
 * retries that are due, records progress, and ends the run when the source has no more rows and
 * every item has been handled.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "bgworker/task.h"
#include "queue/claim.h"
#include "queue/handler/handler.h"
#include "queue/handler/outage.h"
#include "queue/lane.h"
#include "queue/pool.h"
#include "queue/queue.h"
#include "queue/state.h"

/* How often to poll the source and record progress while a slow row keeps the run going. */
#define POLL_INTERVAL_MS 1000

/* The bounds of one wait for the workers. */
#define WATCH_INTERVAL_MS 100
#define SHORTEST_WAIT_MS 5

/* The shortest time between two alerts for dead items, except at the end of a run. */
#define DEAD_ALERT_INTERVAL_MS 60000

/* A run waits for a retry that is due this soon, and leaves later ones to the next run. */
#define RETRY_WAIT_MS 5000

/* A poll whose rows keep coming gives its poller's other jobs a turn after this long. */
#define POLL_TURN_MS 5000

typedef struct Leader
{
	Run *run;
	const Queue *queue;
	MemoryContext memory;
	Pool *pool;
	Worklist *worklist;
	int64 handled_before; /* by earlier attempts, or uncounted by an interrupted run */
	ItemStats recorded;   /* the totals as record_progress() last saw them */
	TimestampTz recorded_at;
	TimestampTz dead_reported_at;
	TimestampTz next_retry; /* DT_NOEND for none */

	Claimer *claimer; /* NULL until the first claim */
	int claim_limit;
	Claim claim; /* the latest; only its counts stay valid, not its ids */
	TimestampTz claimed_at;
	int64 done_at_claim; /* the items that were done at the previous claim */
	int64 released_at;   /* the items that were claimed or done when lanes were last released */
	bool is_leaving;     /* the next run is to go on, so this one only ends what it has begun */
	bool claiming_stopped;
	ErrorData *claim_error; /* raised once the other items are handled */
} Leader;

static bool
has_passed(TimestampTz since, int milliseconds)
{
	return TimestampDifferenceExceeds(since, GetCurrentTimestamp(), milliseconds);
}

/* Whether no item is on the worklist or being handled. */
static bool
is_idle(const Leader *leader)
{
	WorklistStatus status = worklist_status(leader->worklist);

	return status.queued == 0 && status.busy == 0;
}

/* Look up when the first waiting item is due. */
static void
find_next_retry(Leader *leader)
{
	long due_in = items_due_in(leader->queue);

	leader->next_retry =
	    due_in == NEVER_DUE ? DT_NOEND : TimestampTzPlusMilliseconds(GetCurrentTimestamp(), due_in);
}

/* Copy the worklist's totals into the run's record, report dead items if it is time, and commit. */
static void
record_progress(Leader *leader, bool at_end)
{
	Run *run = leader->run;
	ItemStats stats = worklist_status(leader->worklist).stats;

	if (leader->queue->kind == HANDLER_ENDPOINT)
		outage_record_answer(leader->queue, stats.answered_at);
	if (at_end || has_passed(leader->dead_reported_at, DEAD_ALERT_INTERVAL_MS))
	{
		int64 dead = queue_report_dead(run);

		run->counts.rejected += dead;
		leader->dead_reported_at = dead > 0 ? GetCurrentTimestamp() : leader->dead_reported_at;
	}
	run->counts.updated = leader->handled_before + stats.done;
	leader->recorded = stats;
	leader->recorded_at = GetCurrentTimestamp();
	find_next_retry(leader);
	run_commit(run);
	run->counts_lag = !at_end;
}

/* A count that rises whenever a held item may have come to the head of its lane. */
static int64
count_lane_events(const Leader *leader)
{
	return leader->run->counts.read + worklist_status(leader->worklist).stats.done;
}

static bool
may_release_lanes(const Leader *leader)
{
	return leader->queue->is_ordered && !leader->is_leaving &&
	       leader->released_at != count_lane_events(leader);
}

static void
release_lanes(Leader *leader)
{
	leader->released_at = count_lane_events(leader);
	if (lanes_release(leader->queue))
		find_next_retry(leader);
}

/* Add the waiting items that are due to the worklist, unless it still holds half a batch. */
static void
add_due_retries(Leader *leader)
{
	Ids due;

	if (leader->next_retry > GetCurrentTimestamp() ||
	    worklist_status(leader->worklist).queued > leader->queue->batch_size / 2)
		return;
	due = items_take_due(leader->queue, leader->queue->batch_size);
	find_next_retry(leader);
	xact_commit();
	worklist_add(leader->worklist, due);
}

/*
 * Whether the job is unchanged, and within its active_hours. This is checked before each claim,
 * because a run never ends by itself while rows keep coming.
 */
static bool
may_still_claim(const Leader *leader)
{
	const Job *job = leader->run->job;
	const Job *now = job_find(job->name);

	return now && now->version == job->version && (leader->run->force || hours_are_active(job));
}

/*
 * Whether a background run should stop claiming, so that the queued run can follow it. Otherwise a
 * run whose rows keep coming would never end, and never be reported. It does not yield while it
 * only waits for a slow row, because new rows would then have to wait for that row too.
 */
static bool
should_yield(Leader *leader)
{
	WorklistStatus status = worklist_status(leader->worklist);
	bool is_stuck =
	    status.queued == 0 && status.busy > 0 && status.stats.done == leader->done_at_claim;

	leader->done_at_claim = status.stats.done;
	if (leader->run->poll)
		return leader->run->poll->has_more =
		           !is_stuck && has_passed(leader->run->began, POLL_TURN_MS);
	return xact_mode() == XACT_WORKER && !is_stuck && queue_next_run_is_overdue(leader->run);
}

/* Make one claim. The first call opens the source, and resolves any items in doubt. */
static void
open_and_claim(void *argument)
{
	Leader *leader = argument;

	if (!leader->claimer)
	{
		MemoryContext context = MemoryContextSwitchTo(leader->memory);

		leader->claimer = claimer_open(leader->run, leader->queue);
		MemoryContextSwitchTo(context);

		/* Resolved items go before new rows, so report a full claim and claim in a later step. */
		if (claim_resolve(leader->claimer))
		{
			find_next_retry(leader);
			leader->claim = (Claim){.is_full = true};
			return;
		}
	}
	else if ((leader->is_leaving = should_yield(leader)))
		return;
	leader->claim = claim_next(leader->claimer, leader->claim_limit);
	queue_record_poll(leader->run);
	xact_commit();
}

/*
 * Claim up to limit rows, and add them to the worklist. An error stops further claims, but is
 * raised only at the end of the run, so that it holds up none of the items that we have.
 */
static void
claim_rows(Leader *leader, int limit)
{
	int64 read = leader->run->counts.read;
	ErrorData *error;

	leader->claim_limit = limit;
	leader->claim = (Claim){0};
	leader->claiming_stopped = leader->is_leaving = leader->claimer && !may_still_claim(leader);
	xact_commit();
	error = leader->claiming_stopped ? NULL : try_with_commits(open_and_claim, leader);
	leader->claimed_at = GetCurrentTimestamp();
	worklist_add(leader->worklist, leader->claim.ready);
	if (!error)
		return;
	if (leader->claimer)
		session_discard(leader->run->sessions, leader->claimer->table->session);
	leader->run->counts.read = read;
	leader->claiming_stopped = true;
	leader->claim_error = error;
}

/* Whether the last claim found nothing, or claiming has stopped. */
static bool
source_is_drained(const Leader *leader)
{
	const Claim *claim = &leader->claim;

	return leader->claiming_stopped ||
	       (!claim->is_full && claim->ready.count + claim->unready == 0);
}

/*
 * Return how many rows to claim now, which may be none. Claims for an HTTP endpoint start small,
 * and grow as it accepts rows, so that few rows are claimed if it is down.
 */
static int
rows_wanted(const Leader *leader)
{
	const Queue *queue = leader->queue;
	WorklistStatus status = worklist_status(leader->worklist);
	bool is_http = queue->kind == HANDLER_ENDPOINT;
	bool eager = leader->claim.is_full && (!is_http || status.stats.done > 0);

	/* Claim nothing while there is enough to do, or while the endpoint may be down. */
	if (leader->claiming_stopped || status.queued > (is_http ? 0 : queue->batch_size / 2) ||
	    status.stats.unreachable || (is_http && status.stats.failed != leader->recorded.failed))
		return 0;

	/* Unless more rows are likely to wait, poll only when idle or when the interval has passed. */
	if (!eager && !(is_idle(leader) && !source_is_drained(leader)) &&
	    !has_passed(leader->claimed_at,
	                leader->run->poll
	                    ? (int) Min(queue->job->poll_interval / 1000, POLL_INTERVAL_MS)
	                    : POLL_INTERVAL_MS))
		return 0;
	return is_http ? (int) Min(Max(status.stats.done, queue->concurrency), queue->batch_size)
	               : queue->batch_size;
}

/* Handle all that is on the worklist, and record the results. */
static void
wait_until_idle(Leader *leader)
{
	for (pool_step(leader->pool); !is_idle(leader); pool_step(leader->pool))
		pool_wait(leader->pool, WATCH_INTERVAL_MS);
	items_release(leader->queue);
	record_progress(leader, false);
}

static bool
endpoint_seems_down(const Leader *leader, bool at_end)
{
	return leader->queue->kind == HANDLER_ENDPOINT &&
	       (leader->recorded.unreachable || outage_is_likely(leader->queue, at_end));
}

/* Give the items their attempts back, commit, and fail the run. */
static void
fail_for_outage(Leader *leader)
{
	const char *error = outage_declare(leader->queue);

	record_progress(leader, true);
	ereport(ERROR, errcode(ERRCODE_EXTERNAL_ROUTINE_EXCEPTION),
	        errmsg("endpoint \"%s\" is down, so claiming is paused", leader->queue->handler),
	        errdetail("%s", error),
	        errhint("No row is lost or dead for this. Each run tries the endpoint again."));
}

/*
 * Test an endpoint that seems down, first with an item that has failed, and then with one that has
 * not been tried. Returns if the endpoint answers after all, and otherwise fails the run.
 */
static void
probe_endpoint(Leader *leader)
{
	Assert(leader->queue->kind == HANDLER_ENDPOINT);
	worklist_clear(leader->worklist);
	wait_until_idle(leader);
	for (int untried = 0; untried <= 1; untried++)
	{
		Ids probe;

		if (leader->recorded.unreachable || !endpoint_seems_down(leader, false))
			break;
		probe = outage_take_probe(leader->queue, untried);
		xact_commit();
		worklist_add(leader->worklist, probe);
		if (untried && !leader->claiming_stopped && outage_needs_new_row(leader->queue))
			claim_rows(leader, 1);
		wait_until_idle(leader);
	}
	if (endpoint_seems_down(leader, false))
		fail_for_outage(leader);
}

/* Return the milliseconds until the next retry is due. */
static long
next_retry_in(const Leader *leader)
{
	return leader->next_retry == DT_NOEND
	           ? PG_INT32_MAX
	           : TimestampDifferenceMilliseconds(GetCurrentTimestamp(), leader->next_retry);
}

/* Record progress, refill the worklist, and wait. Returns false when the run is over. */
static bool
leader_step(Leader *leader)
{
	bool was_idle = is_idle(leader);
	int wanted;

	if (may_release_lanes(leader))
		release_lanes(leader);
	if (worklist_status(leader->worklist).stats.failed != leader->recorded.failed ||
	    has_passed(leader->recorded_at, POLL_INTERVAL_MS))
	{
		record_progress(leader, false);
		if (endpoint_seems_down(leader, false))
			probe_endpoint(leader);
	}
	if (was_idle && source_is_drained(leader) &&
	    next_retry_in(leader) > (leader->run->poll ? 0 : RETRY_WAIT_MS))
		return false;

	add_due_retries(leader);
	if ((wanted = rows_wanted(leader)) > 0)
		claim_rows(leader, wanted);
	pool_step(leader->pool);
	if (wanted == 0 && !may_release_lanes(leader) && (was_idle || !is_idle(leader)))
		pool_wait(leader->pool,
		          Max(Min(next_retry_in(leader), WATCH_INTERVAL_MS), SHORTEST_WAIT_MS));
	return true;
}

/* Follow a change of ordered_within, whose columns only the source can describe. */
static void
update_lanes(Leader *leader)
{
	Run *run = leader->run;
	QueueTable *table;

	if (lanes_are_current(leader->queue))
		return;
	table = queue_table_open(run->job, run->sessions);
	lanes_assign(leader->queue, table);
	session_release(run->sessions, table->session);
}

/* Recover from an interrupted run, step until the work is done, and settle the failed items. */
static void
leader_loop(Leader *leader)
{
	const Queue *queue = leader->queue;
	MemoryContext step =
	    AllocSetContextCreate(leader->memory, "tidemark queue", ALLOCSET_DEFAULT_SIZES);

	leader->handled_before += queue_count_unrecorded(leader->run);
	leader->run->counts_lag = true;
	leader->handled_before += export_recover(queue);
	items_forgive_cancel(queue);
	(void) items_interrupt(queue, 0, "the run was interrupted while it handled this row");
	items_release(queue);
	update_lanes(leader);

	MemoryContextSwitchTo(step);
	while (leader_step(leader))
	{
		/* A claim's error lives in this step's memory, so keep that and start a new context. */
		if (leader->claim_error && GetMemoryChunkContext(leader->claim_error) == step)
			step = AllocSetContextCreate(leader->memory, "tidemark queue", ALLOCSET_DEFAULT_SIZES);
		MemoryContextSwitchTo(step);
		MemoryContextReset(step);
	}
	pool_shut_down(leader->pool);
	if (queue->kind == HANDLER_ENDPOINT)
	{
		record_progress(leader, false);
		if (endpoint_seems_down(leader, true))
			fail_for_outage(leader);
	}
	outage_rule_out(queue);
	queue_prune_items(queue->job);
	record_progress(leader, true);
	MemoryContextSwitchTo(leader->memory);
}

/* Inside a transaction block, raise unless all the queue's effects can roll back with it. */
static void
check_can_roll_back(const Queue *queue)
{
	if (xact_mode() == XACT_CALLER &&
	    (job_text(queue->job, "source") || queue->kind != HANDLER_FUNCTION))
		ereport(ERROR, errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
		        errmsg("queue \"%s\" cannot run inside a transaction block", queue->name),
		        errdetail("A remote claim, a post or a file could not roll back with it."),
		        errhint("Call it by itself, or use tidemark.start()."));
}

void
queue_execute(Run *run)
{
	Leader leader = {.run = run,
	                 .queue = queue_of(run->job),
	                 .memory = CurrentMemoryContext,
	                 .handled_before = run->counts.updated,
	                 .released_at = -1,
	                 .claim.is_full = true,
	                 .claimed_at = GetCurrentTimestamp()};
	bool off_hours = !run->force && !hours_are_active(run->job);

	check_can_roll_back(leader.queue);
	queue_state_open(run->job, off_hours);
	if (!off_hours)
		queue_notice_failover(run);
	xact_commit();
	run->trace = off_hours ? RUN_SKIPPED : RUN_RECORDED;
	if (off_hours)
		return;

	leader.pool = pool_create(run, leader.queue, &leader.worklist);
	PG_TRY();
	{
		leader_loop(&leader);
	}
	PG_FINALLY();
	{
		pool_destroy(leader.pool);
	}
	PG_END_TRY();
	if (leader.claim_error)
		ReThrowError(leader.claim_error);
	if (leader.claimer)
		session_release(run->sessions, leader.claimer->table->session);

	/* A poll that found nothing to do leaves no record, unless it has warned. */
	if (!run->warnings &&
	    run->counts.read + run->counts.updated + run->counts.rejected + leader.recorded.failed == 0)
		run->trace = RUN_QUIET;
}
