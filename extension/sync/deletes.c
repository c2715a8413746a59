/* Finds the rows that the source no longer has: from the capture's list, or by comparing keys. */
#include "postgres.h"

#include <math.h>

#include "utils/timestamp.h"

#include "sync/group.h"
#include "sync/repair.h"

typedef struct Listing
{
	Sync *sync;
	Converter *converter;
	Comparison found; /* its reader gives the keys, in the source's types */
} Listing;

static void
add_keys(void *argument, Batch *keys)
{
	Listing *listing = argument;

	batch_append(listing->found.gone, converter_apply(listing->converter, keys, &(int64){0}));
}

static void
convert_keys(void *argument)
{
	Listing *listing = argument;

	reader_drain(listing->found.reader, add_keys, listing);
}

static void
try_guards(void *argument)
{
	Listing *listing = argument;

	repair_guard_removal(listing->sync, &listing->found);
}

bool
deletes_target_has(const Sync *sync, int64 rows)
{
	const List *key = sync->plan->identity.key;
	Source *table = compare_target_rows(sync, NIL);
	Select select = {"1", &(Range){0}, key, .skip = Max(rows - 1, 1)};

	return select_first_row(table, select_build(table, &select), 1) != NIL;
}

/*
 * Removes the rows that the capture lists, or returns false and leaves them to a comparison. The
 * list may name rows that the target never had, so no guard may stop a run over the list alone.
 */
static bool
remove_listed(Sync *sync)
{
	const List *key = sync->plan->identity.key;
	double share = repair_delete_share(sync);
	Listing listing = {sync,
	                   plan_converter(sync->plan, key),
	                   {.gone = batch_create(list_length(key)),
	                    .doubled = batch_create(0),
	                    .rows = batch_create(0),
	                    .reader = sync->capture->routines->read_deleted(sync->capture)}};
	Comparison *found = &listing.found;

	if (!found->reader || xact_try(convert_keys, &listing))
		return false;
	if (found->gone->count == 0)
		return true;
	found->target_rows = (int64) Min(ceil((double) found->gone->count / share), 1e15) + 1;
	if ((share < 1 && !deletes_target_has(sync, found->target_rows - 1)) ||
	    xact_try(try_guards, &listing))
		return false;
	repair(sync, found);
	return true;
}

void
deletes_compare_keys(Sync *sync, int options)
{
	Comparison *found = compare_apart(sync, options | SKIP_REJECTED, NULL);

	/* Rows that wait for other tables are missing too, so a group looks again once they are in. */
	sync->seeks_returned = found->missing.count > 0 && sync->member && sync->member->waiting;

	/* A deleted row may have come back unseen by the capture. Only then are whole rows read. */
	if (found->missing.count > 0 && !sync->seeks_returned)
		found = compare_apart(sync, options | SKIP_REJECTED | COMPARE_VALUES | KEEP_MISSING, found);
	repair(sync, found);
}

/*
 * Whether the source has gained just as many rows as this run has inserted, and so has lost none.
 * That holds only if each new row of the source makes exactly one insert.
 */
static bool
counts_rule_out_deletes(Sync *sync)
{
	const RunCounts *counts = &sync->run->counts;
	const RowIdentity *identity = &sync->plan->identity;
	Target *target = sync->target;

	return sync->member && sync->member->knows_growth && counts->inserted == sync->member->growth &&
	       counts->deleted + counts->rejected == 0 && !sync->member->waiting &&
	       !sync->group->has_cascaded && sync->capture->is_exact && !sync->has_compared &&
	       !sync->source->filter && identity->mode == MODE_UPSERT && identity->key_is_unique &&
	       !sync->plan->ended &&
	       (target->table->is_plain ||
	        target_fetch(target, target->dialect->list_triggers(target->table))->nrows == 0);
}

void
deletes_follow(Sync *sync, bool must_compare)
{
	const CaptureRoutines *routines = sync->capture->routines;
	int64 interval = job_microseconds(sync->job, "delete_check_interval", 0);
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz last = sync->checkpoint->deletes_checked;
	bool is_due = must_compare || sync->run->force ||
	              (interval > 0 ? last == 0 || last > now || now - last >= interval
	                            : !routines->read_deleted && !counts_rule_out_deletes(sync));

	if (is_due || (routines->read_deleted && !remove_listed(sync)))
	{
		deletes_compare_keys(sync, KEEP_EXTRA);
		sync->checkpoint->deletes_checked = interval > 0 ? now : 0;
	}
	if (routines->complete_deletes)
		routines->complete_deletes(sync->capture, !sync->has_undeleted);
}
