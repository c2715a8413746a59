#include "postgres.h"

#include "sync/group.h"
#include "sync/repair.h"

/* Takes rows that the reader has read, and that were kept, through the writer. */
static void
repair_rows(Sync *sync, PassAction action, const Reader *reader, const Batch *rows)
{
	if (rows->count > 0)
		sync_run_pass(sync, &(Pass){SCOPE_SOME, action, .reader = reader_replay(reader, rows)});
}

double
repair_delete_share(const Sync *sync)
{
	return sync->group && group_guards_share(sync) ? 1 : job_real(sync->job, "max_delete_share", 1);
}

const char *
repair_force_hint(const Run *run)
{
	return psprintf(run_is_adhoc(run)
	                    ? "If that is right, call tidemark.verify('%s', true, force => true)."
	                    : "If that is right, CALL tidemark.run('%s', force => true).",
	                run->job->name);
}

static void
guard_share_and_rivals(const Sync *sync, const Comparison *found)
{
	const char *table = sync->target->table->label;
	double most = repair_delete_share(sync);
	const char *hint = repair_force_hint(run_root(sync->run));
	char *rival;

	if (found->gone->count + found->doubled->count == 0 || sync->run->force)
		return;
	if ((double) found->gone->count > most * (double) found->target_rows)
		ereport(ERROR, errcode(ERRCODE_RAISE_EXCEPTION),
		        errmsg(INT64_FORMAT " of the " INT64_FORMAT " rows of %s are gone from the "
		                            "source, but max_delete_share is %g",
		               found->gone->count, found->target_rows, table, most),
		        errdetail("Nothing was removed."), errhint("%s", hint));
	if ((rival = checkpoint_job_sharing_target(sync->job->checkpoint_key)))
		ereport(
		    ERROR, errcode(ERRCODE_RAISE_EXCEPTION),
		    errmsg("job \"%s\" also loads %s, and its rows would be removed", rival, table),
		    errdetail("Nothing was removed."),
		    errhint(
		        "Have each job name its shard in computed_columns, or write to a view of its own rows. %s",
		        hint));
}

void
repair_guard_removal(Sync *sync, const Comparison *found)
{
	row_security_guard(sync, found->gone->count > 0);
	guard_share_and_rivals(sync, found);
	if (found->gone->count > 0)
		neighbours_guard(sync);
}

void
repair(Sync *sync, const Comparison *found)
{
	repair_guard_removal(sync, found);

	/* Remove first, since a key that changed only its case may match the row that is gone. */
	repair_rows(sync, ACTION_DELETE, found->reader, found->gone);
	repair_rows(sync, ACTION_DELETE_COPIES, found->reader, found->doubled);
	repair_rows(sync, ACTION_REPAIR, found->reader, found->rows);
}

Comparison *
compare_apart(Sync *sync, int options, const Comparison *earlier)
{
	Comparison *found;

	sync_commit(sync);
	xact_declare_passive();
	found = compare(sync, options, earlier);
	xact_commit();
	return found;
}

void
repair_unseen_changes(Sync *sync)
{
	CaptureState *state = sync->capture->state;
	bool may_lead = state->untrusted || (sync->plan->identity.mode == MODE_UPSERT &&
	                                     !job_text(sync->job, "upper_bound_query"));
	Comparison *found =
	    compare_apart(sync,
	                  COMPARE_VALUES | KEEP_DIFFERENT | (may_lead ? KEEP_AHEAD : 0) |
	                      (state->untrusted ? KEEP_MISSING : 0),
	                  NULL);

	if (state->untrusted)
		guard_compared_size(sync, found->rows->count);
	repair_rows(sync, ACTION_REPAIR, found->reader, found->rows);
	sync->checkpoint->unfilled = false;
	if (!state->untrusted)
		return;

	/* Deletes that the capture has missed are left to a comparison of keys, which is now due. */
	sync->checkpoint->deletes_checked = 0;
	if (sync->capture->routines->complete_deletes)
		sync->capture->routines->complete_deletes(sync->capture, false);
	state->untrusted = false;
	(void) checkpoint_gap_remove(sync->job->checkpoint_key, VERIFY_GAP);
	sync->has_compared = true;
}
