/*
 * Lists what the source has beside its rows, and the target lacks. It compares the two catalogs, so
 * it also serves for tables that the user has made. Most things are matched by name.
 */
#include "postgres.h"

#include "dialect/design.h"
#include "mirror/run.h"
#include "rows/index_design.h"
#include "session/describe.h"
#include "text/array.h"

typedef struct Survey
{
	const SyncGroup *group;
	const Roster *roster;
	List *kinds; /* and for each, the List of the names that the target lacks */
	List *names;
} Survey;

static void
add_lacking(Survey *survey, const char *kind, const char *owner, const char *name)
{
	int index = texts_find(survey->kinds, kind);

	if (index < 0)
	{
		index = list_length(survey->kinds);
		survey->kinds = lappend(survey->kinds, pstrdup(kind));
		survey->names = lappend(survey->names, NIL);
	}
	lfirst(list_nth_cell(survey->names, index)) = lappend(
	    list_nth(survey->names, index), name[0] ? psprintf("%s.%s", owner, name) : pstrdup(owner));
}

/* The member for a source table, unless copy_schema has yet to do its part there. */
static Sync *
finished_member(const Survey *survey, const char *table_id)
{
	Sync *sync = member_reading(survey->group, table_id);

	return sync && sync->target->table && sync->checkpoint->owed != OWED_ALL ? sync : NULL;
}

/* Whether list_objects has a row of this kind and name, in that table or schema. */
static bool
has_object(const TextResult *objects, const char *kind, const char *name, int column,
           const char *place)
{
	for (int row = 0; row < objects->nrows; row++)
		if (text_equal(result_text(objects, row, OBJECT_KINDS), kind) &&
		    result_text(objects, row, column) &&
		    names_match(result_text(objects, row, column), place) &&
		    names_match(result_value(objects, row, OBJECT_CALLED), name))
			return true;
	return false;
}

static void
survey_objects(Survey *survey)
{
	TextResult *source = fetch_list(survey->group->source, list_objects);
	TextResult *target = fetch_list(survey->group->target, list_objects);

	for (int row = 0; row < source->nrows; row++)
	{
		char *kind = result_value(source, row, OBJECT_KINDS);
		char *schema = result_value(source, row, OBJECT_IN_SCHEMA);
		char *name = result_value(source, row, OBJECT_CALLED);
		char *table = result_text(source, row, OBJECT_ON_TABLE);
		Sync *sync = table ? member_reading(survey->group, table) : NULL;

		if (sync && !(sync->target->table &&
		              has_object(target, kind, name, OBJECT_ON_TABLE, sync->target->table->id)))
			add_lacking(survey, kind, sync->source->table->label, name);
		else if (!table && roster_covers_schema(survey->roster, schema) &&
		         !has_object(target, kind, name, OBJECT_IN_SCHEMA,
		                     name_unquote(roster_target_schema(survey->roster, schema))))
			add_lacking(survey, kind, schema, name);
	}
}

static void
survey_columns(Survey *survey)
{
	TextResult *source = fetch_list(survey->group->source, list_defaults);
	TextResult *target = fetch_list(survey->group->target, list_defaults);

	for (int row = 0; row < source->nrows; row++)
	{
		Sync *sync = finished_member(survey, result_value(source, row, DEFAULT_TABLE));
		Column *column =
		    sync ? member_destination(sync, result_value(source, row, DEFAULT_COLUMN)) : NULL;
		bool has_default = false;

		for (int other = 0; column && other < target->nrows && !has_default; other++)
			has_default =
			    text_equal(result_text(target, other, DEFAULT_TABLE), sync->target->table->id) &&
			    names_match(result_value(target, other, DEFAULT_COLUMN), column->name);
		if (column && !has_default)
			add_lacking(survey, "defaults", sync->source->table->label,
			            result_value(source, row, DEFAULT_COLUMN));
	}
	foreach_ptr (Sync, sync, survey->group->syncs)
	{
		foreach_ptr (Column, column, sync->source->withheld)
			add_lacking(survey, "excluded or masked columns", sync->source->table->label,
			            column->name);
		foreach_ptr (Column, column, sync->source->columns)
		{
			if (column->generated && column->mark.kind != MARK_ROWVERSION)
				add_lacking(survey, "the expressions of generated columns",
				            sync->source->table->label, column->name);
			if (!column->nullable && !column->computation && sync->target->table &&
			    plan_destination(sync->plan, column)->nullable)
				add_lacking(survey, "NOT NULL", sync->source->table->label, column->name);
		}
	}
}

