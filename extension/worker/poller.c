/*
 * A poller: a worker that stays, and polls the jobs of one owner as they fall due on the board.
 * Each poll reads its job and both ends afresh, so it follows edits and changes of the schema. What
 * the poller keeps is its logins, which its jobs share, and PostgreSQL's caches and plans.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/interrupt.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/inval.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "base/memory.h"
#include "bgworker/board.h"
#include "bgworker/launch.h"
#include "job/kind.h"

#define NAP_MS 1000

/* An owner's further pollers take only jobs that its first is this late for, */
#define HELP_AFTER_US (100 * 1000)

/* and retire after so long with none. */
#define IDLE_LIFE_MS 30000

/* While other owners wait for a seat, a poller keeps its own for no longer than this. */
#define TURN_MS 1000

PGDLLEXPORT void tidemark_poller_main(Datum argument);

/* The sessions of a job that cannot share them. */
typedef struct OwnSessions
{
	char *job_name;
	SessionCache *sessions;
} OwnSessions;

typedef struct Poller
{
	Board *board;
	int seat;
	MemoryContext memory; /* of the next two */
	SessionCache *shared; /* NULL until it is needed */
	List *own;            /* of OwnSessions */
	int removals;         /* as in Board, when those were last closed */
	TimestampTz started_at;
	TimestampTz worked_at;
} Poller;

/* What a look at the board has found. */
typedef struct Turn
{
	Listing *listing; /* the job to poll now, or NULL */
	Listing taken;    /* a copy of that */
	TimestampTz wake_at;
	bool retires;
} Turn;

/* A connection, a role or the database has changed, so our logins may no longer be allowed. */
static bool logins_are_stale = false;

static void
on_login_change(Datum argument, int cache, uint32 hash)
{
	logins_are_stale = true;
}

static void
watch_logins(void)
{
	static const int caches[] = {FOREIGNSERVEROID, USERMAPPINGOID, AUTHOID, AUTHMEMROLEMEM,
	                             DATABASEOID};

	for (size_t i = 0; i < lengthof(caches); i++)
		CacheRegisterSyscacheCallback(caches[i], on_login_change, 0);
}

static void
close_sessions(Poller *poller)
{
	MemoryContextReset(poller->memory);
	poller->shared = NULL;
	poller->own = NIL;
}

static SessionCache *
sessions_for(Poller *poller, const char *job_name)
{
	foreach_ptr (OwnSessions, own, poller->own)
		if (strcmp(own->job_name, job_name) == 0)
			return own->sessions;
	if (!poller->shared)
	{
		MemoryContext outer = MemoryContextSwitchTo(poller->memory);

		poller->shared = session_cache_create();
		MemoryContextSwitchTo(outer);
	}
	return poller->shared;
}

/* A cache that has given up snapshots for one job's sake must serve no other. */
static void
set_sessions_aside(Poller *poller, const char *job_name)
{
	MemoryContext outer = MemoryContextSwitchTo(poller->memory);
	OwnSessions *own = palloc(sizeof(OwnSessions));

	*own = (OwnSessions){pstrdup(job_name), poller->shared};
	poller->own = lappend(poller->own, own);
	poller->shared = NULL;
	MemoryContextSwitchTo(outer);
}

/* Undo what a job's own SQL may have done to this session, as DISCARD would. */
static void
reset_session(void)
{
	MemoryContext memory = CurrentMemoryContext;

	StartTransactionCommand();
	PushActiveSnapshot(GetTransactionSnapshot());
	SetConfigOption("role", "none", PGC_SUSET, PGC_S_SESSION);
	ResetAllOptions();
	ResetTempTableNamespace();
	PopActiveSnapshot();
	CommitTransactionCommand();
	pgstat_report_appname(MyBgworkerEntry->bgw_type);
	MemoryContextSwitchTo(memory);
}

/* Poll the job. Returns false after an error, which has been logged. */
static bool
try_poll(const char *job_name, Poll *poll)
{
	MemoryContext memory = CurrentMemoryContext;
	volatile bool succeeded = true;

	QueryCancelPending = false;
	PG_TRY();
	{
		RESUME_CANCEL_INTERRUPTS();
		run_poll(job_name, poll, job_attempt);
		HOLD_CANCEL_INTERRUPTS();
	}
	PG_CATCH();
	{
		HOLD_CANCEL_INTERRUPTS();
		HOLD_INTERRUPTS();
		MemoryContextSwitchTo(memory);
		succeeded = false;
		EmitErrorReport();
		FlushErrorState();
		AbortOutOfAnyTransaction();
		MemoryContextSwitchTo(memory);
		RESUME_INTERRUPTS();
	}
	PG_END_TRY();
	return succeeded;
}

/* Leave nothing of a poll that the next, of whatever job, could trip over. */
static void
clean_up(Poller *poller, const char *job_name, const Poll *poll, bool has_failed)
{
	if (poller->shared && session_cache_snapshot_refusal(poller->shared))
		set_sessions_aside(poller, job_name);
	if (!poll->has_rows && !has_failed)
		return;
	if (poll->has_remote_hooks)
		close_sessions(poller);
	reset_session();
}

