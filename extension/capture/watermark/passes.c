/*
 * Decides what a run of a watermark job must read. The order of the steps is the guarantee:
 *
 *     1. Read the bound: the highest position that the source has now.
 *     2. List the writers that are still open, and give each new one a floor.
 *     3. Step the cursor back to the floor of each writer that has ended since the last run.
 *     4. Fingerprint the group at the new bound, and then check the group at the old one.
 *     5. Read the rows from the cursor to the bound.
 *
 * Whatever commits after one step is seen by a later step or by the next run, so no two steps need
 * share a snapshot; writers.c says what changes if all do. rules/progress.h has an example.
 */
#include "postgres.h"

#include "access/xact.h"

#include "base/xact.h"
#include "capture/watermark/watermark.h"
#include "source/stamp.h"
#include "text/array.h"

/* Time for a writer that has read the clock to show in the list, and for a coarse clock to tick. */
#define GRACE_MS 20

/* Returns the highest position that is neither in the future nor above upper_bound_query. */
static Position
read_bound(const Watermark *watermark)
{
	Mark previous = watermark->state->progress.bound;
	Stamps rows = {STAMP_SET, .after = {previous},
	               .through = {watermark_clock(watermark), AFTER_GROUP}};
	Position top;

	if (watermark->upper.known)
		rows.through.mark = mark_min(rows.through.mark, watermark->upper);
	top = watermark_highest(watermark, rows);
	if (top.mark.known || !previous.known)
		return top;

	/* No row is left at or above the previous bound, so look below it. */
	rows.after = (Position){0};
	return watermark_highest(watermark, rows);
}

static void
warn_of_steps_back(const Watermark *watermark, Consequences consequences, Mark previous_bound)
{
	const MarkType *type = &watermark->policy.type;
	char *top = stamp_text(type, watermark->state->progress.bound);

	if (consequences.bound_fell)
		run_warn(watermark->capture.run,
		         psprintf("the source's highest watermark fell from %s to %s",
		                  stamp_text(type, previous_bound), top ? top : "none"),
		         "Its newest rows were deleted, or it was restored. The target keeps its rows.");
	if (consequences.clock_fell && watermark->policy.settled_only)
		run_note_gap(watermark->capture.run, GAP_LASTING,
		             "local time went back, and this append cannot read the hour again",
		             "Load the watermark and a unique key, or stamp rows in UTC.");
}

/*
 * Steps the cursor back to the lowest row that ended writers may have written, if there is one. The
 * search stops at the cursor, since later rows are unread anyway, and before the previous bound's
 * own group, which its fingerprint covers.
 */
static void
rewind_to_late_rows(Watermark *watermark, LateRows late, Mark previous_bound)
{
	Progress *progress = &watermark->state->progress;
	Position limit = {progress->cursor.mark, .edge = AFTER_GROUP};
	Mark lowest;

	if (!limit.mark.known)
		return;
	if (mark_compare(limit.mark, previous_bound) >= 0)
		limit.edge = BEFORE_GROUP;
	lowest = watermark_lowest_late(watermark, late, limit);
	if (lowest.known)
		progress_rewind(progress, &watermark->policy, lowest);
}

