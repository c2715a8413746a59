/* Builds the statements of a claim. In them, the table's alias is t, and poll_query's is q. */
#include "postgres.h"

#include "port/pg_bitutils.h"

#include "queue/settings.h"
#include "queue/table.h"

#define add(statement, ...) appendStringInfo(&(statement)->sql, __VA_ARGS__)
#define reference(table, qualifier, column) dialect_reference((table)->dialect, qualifier, column)
#define operand(table, qualifier, column) dialect_operand((table)->dialect, qualifier, column)

static const char *
rows_alias(const QueueTable *table)
{
	return table->poll ? "q" : "t";
}

/* Start a SELECT. The WITH clause of poll_query goes first, since T-SQL cannot nest one. */
static Statement *
begin_select(const QueueTable *table)
{
	Statement *statement = statement_make("", 0);

	if (table->poll)
		span_append(statement, table->poll->with, NULL, NULL);
	add(statement, " SELECT ");
	return statement;
}

/* Finish a SELECT with the OPTION clause of poll_query, which must come last. */
static Statement *
end_select(const QueueTable *table, Statement *statement)
{
	if (table->poll)
		span_append(statement, table->poll->options, NULL, NULL);
	return statement;
}

/* Append poll_query as the subquery q. */
static void
add_poll(const QueueTable *table, Statement *statement)
{
	add(statement, "(");
	span_append(statement, table->poll->body, NULL, NULL);
	if (table->poll->order_matters)
		span_append(statement, table->poll->order, NULL, NULL);
	add(statement, ") AS q");
}

/* Append the columns to the select list, named c0, c1 and so on. */
static void
add_fields(const QueueTable *table, Statement *statement, const List *columns)
{
	foreach_ptr (Column, column, columns)
		add(statement, "%s%s AS c%d", foreach_current_index(column) > 0 ? ", " : "",
		    table->dialect->field(column, reference(table, rows_alias(table), column)),
		    foreach_current_index(column));
}

/* Append the select list that rows_fetch() expects. */
static void
add_key_and_row(const QueueTable *table, Statement *statement)
{
	const char *as_json = table->dialect->queue->row_as_json;

	add_fields(table, statement,
	           as_json ? table->key : list_concat_copy(table->key, table->rows->columns));
	if (as_json)
		add(statement, ", %s", psprintf(as_json, rows_alias(table)));
}

static void
add_is_pending(const QueueTable *table, Statement *statement, const char *qualifier)
{
	add(statement, "%s %s", operand(table, qualifier, table->status),
	    table->pending ? "= " : "IS NULL");
	if (table->pending)
		table->dialect->bind(statement, table->status, table->pending);
}

/*
 * Return how many keys to list: a power of two, as far as a claim may go. The last key is repeated,
 * so that the server keeps a few plans, and need not compile one for each size of claim.
 */
static int
padded_length(const List *keys, const List *columns)
{
	int most = MAX_CLAIM_VALUES / list_length(columns);

	return keys ? Max(Min((int) pg_nextpower2_32(list_length(keys)), most), list_length(keys)) : 0;
}

/* Append a condition that matches exactly these keys, and no row if there are none. */
static void
add_has_key(const QueueTable *table, Statement *statement, const char *qualifier,
            const List *columns, const List *keys)
{
	bool is_list = list_length(columns) == 1 && keys != NIL;

	add(statement, keys ? "%s(" : "%s(1 = 0",
	    is_list ? psprintf("%s IN ", operand(table, qualifier, linitial(columns))) : "");
	for (int row = 0; row < padded_length(keys, columns); row++)
	{
		if (row > 0)
			add(statement, is_list ? ", " : " OR ");
		for (int i = 0; i < list_length(columns); i++)
		{
			const Column *column = list_nth(columns, i);

			if (!is_list)
				add(statement, "%s%s = ", i > 0 ? " AND " : "", operand(table, qualifier, column));
			table->dialect->bind(statement, column,
			                     list_nth(list_nth(keys, Min(row, list_length(keys) - 1)), i));
		}
	}
	add(statement, ")");
}

