/* The steps of a sync. */
#include "postgres.h"

#include "sync/deferral.h"
#include "sync/group.h"
#include "sync/parallel.h"
#include "sync/repair.h"

void
sync_validate(const Job *job)
{
	capture_validate(job, source_validate(job));
	target_validate(job);
	plan_validate(job);
}

void
sync_check_can_commit(const Run *run)
{
	const char *target = job_text(run->job, "target");

	if (target && !run_is_adhoc(run) && xact_mode() == XACT_CALLER)
		ereport(
		    ERROR, errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
		    errmsg("a job with a remote target cannot run inside a transaction block"),
		    errdetail("What it writes through connection \"%s\" could not be rolled back.", target),
		    errhint("Call tidemark.run on its own, or use tidemark.start."));
}

Sync *
sync_open(Run *run)
{
	Sync *sync = palloc(sizeof(Sync));

	if (!run->parent)
		sync_check_can_commit(run);
	*sync = (Sync){run, run->job, .source = source_open(run->job, run->sessions)};
	sync->target = target_open(sync->job, run->sessions);
	inheritance_settle(sync);
	deferral_recall(sync);
	checkpoint_load(sync);
	sync->capture = capture_open(run, sync->source, sync->checkpoint->capture);
	if (checkpoint_is_about_target(sync, sync->checkpoint))
		sync->loaded = sync->checkpoint->target;
	sync->plan = plan_make(sync->capture, sync->target, sync->loaded.flags);
	shard_open(sync);
	sync->unique = overwrite_check(sync);
	checkpoint_validate(sync);
	columns_inspect(sync);
	row_security_inspect(sync);
	source_caveats_inspect(sync);
	neighbours_note_sharers(sync);
	return sync;
}

void
sync_commit(Sync *sync)
{
	if (sync->group)
		group_offer_commit(sync);
	else if (!run_is_adhoc(sync->run))
	{
		checkpoint_store(sync);
		run_commit(sync->run);
	}
}

void
sync_report_progress(Sync *sync)
{
	if (sync->group)
		group_report_progress(sync->group);
	else
		run_report_progress(sync->run);
}

/* Gives the target the table or the columns that it lacks. Returns whether it added columns. */
static bool
complete_target(Sync *sync)
{
	bool adds_columns = sync->plan->lacking && !sync->plan->new_table;

	sync->has_created = sync->plan->new_table != NULL;
	if (sync->plan->new_table)
		target_create(sync->target, sync->plan->new_table);
	else if (adds_columns)
		target_add_columns(sync->target, &(NewTable){.columns = sync->plan->lacking,
		                                             .same_dialect = sync->source->dialect ==
		                                                             sync->target->dialect});
	if (!sync->plan->new_table && !adds_columns)
		return false;
	deferral_recall(sync);
	sync->plan = plan_make(sync->capture, sync->target, sync->loaded.flags);
	return adds_columns;
}

bool
sync_prepare(Sync *sync)
{
	bool has_altered;

	Assert(!run_is_adhoc(sync->run));
	foreach_ptr (Finding, finding, sync->run->findings)
		run_warn(sync->run, finding->message, finding->hint);
	if (sync->starts_again)
		checkpoint_gaps_clear(sync->job->checkpoint_key);
	has_altered = complete_target(sync);
	has_altered |= columns_release_lost(sync);
	shard_claim_rows(sync);
	checkpoint_record_ends(sync);
	return has_altered || shard_has_changed(sync);
}

/* Writes the rows of the passes that the capture plans. */
static void
load_passes(Sync *sync)
{
	List *passes = sync->capture->routines->plan_passes(sync->capture);

	guard_size(sync, passes);
	if (passes && sync->plan->identity.mode == MODE_REPLACE)
		guard_replace(sync);
	if (passes && !sync->group)
		run_commit(sync->run);
	sync_run_passes(sync, passes);
}

void
sync_load(Sync *sync)
{
	do
	{
		sync->capture->plans_again = false;
		load_passes(sync);
	} while (sync->capture->plans_again);
	deferral_build_keys(sync);
}

