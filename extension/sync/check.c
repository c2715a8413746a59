/* What check_job finds for a sync. */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "catalog/rejected_row.h"
#include "dialect/stage.h"
#include "rows/cast.h"
#include "source/select.h"
#include "sync/deferral.h"

#define warn(sync, hint, ...) run_note(sync->run, SEVERITY_WARNING, psprintf(__VA_ARGS__), hint)

/* Reads one row, since a server may refuse a table only when it comes to it. */
static void
check_source(Sync *sync)
{
	const Source *source = sync->source;
	Range all = {.condition =
	                 source_has_placeholders(source) ? capture_all_rows(sync->capture) : NULL};

	if (source->dialect->use_snapshot)
		(void) session_fetch(source->session,
		                     select_build(source, &(Select){"1", &all, .one_row = true}));
}

static void
check_column(Sync *sync, const Column *from, const Column *to)
{
	bool zone_matters = (from->wire == TIMESTAMPTZOID) != (to->wire == TIMESTAMPTZOID) &&
	                    mark_is_time(&from->mark) && mark_is_time(&to->mark);

	if (!from->permitted)
		run_note(sync->run, SEVERITY_ERROR,
		         psprintf("permission denied to read column \"%s\" of %s", from->name,
		                  sync->source->table->label),
		         "Grant SELECT on the source.");
	if (!to->permitted && !sync->plan->new_table)
		run_note(sync->run, SEVERITY_ERROR,
		         psprintf("permission denied to write column \"%s\" of %s", to->name,
		                  sync->target->table->label),
		         "Grant SELECT, INSERT and UPDATE on the target.");
	if (zone_matters && !sync->source->time_zone)
		warn(sync, "Set watermark_timezone if they are in another zone.",
		     "column \"%s\" goes from %s to %s, and its times are taken to be in UTC", from->name,
		     from->type, to->type);
	else if (!cast_is_needless(from, to))
		warn(sync, "A value that would change is reported as a bad row.",
		     "column \"%s\" goes from %s to %s, which may be lossy", from->name, from->type,
		     to->type);
	if (column_drops_digit(from))
		run_note(sync->run, SEVERITY_INFO,
		         psprintf("column \"%s\" has type %s, and loses its seventh digit", from->name,
		                  from->type),
		         "Convert it to text in source_query to keep it.");
}

/* Warns of values that a target column cannot hold, although its wire type can. */
static void
check_remote_columns(Sync *sync)
{
	const StageDialect *staging = sync->target->dialect->write->staging;

	foreach_ptr (Column, from, staging->caveat ? sync->source->columns : NIL)
	{
		const Column *to = plan_destination(sync->plan, from);
		const char *caveat = staging->caveat(from, to);

		/* check_column() has already warned of a column that needs a cast. */
		if (caveat && cast_is_needless(from, to))
			warn(sync, caveat, "column \"%s\" goes from %s to %s, which may be lossy", from->name,
			     from->type, to->type);
	}
}

/* The same for the columns that the first run creates. */
static void
check_new_columns(Sync *sync, const List *columns)
{
	const WriteDialect *dialect = sync->target->dialect->write;

	foreach_ptr (Column, column, dialect->is_narrower ? columns : NIL)
		if (dialect->is_narrower(column))
			warn(sync,
			     "A value that would change is reported as a bad row. To choose another "
			     "type, create the table or the column yourself.",
			     "column \"%s\" goes from %s to %s, which may be lossy", column->name, column->type,
			     dialect->column_type(&(NewTable){.columns = columns}, NULL,
			                          foreach_current_index(column)));
}

/* Notes the columns of the target that need a value, and get none. */
static void
check_required_columns(Sync *sync)
{
	Target *target = sync->target;
	TextResult *required = target_fetch(target, target->dialect->list_required(target->table));

	for (int row = 0; row < required->nrows; row++)
	{
		Column *column = column_find(target->table->columns, result_value(required, row, 0));

		if (column && !list_member_ptr(plan_own_columns(sync->plan), column) &&
		    !list_member_ptr(sync->plan->writes, column))
			run_note(sync->run, SEVERITY_ERROR,
			         psprintf("column \"%s\" of %s takes no NULL and has no default, but the job "
			                  "gives it no value",
			                  column->name, target->table->label),
			         "Name its source column in mappings, or give it a default.");
	}
}

static void
check_target(Sync *sync)
{
	const TableInfo *table = sync->target->table;
	const List *match = sync->plan->identity.match;

	check_target_rights(sync);
	deferral_inspect(sync);
	check_new_columns(sync, table ? sync->plan->lacking : sync->plan->new_table->columns);
	if (sync->target->session->connection && !sync->target->checkpoint_key &&
	    identity_repeats_double(&sync->plan->identity))
		run_note(sync->run, SEVERITY_WARNING,
		         "the checkpoint is kept here and the target cannot tell which rows it holds, "
		         "so a crash between their two commits doubles a batch",
		         "Set checkpoint_in to target, or load the watermark and unique tie-breakers.");
	if (!table)
	{
		run_note(sync->run, SEVERITY_INFO,
		         psprintf("target table %s does not exist, and the first run creates it",
		                  sync->target->name->typed),
		         NULL);
		return;
	}

	/* Try the right to read it. */
	(void) target_is_empty(sync->target);
	check_remote_columns(sync);
	check_required_columns(sync);
	neighbours_note_referrers(sync);
	if (match && table->is_table && !table_is_indexed(table, match))
		warn(sync, psprintf("Create an index on (%s).", names_join(column_names(match))),
		     "%s has no index by which to find a row, so a batch scans it", table->label);
}

/* Notes what earlier runs have left undone. */
static void
check_past_runs(Sync *sync)
{
	const Job *job = sync->job;
	int64 rejects = reject_rows_count(job->name);

	run_note_last_failure(sync->run);
	if (rejects > 0)
		run_note_gap(
		    sync->run, GAP_PRESENT,
		    psprintf("rejected rows that have not loaded: " INT64_FORMAT, rejects),
		    psprintf("See tidemark.rejected_row, and then call tidemark.retry_rejects('%s').",
		             job->name));
	foreach_ptr (char, gap, checkpoint_gaps(job->checkpoint_key))
		run_note_gap(
		    sync->run, GAP_PRESENT, psprintf("%s", gap),
		    psprintf("tidemark.verify('%s', repair => true) mends the copy, and clears this.",
		             job->name));
}

void
sync_inspect(Sync *sync)
{
	foreach_ptr (Column, from, sync->source->columns)
		check_column(sync, from, plan_destination(sync->plan, from));
	check_source(sync);
	check_target(sync);
	check_past_runs(sync);
	capture_note_choice(sync->capture);
	sync->capture->routines->check(sync->capture);
}

void
sync_check(Run *run)
{
	Sync *sync = sync_open(run);

	sync_inspect(sync);
	sync_close(sync);
}
