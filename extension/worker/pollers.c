/*
 * The dispatcher's task that lists the jobs with a poll_interval on the board, and starts pollers.
 *
 * An owner gets a poller when one of its jobs is due, and a further one while a job is overdue. If
 * none can be started for an owner that has none, the board is marked as crowded, and the pollers
 * then take turns. They always leave processes free for scheduled runs.
 */
#include "postgres.h"

#include <signal.h>

#include "storage/ipc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "bgworker/board.h"
#include "bgworker/launch.h"
#include "catalog/catalog.h"
#include "run/record.h"
#include "schedule/cron.h"
#include "worker/dispatcher.h"

#define LEAST_CAPACITY 64

/* How often to look for overdue jobs, and how late those are. */
#define WATCH_MS 1000
#define OVERDUE_US (250 * 1000)

/* A job that gets no process for this long has failed. */
#define STARVED_US (10 * USECS_PER_SEC)

/* Pollers that only add speed leave so many processes: for a run, an alert and a pg_cron tick. */
#define SPARED_PROCESSES 3

/* A poller that has been at one poll for this long is stuck, as far as other jobs are concerned. */
#define STUCK_US (2 * USECS_PER_SEC)

/* The columns of list_jobs(). */
enum
{
	POLLED_NAME,
	POLLED_OWNER,
	POLLED_VERSION,
	POLLED_INTERVAL
};

static dsm_segment *segment = NULL;
static Board *board = NULL;
static BackgroundWorkerHandle *handles[MOST_POLLERS]; /* by seat */
static TimestampTz no_launch_until = 0;

static TextResult *
list_jobs(void)
{
	if (!catalog_is_updated())
		return palloc0(sizeof(TextResult));
	return catalog_query(
	    "SELECT name, owner::oid, version, (extract(epoch FROM poll_interval) * 1000000)::bigint "
	    "FROM tidemark.sync_job WHERE enabled AND poll_interval IS NOT NULL",
	    0);
}

/* As a detach callback, this also runs when the dispatcher exits. */
static void
end_pollers(dsm_segment *unused, Datum argument)
{
	for (int seat = 0; seat < MOST_POLLERS; seat++)
		if (handles[seat])
		{
			TerminateBackgroundWorker(handles[seat]);
			pfree(handles[seat]);
			handles[seat] = NULL;
		}
	segment = NULL;
	board = NULL;

	/*
	 * Polling must outlive a dispatcher that was terminated, or that made way for a DROP which
	 * failed.
	 */
	if (proc_exit_inprogress)
		dispatcher_restart();
}

static bool
is_free(const Listing *listing)
{
	return !OidIsValid(listing->owner) && listing->seat == NO_SEAT;
}

static bool
is_any_taken(void)
{
	foreach_listing (listing, board)
		if (listing->seat != NO_SEAT)
			return true;
	return false;
}

/*
 * Have a board with room for these jobs, and for removed ones that pollers still have; or none if
 * nothing is left.
 */
static void
fit_board(int jobs)
{
	if (board && (jobs == 0 ? !is_any_taken() : jobs + MOST_POLLERS > board->capacity))
		board_destroy(segment);
	if (board || jobs == 0)
		return;
	segment = board_create(Max(4 * jobs, LEAST_CAPACITY) + MOST_POLLERS);
	board = dsm_segment_address(segment);
	on_dsm_detach(segment, end_pollers, 0);
}

static void
wake_pollers(void)
{
	for (int seat = 0; seat < MOST_POLLERS; seat++)
		if (board->seats[seat].latch)
			SetLatch(board->seats[seat].latch);
}

/* Returns the job's listing, or else a free one, if there is any. */
static Listing *
find_listing(const char *name)
{
	Listing *vacant = NULL;

	foreach_listing (listing, board)
		if (is_free(listing))
			vacant = vacant ? vacant : listing;
		else if (strcmp(listing->name, name) == 0)
			return listing;
	return vacant;
}

/* List a job, and make it due at once if it is new or has been edited. */
static void
post_job(const TextResult *jobs, int row)
{
	const char *name = result_value(jobs, row, POLLED_NAME);
	Oid owner = (Oid) result_int(jobs, row, POLLED_OWNER);
	int version = (int) result_int(jobs, row, POLLED_VERSION);
	int64 interval = result_int(jobs, row, POLLED_INTERVAL);
	Listing *listing = find_listing(name);
	TimestampTz now = GetCurrentTimestamp();

	if (listing->owner == owner && listing->version == version && listing->interval == interval)
		return;
	SpinLockAcquire(&board->mutex);
	if (is_free(listing))
		listing->polled_at = DT_NOBEGIN;
	strlcpy(listing->name, name, sizeof(listing->name));
	listing->owner = owner;
	listing->version = version;
	listing->interval = interval;
	listing->due_at = now;
	listing->failures = 0;
	memset(listing->notes, 0, sizeof(listing->notes));
	SpinLockRelease(&board->mutex);
	wake_pollers();
}

/* Take a job off the board. A poll of it that does not end by itself is cancelled. */
static void
remove_job(Listing *listing)
{
	TimestampTz now = GetCurrentTimestamp();
	bool was_listed = OidIsValid(listing->owner);
	int pid;

	SpinLockAcquire(&board->mutex);
	board->removals += was_listed;
	listing->owner = InvalidOid;
	pid = listing->seat != NO_SEAT && now - listing->taken_at > OVERDUE_US
	          ? board->seats[listing->seat].pid
	          : 0;
	SpinLockRelease(&board->mutex);
	if (pid > 0)
		(void) kill(pid, SIGINT);
	if (was_listed)
		wake_pollers();
}

