/* Decides what makes two rows the same row. rows/identity.h describes the result. */
#include "postgres.h"

#include "base/arguments.h"
#include "sync/plan.h"

/* A constant that merely masks a column names no shard, unless the key has that column. */
static void
choose_shard(SyncPlan *plan)
{
	foreach_ptr (Column, from, plan->source->columns)
	{
		Column *to = plan_destination(plan, from);

		if (!column_can_name_shard(from) ||
		    (from->computation->replaces && !list_member_ptr(plan->identity.key, to)))
			continue;
		plan->shard.columns = lappend(plan->shard.columns, to);
		plan->shard.values = lappend(plan->shard.values, from->computation->constant);
	}
}

/* Returns the columns with the shard's, so that they find no other job's row. NIL stays so. */
static List *
within_shard(const SyncPlan *plan, const List *columns)
{
	return columns ? list_union_ptr(columns, plan->shard.columns) : NIL;
}

/* The key is the one that the job names, or else the target's own, or else the source's. */
static void
choose_key(SyncPlan *plan, const Job *job, const Target *target)
{
	RowIdentity *identity = &plan->identity;
	const TableInfo *table = target->table;
	List *own = table ? list_difference_ptr(table->key, list_make1(plan->began)) : NIL;
	List *unloaded;

	foreach_ptr (char, name, job_texts(job, "key"))
		identity->key = list_append_unique_ptr(identity->key,
		                                       column_require(table ? table->columns : plan->writes,
		                                                      name, "key", target->name->typed));
	if (!identity->key)
		identity->key =
		    plan_sources(plan, own) ? own : plan_destinations(plan, plan->source->table->key);

	if ((unloaded = list_difference_ptr(identity->key, plan->writes)))
		refuse_setting(psprintf("key column \"%s\" gets no value from the source",
		                        ((Column *) linitial(unloaded))->name),
		               "Map a source column to it, or choose another key.");
	if (!identity->key && (identity->mode == MODE_UPSERT || identity->mode == MODE_HISTORY))
		refuse_setting(
		    psprintf("%s %s needs a key, and neither the target nor the source has "
		             "one among the columns that are loaded",
		             identity->mode == MODE_HISTORY ? "a history in" : "an upsert into",
		             target->name->typed),
		    psprintf("Set key to the target columns that identify a row, or use mode %s.",
		             job_text(job, "capture") ? "replace" : "append"));

	choose_shard(plan);
	identity->key = within_shard(plan, identity->key);

	/* A unique index lets NULLs repeat. */
	identity->source_key = plan_sources(plan, identity->key);
	identity->key_is_unique = identity->key &&
	                          table_is_unique(plan->source->table, identity->source_key) &&
	                          !columns_take_null(identity->source_key);
}

/*
 * Returns the target columns by which a history tells an older version of a row from a newer one.
 */
static List *
history_position(const SyncPlan *plan, const Capture *capture, const TableInfo *table)
{
	const RowIdentity *identity = &plan->identity;
	Column *rising = plan_destination(plan, capture_rising_column(capture));
	List *ties = plan_destinations(plan, list_copy_tail(capture->position, 1));
	List *unloaded = list_difference_ptr(capture->position, plan->source->columns);

	/* The table's key counts even while its index is deferred. */
	if (table && (table_is_unique(table, identity->key) ||
	              (table->key && !list_difference_ptr(table->key, identity->key))))
		refuse_setting(psprintf("%s can hold only one version of a row, as (%s) is unique there",
		                        table->label, names_join(column_names(identity->key))),
		               "Add valid_from to that key, or name a table that the job can create.");
	if (unloaded && !identity->key_is_unique)
		refuse_setting(
		    psprintf("mode history must load \"%s\", to tell an older row from a newer one",
		             ((Column *) linitial(unloaded))->name),
		    "Add the watermark and the tie-breakers to the target and to mappings.");
	return rising ? list_difference_ptr(list_union_ptr(list_make1(rising), ties), identity->key)
	              : NIL;
}

/* Returns the target columns that hold a row's position, or NIL unless it is exact and unique. */
static List *
held_position(const SyncPlan *plan, const Capture *capture)
{
	const TableInfo *source = plan->source->table;
	List *columns = list_concat_unique_ptr(NIL, capture->position);
	List *position = plan_destinations(plan, columns);
	List *exact = NIL;

	foreach_ptr (Column, column, position)
		if (column->restamped)
			return NIL;
	foreach_ptr (Column, column, columns)
		if (!column_drops_digit(column))
			exact = lappend(exact, column);

	/*
	 * A position with tie-breakers is taken to be unique. If it has none, or if a time in it loses
	 * its seventh digit on the way, the columns that stay exact need a unique index.
	 */
	if (list_length(capture->position) > 1 && list_length(exact) == list_length(columns))
		return position;
	return table_is_unique(source, exact) ? position : NIL;
}

/* An append finds a row that it has loaded by its position, if at all. */
static void
identify_by_position(SyncPlan *plan, const Capture *capture, List *ties)
{
	RowIdentity *identity = &plan->identity;
	Column *rising = capture_rising_column(capture);

	/* Rows from another source may have the same positions, and differ only by the target's key. */
	identity->repeat_match = within_shard(plan, identity->position);
	foreach_ptr (Column, column, identity->position ? identity->key : NIL)
		if (!column->restamped)
			identity->repeat_match = list_append_unique_ptr(identity->repeat_match, column);

	/* Where another job loads the table too, a repair must not take its rows for this one's. */
	identity->match = list_length(identity->repeat_match) > list_length(identity->position) &&
	                          checkpoint_job_sharing_target(capture->run->job->checkpoint_key)
	                      ? identity->repeat_match
	                      : within_shard(plan, identity->position);

	/*
	 * Old versions of a row stay in the target, and are not extra while the source has their key.
	 */
	identity->compare_key = within_shard(plan, plan_destinations(plan, ties));
	if (!identity->compare_key)
		identity->compare_key = identity->key ? identity->key : identity->match;
	if (rising)
		identity->reject_version =
		    plan_destination(plan, rising) ? list_make1(rising) : plan->source->columns;
}

void
plan_choose_identity(SyncPlan *plan, Capture *capture, const Target *target)
{
	RowIdentity *identity = &plan->identity;
	const Source *source = plan->source;
	List *ties;
	List *natural_key;

	choose_key(plan, capture->run->job, target);
	if (capture->routines->choose_position)
		capture->routines->choose_position(capture, identity->source_key);
	ties = list_copy_tail(capture->position, 1);
	identity->position = identity->mode == MODE_HISTORY
	                         ? history_position(plan, capture, target->table)
	                         : held_position(plan, capture);

	if (identity->mode == MODE_APPEND)
		identify_by_position(plan, capture, ties);
	else
		identity->match = identity->repeat_match = identity->compare_key = identity->key;

	/*
	 * A rejected row that no key finds goes by what the source knows it by, or else by all of it.
	 */
	natural_key = ties ? ties : source->table->key;
	identity->reject_key = identity->key && identity->mode != MODE_APPEND ? identity->source_key
	                       : plan_destinations(plan, natural_key)         ? natural_key
	                                                                      : source->columns;
	identity->label = identity->source_key ? identity->source_key
	                  : ties               ? ties
	                                       : list_make1(linitial(source->columns));
	capture->identity = identity;
}
