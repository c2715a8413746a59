/*
 * SQL Server's SQL for claiming the rows of a queue table. It does not use an OUTPUT clause, which
 * is not allowed on a table that has a trigger.
 */
#include "postgres.h"

#include "dialect/sqlserver/sqlserver.h"

/*
 * SQL Server cannot report a past transaction's status. So each claim takes an application lock on
 * the table, and whoever gets that lock knows that earlier claims have ended.
 */
static Statement *
begin(const TableInfo *table, ClaimGuard guard)
{
	char *lock =
	    sqlserver_lock(psprintf("queue %lld", strtoll(table->id, NULL, 10)), CLAIM_PATIENCE_MS);

	return statement_make(psprintf("SET TRANSACTION ISOLATION LEVEL %s; BEGIN TRANSACTION; %s",
	                               guard == GUARD_SNAPSHOT ? "SNAPSHOT" : "READ COMMITTED", lock),
	                      0);
}

/* A grant on single columns does not show at the table's level, so this can wrongly answer no. */
static Statement *
may_mark(const TableInfo *table)
{
	return statement_make("SELECT HAS_PERMS_BY_NAME(@p1, 'OBJECT', 'UPDATE')", 1, table->sql_name);
}

/*
 * The rows to mark are locked already, so READPAST passes over none of them. FORCESEEK fails a
 * statement that cannot seek, so it is kept to a whole number that has an index of its own.
 */
static char *
marking_from(const TableInfo *table, const List *key)
{
	const Column *first = linitial(key);
	bool can_seek = table->is_table && list_length(key) == 1 && table_is_unique(table, key) &&
	                first->mark.kind == MARK_NUMBER;

	return psprintf(" FROM %s AS t WITH (ROWLOCK, READPAST%s)", table->sql_name,
	                can_seek ? ", FORCESEEK" : "");
}

const QueueDialect sqlserver_queue_dialect = {
    .begin = begin,
    .commit = "COMMIT TRANSACTION",
    .rollback = "IF @@TRANCOUNT > 0 ROLLBACK TRANSACTION",
    .may_mark = may_mark,
    .skipping_lock = {" WITH (UPDLOCK, READPAST, ROWLOCK)", ""},
    .waiting_lock = {" WITH (UPDLOCK, ROWLOCK)", ""},
    .marking_from = marking_from,
    .top = "TOP (%d) ",
    .count_marked = "; SELECT @@ROWCOUNT AS " MARKED_COLUMN,
};