/* Steps 2 and 3. Returns how long after Facts.now the writers were listed, at least. */
static Ticks
move_floors(Watermark *watermark, Mark bound)
{
	const Policy *policy = &watermark->policy;
	const Facts *facts = &watermark->capture.source->facts;
	Progress *progress = &watermark->state->progress;
	Mark previous = progress->bound;

	/*
	 * A writer that the list misses is found later only by a probe. With none, give it time to
	 * show.
	 */
	bool pauses = mark_is_time(&policy->type) && mark_compare(bound, previous) != 0 &&
	              (!policy->can_probe || policy->settled_only);
	Observation seen = {bound, facts->now, facts->applied, facts->utc_offset,
	                    .proven = !watermark->doubt.cause};
	Consequences consequences;
	Writer *writers;
	List *listed;

	if (pauses)
		xact_sleep(GRACE_MS);
	listed = watermark_list_writers(watermark, &seen);
	listed = list_concat(listed, watermark_list_upstream(watermark, &seen));
	listed = list_concat(listed, watermark_list_after_snapshot(watermark, listed, &seen));
	seen.writers = writers = palloc(sizeof(Writer) * list_length(listed));
	foreach_ptr (Writer, writer, listed)
		writers[seen.nwriters++] = *writer;

	consequences = progress_observe(progress, policy, &seen,
	                                palloc(sizeof(Floor) * progress_room(progress, &seen)));
	warn_of_steps_back(watermark, consequences, previous);
	if (consequences.late.possible)
		rewind_to_late_rows(watermark, consequences.late, previous);
	return pauses ? GRACE_MS * TICKS_PER_SECOND / 1000 : 0;
}

/* Lowers the top to the last row below every floor, for an append that cannot read a row twice. */
static Position
settled_top(const Watermark *watermark, Position top, Ticks waited)
{
	const Progress *progress = &watermark->state->progress;
	Ticks now = watermark->capture.source->facts.now + waited;
	Stamps rows = {STAMP_SET, .after = {progress->cursor.mark},
	               .through = progress_safe_limit(progress, &watermark->policy, now)};

	if (rows.through.edge == AFTER_GROUP)
		return top;
	return rows.through.mark.known ? watermark_highest(watermark, rows) : (Position){0};
}

/*
 * Whether there may be rows to read between the cursor and the top. Only the source can order tie-
 * breakers, so any difference in them counts.
 */
static bool
is_beyond_cursor(Position top, Position cursor)
{
	int order = mark_compare(top.mark, cursor.mark);

	return top.mark.known && (order > 0 || (order == 0 && (top.edge != cursor.edge ||
	                                                       !texts_equal(top.ties, cursor.ties))));
}

/*
 * Whether a first load should go in the order of the source's key, which needs no other index and
 * no sort. One that starts from a given watermark is better served by an index on that.
 */
static bool
can_load_by_key(const Watermark *watermark)
{
	const Capture *capture = &watermark->capture;
	const TableInfo *table = capture->source->table;

	return table->key && !identity_last_wins(capture->identity) &&
	       !(watermark->start.mark.known && capture_parallelism(capture) == 1 &&
	         table_is_indexed(table, list_make1(watermark->column)));
}

static const Condition *
rows_of_load(const Watermark *watermark)
{
	return stamps_condition(watermark,
	                        (Stamps){STAMP_SET, .through = watermark->state->load_through});
}

const Condition *
watermark_load_condition(Capture *capture)
{
	(void) watermark_fetch_upper((Watermark *) capture);
	return rows_of_load((Watermark *) capture);
}

static void
complete_load(Capture *capture, Pass *pass)
{
	WatermarkState *state = (WatermarkState *) capture->state;

	state->read = state->load_through;
	state->load_through = (Position){0};
	capture_end_load(capture->state);
}

/* Estimates the run's rows, supposing that they are spread evenly over the watermark. */
static void
estimate_rows(Watermark *watermark, Stamps rows, Mark reached)
{
	Run *run = watermark->capture.run;
	Mark from = mark_max(rows.after.mark, watermark->lowest_read);
	double done = (double) (reached.whole - from.whole);
	double whole = (double) (rows.through.mark.whole - from.whole);

	if (from.known && done > 0 && whole / done < 1e6)
		run->rows_expected = (int64) ((double) run->counts.read * whole / done);
}

static void
advance_cursor(Capture *capture, Pass *pass, const List *values)
{
	Watermark *watermark = (Watermark *) capture;
	WatermarkState *state = watermark->state;
	Position position = watermark_position(watermark, values);

	position.ties = pass_keep(pass->memory, position.ties);
	state->progress.cursor = position;
	pass->one_commit &= mark_compare(position.mark, state->read.mark) <= 0;
	if (mark_compare(position.mark, state->read.mark) >= 0)
		state->read = position;
	if (!watermark->lowest_read.known)
		watermark->lowest_read = position.mark;
	estimate_rows(watermark, stamps_of_pass(pass), position.mark);
}