/* Poll the job that we have taken, and give it back with the time at which it is next due. */
static void
serve(Poller *poller, const Turn *turn)
{
	const Listing *taken = &turn->taken;
	Listing *listing = turn->listing;
	Poll poll = {sessions_for(poller, taken->name), .failures = taken->failures};
	int64 pause;
	TimestampTz now;
	bool has_failed;

	debug_query_string = psprintf("tidemark poll %s", taken->name);
	pgstat_report_activity(STATE_RUNNING, debug_query_string);
	memcpy(poll.notes, taken->notes, sizeof(poll.notes));
	memset(session_waits, 0, sizeof(session_waits));
	has_failed = !try_poll(taken->name, &poll);
	pause = Max(taken->interval, session_waits[SESSION_READER] + session_waits[SESSION_CLAIMER]);
	poller->worked_at = now = GetCurrentTimestamp();

	SpinLockAcquire(&poller->board->mutex);
	listing->seat = NO_SEAT;
	memcpy(listing->notes, poll.notes, sizeof(poll.notes));
	listing->due_at = poll.has_more || listing->version != taken->version ? now : now + pause;
	if (has_failed)
		board_note_failure(listing, now);
	else if (poll.has_begun)
		listing->failures = 0;
	if (!has_failed && poll.is_caught_up)
		listing->polled_at = taken->taken_at;
	SpinLockRelease(&poller->board->mutex);

	clean_up(poller, taken->name, &poll, has_failed);
	pgstat_report_activity(STATE_IDLE, NULL);
	debug_query_string = NULL;
}

/* Whether an earlier seat serves our owner too. Hold the mutex. */
static bool
is_helper(const Poller *poller)
{
	const Seat *seats = poller->board->seats;

	for (int i = 0; i < poller->seat; i++)
		if (seats[i].owner == seats[poller->seat].owner && !seats[i].has_retired)
			return true;
	return false;
}

/* Take the job of our owner's that has been due for longest, if any is. */
static Turn
take_turn(Poller *poller)
{
	Board *board = poller->board;
	TimestampTz now = GetCurrentTimestamp();
	bool has_idled = TimestampDifferenceExceeds(poller->worked_at, now, IDLE_LIFE_MS);
	bool has_had_turn = TimestampDifferenceExceeds(poller->started_at, now, TURN_MS);
	Listing *next = NULL;
	Turn turn = {0};
	bool helps, is_due;

	SpinLockAcquire(&board->mutex);
	foreach_listing (listing, board)
	{
		if (listing->owner != board->seats[poller->seat].owner || listing->seat != NO_SEAT)
			continue;

		/* The change may be the new password that a failing job needs. */
		if (logins_are_stale && listing->failures > 0)
			listing->due_at = Min(listing->due_at, now);
		if (!next || listing->due_at < next->due_at)
			next = listing;
	}
	helps = is_helper(poller);
	turn.wake_at = next ? next->due_at + (helps ? HELP_AFTER_US : 0) : DT_NOEND;
	is_due = next && turn.wake_at <= now;
	turn.retires = logins_are_stale || (helps ? has_idled : !next) ||
	               (board->is_crowded && (!is_due || has_had_turn));
	if (is_due && !turn.retires)
	{
		next->seat = poller->seat;
		next->taken_at = now;
		turn.listing = next;
		turn.taken = *next;
	}
	board->seats[poller->seat].has_retired = turn.retires;
	SpinLockRelease(&board->mutex);
	return turn;
}

/* Follow what has changed on the server since the last look. */
static void
catch_up(Poller *poller)
{
	MemoryContext memory = CurrentMemoryContext;
	int removals;

	CHECK_FOR_INTERRUPTS();
	if (ConfigReloadPending)
	{
		ConfigReloadPending = false;
		ProcessConfigFile(PGC_SIGHUP);
		close_sessions(poller);
	}

	/* A transaction begins by reading the invalidations that on_login_change() is told of. */
	StartTransactionCommand();
	CommitTransactionCommand();
	MemoryContextSwitchTo(memory);

	/* Without this, autovacuum would never learn of our writes. */
	(void) pgstat_report_stat(false);

	SpinLockAcquire(&poller->board->mutex);
	removals = poller->board->removals;
	SpinLockRelease(&poller->board->mutex);
	if (removals != poller->removals)
		close_sessions(poller);
	poller->removals = removals;
}

/* The entry point. The high half of its argument is the seat, and the low half the board. */
void
tidemark_poller_main(Datum argument)
{
	int64 packed = worker_begin();
	dsm_segment *segment = dsm_attach((dsm_handle) packed);
	Poller poller = {.seat = (int) (packed >> 32), .memory = memory_create("tidemark logins")};

	if (!segment)
		return;
	poller.board = dsm_segment_address(segment);
	poller.started_at = poller.worked_at = GetCurrentTimestamp();
	SpinLockAcquire(&poller.board->mutex);
	poller.board->seats[poller.seat].pid = MyProcPid;
	poller.board->seats[poller.seat].latch = MyLatch;
	SpinLockRelease(&poller.board->mutex);
	watch_logins();

	/* A cancel is meant for one poll, and is dropped if it comes between two. */
	HOLD_CANCEL_INTERRUPTS();
	MemoryContextSwitchTo(memory_create("tidemark poll"));
	for (;;)
	{
		Turn turn;

		ResetLatch(MyLatch);
		catch_up(&poller);
		if ((turn = take_turn(&poller)).retires)
			return;
		if (turn.listing)
			serve(&poller, &turn);
		else
			(void) WaitLatch(
			    MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
			    turn.wake_at == DT_NOEND
			        ? NAP_MS
			        : Min(TimestampDifferenceMilliseconds(GetCurrentTimestamp(), turn.wake_at),
			              NAP_MS),
			    PG_WAIT_EXTENSION);
		MemoryContextReset(CurrentMemoryContext);
	}
}
