/*
 * Finds an order for changes that conflict, by sweeps. A sweep tries the deletes and then the rows,
 * halves each part that fails, and keeps what is blocked for the next sweep. It takes the second
 * half first, so the order turns round each time, and a chain is followed from either end.
 */
#include "postgres.h"

#include "base/hash_table.h"
#include "base/memory.h"
#include "rows/bisect.h"
#include "rows/selection.h"
#include "sync/conflict.h"
#include "sync/constraints.h"

/* How often a brief sweep halves a blocked part. It is enough to single out a few rows. */
#define BRIEF_SPLITS 64
#define ALL_SPLITS (-1)

/* It also stops halving after so many blocked parts in a row, as when all rows trade values. */
#define BRIEF_FAILURES 24

typedef struct Sweep
{
	Applier *applier;
	ErrorData *(*store)(void *applier, Batch *batch);
	int64 splits; /* how many more blocked parts it may halve, or ALL_SPLITS */
	Batch *blocked;
	Batch *bad;   /* NULL if bad rows are refused at once */
	int failures; /* the parts that were blocked since one last went in */
} Sweep;

static bool
may_split(Sweep *sweep)
{
	if (sweep->splits == ALL_SPLITS)
		return true;
	if (sweep->splits == 0 || sweep->failures > BRIEF_FAILURES)
		return false;
	sweep->splits--;
	return true;
}

static ErrorData *
try_part(void *argument, Batch *part)
{
	Sweep *sweep = argument;
	ErrorData *error = part->count > 0 ? sweep->store(sweep->applier, part) : NULL;

	if (!error)
		sweep->failures = 0;
	if (!error || !constraints_conflict(sweep->applier->sync, error))
		return error;
	sweep->failures++;
	if (part->count > 1 && may_split(sweep))
		return error;
	batch_append(sweep->blocked, part);
	return NULL;
}

static void
take_bad_row(void *argument, Batch *row, const ErrorData *error)
{
	Sweep *sweep = argument;

	if (sweep->bad)
		batch_append(sweep->bad, row);
	else
		store_refuse_row(sweep->applier, row, error);
}

/* Returns the changes that are blocked. */
static Changes
sweep(Applier *applier, Changes changes, int64 splits, Batch *bad)
{
	Changes blocked = changes_like(changes);
	Sweep deletes = {applier, store_deletes, splits, .blocked = blocked.gone};
	Sweep rows = {applier, store_rows, splits, .blocked = blocked.rows, .bad = bad};
	bool rejects = applier->sync->plan->rejects;

	bisect_batch(&(Bisection){try_part, take_bad_row, &deletes, .backward = true}, changes.gone);
	bisect_batch(&(Bisection){try_part, take_bad_row, &rows, rejects, .backward = true},
	             changes.rows);
	return blocked;
}

Changes
reorder_briefly(Applier *applier, Changes changes)
{
	return sweep(applier, sweep(applier, changes, BRIEF_SPLITS, NULL), BRIEF_SPLITS, NULL);
}

/* The second sweep is for deletes, which the rows of the first may have cleared the way for. */
Changes
reorder_not(Applier *applier, Changes changes, Batch *bad)
{
	return sweep(applier, sweep(applier, changes, 0, bad), 0, bad);
}

static bool
has_null(const Selection *selection, const Field *fields)
{
	for (int i = 0; i < list_length(selection->columns); i++)
		if (fields[selection->fields[i]].length < 0)
			return true;
	return false;
}

/* Parts the rows into those that refer to one of them, which are returned, and the others. */
static Batch *
rows_with_parents(Sync *sync, const Batch *rows, Batch *others)
{
	bool *has_parent = palloc0(rows->count);
	Batch *kept = batch_create(rows->nfields);
	BatchScan scan;

	foreach_ptr (SelfReference, reference, constraints_of(sync)->self_references)
	{
		const List *columns = sync->source->columns;
		Selection parent = selection_make(plan_sources(sync->plan, reference->parents), columns);
		Selection child = selection_make(plan_sources(sync->plan, reference->columns), columns);
		HTAB *parents = hash_table_create(sizeof(uint64), sizeof(uint64));

		for (scan = batch_scan(rows); parent.columns && batch_next(&scan);)
			(void) hash_search(parents, &(uint64){selection_hash(&parent, scan.fields, 0)},
			                   HASH_ENTER, NULL);
		scan = batch_scan(rows);
		for (int64 i = 0; child.columns && batch_next(&scan); i++)
			has_parent[i] |= !has_null(&child, scan.fields) &&
			                 hash_search(parents, &(uint64){selection_hash(&child, scan.fields, 0)},
			                             HASH_FIND, NULL);
		hash_destroy(parents);
	}
	scan = batch_scan(rows);
	for (int64 i = 0; batch_next(&scan); i++)
		batch_add(has_parent[i] ? kept : others, scan.row, scan.next, scan.fields);
	return kept;
}

/*
 * Writes the rows that refer to each other in rings, which can only go in together. They are what
 * is left once each row that has no parent among them has been taken away, again and again.
 */
static Changes
write_rings(Applier *applier, Changes changes, Batch *bad)
{
	Changes rings = {batch_create(changes.gone->nfields), changes.rows};
	Batch *others = batch_create(changes.rows->nfields);
	MemoryContext held = NULL;
	int64 before;

	do
	{
		MemoryContext memory = memory_create("tidemark rings");
		MemoryContext outer = MemoryContextSwitchTo(memory);

		before = rings.rows->count;
		rings.rows = rows_with_parents(applier->sync, rings.rows, others);
		MemoryContextSwitchTo(outer);
		if (held)
			MemoryContextDelete(held);
		held = memory;
	} while (rings.rows->count < before);
	batch_append(others, sweep(applier, rings, 0, bad).rows);
	return (Changes){changes.gone, others};
}

Changes
reorder_fully(Applier *applier, Changes changes, Batch *bad)
{
	int64 before;

	do
	{
		before = changes_count(changes);
		changes = sweep(applier, changes, ALL_SPLITS, bad);
		if (changes_count(changes) == before)
			changes = write_rings(applier, changes, bad);
	} while (changes_count(changes) < before);
	return changes;
}
