/*
 * copy_schema. A table that a mirror creates has its key, NOT NULL and identity columns from the
 * start. Its defaults, indexes and foreign keys follow once its rows are in, and until then its
 * checkpoint says that they are owed. What the target refuses is left out with a warning.
 *
 * A constraint is copied only if the rows of the copy keep to it whenever the source's do. That is
 * not so for a masked column, for past versions and flagged rows, or for a filtered parent.
 */
#include "postgres.h"

#include "dialect/design.h"
#include "mirror/run.h"
#include "rows/index_design.h"
#include "rows/value.h"
#include "session/describe.h"
#include "source/hash_ranges.h"
#include "text/array.h"

struct Designs
{
	SyncGroup *group;
	TextResult *defaults; /* NULL if no member needs any of this */
	TextResult *counters;
	List *indexes;
	List *keys;
};

static bool
is_of(const Sync *sync, const char *table_id)
{
	return !sync->source->table->database && text_equal(sync->source->table->id, table_id);
}

Sync *
member_reading(const SyncGroup *group, const char *id)
{
	foreach_ptr (Sync, sync, group->syncs)
		if (is_of(sync, id))
			return sync;
	return NULL;
}

Column *
member_destination(const Sync *sync, const char *name)
{
	Column *column = name ? column_find(sync->source->table->columns, name) : NULL;

	return column && !column->computation ? plan_destination(sync->plan, column) : NULL;
}

/* Returns the target columns for these names and then the shard's, or NIL unless each has one. */
static List *
destinations(const Sync *sync, const List *names)
{
	List *columns = NIL;

	foreach_ptr (char, name, names)
		columns = lappend(columns, member_destination(sync, name));
	return list_member_ptr(columns, NULL) ? NIL : list_concat(columns, sync->plan->shard.columns);
}

/* Whether its target holds just the rows that the source has. */
static bool
holds_current_rows(const Sync *sync)
{
	SyncMode mode = sync->plan->identity.mode;

	return mode == MODE_REPLACE ||
	       (mode == MODE_UPSERT && job_is(sync->job, "on_delete", "delete"));
}

Designs *
designs_read(SyncGroup *group)
{
	Designs *designs = palloc0(sizeof(Designs));
	bool is_needed = false;

	designs->group = group;
	foreach_ptr (Sync, sync, group->syncs)
		is_needed |= sync->plan->new_table || sync->checkpoint->owed != OWED_NOTHING;
	if (!is_needed || !job_bool(group->run->job, "copy_schema"))
		return designs;
	designs->defaults = fetch_list(group->source, list_defaults);
	designs->counters = fetch_list(group->source, list_counters);
	designs->indexes = describe_index_designs(group->source);
	designs->keys = describe_foreign_keys(group->source);
	return designs;
}

static Default
default_at(const Designs *designs, int row, const Column *column)
{
	return default_parse(dialect_of(designs->group->source->kind),
	                     result_text(designs->defaults, row, DEFAULT_EXPRESSION), column);
}

/* Returns the member's target column that a row of the defaults is about, or NULL. */
static Column *
defaulted_column(const Designs *designs, int row, const Sync *sync)
{
	return is_of(sync, result_value(designs->defaults, row, DEFAULT_TABLE))
	           ? member_destination(sync, result_value(designs->defaults, row, DEFAULT_COLUMN))
	           : NULL;
}

/* A SQL Server table has one identity at most. It cannot be updated, so it must be in the key. */
static bool
can_count(const Sync *sync, const Column *column)
{
	const NewTable *table = sync->plan->new_table;

	return grid_can_use(column) && !column->nullable && !sync->plan->shard.columns &&
	       (sync->target->dialect->syntax != SYNTAX_TSQL ||
	        (!table->identities && (!table->key || list_member_ptr(table->key, column))));
}

