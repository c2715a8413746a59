/* SQL Server's SQL for reading rows and its catalogs. */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "dialect/sqlserver.h"

static char *
quote(const char *name)
{
	StringInfoData quoted;

	initStringInfo(&quoted);
	appendStringInfoChar(&quoted, '[');
	for (; *name; name++)
		appendBinaryStringInfo(&quoted, *name == ']' ? "]]" : name, *name == ']' ? 2 : 1);
	appendStringInfoChar(&quoted, ']');
	return quoted.data;
}

/*
 * The value gets the column's own type. Compared as any other, a datetime tick equals no literal,
 * and a varchar sorts by other rules and loses its index.
 */
static void
bind_value(Statement *statement, const Column *column, const char *value)
{
	const char *text = "NULL";

	if (value)
		text = value[0] ? psprintf("@p%d", statement_add(statement, value)) : "N''";
	if (value && column->collation)
		text = psprintf("%s COLLATE %s", text, column->collation);

	if (value && column->wire == BYTEAOID)
		appendStringInfo(&statement->sql, "CONVERT(%s, %s, 1)", column->bind_type, text);
	else
		appendStringInfo(&statement->sql, "CAST(%s AS %s)", text, column->bind_type);
}

static char *
field(const Column *column, const char *reference)
{
	if (!column->as_text)
		return pstrdup(reference);
	if (strcmp(column->bare_type, "hierarchyid") == 0)
		return psprintf("CAST(%s AS nvarchar(4000))", reference);
	if (strcmp(column->bare_type, "sql_variant") != 0)
		return psprintf("N'SRID=' + CAST(%s.STSrid AS nvarchar(12)) + N';' + %s.AsTextZM()",
		                reference, reference);

	/* The default styles round floats, money and times. */
	return psprintf("CASE WHEN SQL_VARIANT_PROPERTY(%1$s, 'BaseType') IN ('binary', 'varbinary') "
	                "THEN CONVERT(nvarchar(max), CAST(%1$s AS varbinary(8000)), 1) "
	                "WHEN SQL_VARIANT_PROPERTY(%1$s, 'BaseType') IN ('float', 'real') "
	                "THEN CONVERT(nvarchar(max), CAST(%1$s AS float), 3) "
	                "WHEN SQL_VARIANT_PROPERTY(%1$s, 'BaseType') IN ('money', 'smallmoney') "
	                "THEN CONVERT(nvarchar(max), CAST(%1$s AS decimal(19, 4))) "
	                "ELSE CONVERT(nvarchar(max), %1$s, 126) END",
	                reference);
}

/* T-SQL has no hash of a whole row that takes every type and misses no change. */
static char *
fingerprint(const char *fields)
{
	return pstrdup(fields);
}

static char *
clock_value(const Column *watermark, int utc_offset_seconds)
{
	if (watermark->mark.kind == MARK_INSTANT)
		return pstrdup("SYSDATETIMEOFFSET()");
	return psprintf("DATEADD(second, %d, SYSUTCDATETIME())", utc_offset_seconds);
}

static Statement *
facts(bool with_rowversion)
{
	return statement_make(
	    psprintf("SELECT SYSDATETIMEOFFSET(), "
	             "CASE WHEN CAST(DATABASEPROPERTYEX(DB_NAME(), 'Updateability') AS nvarchar(20)) = "
	             "N'READ_ONLY' THEN 1 ELSE 0 END, NULL, DB_NAME(), "
	             "(SELECT CAST(recovery_fork_guid AS nvarchar(36)) "
	             "FROM sys.database_recovery_status WHERE database_id = DB_ID()), %s, "
	             "CASE WHEN OBJECT_ID('sys.dm_tran_active_transactions') IS NOT NULL AND "
	             "(HAS_PERMS_BY_NAME(NULL, NULL, 'VIEW SERVER STATE') = 1 OR "
	             "HAS_PERMS_BY_NAME(NULL, NULL, 'VIEW SERVER PERFORMANCE STATE') = 1) "
	             "THEN 1 ELSE 0 END, "
	             "CASE WHEN is_read_committed_snapshot_on = 1 THEN 'versions' "
	             "WHEN snapshot_isolation_state = 1 THEN 'allows snapshot' ELSE 'locks' END "
	             "FROM sys.databases WHERE name = DB_NAME()",
	             with_rowversion ? "CAST(@@DBTS AS bigint)" : "NULL"),
	    0);
}

