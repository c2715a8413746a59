/* A mirror's runs, and its ad hoc runs. */
#include "postgres.h"

#include "catalog/catalog.h"
#include "mirror/run.h"
#include "sync/deferral.h"
#include "sync/verify.h"
#include "text/array.h"

/* What mirror_visit() has been asked for. */
typedef struct Visit
{
	AdhocAccess access;
	void (*step)(Sync *, void *);
	void *argument;
} Visit;

/* Returns a member whose table is gone, and that withheld rows or columns of it; or NULL. */
static const Job *
find_departed_secret(const Roster *roster)
{
	foreach_ptr (Entry, entry, roster->entries)
		if (entry->is_gone &&
		    (job_text(entry->member, "exclude_columns") ||
		     job_text(entry->member, "computed_columns") || job_text(entry->member, "mappings") ||
		     !text_equal(job_text(entry->member, "filter"), job_text(roster->mirror, "filter"))))
			return entry->member;
	return NULL;
}

/* Gives a table that has no member one, or notes that it is not mirrored. */
static void
follow_new_table(Run *run, Roster *roster, Entry *entry)
{
	bool adds = job_is(run->job, "on_new_table", "add");
	const Job *departed = find_departed_secret(roster);
	Candidate *candidate =
	    adds && !departed ? members_propose(roster, entry, !run_is_adhoc(run)) : NULL;

	if (departed)
		run_note_gap(
		    run, GAP_PRESENT,
		    psprintf(
		        "table %s is not in the mirror, since it may be %s renamed, which is not copied whole",
		        entry->table->label, job_text(departed, "source_table")),
		    psprintf("If it is, set source_table of member \"%s\" to it. If not, drop that member.",
		             departed->name));
	else if (!adds)
		run_note_gap(run, GAP_PRESENT,
		             psprintf("table %s is not in the mirror", entry->table->label),
		             "Call create_mirror with replace => true to add it, or put it in exclude.");
	else if (strcmp(candidate->action, "skipped") == 0)
		run_note_gap(run, GAP_PRESENT,
		             psprintf("table %s is not in the mirror, since %s", entry->table->label,
		                      candidate->reason),
		             NULL);
	else if (entry->member)
		run_note(run, SEVERITY_WARNING,
		         psprintf("table %s is new, and has been added to the mirror", entry->table->label),
		         NULL);
	else
		run_note_gap(run, GAP_PRESENT,
		             psprintf("table %s is new, and the next run adds it", entry->table->label),
		             NULL);
}

/* Returns whether a member takes part in the run, and notes why if it does not. */
static bool
takes_part(Run *run, const Roster *roster, const Entry *entry)
{
	const Job *member = entry->member;
	const char *hint = psprintf("tidemark.drop_job('%s') ends this warning.", member->name);

	if (entry->is_gone)
		run_note(run, SEVERITY_WARNING,
		         psprintf("table %s is gone from the source, and its copy is kept",
		                  job_text(member, "source_table")),
		         hint);
	else if (roster_is_excluded(roster, entry))
		run_note(run, SEVERITY_WARNING,
		         psprintf("table %s is no longer covered by the mirror, and its copy is kept",
		                  entry->table->label),
		         hint);
	else if (!job_bool(member, "enabled"))
		run_note_gap(run, GAP_PRESENT,
		             psprintf("member \"%s\" is disabled, and is left out", member->name), NULL);
	else
		return true;
	return false;
}

List *
mirror_call_roll(SyncGroup *group, Roster **found)
{
	Run *run = group->run;
	Roster *roster = roster_read(run->job, group->source);
	List *present = NIL;

	foreach_ptr (Entry, entry, roster->entries)
	{
		if (!entry->member && entry->is_covered)
			follow_new_table(run, roster, entry);
		if (entry->member && takes_part(run, roster, entry))
			present = lappend(present, entry);
	}
	if (!present)
		run_note_gap(
		    run, GAP_PRESENT, "the mirror has no table to copy",
		    "Check source_schemas, include, exclude, and the rights of the source's account.");
	columns_share_out(roster);
	*found = roster;
	return present;
}

