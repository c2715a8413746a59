/* What check_job finds for a mirror: its members' findings, and what they can promise together. */
#include "postgres.h"

#include "base/error.h"
#include "dialect/database.h"
#include "mirror/run.h"
#include "session/snapshot.h"
#include "sync/compare.h"

#define GUARANTEE "guarantee: "

typedef struct Opening
{
	SyncGroup *group;
	Job *member;
} Opening;

static void
open_member(void *argument)
{
	Opening *opening = argument;

	(void) group_open(opening->group, opening->member);
}

/* A column that is computed from another may have been meant to mask that one. */
static void
note_inputs(Sync *sync)
{
	foreach_ptr (Column, column, sync->source->columns)
		foreach_ptr (Column, input,
		             column->computation && !column->computation->replaces
		                 ? column->computation->inputs
		                 : NIL)
			if (list_member_ptr(sync->source->columns, input))
				run_note(sync->run, SEVERITY_INFO,
				         psprintf("column \"%s\" is added, and \"%s\" is copied as it is",
				                  column->name, input->name),
				         "To mask a column, give the expression that column's own name.");
}

static void
inspect_member(void *argument)
{
	Sync *sync = argument;

	if (sync->target->table)
		compare_note_triggers(sync);
	if (sync->target->table && !sync->checkpoint->has_rows && !sync->checkpoint->is_in_step &&
	    !target_is_empty(sync->target))
		run_note(
		    sync->run, SEVERITY_WARNING,
		    psprintf(
		        "%s has rows already, which the first run overwrites or deletes where they differ from the source's",
		        sync->target->table->label),
		    NULL);
	note_inputs(sync);
	sync_inspect(sync);
}

/* A lost link, and a refused snapshot, concern all members. */
static void
note_error(Run *member, const ErrorData *error)
{
	if (error && (error_is_transient(error) ||
	              ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_INVALID_TRANSACTION_STATE))
		ReThrowError(unconstify(ErrorData *, error));
	if (error)
		run_note(member->parent, SEVERITY_ERROR, run_name_table(member, error_text(error)),
		         error->hint);
}

static bool
message_starts(const Finding *finding, const char *start)
{
	return strncmp(finding->message, start, strlen(start)) == 0;
}

/* Returns why a commit may show this member at another moment than the rest, or NULL. */
static const char *
cause_of_skew(const Sync *sync)
{
	const Job *job = sync->job;

	foreach_ptr (Finding, finding, sync->run->findings)
		if (message_starts(finding, GUARANTEE "the job assumes"))
			return "its watermark has no proof";
	if (job_is(job, "on_delete", "ignore") && sync->plan->identity.mode != MODE_REPLACE)
		return "it ignores deletes";
	if (job_text(job, "delete_check_interval"))
		return "it has delete_check_interval";
	return job_text(job, "upper_bound_query") ? "it has upper_bound_query" : NULL;
}

/* Passes on a member's findings, but for the promise that the mirror's own takes the place of. */
static void
pass_on_findings(const Sync *sync)
{
	Run *run = sync->run->parent;

	foreach_ptr (Finding, finding, sync->run->findings)
		if (finding->severity != SEVERITY_INFO || !message_starts(finding, GUARANTEE))
		{
			finding->message = run_name_table(sync->run, finding->message);
			run->findings = lappend(run->findings, finding);
		}
}

List *
mirror_inspect_member(Sync *sync)
{
	List *findings = NIL;

	inspect_member(sync);
	foreach_ptr (Finding, finding, sync->run->findings)
		if (finding->severity != SEVERITY_INFO && !message_starts(finding, GUARANTEE))
		{
			finding->message = run_name_table(sync->run, finding->message);
			findings = lappend(findings, finding);
		}
	return findings;
}

void
mirror_check(Run *run)
{
	SyncGroup *group = group_create(run);
	bool is_consistent =
	    snapshot_is_possible(group->source) && !session_cache_snapshot_refusal(run->sessions);
	Roster *roster;

	run_note_last_failure(run);
	if (!is_consistent)
		run_note(
		    run, SEVERITY_WARNING,
		    "the mirror is not consistent: the source has no snapshot isolation, so each table is read at another moment",
		    dialect_of(group->source->kind)->database->snapshot_remedy);
	foreach_ptr (Entry, entry, mirror_call_roll(group, &roster))
		note_error(run_for_member(run, entry->member),
		           xact_try(open_member, &(Opening){group, entry->member}));
	foreach_ptr (Sync, sync, group->syncs)
	{
		const char *cause;

		note_error(sync->run, xact_try(inspect_member, sync));
		if ((cause = cause_of_skew(sync)))
			run_note(sync->run, SEVERITY_WARNING,
			         psprintf("the mirror is not consistent in this table, since %s", cause), NULL);
		is_consistent &= !cause;
		pass_on_findings(sync);
	}
	uncopied_note(group, roster, SEVERITY_INFO);
	run_note_guarantee(
	    run,
	    is_consistent
	        ? "complete and consistent; once the first load has ended, each commit shows a state that the source had"
	        : "the mirror converges, but a commit may show its tables at different moments",
	    NULL);
	group_close(group);
}
