#include "postgres.h"

#include <math.h>

#include "base/memory.h"
#include "session/snapshot.h"
#include "sync/constraints.h"
#include "sync/group.h"
#include "sync/repair.h"
#include "target/remote.h"

/* A comparison may change rows that call for another. This many rounds are made in one run. */
#define MOST_ROUNDS 3

SyncGroup *
group_create(Run *run)
{
	SyncGroup *group = palloc(sizeof(SyncGroup));

	*group = (SyncGroup){run, .memory = CurrentMemoryContext};
	group->source = session_share(run->sessions, job_text(run->job, "source"), SESSION_READER);
	group->target = session_share(run->sessions, job_text(run->job, "target"), SESSION_WRITER);
	return group;
}

void
group_run(SyncGroup *group, void (*work)(SyncGroup *, void *), void *argument)
{
	MemoryContext memory = CurrentMemoryContext;

	PG_TRY();
	{
		work(group, argument);
	}
	PG_CATCH();
	{
		ErrorData *error;

		MemoryContextSwitchTo(memory);
		error = CopyErrorData();
		FlushErrorState();
		if (group->current && error->sqlerrcode != ERRCODE_QUERY_CANCELED)
			error->message = run_name_table(group->current, error->message);
		ReThrowError(error);
	}
	PG_END_TRY();
}

/* A snapshot of this database ends with the transaction, so there no commit can come earlier. */
static bool
must_hold(const SyncGroup *group)
{
	return !group->source->connection || run_is_adhoc(group->run);
}

void
group_begin(SyncGroup *group, const List *tables)
{
	group->is_consistent = !session_cache_snapshot_refusal(group->run->sessions) &&
	                       snapshot_is_possible(group->source);
	xact_hold(true);
	if (group->is_consistent)
		snapshot_begin(group->source, tables);
}

Sync *
group_open(SyncGroup *group, Job *member)
{
	Sync *sync;

	group->current = run_for_member(group->run, member);
	sync = sync_open(group->current);
	sync->group = group;
	sync->member = palloc0(sizeof(Membership));
	group->syncs = lappend(group->syncs, sync);
	target_join(sync->target, ((Sync *) linitial(group->syncs))->target);
	group->counts_before = group->run->counts;
	group->current = NULL;
	return sync;
}

Sync *
group_find(const SyncGroup *group, const char *id)
{
	foreach_ptr (Sync, sync, group->syncs)
		if (sync->target->table && strcmp(sync->target->table->id, id) == 0)
			return sync;
	return NULL;
}

static void
add_up_counts(SyncGroup *group)
{
	Run *run = group->run;

	run->counts = group->counts_before;
	foreach_ptr (Sync, sync, group->syncs)
		run->counts = counts_add(run->counts, sync->run->counts);
}

void
group_report_progress(SyncGroup *group)
{
	add_up_counts(group);
	run_report_progress(group->run);
}

/* Commits the members that are pending, in the order that reject.c explains. */
static void
commit_pending(SyncGroup *group)
{
	MemoryContext memory = memory_create("tidemark commit");
	MemoryContext outer = MemoryContextSwitchTo(memory);
	bool is_adhoc = run_is_adhoc(group->run);
	bool must_lead = false;
	List *pending = NIL;

	add_up_counts(group);
	foreach_ptr (Sync, sync, group->syncs)
		if (sync->member->is_pending)
		{
			pending = lappend(pending, sync);
			must_lead |= sync->member->rejects && reject_flush_early(sync->member->rejects);
			must_lead |= !is_adhoc && checkpoint_store_gaps(sync);
		}
	if (must_lead && group->target->connection && xact_mode() == XACT_CALLER && !is_adhoc)
		ereport(
		    ERROR, errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
		    errmsg(
		        "the run has rejected rows or found gaps, which it cannot record inside this transaction"),
		    errhint("CALL tidemark.run('%s') first.", group->run->job->name));
	if (must_lead && group->target->connection && xact_mode() != XACT_CALLER)
		xact_commit_to_disk();
	foreach_ptr (Sync, sync, pending)
	{
		if (sync->member->rejects)
			reject_flush(sync->member->rejects);
		if (!is_adhoc || sync->capture->has_changed)
			checkpoint_write(sync, group->run->counts);
		if (xact_mode() == XACT_CALLER && !group->target->connection)
			constraints_defer_again(sync);
		sync->member->is_pending = false;
	}
	if (group->syncs)
		target_commit(((Sync *) linitial(group->syncs))->target);
	MemoryContextSwitchTo(outer);
	MemoryContextDelete(memory);
	if (!is_adhoc)
		run_commit(group->run);
}