static Roster *
open_members(SyncGroup *group, Rest **rest)
{
	Run *run = group->run;
	Roster *roster;
	List *entries = mirror_call_roll(group, &roster);
	List *tables = NIL;

	foreach_ptr (Finding, finding, run->findings)
		run_warn(run, finding->message, finding->hint);
	if (!run_is_adhoc(run))
		run_commit(run);
	foreach_ptr (Entry, entry, entries)
		if (entry->table)
			tables = lappend(tables, entry->table);
	group_begin(group, tables);
	*rest = rest_begin(group, entries);
	foreach_ptr (Entry, entry, entries)
		rest_open(*rest, group, entry->member, foreach_current_index(entry));
	return roster;
}

Roster *
mirror_open_members(SyncGroup *group)
{
	Rest *unused;

	return open_members(group, &unused);
}

/*
 * Runs the group. If the argument is not NULL, sync_get_ahead() comes first, and its result is
 * stored in the bool that the argument points to. If that is true, a new group must do the rest.
 */
static void
execute(SyncGroup *group, void *argument)
{
	bool *got_ahead = argument;
	Rest *rest;
	Roster *roster = open_members(group, &rest);
	Designs *designs = designs_read(group);

	foreach_ptr (Sync, sync, group->syncs)
		group_prepare(sync, designs_shape_table(designs, sync));
	departed_untie(group, roster);
	if (got_ahead && (*got_ahead = sync_get_ahead(group->run, group->syncs)))
		return;
	group_arrange(group);
	group_sync(group);
	rest_note_source(rest);
	group_commit(group);
	deferral_build_indexes(group->run);
	designs_build(designs);
	deferral_build_foreign_keys(group->run);
	rest_store(rest);
}

void
mirror_attempt(Run *run)
{
	bool got_ahead = false;
	SyncGroup *group;

	mirror_refuse_after_cut_over(run);
	group = group_create(run);
	group_run(group, execute, &got_ahead);
	if (got_ahead)
	{
		group = group_create(run);
		group_run(group, execute, NULL);
	}
	group_close(group);
}

void
mirror_execute(Run *run)
{
	sync_check_can_commit(run);
	mirror_attempt(run);
}

static void
visit_members(SyncGroup *group, void *argument)
{
	const Visit *visit = argument;

	(void) mirror_open_members(group);
	foreach_ptr (Sync, sync, group->syncs)
	{
		group->current = sync->run;
		verify_require_target(sync);
	}
	group->current = NULL;
	if (visit->access == ADHOC_WRITE)
		group_arrange(group);
	foreach_ptr (Sync, sync, group->syncs)
		group_take_step(sync, visit->step, visit->argument);
	if (visit->access == ADHOC_READ)
		return;
	group_complete(group);
	group_commit(group);
}

void
mirror_visit(Run *run, AdhocAccess access, void (*step)(Sync *, void *), void *argument)
{
	SyncGroup *group = group_create(run);

	group_run(group, visit_members, &(Visit){access, step, argument});
	group_close(group);
}

void
mirror_apply_to_member(Run *run)
{
	Job *mirror = run->job->mirror ? job_find(run->job->mirror) : NULL;
	Session *source;
	Roster *roster;

	if (!mirror || (!job_text(mirror, "exclude_columns") && !job_text(mirror, "computed_columns")))
		return;
	source = session_acquire(run->sessions, job_text(mirror, "source"), SESSION_READER);
	roster = roster_read(mirror, source);
	columns_share_out(roster);
	session_release(run->sessions, source);
	foreach_ptr (Entry, entry, roster->entries)
		if (entry->member && strcmp(entry->member->name, run->job->name) == 0)
			run->job = entry->member;
}

/* A forced run starts the mirror again. */
void
mirror_refuse_after_cut_over(Run *run)
{
	const char *name = run->job->mirror ? run->job->mirror : run->job->name;
	TextResult *state =
	    catalog_query("SELECT cut_over_at::timestamptz(0) FROM tidemark.sync_job_state "
	                  "WHERE job_name = $1 AND cut_over_at IS NOT NULL",
	                  1, name);

	if (state->nrows > 0 && !run->force)
		ereport(
		    ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		    errmsg("mirror \"%s\" was cut over at %s", name, result_value(state, 0, 0)),
		    errdetail(
		        "Rows that have been written to the copy since then would be deleted or overwritten."),
		    errhint("If the source is to count again, pass force => true."));
	if (state->nrows > 0 && !run_is_adhoc(run))
		catalog_query("UPDATE tidemark.sync_job_state SET cut_over_at = NULL WHERE job_name = $1",
		              1, name);
}