void
sync_mend(Sync *sync)
{
	if (!identity_repeats_double(&sync->plan->identity) &&
	    checkpoint_gap_remove(sync->job->checkpoint_key, CASCADE_GAP))
		sync->checkpoint->unfilled = true;
	if (sync->capture->state->untrusted || sync->checkpoint->unfilled)
		repair_unseen_changes(sync);
}

/*
 * After an edit of on_delete from flag to delete, deletes the flagged rows too. The comparison
 * before it has taken the flag from those that the source has again.
 */
static void
delete_flagged_rows(Sync *sync)
{
	sync->plan->ended = NULL;
	deletes_follow(sync, true);
	sync->checkpoint->target.flags = false;
}

void
sync_delete(Sync *sync)
{
	Capture *capture = sync->capture;

	Assert(!run_is_adhoc(sync->run) && sync->target->table);

	/* A replace has removed them with all the rest. */
	if (!job_is(sync->job, "on_delete", "ignore") && sync->plan->identity.mode != MODE_REPLACE)
	{
		bool purges = sync->plan->ended && !sync->plan->keeps_deleted;

		deletes_follow(sync, purges);
		if (purges)
			delete_flagged_rows(sync);
	}
	else if (capture->routines->complete_deletes)
		capture->routines->complete_deletes(capture, false);
}

void
sync_seek_returned(Sync *sync)
{
	if (sync->seeks_returned)
		deletes_compare_keys(sync, 0);
}

void
sync_finish(Sync *sync)
{
	Run *run = sync->run;
	int64 rejected = run->counts.rejected;

	if (run_is_adhoc(run))
	{
		if (sync->capture->routines->forget_target && counts_changed(run->counts) > 0)
			sync->capture->routines->forget_target(sync->capture);
		return;
	}
	if (rejected > 0)
		run_warn(run,
		         psprintf(INT64_FORMAT " %s rejected", rejected,
		                  rejected == 1 ? "row was" : "rows were"),
		         psprintf("See tidemark.rejected_row, and then call tidemark.retry_rejects('%s').",
		                  sync->job->name));
	guard_after_rows(sync);
	checkpoint_finish(sync);
}

void
sync_close(Sync *sync)
{
	Run *run = sync->run;

	sync_finish(sync);
	if (!run_is_adhoc(run))
		sync_commit(sync);
	else if (sync->capture->has_changed)
		checkpoint_store(sync);
	else
		target_commit(sync->target);
	session_release(run->sessions, sync->source->session);
	session_release(run->sessions, sync->target->session);
}

bool
sync_get_ahead(Run *run, const List *syncs)
{
	Sync *first = syncs ? linitial(syncs) : NULL;
	List *deferring = NIL;
	List *parallel = NIL;

	foreach_ptr (Sync, sync, syncs)
	{
		if (deferral_is_due(sync))
			deferring = lappend(deferring, sync);
		if (parallel_is_due(sync))
			parallel = lappend(parallel, sync);
	}
	if (!deferring && !parallel)
		return false;
	if (first->group)
		group_interrupt(first->group);
	else
		sync_commit(first);
	deferral_drop(deferring);
	parallel_load(run, parallel);
	session_cache_release_all(run->sessions);
	run->findings = NIL;
	return true;
}

static Sync *
open_and_prepare(Run *run)
{
	Sync *sync = sync_open(run);
	bool holds_locks = sync_prepare(sync);

	checkpoint_announce(sync);

	/* A table that is in use must not stay locked while the capture looks at the source. */
	if (holds_locks && sync->checkpoint->has_rows)
		sync_commit(sync);
	return sync;
}

void
sync_execute(Run *run)
{
	Sync *sync = open_and_prepare(run);

	if (sync_get_ahead(run, list_make1(sync)))
		sync = open_and_prepare(run);
	sync_load(sync);
	sync_mend(sync);
	sync_delete(sync);
	sync_seek_returned(sync);
	retry_blocked_rows(sync);
	sync_close(sync);
	deferral_build_indexes(run);
	deferral_build_foreign_keys(run);
}