/* Whether another row of the counters is about the same sequence. */
static bool
is_shared(const TextResult *counters, int row)
{
	for (int other = 0; result_text(counters, row, COUNTER_NAME) && other < counters->nrows;
	     other++)
		if (other != row &&
		    text_equal(result_text(counters, other, COUNTER_NAME),
		               result_text(counters, row, COUNTER_NAME)) &&
		    text_equal(result_text(counters, other, COUNTER_SCHEMA),
		               result_text(counters, row, COUNTER_SCHEMA)))
			return true;
	return false;
}

/*
 * Returns the step of the counter that a row of the defaults is about: 1 if that is not known, and
 * 0 if other columns draw from it too.
 */
static int64
counter_step(const Designs *designs, int row)
{
	const TextResult *counters = designs->counters;

	for (int each = 0; each < counters->nrows; each++)
		if (text_equal(result_text(counters, each, COUNTER_TABLE),
		               result_value(designs->defaults, row, DEFAULT_TABLE)) &&
		    text_equal(result_text(counters, each, COUNTER_COLUMN),
		               result_value(designs->defaults, row, DEFAULT_COLUMN)))
			return is_shared(counters, each) ? 0 : result_int(counters, each, COUNTER_STEP);
	return 1;
}

/* A counter that descends is left out, since it would also need its bounds. */
Owed
designs_shape_table(const Designs *designs, Sync *sync)
{
	NewTable *table = sync->plan->new_table;
	List *indexed = NIL;

	if (!table || !designs->defaults || !sync->source->table->is_table)
		return OWED_NOTHING;
	foreach_ptr (Column, column, sync->source->columns)
		if (!column->nullable && !column->computation)
			table->required =
			    lappend(list_copy(table->required), plan_destination(sync->plan, column));
	for (int row = 0; row < designs->defaults->nrows; row++)
	{
		Column *column = defaulted_column(designs, row, sync);
		int64 step = column && default_at(designs, row, column).kind == DEFAULT_COUNTER
		                 ? counter_step(designs, row)
		                 : 0;

		if (step > 0 && step <= PG_INT32_MAX && can_count(sync, column))
		{
			table->identities = lappend(list_copy(table->identities), column);
			table->steps = lappend_int(list_copy(table->steps), (int) step);
		}
	}
	foreach_ptr (IndexDesign, index, designs->indexes)
		if (index->is_unique && is_of(sync, index->table_id))
			indexed = list_concat(indexed, destinations(sync, index->columns));
	foreach_ptr (ForeignKey, key, designs->keys)
		if (is_of(sync, key->child_id))
			indexed = list_concat(indexed, destinations(sync, key->columns));
	table->indexed = indexed;
	return OWED_ALL;
}

/* Runs the first statement or, if its name is taken, the second. Warns unless one succeeds. */
static ErrorData *
try_to_add(Sync *sync, const char *what, const char *named, const char *unnamed)
{
	ErrorData *error = target_try_sql(sync->target, named);

	if (error && unnamed &&
	    ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION)
		error = target_try_sql(sync->target, unnamed);
	if (error)
		run_warn(sync->run, psprintf("%s was not copied: %s", what, error->message),
		         "check_job lists all that the copy lacks.");
	return error;
}

static void
add_defaults(const Designs *designs, Sync *sync)
{
	for (int row = 0; row < designs->defaults->nrows; row++)
	{
		Column *column = defaulted_column(designs, row, sync);
		Default value = column ? default_at(designs, row, column) : (Default){0};

		if (column && value.kind != DEFAULT_OTHER && value.kind != DEFAULT_COUNTER)
			(void) try_to_add(
			    sync, psprintf("the default of \"%s\"", column->name),
			    sync->target->dialect->design->set_default(sync->target->table, column, value),
			    NULL);
	}
}

