#include "postgres.h"

#include "base/hash_table.h"
#include "rows/selection.h"
#include "sync/history.h"

/* What becomes of a row of the batch. A positive value is its place among its key's versions. */
#define ROW_IS_LATEST 0
#define ROW_IS_REPEATED (-1) /* the next row of its key has the same values, and stands for it */

/* The last row so far that has a key. */
typedef struct KeyEntry
{
	KeyHash key;
	KeyHash values;
	int64 row;
	int place;
} KeyEntry;

/* Selects the columns whose change makes a version. A change of padding or of scale counts too. */
static Selection
select_values(const Sync *sync)
{
	const SyncPlan *plan = sync->plan;
	Selection values =
	    selection_make(list_difference_ptr(plan->writes, plan->identity.position), plan->writes);

	memset(values.hashers, 0, sizeof(FieldHasher) * list_length(values.columns));
	return values;
}

/* Returns what becomes of each row. */
static int *
judge_rows(const Applier *applier, const Batch *batch)
{
	const Sync *sync = applier->sync;
	Selection key = selection_make(sync->plan->identity.source_key, sync->source->columns);
	Selection values = select_values(sync);
	HTAB *keys = hash_table_create(sizeof(KeyHash), sizeof(KeyEntry));
	int *fates = MemoryContextAllocHuge(CurrentMemoryContext, sizeof(int) * batch->count);
	BatchScan scan = batch_scan(batch);

	for (int64 row = 0; batch_next(&scan); row++)
	{
		KeyEntry next = {selection_key(&key, scan.fields), selection_key(&values, scan.fields), row,
		                 1};
		bool superseded =
		    applier->pass->superseded || reader_grade(applier->reader, &scan) == GRADE_SUPERSEDED;
		bool seen;
		KeyEntry *last = hash_search(keys, &next.key, HASH_ENTER, &seen);

		if (seen)
		{
			bool same = memcmp(&last->values, &next.values, sizeof(KeyHash)) == 0;

			fates[last->row] = same ? ROW_IS_REPEATED : last->place;
			next.place = last->place + !same;
		}
		fates[row] = superseded ? next.place : ROW_IS_LATEST;
		*last = next;
	}
	hash_destroy(keys);
	return fates;
}

static Round *
make_round(Batch *rows, bool superseded)
{
	Round *round = palloc(sizeof(Round));

	*round = (Round){rows, superseded};
	return round;
}

List *
history_rounds(const Applier *applier, Batch *batch)
{
	const SyncPlan *plan = applier->sync->plan;
	List *rounds = NIL;
	Round *latest;
	BatchScan scan;
	int *fates;
	bool coarse;

	if (!identity_follows_log(&plan->identity))
		return list_make1(make_round(batch, false));

	/* One write puts versions a microsecond apart. A coarser valid_from needs a write for each. */
	coarse = plan->began->mark.step > TICKS_PER_MICROSECOND;
	fates = judge_rows(applier, batch);
	latest = make_round(batch_create(batch->nfields), false);
	scan = batch_scan(batch);
	for (const int *fate = fates; batch_next(&scan); fate++)
	{
		int index = coarse ? *fate - 1 : 0;
		Round *round = latest;

		if (*fate == ROW_IS_REPEATED)
			continue;
		if (*fate != ROW_IS_LATEST)
		{
			if (index == list_length(rounds))
				rounds = lappend(rounds, make_round(batch_create(batch->nfields), true));
			round = list_nth(rounds, index);
		}
		batch_add(round->rows, scan.row, scan.next, scan.fields);
	}
	return latest->rows->count > 0 ? lappend(rounds, latest) : rounds;
}
