/* SQL Server's SQL for reading rows and its catalogs. */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "dialect/queue.h"
#include "dialect/sqlserver_write.h"

#define MAX_NVARCHAR_LENGTH 4000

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

	if (strcmp(column->bare_type, "sql_variant") == 0)
		ereport(ERROR,
		        (errcode(ERRCODE_DATATYPE_MISMATCH),
		         errmsg("column \"%s\" cannot be part of a row's position", column->name),
		         errdetail("Its type is sql_variant, which sorts by a base type that its text "
		                   "does not show."),
		         errhint("Name other tie_breakers, or cast it in source_query.")));
	if (value)
		text = value[0] ? psprintf("@p%d", statement_add(statement, value)) : "N''";
	if (value && column->collation)
		text = psprintf("%s COLLATE %s", text, column->collation);

	if (value && column->wire == BYTEAOID)
		appendStringInfo(&statement->sql, "CONVERT(%s, %s, 1)", column->bind_type, text);
	else
		appendStringInfo(&statement->sql, "CAST(%s AS %s)", text, column->bind_type);
}

/*
 * The server decodes these itself: iconv's tables are not quite those of Windows, and FreeTDS takes
 * a collation that it does not know for code page 1252. The common case stays at a byte a letter.
 */
static bool
has_foreign_code_page(const Column *column)
{
	const char *collation = column->collation ? name_fold(column->collation) : NULL;

	return collation && column->bare_type[0] != 'n' &&
	       strstr(collation, "latin1_general_") != collation &&
	       strstr(collation, "sql_latin1_general_cp1_") != collation;
}

static char *
as_unicode(const Column *column, const char *reference)
{
	int length = column->typmod - VARHDRSZ;

	if (length > 0 && length <= MAX_NVARCHAR_LENGTH)
		return psprintf("CAST(%s AS nvarchar(%d))", reference, length);
	return psprintf("CAST(%s AS nvarchar(max))", reference);
}

/* The default styles round floats, money and times. */
static char *
variant_as_text(const char *reference)
{
	char *base = psprintf("CAST(SQL_VARIANT_PROPERTY(%s, 'BaseType') AS nvarchar(128))", reference);

	return psprintf("CASE WHEN %2$s IN ('binary', 'varbinary') "
	                "THEN CONVERT(nvarchar(max), CAST(%1$s AS varbinary(8000)), 1) "
	                "WHEN %2$s IN ('float', 'real') "
	                "THEN CONVERT(nvarchar(30), CAST(%1$s AS float), 3) "
	                "WHEN %2$s IN ('money', 'smallmoney') "
	                "THEN CONVERT(nvarchar(30), CAST(%1$s AS decimal(19, 4))) "
	                "ELSE CONVERT(nvarchar(max), %1$s, 126) END",
	                reference, base);
}

static char *
field(const Column *column, const char *reference)
{
	if (!column->as_text)
		return has_foreign_code_page(column) ? as_unicode(column, reference) : pstrdup(reference);
	if (strcmp(column->bare_type, "sql_variant") == 0)
		return variant_as_text(reference);
	if (strcmp(column->bare_type, "hierarchyid") == 0)
		return psprintf("CAST(%s AS nvarchar(4000))", reference);
	return psprintf("N'SRID=' + CAST(%1$s.STSrid AS nvarchar(12)) + N';' + %1$s.AsTextZM()",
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

/* Not every edition has every view, and a missing one fails only the statement that runs. */
static Statement *
facts(bool with_rowversion)
{
	return statement_make(
	    psprintf("DECLARE @fork nvarchar(36); "
	             "IF OBJECT_ID('sys.database_recovery_status') IS NOT NULL "
	             "SELECT @fork = CAST(recovery_fork_guid AS nvarchar(36)) "
	             "FROM sys.database_recovery_status WHERE database_id = DB_ID(); "
	             "SELECT SYSDATETIMEOFFSET(), "
	             "CASE WHEN CAST(DATABASEPROPERTYEX(DB_NAME(), 'Updateability') AS nvarchar(20)) = "
	             "N'READ_ONLY' THEN 1 ELSE 0 END, NULL, DB_NAME(), @fork, %s, "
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

/*
 * With no schema, SQL Server looks in the user's own, and then in dbo. A database that does not
 * exist gives no rows, rather than an error about its catalog.
 */
static Statement *
find_table(const TableName *name)
{
	return statement_make(
	    psprintf(
	        "IF @p3 IS NULL OR DB_ID(@p3) IS NOT NULL "
	        "SELECT o.object_id, CASE WHEN LOWER(@p3) <> LOWER(DB_NAME()) THEN 1 ELSE 0 END, "
	        "s.name, o.name, CASE WHEN o.type = 'U' THEN 1 ELSE 0 END, "
	        "(SELECT SUM(p.rows) FROM %1$s.partitions p "
	        "WHERE p.object_id = o.object_id AND p.index_id < 2), 0, 0, 0, 0 "
	        "FROM %1$s.objects o JOIN %1$s.schemas s ON s.schema_id = o.schema_id "
	        "WHERE o.type IN ('U', 'V', 'SN') AND LOWER(o.name) = LOWER(@p1) AND "
	        "(LOWER(s.name) = LOWER(@p2) OR (@p2 IS NULL AND s.name IN (SCHEMA_NAME(), 'dbo')))",
	        catalog_of(name->database.text)),
	    3, name->table.text, name->schema.text, name->database.text);
}

/* Without ESCAPE, a backslash would mean something else than in PostgreSQL. */
static Statement *
list_tables(const char *schema, const char *pattern)
{
	return statement_make(
	    "SELECT s.name, o.name FROM sys.objects o JOIN sys.schemas s ON s.schema_id = o.schema_id "
	    "WHERE o.type = 'U' AND o.is_ms_shipped = 0 AND o.name <> N'tidemark_checkpoint' AND "
	    "LOWER(s.name) = LOWER(COALESCE(@p1, SCHEMA_NAME())) AND "
	    "LOWER(o.name) LIKE LOWER(@p2) ESCAPE N'\\' ORDER BY s.name, o.name",
	    2, schema, pattern);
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
 * Its start is in local time, so its age is unknown if the clocks have since gone back.
 */
static Statement *
list_open(void)
{
	return statement_make(
	    "SELECT t.transaction_id, s.session_id, "
	    "COALESCE(N'session ' + CAST(s.session_id AS nvarchar(12)) + N' (' + s.login_name + N')', "
	    "N'transaction ' + CAST(t.transaction_id AS nvarchar(20))), "
	    "CASE WHEN t.transaction_begin_time < DATEADD(second, 1, GETDATE()) THEN "
	    "(CAST(DATEDIFF(second, t.transaction_begin_time, GETDATE()) AS bigint) + 1) * 1000000 END, "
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
    .list_tables = list_tables,
    .describe_table = describe_table,
    .describe_query = describe_query,
    .table_columns = sqlserver_table_columns,
    .list_indexes = list_indexes,
    .list_open = list_open,
    .lowest_open_rowversion = "SELECT MIN_ACTIVE_ROWVERSION()",
    .write = &sqlserver_write_dialect,
    .queue = &sqlserver_queue_dialect,
};