static void
complete_changes(Capture *capture, Pass *pass)
{
	WatermarkState *state = (WatermarkState *) capture->state;

	state->read = stamps_of_pass(pass).through;
	progress_reach(&state->progress, state->read);
}

/*
 * Whether an upsert is about to read rows again that may share a key. It then commits only once it
 * is past them all, since until then an older row may stand in for one that the target had.
 */
static bool
replays_rivals(const Watermark *watermark)
{
	const RowIdentity *identity = watermark->capture.identity;
	const WatermarkState *state = watermark->state;

	return identity->mode == MODE_UPSERT && identity_last_wins(identity) &&
	       state->progress.overlap.known && state->read.mark.known &&
	       mark_compare(state->progress.cursor.mark, state->read.mark) <= 0;
}

/*
 * Step 5. Plans what is left of a first load, and then the rows from the cursor to the top. Those
 * up to first_unread are being read again.
 */
static List *
stamped_passes(Watermark *watermark, Position top, Position first_unread)
{
	WatermarkState *state = watermark->state;
	Progress *progress = &state->progress;
	PassAction action = progress->overlap.known ? ACTION_RELOAD : ACTION_LOAD;
	bool begins = top.mark.known && state->common.phase == PHASE_BEGINNING;
	bool begins_load = begins && action == ACTION_LOAD && can_load_by_key(watermark);
	List *passes = NIL;
	Pass *pass;

	/* The load stands for all rows up to the top. Changes made meanwhile lie beyond the cursor. */
	if (begins_load)
		state->load_through = progress->cursor = top;
	else if (begins)
		state->common.phase = PHASE_FOLLOWING;
	if (begins_load || state->common.phase == PHASE_LOADING)
	{
		pass = capture_load_by_key(&watermark->capture, rows_of_load(watermark));
		pass->action = action;
		pass->complete = complete_load;
		passes = list_make1(pass);
	}
	if (!is_beyond_cursor(top, progress->cursor))
		return passes;

	pass = pass_make((Pass){SCOPE_CHANGES, action, .order = watermark->capture.position,
	                        .one_commit = replays_rivals(watermark), .advance = advance_cursor,
	                        .complete = complete_changes});
	pass->range.condition =
	    stamps_to_load(watermark, (Stamps){STAMP_SET, progress->cursor, .through = top});
	if (first_unread.mark.known)
		pass->unread =
		    stamps_condition(watermark, (Stamps){STAMP_SET, first_unread, .through = top});
	return lappend(passes, pass);
}

List *
watermark_plan_passes(Capture *capture)
{
	Watermark *watermark = (Watermark *) capture;
	Position first_unread = watermark->state->progress.cursor;
	Position top;
	Ticks waited;
	List *stamped;
	List *unstamped;

	if (!capture->source->session->connection && IsolationUsesXactSnapshot())
		ereport(ERROR, errcode(ERRCODE_INVALID_TRANSACTION_STATE),
		        errmsg("a job that reads this database cannot run above READ COMMITTED"),
		        errdetail("The transaction's snapshot hides rows that the checkpoint would pass."),
		        errhint("Call tidemark.run outside the transaction block."));

	if (!watermark_fetch_upper(watermark))
		return watch_unstamped(watermark);

	top = read_bound(watermark);
	waited = move_floors(watermark, top.mark);
	if (watermark->policy.settled_only)
		top = settled_top(watermark, top, waited);
	watch_group(watermark, top);
	stamped = stamped_passes(watermark, top, first_unread);

	/* Of rows that share a key the highest position wins, so it is written last. */
	unstamped = watch_unstamped(watermark);
	stamped = capture->identity->key_is_unique ? list_concat(stamped, unstamped)
	                                           : list_concat(unstamped, stamped);
	return list_concat(stamped, watch_future(watermark, stamped != NIL));
}
