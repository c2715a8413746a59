/*
 * exclude_columns and computed_columns. They change the description of the source's table, so the
 * rest of a sync knows no other columns. A column that is excluded or replaced is withheld: no
 * statement selects it, sorts by it or hashes it, and an index on it no longer counts.
 */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "base/arguments.h"
#include "base/error.h"
#include "session/describe.h"
#include "source/select.h"
#include "text/array.h"

#define SETTING "computed_columns"

/* T-SQL gives a literal its own length, which another shard's name would not fit. */
#define CONSTANT_LENGTH 128

static UserQuery *
parse(const Source *source, const JobPair *pair)
{
	char *setting = psprintf("the expression for \"%s\" in " SETTING, pair->key);
	UserQuery *expression = user_condition_parse(pair->value, source->dialect->syntax, setting);

	if (expression->has_placeholders)
		refuse_setting(psprintf("%s has a placeholder", setting), "Use the row's own columns.");
	return expression;
}

void
source_validate_computed(const Source *source, const Job *job)
{
	List *names = NIL;

	foreach_ptr (JobPair, pair, job_computed_columns(job))
	{
		char *name = name_unquote(pair->key);

		if (name[0] == '\0' || texts_find(names, name) >= 0)
			refuse_setting(psprintf(SETTING " cannot have a column \"%s\"", pair->key),
			               "Give each column a name of its own.");
		names = lappend(names, name);
		(void) parse(source, pair);
	}
}

/* Sets the inputs, by the names in the expression. Returns whether it may read the row at all. */
static bool
find_inputs(const Source *source, Span expression, Computation *computation)
{
	bool reads_row = false;

	for (const Token *token = expression.first; token < expression.end; token++)
	{
		char *name = token_is_name(token) ? token_name(token) : NULL;

		if (!name)
			continue;
		foreach_ptr (Column, column, source->table->columns)
			if (names_match(column->name, name))
				computation->inputs = list_append_unique_ptr(computation->inputs, column);
		reads_row |= token_in(token, "tableoid", "ctid", "xmin", "xmax") ||
		             names_match(name, source->query ? "source" : source->table->name);
	}
	return reads_row || computation->inputs;
}

/* The WHERE has the server refuse an aggregate, a window and a function that returns a set. */
static Column *
describe(const Source *source, const Computation *computation)
{
	char *select = select_for_description(source, psprintf("%s AS computed", computation->sql));

	return linitial(describe_query(source->session,
	                               psprintf("%s WHERE %s IS NULL", select, computation->sql),
	                               SETTING)
	                    ->columns);
}

/* Fetches the value of an expression that reads nothing of the row. */
static void
evaluate(const Source *source, Computation *computation)
{
	TextResult *twice =
	    session_query(source->session, psprintf("SELECT %1$s, %1$s", computation->sql), 0);

	computation->is_constant = true;
	computation->constant = result_text(twice, 0, 0);
	if (!text_equal(computation->constant, result_text(twice, 0, 1)))
		refuse_setting(psprintf("the expression for \"%s\" in " SETTING
		                        " has another value each time",
		                        computation->destination),
		               "Give the target's column a default instead, or use synced_at_column.");
}

static Column *
compute(const Source *source, const JobPair *pair)
{
	ErrorContextCallback context = {error_context_stack, error_context_text,
	                                psprintf("column \"%s\" of " SETTING, pair->key)};
	UserQuery *expression = parse(source, pair);
	Statement *sql = statement_make("(", 0);
	Computation *computation = palloc(sizeof(Computation));
	Column *column;

	span_append(sql, expression->body, NULL, NULL);
	*computation = (Computation){psprintf("%s)", sql->sql.data), .destination = pair->key,
	                             .drifts = expression->looks_beyond_row};
	error_context_stack = &context;
	column = describe(source, computation);
	if (!find_inputs(source, expression->body, computation))
		evaluate(source, computation);
	if (computation->constant && column->wire == VARCHAROID && column->typmod >= 0 &&
	    column->typmod < CONSTANT_LENGTH)
	{
		computation->sql =
		    psprintf("(CAST(%s AS %s(%d)))", computation->sql, column->bare_type, CONSTANT_LENGTH);
		column = describe(source, computation);
	}
	error_context_stack = context.previous;

	column->name = name_unquote(pair->key);
	column->computation = computation;
	column->nullable = computation->constant == NULL;
	column->generated = column->identity = false;
	foreach_ptr (Column, input, computation->inputs)
		column->disguise = column->disguise ? column->disguise : input->disguise;
	return column;
}