static void
update_listings(const TextResult *jobs)
{
	bool *is_wanted = palloc0(sizeof(bool) * board->capacity);

	for (int row = 0; row < jobs->nrows; row++)
	{
		Listing *listing = find_listing(result_value(jobs, row, POLLED_NAME));

		if (listing)
			is_wanted[listing - board->listings] = true;
	}
	foreach_listing (listing, board)
		if (!is_wanted[listing - board->listings] && !is_free(listing))
			remove_job(listing);
	for (int row = 0; row < jobs->nrows; row++)
		post_job(jobs, row);
}

/* Free the seats of pollers that have exited. The job that one died on counts a failure. */
static void
reap_pollers(void)
{
	TimestampTz now = GetCurrentTimestamp();

	for (int seat = 0; seat < MOST_POLLERS; seat++)
	{
		if (!handles[seat] || worker_is_alive(handles[seat]))
			continue;
		pfree(handles[seat]);
		handles[seat] = NULL;
		SpinLockAcquire(&board->mutex);
		if (!board->seats[seat].has_retired)
			no_launch_until = TimestampTzPlusMilliseconds(now, config_backoff_ms(1));
		board->seats[seat] = (Seat){0};
		foreach_listing (listing, board)
			if (listing->seat == seat)
				board_note_failure(listing, now);
		SpinLockRelease(&board->mutex);
	}
}

/*
 * Count the owner's pollers, or with InvalidOid all. With starting, only those that have yet to
 * start.
 */
static int
count_pollers(Oid owner, bool starting)
{
	int count = 0;

	for (const Seat *seat = board->seats; seat < board->seats + MOST_POLLERS; seat++)
		count += OidIsValid(seat->owner) && (!OidIsValid(owner) || seat->owner == owner) &&
		         (!starting || seat->pid == 0);
	return count;
}

/* Return the job that most needs a new poller: one whose owner has none, or else an overdue one. */
static Listing *
find_neglected(void)
{
	TimestampTz now = GetCurrentTimestamp();
	Listing *neediest[2] = {NULL, NULL}; /* by whether the owner has a poller */

	foreach_listing (listing, board)
	{
		bool is_served;

		if (!OidIsValid(listing->owner) || listing->seat != NO_SEAT || listing->due_at > now ||
		    count_pollers(listing->owner, true) > 0)
			continue;
		is_served = count_pollers(listing->owner, false) > 0;
		if ((!is_served || now - listing->due_at > OVERDUE_US) &&
		    (!neediest[is_served] || listing->due_at < neediest[is_served]->due_at))
			neediest[is_served] = listing;
	}
	return neediest[false] ? neediest[false] : neediest[true];
}

static int
count_stuck_pollers(void)
{
	TimestampTz now = GetCurrentTimestamp();
	int count = 0;

	foreach_listing (listing, board)
		count += listing->seat != NO_SEAT && now - listing->taken_at > STUCK_US;
	return count;
}

/* While no poller is free to go on, a new one may take all but the processes that one run needs. */
static bool
has_room(void)
{
	int pollers = count_pollers(InvalidOid, false);
	int spared = pollers > count_stuck_pollers() ? SPARED_PROCESSES : 1 + cron_uses_workers();

	return pollers < config_max_pollers &&
	       worker_free_processes() - count_pollers(InvalidOid, true) > spared;
}

/* Record that a job could not be polled, as a run that has failed. */
static void
fail_job(Listing *listing, const ErrorData *error)
{
	Outcome outcome = outcome_of_error(error);
	TimestampTz now = GetCurrentTimestamp();

	SpinLockAcquire(&board->mutex);
	if (listing->seat == NO_SEAT)
		board_note_failure(listing, now);
	SpinLockRelease(&board->mutex);
	(void) record_end(record_queue(listing->name, false, "poll", SHARE_OWN_RUN), "queued",
	                  &outcome);
}

static void
refuse_for_lack_of_process(void *listing)
{
	ereport(ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
	        errmsg("job \"%s\" cannot be polled, as too few worker processes are free",
	               ((Listing *) listing)->name),
	        errhint("Raise max_worker_processes."));
}

static bool
launch(Oid owner)
{
	int64 seat = 0;

	while (handles[seat])
		seat++;
	board->seats[seat].owner = owner;
	handles[seat] =
	    worker_launch(&(WorkerSpec){.type = "tidemark poller",
	                                .function = "tidemark_poller_main",
	                                .role = owner,
	                                .argument = seat << 32 | dsm_segment_handle(segment)},
	                  TopMemoryContext);
	if (!handles[seat])
		board->seats[seat].owner = InvalidOid;
	return handles[seat] != NULL;
}

static void
launch_pollers(void)
{
	TimestampTz now = GetCurrentTimestamp();
	Listing *listing = NULL;
	bool is_crowded;

	while (now >= no_launch_until && (listing = find_neglected()))
	{
		ErrorData *error = worker_try_role(listing->owner, listing->name);

		if (!error && has_room() && launch(listing->owner))
			continue;
		if (!error && count_pollers(InvalidOid, false) == 0 && now - listing->due_at > STARVED_US)
			error = xact_try(refuse_for_lack_of_process, listing);
		if (!error)
			break;
		fail_job(listing, error);
	}
	is_crowded = listing && count_pollers(listing->owner, false) == 0;
	SpinLockAcquire(&board->mutex);
	board->is_crowded = is_crowded;
	SpinLockRelease(&board->mutex);
	if (is_crowded)
		wake_pollers();
}

static void
perform(void *unused)
{
	TextResult *jobs = list_jobs();

	if (board)
		reap_pollers();
	fit_board(jobs->nrows);
	if (!board)
		return;
	update_listings(jobs);
	launch_pollers();
}

static long
due_in(void)
{
	return board || list_jobs()->nrows > 0 ? WATCH_MS : NEVER_DUE;
}

const Task pollers_task = {perform, due_in};
