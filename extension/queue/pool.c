#include "postgres.h"

#include "miscadmin.h"
#include "storage/latch.h"
#include "tcop/tcopprot.h"
#include "utils/backend_status.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "base/memory.h"
#include "bgworker/launch.h"
#include "queue/executor.h"
#include "queue/pool.h"

/* The pause between launches, so that a few quick items do not start a second worker. */
#define LAUNCH_INTERVAL_MS 10

/*
 * How long after item_timeout a worker is terminated. It normally ends the attempt itself, but
 * cannot if the handler catches the cancel, or is stuck in COMMIT.
 */
#define GRACE_MS 2000

/* The same for HTTP. After a post times out, the worker still tests whether it can connect. */
#define ENDPOINT_GRACE_MS 120000

PGDLLEXPORT void tidemark_queue_main(Datum argument);

typedef struct PoolWorker
{
	BackgroundWorkerHandle *handle; /* NULL if the slot is free */
	bool timed_out;                 /* we terminated it for passing item_timeout */
} PoolWorker;

struct Pool
{
	Run *run;
	const Queue *queue;
	MemoryContext memory;
	dsm_segment *segment;
	Worklist *worklist;
	Executor *leader_executor;
	PoolWorker workers[MAX_CONCURRENCY]; /* by slot */
	int size;
	int max_size; /* starts at concurrency, and falls if workers cannot do their job */
	bool owner_is_checked;
	TimestampTz launched_at;
};

static void
wait_for_latch(long milliseconds)
{
	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_EXIT_ON_PM_DEATH | WL_TIMEOUT, milliseconds,
	                 PG_WAIT_EXTENSION);
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
}

/* A worker's main loop: handle items until the leader closes the worklist. */
static void
work_until_closed(Executor *executor)
{
	MemoryContextSwitchTo(memory_create("tidemark items"));
	while (!worklist_status(executor->worklist).closed)
	{
		if (worklist_status(executor->worklist).queued == 0)
		{
			pgstat_report_activity(STATE_IDLE, NULL);
			wait_for_latch(1000);
			continue;
		}
		pgstat_report_activity(STATE_RUNNING, debug_query_string);
		xact_enter(XACT_WORKER);
		job_use_settings(executor->queue->job);
		executor_step(executor);
		xact_leave();
		MemoryContextReset(CurrentMemoryContext);
	}
}

/* A worker's entry point. The high half of its argument is the slot, the low the segment. */
void
tidemark_queue_main(Datum argument)
{
	int64 packed = worker_begin();
	int slot = (int) (packed >> 32);
	Executor *executor = NULL;
	Worklist *worklist;
	Job *job;

	xact_enter(XACT_WORKER);
	worklist = worklist_attach((dsm_handle) packed, slot, &job);
	if (worklist)
	{
		debug_query_string = psprintf("tidemark queue %s", job->name);
		job_use_settings(job);
		executor = executor_open(queue_of(job), worklist, slot);
	}
	xact_leave();
	if (executor)
		work_until_closed(executor);
}

/* Terminate all workers. As a detach callback, this also runs if the leader's process exits. */
static void
end_workers(dsm_segment *segment, Datum argument)
{
	Pool *pool = (Pool *) DatumGetPointer(argument);

	worklist_close(pool->worklist);
	for (int i = 0; i < MAX_CONCURRENCY; i++)
		if (pool->workers[i].handle)
			TerminateBackgroundWorker(pool->workers[i].handle);
}

Pool *
pool_create(Run *run, const Queue *queue, Worklist **worklist)
{
	Executor *executor = executor_open(queue, NULL, LEADER_SLOT);
	dsm_segment *segment;
	MemoryContext memory;
	Pool *pool;

	*worklist = executor->worklist = worklist_create(run->job, &segment);

	/*
	 * The pool cannot live in the run's memory, because a process that is told to exit frees that
	 * before it calls end_workers().
	 */
	memory = AllocSetContextCreate(TopMemoryContext, "tidemark pool", ALLOCSET_SMALL_SIZES);
	pool = MemoryContextAlloc(memory, sizeof(Pool));
	*pool = (Pool){run, queue, memory, segment, *worklist, .leader_executor = executor};

	/* Use no workers in the caller's transaction, whose claims they would not see, or for files. */
	pool->max_size =
	    xact_mode() == XACT_CALLER || queue->kind == HANDLER_EXPORT ? 0 : queue->concurrency;
	on_dsm_detach(segment, end_workers, PointerGetDatum(pool));
	return pool;
}

/*
 * Clean up after a worker that has exited, and put its items back to be handled alone. Only an item
 * that was running alone is charged a failed attempt: in a group, we cannot tell which item was to
 * blame.
 */