static void
commit_now(Sync *sync)
{
	sync->member->is_pending = true;
	xact_hold(must_hold(sync->group));
	commit_pending(sync->group);
	xact_hold(true);
}

void
group_offer_commit(Sync *sync)
{
	sync->member->is_pending = true;
	if (sync->group->commits_batches && !settle_waiting(sync->group))
		commit_now(sync);
	else if (!run_is_adhoc(sync->run))
		group_report_progress(sync->group);
}

/*
 * A new table's checkpoint is stored at once, so that other jobs learn of it. A remote target's row
 * must be there before the transaction that carries the rows begins.
 */
void
group_prepare(Sync *sync, Owed owed)
{
	Target *target = sync->target;
	bool creates = sync->plan->new_table != NULL;
	bool has_altered;

	sync->group->current = sync->run;
	if (creates && !target_has_schema(target))
	{
		target_create_schema(target);
		target_commit(target);
	}
	if (creates)
		sync->checkpoint->owed = owed;
	has_altered = sync_prepare(sync);
	if (creates || ((sync->target_is_new || has_altered) && !must_hold(sync->group)))
		commit_now(sync);
	target_commit(target);
	if (target->checkpoint_key)
		remote_checkpoint_provide(target);
	sync->group->current = NULL;
}

void
group_take_step(Sync *sync, void (*step)(Sync *, void *), void *argument)
{
	MemoryContext memory = memory_create("tidemark step");
	MemoryContext outer = MemoryContextSwitchTo(memory);
	int findings = list_length(sync->run->findings);

	sync->group->current = sync->run;
	step(sync, argument);
	MemoryContextSwitchTo(outer);
	if (sync->member->waiting || list_length(sync->run->findings) != findings)
		return;
	sync->referrers_hint = NULL;
	MemoryContextDelete(memory);
}

static void
call_plain_step(Sync *sync, void *step)
{
	(*(void (**)(Sync *)) step)(sync);
}

static void
take_step(Sync *sync, void (*step)(Sync *))
{
	group_take_step(sync, call_plain_step, &step);
}

/* Whether every table that a waiting change refers to has been loaded, up to this one. */
static bool
parents_are_loaded(const SyncGroup *group, int last)
{
	List *unloaded = list_copy_tail(group->syncs, last + 1);

	foreach_ptr (Link, link, group->links)
		if (link->child->member->waiting && list_member_ptr(unloaded, link->parent))
			return false;
	return true;
}

static void
load_members(SyncGroup *group)
{
	int64 tried = 0;

	group->commits_batches = !must_hold(group);
	group->run->rows_expected = 0;
	foreach_ptr (Sync, sync, group->syncs)
	{
		group->commits_batches &= !sync->checkpoint->is_in_step;
		if (!sync->checkpoint->is_in_step)
			group->run->rows_expected += Max(sync->source->table->rows, 0);
	}
	if (group->run->rows_expected == 0)
		group->run->rows_expected = -1;
	foreach_ptr (Sync, sync, group->syncs)
	{
		/* What this step allocates, the capture's state may point to. */
		group->current = sync->run;
		sync_load(sync);
		take_step(sync, sync_mend);
		take_step(sync, retry_blocked_rows);

		/* A ring of tables need not keep a first load from committing those after it. */
		if (group->commits_batches && blocked_count(settle_waiting(group)) > tried &&
		    parents_are_loaded(group, foreach_current_index(sync)))
		{
			settle_if_possible(group);
			tried = blocked_count(settle_waiting(group));
		}
	}
	group->commits_batches = false;
}

bool
group_guards_share(const Sync *sync)
{
	return job_real(sync->job, "max_delete_share", 1) ==
	       job_real(sync->group->run->job, "max_delete_share", 1);
}

