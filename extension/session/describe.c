#include "postgres.h"

#include "dialect/database.h"
#include "dialect/design.h"
#include "rows/index_design.h"
#include "session/describe.h"

bool
describe_is_babelfish(Session *session)
{
	const char *query = dialect_of(session->kind)->is_babelfish;

	if (query && !session->knows_product)
		session->is_babelfish = result_bool(session_query(session, query, 0), 0, 0);
	session->knows_product = true;
	return session->is_babelfish;
}

/*
 * Turn the description of a FROM item into a list of Columns. Babelfish describes names in lower
 * case, and only a result's header has them as they were declared.
 */
static List *
read_columns(Session *session, const TextResult *description, const char *from)
{
	const Dialect *dialect = dialect_of(session->kind);
	List *columns = dialect->table_columns(description);
	TextResult *header;

	if (!describe_is_babelfish(session))
		return columns;
	header = session_query(session, psprintf("SELECT * FROM %s AS described WHERE 1 = 0", from), 0);
	foreach_ptr (Column, column, columns)
	{
		int i = foreach_current_index(column);

		if (i < header->ncolumns && names_match(header->names[i], column->name))
			column->name = header->names[i];
		dialect->fit_to_babelfish(column);
	}
	return columns;
}

/* Return 1 if the name is spelt exactly as typed or, if that was unquoted, as its lower case. */
static int
spelling_score(NamePart typed, const char *name)
{
	return typed.text && (strcmp(typed.text, name) == 0 ||
	                      (!typed.keeps_case && strcmp(name_fold(typed.text), name) == 0));
}

/*
 * Return the row of find_table()'s result that best matches the typed name, or -1 if there are no
 * rows. Raises an error on a tie.
 */
static int
choose_table(const TextResult *found, const TableName *name)
{
	int best = -1;
	int best_score = -1;
	int rival = -1;

	for (int row = 0; row < found->nrows; row++)
	{
		int score = spelling_score(name->schema, result_value(found, row, FOUND_SCHEMA)) +
		            spelling_score(name->table, result_value(found, row, FOUND_NAME));

		if (score == best_score)
			rival = row;
		else if (score > best_score)
			best = row, best_score = score, rival = -1;
	}
	if (rival >= 0)
		ereport(ERROR, errcode(ERRCODE_AMBIGUOUS_ALIAS),
		        errmsg("table name %s is ambiguous", name->typed),
		        errdetail("It could be \"%s\".\"%s\" or \"%s\".\"%s\".",
		                  result_value(found, best, FOUND_SCHEMA),
		                  result_value(found, best, FOUND_NAME),
		                  result_value(found, rival, FOUND_SCHEMA),
		                  result_value(found, rival, FOUND_NAME)),
		        errhint("Give the schema too, and put each part in double quotes."));
	return best;
}

/*
 * Fill in the table's indexes and key from list_indexes()'s result. An index that includes an
 * expression counts only as far as the columns before it, and not as unique. Nor is any unique that
 * leaves out the rows of the table's children.
 */
static void
read_indexes(TableInfo *table, const TextResult *rows)
{
	for (int row = 0; row < rows->nrows;)
	{
		const char *id = result_value(rows, row, INDEX_ID);
		TableIndex *index = palloc0(sizeof(TableIndex));
		bool whole = true;

		index->unique = result_bool(rows, row, INDEX_UNIQUE);
		for (; row < rows->nrows && strcmp(result_value(rows, row, INDEX_ID), id) == 0; row++)
		{
			const char *name = result_text(rows, row, INDEX_COLUMN);
			Column *column = name ? column_find(table->columns, name) : NULL;

			whole &= column != NULL;
			if (whole)
				index->columns = lappend(index->columns, column);
		}
		index->unique &= whole && !table->has_children;
		if (index->columns)
			table->indexes = lappend(table->indexes, index);
		if (!table->key && index->unique && !columns_take_null(index->columns))
			table->key = index->columns;
	}
}

TableInfo *
describe_name(Session *session, const TableName *name)
{
	const Dialect *dialect = dialect_of(session->kind);
	TextResult *found = session_fetch(session, dialect->find_table(name));
	int row = choose_table(found, name);
	TableInfo *table;
	bool has_children;

	if (row < 0)
		return NULL;
	table = palloc0(sizeof(TableInfo));
	table->id = result_value(found, row, FOUND_ID);
	table->database = result_bool(found, row, FOUND_ELSEWHERE) ? name->database.text : NULL;
	table->schema = result_value(found, row, FOUND_SCHEMA);
	table->name = result_value(found, row, FOUND_NAME);
	table->is_table = result_bool(found, row, FOUND_IS_TABLE);
	table->rows = result_int(found, row, FOUND_ROWS);
	table->has_xids = result_bool(found, row, FOUND_HAS_XIDS);
	table->is_plain = result_bool(found, row, FOUND_IS_PLAIN);
	table->is_distributed = result_bool(found, row, FOUND_IS_DISTRIBUTED);
	table->has_policies = result_bool(found, row, FOUND_HAS_POLICIES);
	table->label = psprintf("%s.%s", table->schema, table->name);
	table->sql_name = dialect_qualify(dialect, table->database, table->schema, table->name);
	table->makeup = result_text(found, row, FOUND_MAKEUP);
	has_children = result_bool(found, row, FOUND_HAS_CHILDREN);
	table->has_children = has_children && !name->only;
	table->sql_rows = psprintf("%s%s", has_children && name->only ? "ONLY " : "", table->sql_name);
	return table;
}

TextResult *
describe_special(Session *session, const TableInfo *table)
{
	const Dialect *dialect = dialect_of(session->kind);

	return dialect->list_special && table->is_table
	           ? session_fetch(session, dialect->list_special(table))
	           : palloc0(sizeof(TextResult));
}