/* SQL Server's index names need differ only within a table, and PostgreSQL's within a schema. */
char *
designs_index_name(const Sync *sync, const char *name)
{
	bool folds = sync->source->dialect->names_ignore_case;
	const char *table = sync->target->table->name;

	if (sync->source->dialect != sync->target->dialect &&
	    !strstr(name_fold(name), name_fold(table)))
		name = psprintf("%s_%s", table, name);
	return sync->target->dialect->write->spell(name, folds);
}

/* Whether the source's own SQL about its table means the same on the target. */
static bool
speaks_alike(const Sync *sync)
{
	foreach_ptr (Column, column, sync->source->columns)
		if (column->computation ||
		    strcmp(column->name, plan_destination(sync->plan, column)->name) != 0)
			return false;
	return sync->source->dialect == sync->target->dialect;
}

/* Returns the source's SQL, once the lexer has shown that it cannot end the statement. */
static char *
embedded(const Sync *sync, const char *sql)
{
	Statement *text = statement_make("", 0);

	span_append(
	    text,
	    user_condition_parse(sql, sync->source->dialect->syntax, "an index of the source")->body,
	    NULL, NULL);
	return text->sql.data;
}

/* Returns what follows the table's name in CREATE INDEX, or NULL if it cannot be said. */
static char *
index_definition(const Sync *sync, const IndexDesign *index, bool is_unique)
{
	const Dialect *dialect = sync->target->dialect;
	List *columns = destinations(sync, index->columns);
	StringInfo condition = makeStringInfo();
	List *items = NIL;

	if (index->definition && speaks_alike(sync))
		return embedded(sync, index->definition);
	if (!columns || !(index->is_plain || (index->condition && speaks_alike(sync))))
		return NULL;
	if (index->condition)
		appendStringInfo(condition, " WHERE%s", embedded(sync, index->condition));
	foreach_ptr (Column, column, columns)
	{
		int place = foreach_current_index(column);

		items = lappend(items, psprintf("%s%s", dialect->quote(column->name),
		                                place < list_length(index->directions)
		                                    ? (char *) list_nth(index->directions, place)
		                                    : ""));
		if (is_unique && column->nullable && !dialect->design->unique_takes_nulls &&
		    sync->source->dialect->design->unique_takes_nulls)
			appendStringInfo(condition, " %s %s IS NOT NULL", condition->len > 0 ? "AND" : "WHERE",
			                 dialect->quote(column->name));
	}
	return psprintf(" (%s)%s", names_join(items), condition->data);
}

static void
add_index(Sync *sync, const IndexDesign *index)
{
	const Target *target = sync->target;
	List *columns = destinations(sync, index->columns);
	bool is_unique = index->is_unique && holds_current_rows(sync);
	char *definition = index_definition(sync, index, is_unique);
	char *start = psprintf("CREATE %sINDEX", is_unique ? "UNIQUE " : "");
	const char *any_name = target->dialect->write->index_name;
	char *name = designs_index_name(sync, index->name);
	char *named = psprintf("%s %s ON %s%s", start, target->dialect->quote(name),
	                       target->table->sql_name, definition ? definition : "");

	if (is_unique && index->is_constraint && target->dialect->design->make_constraint &&
	    texts_find(index->directions, " DESC") < 0)
		named =
		    psprintf("%s; %s", named,
		             target->dialect->design->make_constraint(target->table, name, index->timing));

	/* The table was created with that one. */
	if (!definition || (index->is_unique && index->is_plain && columns &&
	                    list_length(columns) == list_length(sync->plan->identity.key) &&
	                    !list_difference_ptr(columns, sync->plan->identity.key)))
		return;
	(void) try_to_add(
	    sync, psprintf("index \"%s\"", index->name), named,
	    any_name[0] ? NULL : psprintf("%s ON %s%s", start, target->table->sql_name, definition));
}

static const char *
action(const Dialect *dialect, const char *action)
{
	return strcmp(action, "RESTRICT") == 0 && !dialect->design->has_restrict ? "NO ACTION" : action;
}

