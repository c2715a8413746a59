#include "postgres.h"

#include "mb/pg_wchar.h"

#include "base/arguments.h"
#include "queue/table.h"
#include "rows/value.h"
#include "session/describe.h"

/* Fill in the fields that depend only on the job's settings and the kind of server. */
static void
parse_settings(QueueTable *table, const Job *job, ServerKind kind)
{
	const char *poll = job_text(job, "poll_query");
	const char *claim = job_text(job, "claim_sql");

	table->dialect = dialect_of(kind);
	table->poll = poll ? user_query_parse(poll, table->dialect->syntax, "poll_query") : NULL;
	table->claim = claim ? custom_claim_parse(claim, table->dialect->syntax) : NULL;
	table->pending = job_text(job, "pending_value");
	table->claimed = job_text(job, "claimed_value");
}

/* Return the name of the table that a claim changes. */
static TableName *
name_of(const QueueTable *table, const Job *job)
{
	return table->claim ? table_name_parse(table->claim->table, "claim_sql")
	                    : table_name_parse(job_text(job, "source_table"), "source_table");
}

/* Return order_by, or else the ORDER BY of poll_query. */
static List *
order_setting(const QueueTable *table, const Job *job)
{
	List *order = job_texts(job, "order_by");

	return order == NIL && table->poll ? custom_order(table->poll) : order;
}

void
queue_table_validate(const Job *job)
{
	QueueTable table = {0};

	parse_settings(&table, job, connection_kind(job_text(job, "source"), job->owner));
	if (!job_text(job, "source_table") == !table.poll || !table.poll != !table.claim)
		refuse_setting("a queue needs either source_table, or poll_query with claim_sql",
		               "Set the one, or the other two.");
	if (table.poll && table.poll->has_placeholders)
		refuse_setting("poll_query cannot have a placeholder",
		               "Select all rows that wait. batch_size sets how many a claim takes.");
	if (!table.poll && table.pending && strcmp(table.pending, table.claimed) == 0)
		refuse_setting("pending_value and claimed_value are the same",
		               "A claim must change the status, or the row is claimed for ever.");
	(void) name_of(&table, job);
	(void) order_setting(&table, job);
}

/* Resolve the key setting, or else use the table's primary key. */
static void
choose_key(QueueTable *table, const Job *job)
{
	List *names = job_texts(job, "key");

	if (names == NIL && table->info->key == NIL)
		refuse_setting(psprintf("queue table %s has no primary key", table->info->label),
		               "Set key to the columns that identify a row.");
	foreach_ptr (char, name, names ? names : column_names(table->info->key))
	{
		table->key = lappend(table->key,
		                     column_require(table->rows->columns, name, "key", table->rows->label));
		table->table_key = lappend(table->table_key, column_require(table->info->columns, name,
		                                                            "key", table->info->label));
	}
}

static void
add_order_term(QueueTable *table, Column *column, bool descending)
{
	OrderTerm *term = palloc(sizeof(OrderTerm));

	/* Skip a column that is there already, since SQL Server refuses duplicates in ORDER BY. */
	foreach_ptr (OrderTerm, earlier, table->order)
		if (earlier->column == column)
			return;
	*term = (OrderTerm){column, descending};
	table->order = lappend(table->order, term);
}

/* Resolve the order of claims. The key comes last, to break ties. */
static void
choose_order(QueueTable *table, const Job *job)
{
	foreach_ptr (char, name, order_setting(table, job))
	{
		char *last = column_find(table->rows->columns, name) ? NULL : strrchr(name, ' ');
		bool descending = last && pg_strcasecmp(last, " DESC") == 0;

		if (descending || (last && pg_strcasecmp(last, " ASC") == 0))
			*last = '\0';
		add_order_term(table,
		               column_require(table->rows->columns, name, "order_by", table->rows->label),
		               descending);
	}
	foreach_ptr (Column, column, table->key)
		add_order_term(table, column, false);
}

/* Raise if a status value is too long for its column. SQL Server's CAST would silently cut it. */
static void
check_fits(const Column *status, const char *setting, const char *value)
{
	if (value && type_is_string(status->wire) && status->typmod >= 0 &&
	    pg_mbstrlen(value) > status->typmod - VARHDRSZ)
		refuse_setting(psprintf("%s \"%s\" is too long for column \"%s\", of type %s", setting,
		                        value, status->name, status->type),
		               "Set pending_value and claimed_value to the values that this table uses.");
}

static void
choose_status(QueueTable *table, const Job *job)
{
	table->status = column_require(table->info->columns, job_text(job, "status_column"),
	                               "status_column", table->info->label);
	check_fits(table->status, "pending_value", table->pending);
	check_fits(table->status, "claimed_value", table->claimed);
}

QueueTable *
queue_table_open(const Job *job, SessionCache *sessions)
{
	QueueTable *table = palloc0(sizeof(QueueTable));
	const TableName *name;

	table->session = session_acquire(sessions, job_text(job, "source"), SESSION_CLAIMER);
	parse_settings(table, job, table->session->kind);
	name = name_of(table, job);
	table->rows = table->info = describe_table(table->session, name, ACCESS_READ);
	if (!table->info)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
		        errmsg("queue table %s does not exist", name->typed),
		        errhint("Check its name and schema, and the source's database and rights."));
	if (table->poll)
		table->rows = describe_query(table->session, select_for_describe(table), "poll_query");
	else
		choose_status(table, job);
	choose_key(table, job);
	choose_order(table, job);
	foreach_ptr (char, column, job_texts(job, "ordered_within"))
		table->lane = lappend(table->lane, column_require(table->rows->columns, column,
		                                                  "ordered_within", table->rows->label));

	/* Babelfish ignores lock hints. */
	table->guard = describe_is_babelfish(table->session) ? GUARD_SNAPSHOT : GUARD_LOCKS;
	return table;
}

bool
queue_table_follows_key(const QueueTable *table)
{
	const OrderTerm *first = linitial(table->order);

	return first->column == linitial(table->key) && !first->descending;
}

bool
queue_table_has_order_index(const QueueTable *table)
{
	foreach_ptr (TableIndex, index, table->info->indexes)
		if (linitial(index->columns) == table->status && list_length(index->columns) > 1)
			return true;
	return false;
}
