/* Columns that have come to the source, or gone from it. */
#include "postgres.h"

#include "catalog/catalog.h"
#include "dialect/write.h"
#include "sync/context.h"
#include "text/array.h"

static List *
names_except(const List *names, const List *others)
{
	List *rest = NIL;

	foreach_ptr (char, name, names)
		if (texts_find(others, name) < 0)
			rest = lappend(rest, name);
	return rest;
}

/* Returns the columns that the run adds to the target, except those that the job sets itself. */
static List *
added_columns(const SyncPlan *plan)
{
	return list_difference_ptr(plan->lacking, plan_own_columns(plan));
}

static void
note_left_out(Sync *sync)
{
	const char *hint = "Add them to the target, set on_new_column to 'add', or list the columns to "
	                   "load in mappings.";
	char *message =
	    psprintf("%s has no place for these source columns: %s", sync->target->table->label,
	             names_join(column_names(sync->plan->left_out)));

	if (job_is(sync->job, "on_new_column", "fail"))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN), errmsg("%s", message),
		        errhint("%s", hint));
	run_note_gap(sync->run, GAP_PRESENT, message, hint);
}

/* Returns the names of the target columns that the last run loaded, and that this one does not. */
static List *
lost_columns(const Sync *sync)
{
	List *held = column_names(sync->target->table->columns);
	List *lost = names_except(sync->checkpoint->target.columns, column_names(sync->plan->writes));

	return names_except(lost, names_except(lost, held));
}

static void
note_lost(Sync *sync)
{
	List *lost = lost_columns(sync);

	if (lost)
		run_note(
		    sync->run, SEVERITY_WARNING,
		    psprintf("the source no longer has a value for these columns of %s: %s",
		             sync->target->table->label, names_join(lost)),
		    psprintf(
		        "Rows keep their old values there, and new rows get the default. If a column was renamed, %s.",
		        sync->plan->lacking ? "the new one is filled in, and the old one can be dropped"
		                            : "rename it in the target too, or use mappings"));
}

/* A column that the target refuses to alter stays as it is, and the first new row says so. */
bool
columns_release_lost(Sync *sync)
{
	Target *target = sync->target;
	List *lost = job_is(sync->job, "on_new_column", "add") ? lost_columns(sync) : NIL;
	TextResult *required =
	    lost ? target_fetch(target, target->dialect->list_required(target->table)) : NULL;
	bool has_altered = false;

	for (int row = 0; required && row < required->nrows; row++)
	{
		Column *column = column_find(target->table->columns, result_value(required, row, 0));

		if (!column || texts_find(lost, column->name) < 0 ||
		    target_try_sql(target,
		                   psprintf("ALTER TABLE %s ALTER COLUMN %s %s", target->table->sql_name,
		                            target->dialect->quote(column->name),
		                            target->dialect->write->allow_null(column))))
			continue;
		run_warn(sync->run,
		         psprintf("column \"%s\" of %s takes NULL from now on", column->name,
		                  target->table->label),
		         NULL);
		has_altered = true;
	}
	return has_altered;
}

/* Returns what a source column's values come from: its name, or else its expression. */
static char *
origin_of(const Column *from)
{
	return from->computation ? from->computation->sql : from->name;
}

/* Whether the last run loaded this very column of the target, from the same source column. */
static bool
was_loaded(const Sync *sync, const Column *from, const Column *to)
{
	const TargetRecord *was = &sync->checkpoint->target;
	int index = texts_find(was->columns, to->name);
	const char *source;

	if (index < 0 || index >= Min(list_length(was->numbers), list_length(was->sources)))
		return index >= 0;
	if (text_equal(was->table_id, sync->target->table->id) &&
	    !text_equal(list_nth(was->numbers, index), int_text(to->number)))
		return false;

	/* If the earlier source column is gone, it has been renamed. */
	source = list_nth(was->sources, index);
	return strcmp(source, origin_of(from)) == 0 ||
	       (!from->computation && source[0] != '(' &&
	        texts_find(column_names(sync->source->table->columns), source) < 0);
}

/*
 * Has the old rows get the values of columns that no run has loaded, or notes that they lack them.
 */