static bool
has_key(const Sync *child, const Sync *parent, const List *columns)
{
	foreach_ptr (Link, link, child->member->keys)
		if (link->child == child && link->parent == parent &&
		    texts_equal(link->key->columns, column_names(columns)))
			return true;
	return false;
}

/* Babelfish accepts a key on text of the collation that we give it, and then fails each insert. */
static bool
target_can_check(const Sync *child, const List *columns)
{
	foreach_ptr (Column, column, columns)
		if (type_is_string(column->wire) && describe_is_babelfish(child->target->session))
			return false;
	return true;
}

/* Returns false if the key is to be tried again. A key that only a partition has is left out. */
static bool
add_foreign_key(Sync *child, const ForeignKey *key)
{
	const Dialect *dialect = child->target->dialect;
	Sync *parent = member_reading(child->group, key->parent_id);
	List *columns = destinations(child, key->columns);
	List *parents = parent ? destinations(parent, key->parents) : NIL;
	char *alter = psprintf("ALTER TABLE %s ADD", child->target->table->sql_name);
	char *definition;
	ErrorData *error;

	if (!columns || list_length(parents) != list_length(columns) ||
	    !names_match(key->table, child->source->table->name) || !key->is_trusted ||
	    !holds_current_rows(child) || !holds_current_rows(parent) ||
	    parent->plan->identity.mode == MODE_REPLACE ||
	    (parent->source->filter &&
	     (parent == child ||
	      !text_equal(job_text(parent->job, "filter"), job_text(child->job, "filter")))) ||
	    has_key(child, parent, columns) || !target_can_check(child, columns))
		return true;
	definition = psprintf("FOREIGN KEY (%s) REFERENCES %s (%s) ON DELETE %s ON UPDATE %s%s",
	                      dialect_name_list(dialect, columns), parent->target->table->sql_name,
	                      dialect_name_list(dialect, parents), action(dialect, key->on_delete),
	                      action(dialect, key->on_update),
	                      !key->is_deferrable || !dialect->design->has_restrict ? ""
	                      : key->is_deferred ? " DEFERRABLE INITIALLY DEFERRED"
	                                         : " DEFERRABLE");
	error = try_to_add(child, psprintf("foreign key \"%s\"", key->name),
	                   psprintf("%s CONSTRAINT %s %s", alter,
	                            dialect->quote(dialect->write->spell(
	                                key->name, child->source->dialect->names_ignore_case)),
	                            definition),
	                   psprintf("%s %s", alter, definition));
	return !error || !group_sets_aside(child->group, error);
}

static void
build_table(Sync *sync, void *argument)
{
	const Designs *designs = argument;

	add_defaults(designs, sync);
	foreach_ptr (IndexDesign, index, designs->indexes)
		if (is_of(sync, index->table_id))
			add_index(sync, index);
	sync->checkpoint->owed = OWED_FOREIGN_KEYS;
	group_commit_member(sync);
}

static void
build_keys(Sync *sync, void *argument)
{
	const Designs *designs = argument;
	bool is_done = true;

	foreach_ptr (ForeignKey, key, designs->keys)
		if (is_of(sync, key->child_id))
			is_done &= add_foreign_key(sync, key);
	if (is_done)
		sync->checkpoint->owed = OWED_NOTHING;
	group_commit_member(sync);
}

/* Each table commits by itself, so that the locks of many need not be held at once. */
void
designs_build(const Designs *designs)
{
	List *syncs = designs->defaults ? designs->group->syncs : NIL;

	foreach_ptr (Sync, sync, syncs)
		if (sync->checkpoint->owed == OWED_ALL)
			group_take_step(sync, build_table, unconstify(Designs *, designs));
	foreach_ptr (Sync, sync, syncs)
		if (sync->checkpoint->owed == OWED_FOREIGN_KEYS)
			group_take_step(sync, build_keys, unconstify(Designs *, designs));
}