static char *
catalog_of(const char *database)
{
	return database ? psprintf("%s.sys", quote(database)) : "sys";
}

/* With no schema, SQL Server looks in the user's own, and then in dbo. */
static Statement *
find_table(const TableName *name)
{
	return statement_make(
	    psprintf(
	        "SELECT o.object_id, CASE WHEN LOWER(@p3) <> LOWER(DB_NAME()) THEN 1 ELSE 0 END, "
	        "s.name, o.name, CASE WHEN o.type = 'U' THEN 1 ELSE 0 END, "
	        "(SELECT SUM(p.rows) FROM %1$s.partitions p "
	        "WHERE p.object_id = o.object_id AND p.index_id < 2), 0, 0, 0 "
	        "FROM %1$s.objects o JOIN %1$s.schemas s ON s.schema_id = o.schema_id "
	        "WHERE o.type IN ('U', 'V', 'SN') AND LOWER(o.name) = LOWER(@p1) AND "
	        "(LOWER(s.name) = LOWER(@p2) OR (@p2 IS NULL AND s.name IN (SCHEMA_NAME(), 'dbo')))",
	        catalog_of(name->database.text)),
	    3, name->table.text, name->schema.text, name->database.text);
}

static Statement *
describe_query(const char *select)
{
	return statement_make("EXEC sp_describe_first_result_set @p1", 1, select);
}

static Statement *
describe_table(const Shape *table, Access access pg_attribute_unused())
{
	return describe_query(psprintf("SELECT * FROM %s", table->sql_name));
}

static Statement *
list_indexes(const Shape *table)
{
	return statement_make(
	    psprintf(
	        "SELECT i.index_id, i.is_unique, c.name FROM %1$s.indexes i "
	        "JOIN %1$s.index_columns k ON k.object_id = i.object_id AND k.index_id = i.index_id "
	        "JOIN %1$s.columns c ON c.object_id = k.object_id AND c.column_id = k.column_id "
	        "WHERE i.object_id = CAST(@p1 AS int) AND k.key_ordinal > 0 AND i.has_filter = 0 "
	        "AND i.is_disabled = 0 ORDER BY i.is_primary_key DESC, i.index_id, k.key_ordinal",
	        catalog_of(table->database)),
	    1, table->id);
}

/*
 * Types 1 and 4 are read/write and distributed. A transaction that has yet to touch this database
 * may still write to it, so the whole instance counts. One in autocommit may show no session.
 */
static Statement *
list_open(void)
{
	return statement_make(
	    "SELECT t.transaction_id, s.session_id, "
	    "COALESCE(N'session ' + CAST(s.session_id AS nvarchar(12)) + N' (' + s.login_name + N')', "
	    "N'transaction ' + CAST(t.transaction_id AS nvarchar(20))), "
	    "(CAST(DATEDIFF(second, t.transaction_begin_time, GETDATE()) AS bigint) + 1) * 1000000, "
	    "0, 0, NULL, NULL, NULL FROM sys.dm_tran_active_transactions t "
	    "LEFT JOIN sys.dm_tran_session_transactions st ON st.transaction_id = t.transaction_id "
	    "LEFT JOIN sys.dm_exec_sessions s ON s.session_id = st.session_id "
	    "WHERE t.transaction_type IN (1, 4) AND (s.session_id IS NULL OR s.session_id <> @@SPID) "
	    "ORDER BY t.transaction_begin_time",
	    0);
}

const Dialect sqlserver_dialect = {
    .nulls_sort_first = true,
    .names_ignore_case = true,
    .text_is_loose = true,
    .positions_as_text = true,
    .select_one = "TOP (1) ",
    .limit_one = "",
    .count_rows = "COUNT_BIG(*)",
    .use_snapshot = "SET TRANSACTION ISOLATION LEVEL SNAPSHOT",
    .list_remedy = "Grant VIEW SERVER STATE to the connection's login, or use a rowversion column "
                   "as the watermark.",
    .quote = quote,
    .bind = bind_value,
    .field = field,
    .fingerprint = fingerprint,
    .clock = clock_value,
    .facts = facts,
    .find_table = find_table,
    .describe_table = describe_table,
    .describe_query = describe_query,
    .table_columns = sqlserver_table_columns,
    .list_indexes = list_indexes,
    .list_open = list_open,
    .lowest_open_rowversion = "SELECT MIN_ACTIVE_ROWVERSION()",
};
