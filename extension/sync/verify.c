#include "postgres.h"

#include "access/xact.h"

#include "base/arguments.h"
#include "catalog/rejected_row.h"
#include "sync/repair.h"
#include "sync/verify.h"

void
verify_require_target(const Sync *sync)
{
	const SyncPlan *plan = sync->plan;

	if (plan->new_table || list_member_ptr(plan->lacking, plan->ended) ||
	    list_member_ptr(plan->lacking, plan->began) || list_member_ptr(plan->lacking, plan->synced))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg(plan->new_table ? "target table %s does not exist"
		                               : "target table %s lacks columns that the next run adds",
		               sync->target->name->typed),
		        errhint("CALL tidemark.run('%s') first.", sync->job->name));
	if (sync->checkpoint->has_rows && shard_has_changed(sync))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("the rows of %s do not have the job's new shard name yet",
		               sync->target->table->label),
		        errhint("CALL tidemark.run('%s') first.", sync->job->name));
}

/* Where rows share a key, all of them must be seen to tell which one the target should have. */
static const Pick *
pick_rows(const Sync *sync, const char *filter)
{
	const RowIdentity *identity = &sync->plan->identity;
	Pick *pick = palloc(sizeof(Pick));

	*pick = (Pick){user_condition_parse(filter, sync->source->dialect->syntax, "verify's filter"),
	               identity_last_wins(identity) ? identity->source_key : NIL};
	if (pick->filter->has_placeholders)
		refuse_setting("verify's filter cannot have a placeholder", "Write the value itself.");
	return pick;
}

/* Compares, puts right all that it can, and warns of the rest. */
static Comparison *
compare_and_repair(Sync *sync)
{
	SyncMode mode = sync->plan->identity.mode;
	Comparison *found;

	/* A group must commit a state that its source has had, so it leaves no row to a later run. */
	found = compare(sync,
	                COMPARE_VALUES | KEEP_MISSING | KEEP_DIFFERENT | KEEP_EXTRA | KEEP_DOUBLED |
	                    (sync->group && mode != MODE_APPEND ? KEEP_AHEAD : 0),
	                NULL);
	if (mode == MODE_APPEND && found->source_rows > 0 &&
	    sync->capture->routines->will_load(sync->capture, ROW_SETTLED))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("an append cannot be repaired before its first load has ended"),
		        errdetail("The load would add the same rows again."),
		        errhint("CALL tidemark.run('%s') first.", sync->job->name));
	if (!sync->pick && (sync->plan->identity.match || found->extra.count == 0))
		checkpoint_gaps_clear(sync->job->checkpoint_key);
	repair(sync, found);
	if (found->extra.count > 0 && found->gone->count + found->doubled->count == 0)
		ereport(WARNING,
		        errmsg("the extra rows stay, since the job has no key that tells them apart"),
		        errhint("%s", mode == MODE_REPLACE ? "The next run removes them."
		                                           : "Delete them by hand."));
	if (sync->run->counts.rejected > 0)
		ereport(
		    WARNING,
		    errmsg("the repair rejected " INT64_FORMAT " of its rows", sync->run->counts.rejected),
		    errhint("See tidemark.rejected_row."));
	return found;
}

static void
add_tally(const Sync *sync, Tally *total, Tally tally)
{
	total->count += tally.count;
	foreach_ptr (char, key, tally.samples)
		if (list_length(total->samples) < MAX_SAMPLES)
			total->samples = lappend(
			    total->samples, sync->run->parent ? run_name_table(sync->run, key) : pstrdup(key));
}

/* What is found for the job's status. */
typedef struct Outcome
{
	Job *job;
	int64 wrong_rows;
} Outcome;

void
verify_sync(Sync *sync, void *argument)
{
	Verification *verification = argument;
	Comparison *found;
	MemoryContext outer;

	verify_require_target(sync);
	if (verification->filter)
		sync->pick = pick_rows(sync, verification->filter);
	found = verification->repairs ? compare_and_repair(sync) : compare(sync, COMPARE_VALUES, NULL);
	compare_explain(sync, found);

	outer = MemoryContextSwitchTo(sync->run->memory);
	add_tally(sync, &verification->missing, found->missing);
	add_tally(sync, &verification->different, found->different);
	add_tally(sync, &verification->extra, found->extra);
	verification->pending += found->pending;
	verification->source_rows += found->source_rows;

	/* A capture that reads all rows mends them by itself. */
	if (!verification->repairs && !verification->filter && sync->capture->routines->incremental)
	{
		Outcome *outcome = palloc(sizeof(Outcome));

		*outcome = (Outcome){sync->run->job, found->missing.count + found->different.count};
		verification->outcomes = lappend(verification->outcomes, outcome);
	}
	MemoryContextSwitchTo(outer);
}

/* A transaction that stays open must not hold runs up. */
void
verify_remember(const Verification *verification)
{
	if (XactReadOnly || IsTransactionBlock())
		return;
	foreach_ptr (Outcome, outcome, verification->outcomes)
		if (outcome->wrong_rows > reject_rows_count(outcome->job->name))
			checkpoint_gap_add(outcome->job->checkpoint_key, VERIFY_GAP);
		else
			(void) checkpoint_gap_remove(outcome->job->checkpoint_key, VERIFY_GAP);
}