static void
follow_gained(Sync *sync)
{
	const SyncPlan *plan = sync->plan;
	bool can_fill = !identity_repeats_double(&plan->identity);
	bool must_fill = job_is(sync->job, "on_new_column", "add") || sync->capture->is_exact;
	List *gained = column_names(added_columns(plan));

	foreach_ptr (Column, from, sync->source->columns)
		if (!was_loaded(sync, from, plan_destination(plan, from)))
		{
			gained = lappend(gained, plan_destination(plan, from)->name);
			must_fill |= from->computation != NULL;
		}

	/* Without on_new_column, only a computed column is ever added. */
	must_fill |= added_columns(plan) != NIL;

	/* A capture that reads all rows fills them by itself. */
	if (!gained || !sync->checkpoint->has_rows || !sync->capture->routines->incremental)
		return;
	if (can_fill && must_fill)
		sync->checkpoint->unfilled = true;
	else
		run_note_gap(
		    sync->run, GAP_LASTING,
		    psprintf("these columns of %s are loaded from now on, but not for the rows that it "
		             "has: %s",
		             sync->target->table->label, names_join(gained)),
		    can_fill
		        ? psprintf("tidemark.verify('%s', repair => true) fills them in.", sync->job->name)
		        : NULL);
}

/* Whether a column that was withheld has kept its name, or is withheld under another. */
static bool
source_still_has(const Source *source, const char *name, const char *number)
{
	foreach_ptr (Column, column, source->withheld)
		if (column->number != 0 && source->table->is_table &&
		    strcmp(int_text(column->number), number) == 0)
			return true;
	foreach_ptr (Column, column, list_concat_copy(source->withheld, source->table->columns))
		if (!column->computation && strcmp(column->name, name) == 0)
			return strcmp(int_text(column->number), number) == 0;
	return false;
}

/* Raises if a column that was withheld may be about to be copied under another name. */
static void
refuse_renamed_secret(const Sync *sync)
{
	const TargetRecord *was = &sync->checkpoint->target;
	const SyncPlan *plan = sync->plan;
	List *wanted =
	    list_concat(added_columns(plan), list_concat_copy(plan->left_out, sync->source->columns));
	List *gained = NIL;

	foreach_ptr (Column, column, was->withheld && !sync->run->force ? wanted : NIL)
		if (!column->computation && texts_find(was->sources, column->name) < 0)
			gained = lappend(gained, column->name);
	for (int i = 0;
	     gained && i < Min(list_length(was->withheld), list_length(was->withheld_numbers)); i++)
		if (!source_still_has(sync->source, list_nth(was->withheld, i),
		                      list_nth(was->withheld_numbers, i)))
			ereport(
			    ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			    errmsg("column \"%s\", which is excluded or masked, may have been renamed",
			           (char *) list_nth(was->withheld, i)),
			    errdetail("These columns of %s are new, and have not been read: %s.",
			              sync->source->table->label, names_join(gained)),
			    errhint(
			        "Put the new name in exclude_columns or computed_columns. To copy them as they are, run the job once with force => true."));
}

void
columns_inspect(Sync *sync)
{
	refuse_renamed_secret(sync);
	if (!sync->target->table)
		return;
	if (sync->plan->left_out)
		note_left_out(sync);
	note_lost(sync);
	if (sync->plan->lacking)
		run_note(sync->run, SEVERITY_WARNING,
		         psprintf("these columns are added to %s: %s", sync->target->table->label,
		                  names_join(column_names(sync->plan->lacking))),
		         NULL);
	follow_gained(sync);
}

void
columns_record(Sync *sync)
{
	TargetRecord *record = &sync->checkpoint->target;

	record->table_id = sync->target->table->id;
	record->columns = column_names(sync->plan->writes);
	record->withheld = column_names(sync->source->withheld);
	record->sources = record->numbers = record->withheld_numbers = NIL;
	foreach_ptr (Column, column, sync->source->withheld)
		record->withheld_numbers = lappend(record->withheld_numbers, int_text(column->number));
	foreach_ptr (Column, column, sync->source->columns)
		record->sources = lappend(record->sources, origin_of(column));
	foreach_ptr (Column, column, sync->plan->writes)
		record->numbers = lappend(record->numbers, int_text(column->number));
}