static List *
describe_columns(Session *session, const TableInfo *table, Access access)
{
	const Dialect *dialect = dialect_of(session->kind);
	TextResult *special = describe_special(session, table);
	List *hidden = NIL;
	List *columns;

	for (int row = 0; row < special->nrows; row++)
		if (result_bool(special, row, SPECIAL_HIDDEN))
			hidden = lappend(hidden, result_value(special, row, SPECIAL_NAME));
	columns = read_columns(session,
	                       session_fetch(session, dialect->describe_table(table, access, hidden)),
	                       table->sql_name);
	for (int row = 0; row < special->nrows; row++)
	{
		Column *column = column_find(columns, result_value(special, row, SPECIAL_NAME));

		if (!column)
			continue;
		column->hidden = result_bool(special, row, SPECIAL_HIDDEN);
		column->generated |= result_bool(special, row, SPECIAL_GENERATED);
		column->is_utc = result_bool(special, row, SPECIAL_IS_UTC);
		column->disguise = result_text(special, row, SPECIAL_DISGUISE);
	}
	return columns;
}

void
describe_indexes(Session *session, TableInfo *table)
{
	table->indexes = NIL;
	read_indexes(table, session_fetch(session, dialect_of(session->kind)->list_indexes(table)));
}

TableInfo *
describe_table(Session *session, const TableName *name, Access access)
{
	TableInfo *table = describe_name(session, name);

	if (!table)
		return NULL;
	table->columns = describe_columns(session, table, access);
	describe_indexes(session, table);
	return table;
}

/* An error context callback that gives a refused description the dialect's hint. */
static void
explain_refusal(void *dialect)
{
	if (geterrcode() == ERRCODE_INSUFFICIENT_PRIVILEGE &&
	    ((const Dialect *) dialect)->describe_remedy)
		errhint("%s", ((const Dialect *) dialect)->describe_remedy);
}

TableInfo *
describe_query(Session *session, const char *select, const char *label)
{
	const Dialect *dialect = dialect_of(session->kind);
	TableInfo *table = palloc0(sizeof(TableInfo));
	ErrorContextCallback context = {error_context_stack, explain_refusal,
	                                unconstify(Dialect *, dialect)};
	TextResult *description;

	error_context_stack = &context;
	description = session_fetch(session, dialect->describe_query(select));
	error_context_stack = context.previous;
	if (dialect->describe_result)
		description = session_fetch(session, dialect->describe_result(session->columns));
	if (description->nrows == 0)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("the server names no column of %s", label),
		        dialect->describe_remedy ? errhint("%s", dialect->describe_remedy) : 0);
	table->label = pstrdup(label);
	table->columns = read_columns(session, description, psprintf("(%s)", select));
	return table;
}

List *
describe_foreign_keys(Session *session)
{
	TextResult *rows =
	    session_query(session, dialect_of(session->kind)->database->list_foreign_keys, 0);
	List *keys = NIL;

	for (int row = 0; row < rows->nrows; row++)
	{
		ForeignKey *key;

		if (row == 0 || result_int(rows, row, FOREIGN_ID) != result_int(rows, row - 1, FOREIGN_ID))
		{
			key = palloc(sizeof(ForeignKey));
			*key = (ForeignKey){result_value(rows, row, FOREIGN_NAME),
			                    result_value(rows, row, FOREIGN_SCHEMA),
			                    result_value(rows, row, FOREIGN_TABLE),
			                    result_value(rows, row, FOREIGN_CHILD_ID),
			                    result_value(rows, row, FOREIGN_PARENT_ID),
			                    .on_delete = result_value(rows, row, FOREIGN_ON_DELETE),
			                    .on_update = result_value(rows, row, FOREIGN_ON_UPDATE),
			                    .is_deferrable = result_bool(rows, row, FOREIGN_IS_DEFERRABLE),
			                    .is_deferred = result_bool(rows, row, FOREIGN_IS_DEFERRED),
			                    .is_trusted = result_bool(rows, row, FOREIGN_IS_TRUSTED),
			                    .creation = result_text(rows, row, FOREIGN_CREATION)};
			keys = lappend(keys, key);
		}
		key = llast(keys);
		key->columns = lappend(key->columns, result_value(rows, row, FOREIGN_COLUMN));
		key->parents = lappend(key->parents, result_value(rows, row, FOREIGN_PARENT));
	}
	return keys;
}

List *
describe_index_designs(Session *session)
{
	TextResult *rows = session_query(session, dialect_of(session->kind)->design->list_indexes, 0);
	IndexDesign *index = NULL;
	List *indexes = NIL;

	for (int row = 0; row < rows->nrows; row++)
	{
		char *table = result_value(rows, row, DESIGN_TABLE);
		char *name = result_value(rows, row, DESIGN_NAME);

		if (!index || strcmp(index->table_id, table) != 0 || strcmp(index->name, name) != 0)
		{
			index = palloc(sizeof(IndexDesign));
			*index = (IndexDesign){table,
			                       name,
			                       result_bool(rows, row, DESIGN_IS_UNIQUE),
			                       result_bool(rows, row, DESIGN_IS_PLAIN),
			                       result_text(rows, row, DESIGN_DEFINITION),
			                       result_text(rows, row, DESIGN_CONDITION),
			                       result_text(rows, row, DESIGN_TIMING) != NULL,
			                       .timing = (int) result_int(rows, row, DESIGN_TIMING)};
			indexes = lappend(indexes, index);
		}
		index->columns = lappend(index->columns, result_text(rows, row, DESIGN_COLUMN));
		index->directions =
		    lappend(index->directions, result_bool(rows, row, DESIGN_DESCENDS) ? " DESC" : "");
	}
	return indexes;
}
