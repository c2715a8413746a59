#include "postgres.h"

#include "upkeep/standing.h"

bool
standing_is_known(const Sync *sync)
{
	return sync->checkpoint->started && !sync->checkpoint->loading;
}

static Range *
range_of(RowKind kind, Position through)
{
	Range *range = palloc(sizeof(Range));

	*range = (Range){.kind = kind, .through = through};
	return range;
}

static Range *
up_to(Position position)
{
	return range_of(position.mark.known ? ROWS_STAMPED : ROWS_NONE, position);
}

static Position
settled_through(const Sync *sync)
{
	const Progress *progress = &sync->checkpoint->progress;
	const Floor *holder = progress_holder(progress);
	Position settled = progress->cursor;
	Mark open = mark_minus(source_clock(sync->source), sync->policy.type.step);

	/* Rows can still join a group that the clock has not left, such as today's date. */
	if (mark_is_time(&sync->policy.type) && mark_compare(settled.mark, open) > 0)
		settled = (Position){settled.mark, BEFORE_GROUP, NIL};
	if (holder && mark_compare(holder->writer.floor, settled.mark) <= 0)
		settled = (Position){holder->writer.floor, BEFORE_GROUP, NIL};
	return settled;
}

/* In the order of Standing. */
static List *
grades(const Sync *sync)
{
	Position anywhere = {0};

	return list_make4(range_of(ROWS_UNSTAMPED, anywhere), up_to(sync->source->start),
	                  standing_is_known(sync) ? up_to(settled_through(sync))
	                                          : range_of(ROWS_STAMPED, anywhere),
	                  up_to(sync->checkpoint->progress.cursor));
}

Reader *
standing_read(const Sync *sync, List *columns, Range range)
{
	const SyncPlan *plan = sync->plan;
	Source *whole = palloc(sizeof(Source));
	List *order = NIL;

	/* A query's placeholders must hide no row, or it would seem to have been deleted. */
	*whole = *sync->source;
	whole->columns = columns;
	whole->start = (Position){0};
	whole->upper = MARK_BEGINNING;
	if (whole->watermark)
		range.grades = grades(sync);
	if (whole->watermark && !plan->appends && !plan->key_is_unique)
		order = source_position_columns(whole);
	return reader_open(whole, &range, order);
}

Standing
standing_of(const Sync *sync, const BatchScan *scan)
{
	return sync->source->watermark ? (Standing) reader_grade(scan) : STANDING_SETTLED;
}