static void
add_order(const QueueTable *table, Statement *statement)
{
	foreach_ptr (OrderTerm, term, table->order)
		add(statement, "%s%s%s", foreach_current_index(term) > 0 ? ", " : " ORDER BY ",
		    reference(table, rows_alias(table), term->column), term->descending ? " DESC" : "");
}

char *
select_for_describe(const QueueTable *table)
{
	Statement *statement = begin_select(table);

	add(statement, "* FROM ");
	add_poll(table, statement);
	return statement->sql.data;
}

Statement *
select_and_lock(const QueueTable *table, int limit, const char *from)
{
	const QueueDialect *dialect = table->dialect->queue;
	Statement *statement = begin_select(table);

	/* A row that is skipped could be overtaken by a later one of its lane. */
	const RowLock *lock = table->lane ? &dialect->waiting_lock : &dialect->skipping_lock;

	Assert(!from || queue_table_follows_key(table));
	if (dialect->top)
		add(statement, dialect->top, limit);
	if (table->poll)
		add_fields(table, statement, table->key);
	else
		add_key_and_row(table, statement);
	add(statement, " FROM %s AS t%s", table->info->sql_rows, lock->hint);
	if (table->poll)
	{
		add(statement, " JOIN ");
		add_poll(table, statement);
		for (int i = 0; i < list_length(table->key); i++)
			add(statement, " %s %s = %s", i > 0 ? "AND" : "ON",
			    operand(table, "q", list_nth(table->key, i)),
			    operand(table, "t", list_nth(table->table_key, i)));
	}
	else
	{
		/*
		 * CASE hides the status from the planner, so that it follows the key's index. With stale
		 * statistics it takes a sudden backlog for a few rows, and sorts all of it for each claim.
		 */
		bool hides_status = from && table->forces_key_scan;

		add(statement, hides_status ? " WHERE CASE WHEN " : " WHERE ");
		add_is_pending(table, statement, "t");
		add(statement, "%s", hides_status ? " THEN 1 ELSE 0 END <> 0" : "");
	}
	if (from)
	{
		add(statement, " AND %s >= ", operand(table, rows_alias(table), linitial(table->key)));
		table->dialect->bind(statement, linitial(table->key), from);
	}
	add_order(table, statement);
	if (dialect->limit)
		add(statement, dialect->limit, limit);
	add(statement, "%s", lock->clause);
	return end_select(table, statement);
}

Statement *
select_pending(const QueueTable *table, const List *keys)
{
	Statement *statement = begin_select(table);

	add_key_and_row(table, statement);
	add(statement, " FROM ");
	if (table->poll)
		add_poll(table, statement);
	else
		add(statement, "%s AS t", table->info->sql_rows);
	add(statement, " WHERE ");
	add_has_key(table, statement, rows_alias(table), table->key, keys);
	if (!table->poll)
	{
		add(statement, " AND ");
		add_is_pending(table, statement, "t");
	}
	add_order(table, statement);
	return end_select(table, statement);
}

Statement *
mark_claimed(const QueueTable *table, const List *keys)
{
	const CustomClaim *claim = table->claim;
	char *(*from)(const TableInfo *, const List *) = table->dialect->queue->marking_from;
	const char *qualifier = claim ? claim->qualifier : "t";
	Statement *statement = statement_make("", 0);

	if (claim)
		span_append(statement, claim->action, NULL, NULL);
	else
	{
		add(statement,
		    "UPDATE %s SET %s = ", from ? "t" : psprintf("%s AS t", table->info->sql_rows),
		    table->dialect->quote(table->status->name));
		table->dialect->bind(statement, table->status, table->claimed);
		add(statement, "%s", from ? from(table->info, table->table_key) : "");
	}
	add(statement, " WHERE ");
	add_has_key(table, statement, qualifier, table->table_key, keys);
	if (!claim || claim->condition.first < claim->condition.end)
	{
		add(statement, " AND (");
		if (claim)
			span_append(statement, claim->condition, NULL, NULL);
		else
			add_is_pending(table, statement, qualifier);
		add(statement, ")");
	}
	if (table->dialect->queue->count_marked)
		add(statement, "%s", table->dialect->queue->count_marked);
	return statement;
}