/* Counts the rows that the members have, but stops once it has found so many. */
static int64
count_rows_up_to(const SyncGroup *group, int64 enough)
{
	int64 rows = group->resting_rows;

	foreach_ptr (Sync, sync, group->syncs)
		if (rows < enough && sync->plan->identity.key && deletes_target_has(sync, enough))
			return enough;
	foreach_ptr (Sync, sync, group->syncs)
		if (rows < enough)
			rows += source_count(compare_target_rows(sync, NIL), &(Range){0});
	return rows;
}

/* The rows have been removed already, and the error brings them back. */
static void
guard_share(const SyncGroup *group)
{
	double share = job_real(group->run->job, "max_delete_share", 1);
	const Sync *most = NULL;
	int64 gone = 0;
	int64 enough, kept;

	foreach_ptr (Sync, sync, group->syncs)
		if (group_guards_share(sync) && sync->plan->identity.mode != MODE_REPLACE)
		{
			gone += sync->run->counts.deleted;
			most = !most || sync->run->counts.deleted > most->run->counts.deleted ? sync : most;
		}
	if (!most || gone == 0 || share >= 1 || group->run->force)
		return;
	enough = (int64) Min(ceil((double) gone / share), 1e15) - gone;
	if ((kept = count_rows_up_to(group, enough)) < enough)
		ereport(ERROR, errcode(ERRCODE_RAISE_EXCEPTION),
		        errmsg(INT64_FORMAT " of the mirror's " INT64_FORMAT
		                            " rows are gone from the source, "
		                            "but max_delete_share is %g",
		               gone, gone + kept, share),
		        errdetail("Nothing was removed. " INT64_FORMAT " of them are in %s.",
		                  most->run->counts.deleted, most->target->table->label),
		        errhint("%s", repair_force_hint(group->run)));
}

void
group_complete(SyncGroup *group)
{
	settle(group);
	group->current = NULL;
	guard_share(group);
}

/* Whether a member has to look at its rows again, now that all have been written. */
static bool
needs_round(const SyncGroup *group)
{
	foreach_ptr (Sync, sync, group->syncs)
		if (sync->seeks_returned)
			return true;
	return group->has_cascaded;
}

void
group_sync(SyncGroup *group)
{
	load_members(group);
	for (int i = list_length(group->syncs) - 1; i >= 0; i--)
		take_step(list_nth(group->syncs, i), sync_delete);
	settle(group);
	for (int round = 0; round < MOST_ROUNDS && needs_round(group); round++)
	{
		bool has_cascaded = group->has_cascaded;

		group->has_cascaded = false;
		foreach_ptr (Sync, sync, group->syncs)
		{
			if (has_cascaded)
				take_step(sync, sync_mend);
			take_step(sync, sync_seek_returned);
		}
		settle(group);
	}
	group_complete(group);
	foreach_ptr (Sync, sync, group->syncs)
		sync->checkpoint->is_in_step = true;
}

/* With no snapshot, a row may have been read before the row that it refers to was there. */
bool
group_sets_aside(const SyncGroup *group, const ErrorData *error)
{
	return !group->is_consistent && (error->sqlerrcode == ERRCODE_FOREIGN_KEY_VIOLATION ||
	                                 error->sqlerrcode == ERRCODE_RESTRICT_VIOLATION ||
	                                 error->sqlerrcode == ERRCODE_UNIQUE_VIOLATION);
}

void
group_interrupt(SyncGroup *group)
{
	snapshot_end(group->source);
	foreach_ptr (Sync, sync, group->syncs)
		sync->member->is_pending = true;
	xact_hold(false);
	commit_pending(group);
}

void
group_commit(SyncGroup *group)
{
	snapshot_end(group->source);
	foreach_ptr (Sync, sync, group->syncs)
	{
		group->current = sync->run;
		sync_finish(sync);
	}
	group->current = NULL;
	group_interrupt(group);
}

void
group_commit_member(Sync *sync)
{
	sync->member->is_pending = true;
	commit_pending(sync->group);
}

void
group_close(SyncGroup *group)
{
	snapshot_end(group->source);
	xact_hold(false);
	session_unshare(group->run->sessions, SESSION_READER);
	session_unshare(group->run->sessions, SESSION_WRITER);
}