static void
reap_worker(Pool *pool, int number)
{
	PoolWorker *worker = &pool->workers[number];
	WorkSlot slot = worklist_slot(pool->worklist, number);
	ItemStats stats = {.failed = slot.count > 0};
	bool in_handler = slot.count > 1;

	Assert(pool->size > 0);
	if (slot.count == 1)
		in_handler = items_interrupt(pool->queue, slot.ids[0],
		                             worker->timed_out ? item_timeout_error(pool->queue)
		                                               : "the handler's process ended");
	xact_commit();
	for (int i = 0; i < slot.count; i++)
		slot.ids[i] = ALONE(slot.ids[i]);
	worklist_release(pool->worklist, number, stats, (Ids){slot.count, slot.ids});
	worklist_forget_worker(pool->worklist, number);

	/*
	 * A worker that died outside the handler is not replaced, since the next may die the same way.
	 * Once none is left, the leader handles the items, and so raises the error itself.
	 */
	pool->max_size -= !in_handler;
	pool->size--;
	pfree(worker->handle);
	*worker = (PoolWorker){0};
}

/* Reap the workers that have exited, and terminate those that are far past item_timeout. */
static void
watch_workers(Pool *pool)
{
	int grace = pool->queue->kind == HANDLER_ENDPOINT ? ENDPOINT_GRACE_MS : GRACE_MS;

	for (int i = 0; i < pool->queue->concurrency; i++)
	{
		PoolWorker *worker = &pool->workers[i];
		WorkSlot slot;

		if (worker->handle && !worker_is_alive(worker->handle))
			reap_worker(pool, i);
		if (!worker->handle || worker->timed_out)
			continue;
		slot = worklist_slot(pool->worklist, i);
		worker->timed_out =
		    slot.count > 0 && TimestampDifferenceExceeds(slot.since, GetCurrentTimestamp(),
		                                                 pool->queue->item_timeout_ms + grace);
		if (worker->timed_out)
			TerminateBackgroundWorker(worker->handle);
	}
}

/* Warn that the leader handles the items, unless they were to be handled one at a time anyway. */
static void
warn_of_no_worker(Pool *pool, const char *hint)
{
	if (pool->queue->concurrency == 1)
		return;
	run_warn(pool->run, "no worker could be started, so rows are handled one at a time", hint);
	xact_commit();
}

/* Try to start one more worker, in the first free slot. */
static void
launch(Pool *pool)
{
	const Job *job = pool->run->job;
	ErrorData *error = pool->owner_is_checked ? NULL : worker_try_role(job->owner, job->name);
	int64 number = 0;

	Assert(pool->size < pool->max_size);
	pool->owner_is_checked = true;
	if (error)
	{
		pool->max_size = 0;
		warn_of_no_worker(pool, "The queue's owner needs LOGIN, and CONNECT on this database.");
		return;
	}
	while (pool->workers[number].handle)
		number++;

	/* The last process is left to pg_cron's ticks, to alerts and to other jobs. */
	if (worker_free_processes() > 1)
		pool->workers[number].handle = worker_launch(
		    &(WorkerSpec){.type = "tidemark queue worker",
		                  .function = "tidemark_queue_main",
		                  .role = pool->run->job->owner,
		                  .argument = number << 32 | dsm_segment_handle(pool->segment)},
		    pool->memory);
	pool->launched_at = GetCurrentTimestamp();
	pool->size += pool->workers[number].handle != NULL;
	if (pool->size == 0)
		warn_of_no_worker(pool, "Raise max_worker_processes.");
}

/* Whether items wait, and the pool may still grow. */
static bool
needs_worker(const Pool *pool)
{
	return worklist_status(pool->worklist).queued > 0 && pool->size < pool->max_size;
}

void
pool_step(Pool *pool)
{
	watch_workers(pool);
	if (needs_worker(pool) && worklist_status(pool->worklist).busy == pool->size &&
	    (pool->size == 0 ||
	     TimestampDifferenceExceeds(pool->launched_at, GetCurrentTimestamp(), LAUNCH_INTERVAL_MS)))
		launch(pool);
	if (pool->size == 0 && worklist_status(pool->worklist).queued > 0)
		executor_step(pool->leader_executor);
}

void
pool_wait(Pool *pool, long milliseconds)
{
	CHECK_FOR_INTERRUPTS();
	if (pool->size == 0 && worklist_status(pool->worklist).queued > 0)
		return;
	xact_commit();
	xact_declare_passive();
	wait_for_latch(needs_worker(pool) ? Min(milliseconds, LAUNCH_INTERVAL_MS) : milliseconds);
	xact_commit();
}

void
pool_shut_down(Pool *pool)
{
	worklist_close(pool->worklist);
	for (int i = 0; i < MAX_CONCURRENCY; i++)
		if (pool->workers[i].handle)
			(void) WaitForBackgroundWorkerShutdown(pool->workers[i].handle);
}

void
pool_destroy(Pool *pool)
{
	dsm_detach(pool->segment);
	MemoryContextDelete(pool->memory);
}
