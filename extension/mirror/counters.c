/* Moves the copy's sequences and identities on, so that an application can insert rows there. */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "base/error.h"
#include "dialect/design.h"
#include "mirror/run.h"
#include "source/hash_ranges.h"
#include "text/array.h"

/* One of the target's counters, and the furthest value that is known to have been used. */
typedef struct Counter
{
	const SyncGroup *group;
	const Roster *roster;
	const TextResult *all;
	int row;
	Sync *sync; /* these two are NULL unless it belongs to a column that is loaded */
	Column *column;
	bool has_value;
	int64 value;
} Counter;

bool
counters_are_namesakes(const Roster *roster, const TextResult *source, int row,
                       const TextResult *target, int other)
{
	const char *schema = result_text(source, row, COUNTER_SCHEMA);

	return schema && result_text(target, other, COUNTER_NAME) &&
	       names_match(result_value(source, row, COUNTER_NAME),
	                   result_value(target, other, COUNTER_NAME)) &&
	       roster_covers_schema(roster, schema) &&
	       names_match(name_unquote(roster_target_schema(roster, schema)),
	                   result_value(target, other, COUNTER_SCHEMA));
}

static bool
ascends(const Counter *counter)
{
	return result_int(counter->all, counter->row, COUNTER_STEP) > 0;
}

static void
take_value(Counter *counter, const TextResult *result, int row, int column)
{
	int64 value = result_int(result, row, column);

	if (!result_text(result, row, column))
		return;
	if (!counter->has_value || (ascends(counter) ? value > counter->value : value < counter->value))
		counter->value = value;
	counter->has_value = true;
}

/* Takes in the rows of every shard, and past versions too. */
static void
take_rows(Counter *counter)
{
	Target *target = counter->sync->target;
	char *sql = psprintf("SELECT %s(%s) FROM %s", ascends(counter) ? "MAX" : "MIN",
	                     target->dialect->quote(counter->column->name), target->table->sql_name);

	if (grid_can_use(counter->column) || counter->column->wire == NUMERICOID)
		take_value(counter, target_fetch(target, statement_make(sql, 0)), 0, 0);
}

/* Takes in the source's counters that fill the same column, or that have the same name. */
static void
take_source(Counter *counter, const TextResult *source)
{
	const Sync *sync = counter->sync;

	for (int row = 0; row < source->nrows; row++)
	{
		bool fills_column =
		    sync && text_equal(result_text(source, row, COUNTER_TABLE), sync->source->table->id) &&
		    member_destination(sync, result_text(source, row, COUNTER_COLUMN)) == counter->column;

		if (!fills_column &&
		    !counters_are_namesakes(counter->roster, source, row, counter->all, counter->row))
			continue;
		take_value(counter, source, row, COUNTER_LAST);
		if (!result_bool(source, row, COUNTER_IS_READABLE))
			run_note(
			    counter->group->run, SEVERITY_WARNING,
			    psprintf(
			        "the source's account may not read sequence %s.%s, so its copy may give a value again that is in no row",
			        result_value(source, row, COUNTER_SCHEMA),
			        result_value(source, row, COUNTER_NAME)),
			    "Grant SELECT on it, or move the copy on by hand.");
	}
}

static void
advance(const Counter *counter)
{
	const Sync *any = counter->sync ? counter->sync : linitial(counter->group->syncs);
	char *name = result_text(counter->all, counter->row, COUNTER_NAME);
	char *sql = any->target->dialect->design->advance(counter->all, counter->row,
	                                                  any->target->table, counter->value);
	char *label = name ? psprintf("sequence %s.%s",
	                              result_value(counter->all, counter->row, COUNTER_SCHEMA), name)
	                   : psprintf("the identity of %s", any->target->table->label);
	ErrorData *error = sql ? target_try_sql(any->target, sql) : NULL;

	if (error)
		ereport(
		    ERROR, errcode(error->sqlerrcode),
		    errmsg("%s cannot be advanced: %s", label, error_text(error)),
		    errhint(
		        "The role that writes needs SELECT and UPDATE on it. On SQL Server, a sequence needs ALTER, "
		        "and an identity needs the schema's owner or db_ddladmin."));
	run_note(counter->group->run, SEVERITY_INFO,
	         psprintf("%s is past " INT64_FORMAT, label, counter->value), NULL);
}

void
counters_advance(const SyncGroup *group, const Roster *roster)
{
	TextResult *source = fetch_list(group->source, list_counters);
	TextResult *target = fetch_list(group->target, list_counters);

	for (int row = 0; row < target->nrows && group->syncs; row++)
	{
		char *table = result_text(target, row, COUNTER_TABLE);
		Counter counter = {group, roster, target, row,
		                   .sync = table ? group_find(group, table) : NULL};

		if (counter.sync)
			counter.column = column_find(counter.sync->target->table->columns,
			                             result_value(target, row, COUNTER_COLUMN));
		if (counter.column)
			take_rows(&counter);
		else
			counter.sync = NULL;
		take_source(&counter, source);
		if (counter.has_value)
			advance(&counter);
	}
}
