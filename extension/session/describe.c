#include "postgres.h"

#include "dialect/dialect.h"
#include "session/describe.h"

/* How well a table's name answers to what was typed: the higher, the better. */
static int
closeness(NamePart typed, const char *name)
{
	if (!typed.text)
		return 0;
	return strcmp(typed.text, name) == 0 ||
	       (!typed.keeps_case && strcmp(name_fold(typed.text), name) == 0);
}

static int
choose_table(const Table *found, const TableName *name)
{
	int best = -1;
	int best_score = -1;
	int rival = -1;

	for (int row = 0; row < found->nrows; row++)
	{
		int score = closeness(name->schema, table_value(found, row, FOUND_SCHEMA)) +
		            closeness(name->table, table_value(found, row, FOUND_NAME));

		if (score == best_score)
			rival = row;
		else if (score > best_score)
			best = row, best_score = score, rival = -1;
	}
	if (rival >= 0)
		ereport(
		    ERROR,
		    (errcode(ERRCODE_AMBIGUOUS_ALIAS), errmsg("table name %s is ambiguous", name->typed),
		     errdetail("It could be \"%s\".\"%s\" or \"%s\".\"%s\".",
		               table_value(found, best, FOUND_SCHEMA), table_value(found, best, FOUND_NAME),
		               table_value(found, rival, FOUND_SCHEMA),
		               table_value(found, rival, FOUND_NAME)),
		     errhint("Give the schema too, and put each part in double quotes.")));
	return best;
}

static bool
has_nullable(const List *columns)
{
	for (int i = 0; i < list_length(columns); i++)
		if (((Column *) list_nth(columns, i))->nullable)
			return true;
	return false;
}

static void
read_indexes(Shape *shape, const Table *rows)
{
	for (int row = 0; row < rows->nrows;)
	{
		const char *id = table_value(rows, row, INDEX_ID);
		TableIndex *index = palloc0(sizeof(TableIndex));
		bool whole = true;

		index->unique = table_bool(rows, row, INDEX_UNIQUE);
		for (; row < rows->nrows && strcmp(table_value(rows, row, INDEX_ID), id) == 0; row++)
		{
			const char *name = table_text(rows, row, INDEX_COLUMN);
			Column *column = name ? column_find(shape->columns, name) : NULL;

			whole &= column != NULL;
			if (whole)
				index->columns = lappend(index->columns, column);
		}
		index->unique &= whole;
		if (index->columns)
			shape->indexes = lappend(shape->indexes, index);
		if (!shape->key && index->unique && !has_nullable(index->columns))
			shape->key = index->columns;
	}
}

Shape *
shape_find(Session *session, const TableName *name)
{
	const Dialect *dialect = dialect_of(session->kind);
	Table *found = session_fetch(session, dialect->find_table(name));
	int row = choose_table(found, name);
	Shape *shape;

	if (row < 0)
		return NULL;
	shape = palloc0(sizeof(Shape));
	shape->id = table_value(found, row, FOUND_ID);
	shape->database = table_bool(found, row, FOUND_ELSEWHERE) ? name->database.text : NULL;
	shape->schema = table_value(found, row, FOUND_SCHEMA);
	shape->name = table_value(found, row, FOUND_NAME);
	shape->is_table = table_bool(found, row, FOUND_IS_TABLE);
	shape->rows = table_int(found, row, FOUND_ROWS);
	shape->has_horizons = table_bool(found, row, FOUND_HAS_HORIZONS);
	shape->is_plain = table_bool(found, row, FOUND_IS_PLAIN);
	shape->is_distributed = table_bool(found, row, FOUND_IS_DISTRIBUTED);
	shape->has_policies = table_bool(found, row, FOUND_HAS_POLICIES);
	shape->label = psprintf("%s.%s", shape->schema, shape->name);
	shape->sql_name = dialect_qualify(dialect, shape->database, shape->schema, shape->name);
	return shape;
}

Shape *
shape_of_table(Session *session, const TableName *name, Access access)
{
	const Dialect *dialect = dialect_of(session->kind);
	Shape *shape = shape_find(session, name);

	if (!shape)
		return NULL;
	shape->columns =
	    dialect->table_columns(session_fetch(session, dialect->describe_table(shape, access)));
	read_indexes(shape, session_fetch(session, dialect->list_indexes(shape)));
	return shape;
}

Shape *
shape_of_query(Session *session, const char *select, const char *label)
{
	const Dialect *dialect = dialect_of(session->kind);
	Shape *shape = palloc0(sizeof(Shape));
	Table *description = session_fetch(session, dialect->describe_query(select));

	if (dialect->describe_result)
		description = session_fetch(session, dialect->describe_result(session->columns));
	shape->label = pstrdup(label);
	shape->columns = dialect->table_columns(description);
	return shape;
}
