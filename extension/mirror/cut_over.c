/*
 * cut_over: ends a mirror, so that the application can move to the copy.
 *
 * Nothing can prove that a source will not be written again. So this runs the mirror, waits a
 * moment, verifies, and runs it again. A change in all that time, or a transaction that has written
 * and is still open, shows that the application has not stopped.
 */
#include "postgres.h"

#include "catalog/catalog.h"
#include "dialect/database.h"
#include "mirror/run.h"
#include "sync/verify.h"

#define QUIET_MS 1000

/* Raises, or with force only notes it. */
static void
object(Run *run, const char *message, const char *hint)
{
	if (!run->force)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE), errmsg("%s", message),
		        errdetail("The mirror has not been cut over, and goes on running."),
		        errhint("%s To cut over regardless, pass force => true.", hint));
	run_note(run, SEVERITY_WARNING, message, NULL);
}

static void
object_to_writes(Run *run, const char *sign)
{
	object(run,
	       psprintf("the source of mirror \"%s\" is still being written: %s", run->job->name, sign),
	       "Stop the application, and call cut_over again.");
}

/* Runs the mirror inside this transaction, and returns how many rows that changed. */
static int64
run_once(const Run *run)
{
	int64 id = run_execute(run->job->name, run->force, 0, XACT_CALLER, mirror_attempt);

	return result_int(
	    catalog_query(
	        "SELECT rows_inserted + rows_updated + rows_deleted FROM tidemark.sync_run WHERE id = $1::bigint",
	        1, int_text(id)),
	    0, 0);
}

static void
require_equal(Run *run, const Verification *found)
{
	List *keys = list_concat_copy(
	    list_concat_copy(found->missing.samples, found->different.samples), found->extra.samples);

	if (found->missing.count + found->different.count + found->extra.count + found->pending > 0)
		object(
		    run,
		    psprintf("the copy of mirror \"%s\" differs from its source: " INT64_FORMAT
		             " rows are missing, " INT64_FORMAT " different, " INT64_FORMAT
		             " extra and " INT64_FORMAT " pending%s%s",
		             run->job->name, found->missing.count, found->different.count,
		             found->extra.count, found->pending, keys ? ", such as " : "",
		             keys ? (char *) linitial(keys) : ""),
		    psprintf(
		        "tidemark.verify('%s', repair => true) mends it, unless check_job names a cause.",
		        run->job->name));
}

static void
require_no_open_writer(const SyncGroup *group)
{
	const DatabaseDialect *dialect = dialect_of(group->source->kind)->database;
	List *tables = NIL;
	TextResult *written;

	foreach_ptr (Sync, sync, group->syncs)
		if (sync->source->table->id)
			tables = lappend(tables, sync->source->table);
	if (!dialect->list_written)
		return;
	written = session_fetch(group->source, dialect->list_written(tables));
	if (written->nrows > 0)
		object_to_writes(group->run, psprintf("an open transaction has written to %s",
		                                      result_value(written, 0, 0)));
}

/*
 * Passes on what check_job would say of each member. A gap that shows as the member is opened, as
 * with row security, hides rows from the comparison too.
 */
static void
inspect_members(SyncGroup *group)
{
	foreach_ptr (Sync, sync, group->syncs)
	{
		foreach_ptr (Finding, finding, group->run->force ? NIL : sync->run->findings)
			if (finding->gap == GAP_PRESENT)
				object(group->run, run_name_table(sync->run, finding->message),
				       finding->hint ? finding->hint : "See check_job.");
		group->run->findings = list_concat(group->run->findings, mirror_inspect_member(sync));
	}
}

static void
hand_over(SyncGroup *group, void *unused)
{
	Roster *roster = mirror_open_members(group);

	require_no_open_writer(group);
	inspect_members(group);
	uncopied_note(group, roster, SEVERITY_WARNING);
	counters_advance(group, roster);
	group_commit(group);
}

/* An open writer is looked for before the second run too, since it may commit just after that. */
static void
look_for_writers(SyncGroup *group, void *unused)
{
	(void) mirror_open_members(group);
	if (!group->run->force)
		require_no_open_writer(group);
}

static void
in_group(Run *run, void (*work)(SyncGroup *, void *))
{
	SyncGroup *group = group_create(run);

	run->findings = NIL;
	group_run(group, work, NULL);
	group_close(group);
}

void
mirror_cut_over(Run *run)
{
	Verification found = {0};
	List *objections;
	int64 changed;

	mirror_refuse_after_cut_over(run);
	(void) run_once(run);
	xact_sleep(run->force ? 0 : QUIET_MS);
	mirror_visit(run, ADHOC_READ, verify_sync, &found);
	in_group(run, look_for_writers);

	run->findings = NIL;
	if ((changed = run_once(run)) > 0)
		object_to_writes(run, psprintf(INT64_FORMAT " rows changed during this call", changed));
	require_equal(run, &found);
	objections = run->findings;
	in_group(run, hand_over);
	run->findings = list_concat(objections, run->findings);

	(void) session_query(
	    local_session_open(),
	    "UPDATE tidemark.sync_job SET enabled = false WHERE name OPERATOR(pg_catalog.=) $1", 1,
	    run->job->name);
	catalog_query(
	    "UPDATE tidemark.sync_job_state SET cut_over_at = clock_timestamp() WHERE job_name = $1", 1,
	    run->job->name);
	run_note(run, SEVERITY_INFO,
	         psprintf("mirror \"%s\" is disabled, after comparing " INT64_FORMAT " row%s",
	                  run->job->name, found.source_rows, found.source_rows == 1 ? "" : "s"),
	         "Once any finding above is dealt with, the application can move to the copy.");
}
