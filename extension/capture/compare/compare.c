#include "postgres.h"

#include "capture/compare/compare.h"
#include "text/array.h"

/* If more ranges than this have changed, all rows are read, which spares the source the list. */
#define MOST_LISTED 8192

/* What comes with each row. Reads for a repair or a retry have only the first. */
enum
{
	EXTRA_PLACE,
	EXTRA_HASH
};

typedef struct Compare
{
	Capture capture;
	HashRanges now; /* remembered by judge_place(); items is NULL until then */
} Compare;

static Capture *
open_capture(const Job *job, Source *source, Obstacle *obstacle)
{
	source_read_facts(source, false);
	return palloc0(sizeof(Compare));
}

/* A load that is abandoned leaves true sums, so the next fetch finds what it had not written. */
static void
resume(Capture *capture, const Resumption *resumption)
{
	CompareState *state = (CompareState *) capture->state;

	(void) capture_abandon_stale_load(capture);
	capture->continues = capture_has_passed_rows(capture->state);
	if (!state->ranges.items)
		state->ranges = ranges_allocate(MOST_RANGES);
}

static Grid
stored_grid(const Capture *capture)
{
	const CompareState *state = (CompareState *) capture->state;
	const Source *source = capture->source;
	const List *key = capture->identity->source_key;
	const Column *first = linitial(columns_varying(key) ? columns_varying(key) : key);

	return (Grid){!state->by_hash && grid_can_use(first) ? first : NULL,
	              source->dialect->hash->row(select_qualifier(source), key), state->shift};
}

/* Returns the SQL for a row's hash. A masked column is left out, as it would mask the hash too. */
static char *
row_hash(const Capture *capture)
{
	const Source *source = capture->source;
	List *columns = NIL;

	foreach_ptr (Column, column, source->columns)
		if (!column->disguise)
			columns = lappend(columns, column);
		else if (!text_equal(column->disguise, "masked") ||
		         list_member_ptr(capture->identity->source_key, column))
			ereport(
			    ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			    errmsg("capture compare cannot hash column \"%s\" of %s, which is %s", column->name,
			           source->table->label, column->disguise),
			    errhint("Leave it out in mappings, or set capture to change_tracking or full."));
	return source->dialect->hash->row(select_qualifier(source), columns);
}

/* Returns a Condition that takes every row, with its place and, unless that is NULL, its hash. */
static const Condition *
with_extras(const Capture *capture, char *hash)
{
	Condition *condition = palloc0(sizeof(Condition));
	Grid grid = stored_grid(capture);

	condition->extras = list_make1(grid_place(capture->source, &grid));
	if (hash)
		condition->extras = lappend(condition->extras, hash);
	condition->keeps_query_order = true;
	return condition;
}

static void
check(Capture *capture)
{
	Grid grid = stored_grid(capture);

	(void) ranges_fetch(capture->source, &(Range){.is_empty = true}, &grid, row_hash(capture),
	                    &(HashRanges){0});
	capture_note_exact(capture, "each run has the source hash all of its rows, and reads the "
	                            "ranges of keys that have changed");
}

static void
add_hashes(Capture *capture, const Reader *reader, const Batch *rows)
{
	for (BatchScan scan = batch_scan(rows); batch_next(&scan);)
		stored_add((CompareState *) capture->state, reader_extra(reader, &scan, EXTRA_PLACE),
		           reader_extra(reader, &scan, EXTRA_HASH));
}

/* Fetches the source's ranges, and returns those that have changed. Sets how many it has in all. */
static ChosenRanges *
find_changed(Capture *capture, Grid grid, const char *hash, int *count)
{
	CompareState *state = (CompareState *) capture->state;
	ChosenRanges *changed = palloc(sizeof(ChosenRanges));
	bool had_integer = grid.integer != NULL;
	HashRanges now = ranges_fetch_balanced(capture->source, &grid, hash);

	if (had_integer && !grid.integer)
	{
		state->by_hash = true;
		state->ranges.count = 0;
		state->shift = grid.shift;
	}
	*changed = (ChosenRanges){grid, stored_compare(state, now, grid.shift)};
	*count = now.count;
	return changed;
}

/* The grid is chosen by the counts alone, since the rows will bring their hashes. */
static List *
plan_first_load(Capture *capture, char *hash)
{
	CompareState *state = (CompareState *) capture->state;
	List *passes;

	if (state->common.phase == PHASE_BEGINNING)
	{
		Grid grid = stored_grid(capture);

		state->ranges.count = 0;
		grid_guess(&grid, capture->source);
		(void) find_changed(capture, grid, "0", &(int){0});
	}
	else
		capture->plans_again = true;
	passes = capture_first_load(capture, with_extras(capture, hash));
	((Pass *) linitial(passes))->note_rows = add_hashes;
	return passes;
}

static List *
plan_passes(Capture *capture)
{
	CompareState *state = (CompareState *) capture->state;
	char *hash = row_hash(capture);
	ChosenRanges *changed;
	Pass *pass;
	int count;

	if (state->common.phase != PHASE_FOLLOWING)
		return plan_first_load(capture, hash);
	changed = find_changed(capture, stored_grid(capture), hash, &count);
	if (changed->ranges.count == 0)
		return NIL;

	/* In key order, an integer's ranges are whole one by one, so a later run can resume. */
	pass = pass_make((Pass){SCOPE_SOME,
	                        ACTION_RELOAD,
	                        {with_extras(capture, hash), .within = changed},
	                        .order = changed->grid.integer ? capture->source->table->key : NIL,
	                        .note_rows = add_hashes});
	if (changed->ranges.count == count || changed->ranges.count > MOST_LISTED)
	{
		state->ranges.count = 0;
		pass->range.within = NULL;
	}
	return list_make1(pass);
}

static const Condition *
grade_rows(const Capture *capture)
{
	return with_extras(capture, NULL);
}

/*
 * A row is unsettled if its range has changed. That is asked only after the rows were read, so a
 * change in between is never taken for damage. A run saves that scan, and just writes the row.
 */
static RowState
judge_place(Capture *capture, int64 place)
{
	Compare *compare = (Compare *) capture;
	const CompareState *state = (CompareState *) capture->state;
	int64 number = range_of_place(place, state->shift);
	const HashRange *stored = ranges_find(state->ranges, number);
	const HashRange *now;

	if (!run_is_adhoc(capture->run) || !capture_follows_changes(capture))
		return ROW_SETTLED;
	if (!compare->now.items)
	{
		Grid grid = stored_grid(capture);

		(void) ranges_fetch(capture->source, &(Range){0}, &grid, row_hash(capture), &compare->now);
	}
	now = ranges_find(compare->now, number);
	return stored && now && stored->hash == now->hash ? ROW_SETTLED : ROW_UNSETTLED;
}

static bool
forget_rows(Capture *capture, const Reader *reader, const Batch *rows)
{
	CompareState *state = (CompareState *) capture->state;
	int before = state->ranges.count;

	for (BatchScan scan = batch_scan(rows); batch_next(&scan);)
		stored_drop(state, reader_extra(reader, &scan, EXTRA_PLACE));
	return state->ranges.count != before;
}

const CaptureRoutines compare_capture = {
    .name = "compare",
    .incremental = true,
    .state_size = sizeof(CompareState),
    .validate = capture_validate_keyed,
    .code_state = compare_code_state,
    .open = open_capture,
    .resume = resume,
    .check = check,
    .plan_passes = plan_passes,
    .grade_rows = grade_rows,
    .judge_place = judge_place,
    .forget_rows = forget_rows,
};