/* Whether the target's columns start with those that the source's go to. A shard's may follow. */
static bool
are_copies(const Sync *sync, const List *source, const List *target)
{
	foreach_ptr (char, name, source)
	{
		Column *column = member_destination(sync, name);
		int place = foreach_current_index(name);

		if (!column || place >= list_length(target) || !list_nth(target, place) ||
		    !names_match(list_nth(target, place), column->name))
			return false;
	}
	return true;
}

static void
survey_indexes(Survey *survey)
{
	List *targets = describe_index_designs(survey->group->target);

	foreach_ptr (IndexDesign, index, describe_index_designs(survey->group->source))
	{
		Sync *sync = finished_member(survey, index->table_id);
		bool is_there = false;

		foreach_ptr (IndexDesign, copy, sync ? targets : NIL)
			if (strcmp(copy->table_id, sync->target->table->id) == 0 &&
			    copy->is_unique >= index->is_unique)
				is_there |= index->is_plain
				                ? are_copies(sync, index->columns, copy->columns)
				                : names_match(copy->name, designs_index_name(sync, index->name)) ||
				                      (index->definition &&
				                       text_equal(copy->definition, index->definition));
		if (sync && !is_there)
			add_lacking(survey, "indexes", sync->source->table->label, index->name);
	}
}

static void
survey_foreign_keys(Survey *survey)
{
	List *targets = describe_foreign_keys(survey->group->target);

	foreach_ptr (ForeignKey, key, describe_foreign_keys(survey->group->source))
	{
		Sync *sync = finished_member(survey, key->child_id);
		bool is_there = false;

		foreach_ptr (ForeignKey, copy, sync ? targets : NIL)
			is_there |= strcmp(copy->child_id, sync->target->table->id) == 0 &&
			            are_copies(sync, key->columns, copy->columns);
		if (sync && !is_there)
			add_lacking(survey, "foreign keys", sync->source->table->label, key->name);
	}
}

/* A sequence that a column uses counts among the defaults. */
static void
survey_sequences(Survey *survey)
{
	TextResult *source = fetch_list(survey->group->source, list_counters);
	TextResult *target = fetch_list(survey->group->target, list_counters);

	for (int row = 0; row < source->nrows; row++)
	{
		char *schema = result_text(source, row, COUNTER_SCHEMA);
		bool is_there = false;

		if (result_text(source, row, COUNTER_TABLE) ||
		    !roster_covers_schema(survey->roster, schema))
			continue;
		for (int other = 0; other < target->nrows; other++)
			is_there |= counters_are_namesakes(survey->roster, source, row, target, other);
		if (!is_there)
			add_lacking(survey, "sequences", schema, result_value(source, row, COUNTER_NAME));
	}
}

void
uncopied_note(const SyncGroup *group, const Roster *roster, Severity severity)
{
	Survey survey = {group, roster, NIL, NIL};

	foreach_ptr (Entry, entry, roster->entries)
		if (entry->table && !member_reading(group, entry->table->id) &&
		    roster_covers_schema(roster, entry->table->schema))
			add_lacking(&survey, "tables", entry->table->schema, entry->table->name);
	survey_objects(&survey);
	survey_columns(&survey);
	survey_indexes(&survey);
	survey_foreign_keys(&survey);
	survey_sequences(&survey);
	foreach_ptr (char, kind, survey.kinds)
		run_note(group->run, severity,
		         psprintf("not carried over (%s): %s", kind,
		                  names_join(list_nth(survey.names, foreach_current_index(kind)))),
		         "Create on the target those that the application needs.");
}