/* Returns the stored column that would go to this target column, or NULL. */
static Column *
find_replaced(const TableInfo *table, const List *mappings, const char *destination)
{
	Column *namesake = column_find(table->columns, destination);
	Column *replaced = namesake;

	foreach_ptr (JobPair, mapping, mappings)
	{
		Column *from = column_require(table->columns, mapping->key, "mappings", table->label);

		if (names_match(name_unquote(mapping->value), name_unquote(destination)))
			replaced = from;
		else if (from == namesake)
			refuse_setting(psprintf(SETTING " names \"%s\", which mappings loads as \"%s\"",
			                        destination, mapping->value),
			               "To replace its values, use the name that it has on the target.");
	}
	return replaced;
}

/* An index still orders rows by the columns before its first withheld one. */
static void
forget_withheld_indexes(const Source *source)
{
	TableInfo *table = source->table;
	List *indexes = table->indexes;

	table->indexes = table->key = NIL;
	foreach_ptr (TableIndex, index, indexes)
	{
		List *known = NIL;

		foreach_ptr (Column, column, index->columns)
		{
			if (list_member_ptr(source->withheld, column))
				break;
			known = lappend(known, column);
		}
		index->unique &= list_length(known) == list_length(index->columns);
		index->columns = known;
		if (known)
			table->indexes = lappend(table->indexes, index);
		if (!table->key && index->unique && !columns_take_null(known))
			table->key = known;
	}
}

static bool
has_pair(const List *pairs, const char *key)
{
	foreach_ptr (JobPair, pair, pairs)
		if (names_match(name_unquote(pair->key), name_unquote(key)))
			return true;
	return false;
}

/* Returns the job's own computed columns, and those of its mirror's that apply to the table. */
static List *
with_mirrors(const TableInfo *table, const Job *job)
{
	List *pairs = job_computed_columns(job);

	foreach_ptr (JobPair, pair, list_concat_copy(job->mirror_additions, job->mirror_masks))
		if (!has_pair(pairs, pair->key) && (list_member_ptr(job->mirror_additions, pair) ||
		                                    column_find(table->columns, pair->key)))
			pairs = lappend(pairs, pair);
	return pairs;
}

void
source_compute_columns(Source *source, const Job *job)
{
	TableInfo *table = source->table;
	List *columns = list_copy(table->columns);
	List *excluded = NIL;

	source->stored_key = table->key;
	source->withheld = NIL;
	foreach_ptr (char, name, job_texts(job, "exclude_columns"))
		excluded =
		    lappend(excluded, column_require(columns, name, "exclude_columns", table->label));
	foreach_ptr (char, name, job->mirror_excludes)
		if (column_find(columns, name))
			excluded = lappend(excluded, column_find(columns, name));
	foreach_ptr (JobPair, pair, with_mirrors(table, job))
	{
		Column *replaced = find_replaced(table, job_mappings(job), pair->key);
		Column *column = compute(source, pair);

		if (!replaced)
		{
			columns = lappend(columns, column);
			continue;
		}
		if (list_member_ptr(source->withheld, replaced))
			refuse_setting(psprintf(SETTING " replaces \"%s\" twice", replaced->name),
			               "Keep one of the two expressions.");
		unconstify(Computation *, column->computation)->replaces = true;
		column->name = replaced->name;
		lfirst(list_nth_cell(columns, column_index(columns, replaced))) = column;
		source->withheld = lappend(source->withheld, replaced);
	}
	source->withheld = list_concat_unique_ptr(source->withheld, excluded);
	table->columns = list_difference_ptr(columns, excluded);
	if (source->withheld)
		forget_withheld_indexes(source);
}

Column *
source_require_column(const Source *source, const char *name, const char *setting)
{
	if (!column_find(source->table->columns, name) && column_find(source->withheld, name))
		refuse_setting(
		    psprintf("%s needs column \"%s\", which is in exclude_columns", setting, name),
		    "An excluded column is never read. Take it out of one of the two settings.");
	return column_require(source->table->columns, name, setting, source->table->label);
}
