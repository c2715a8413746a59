/* SQL Server's SQL for writing a batch: bulk copy into a #temp table, then set-based statements. */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "dialect/lifetime.h"
#include "dialect/sqlserver_write.h"
#include "rows/value.h"

#define quote sqlserver_dialect.quote
#define versioning(write) lifetime_versioning(&sqlserver_dialect, write)

/* SET options, such as NOCOUNT, end with the call, and it fails if it leaves a BEGIN TRAN open. */
static Statement *
confine(const char *sql)
{
	return statement_make("EXEC sp_executesql @p1", 1, psprintf("%s\n", sql));
}

static const char *
staged_type_name(Oid type)
{
	switch (type)
	{
		case BOOLOID:
			return "bit";
		case INT2OID:
			return "smallint";
		case INT4OID:
			return "int";
		case INT8OID:
			return "bigint";
		case FLOAT4OID:
			return "real";
		case FLOAT8OID:
			return "float";
		case BYTEAOID:
			return "varbinary(max)";
		default:
			return "nvarchar(max)";
	}
}

/* Beside c1, c2, .. the batch shows them as they were staged, as s1, s2, .. */
static Stage
stage_batch(const Write *write, int64 rows pg_attribute_unused())
{
	Stage stage = {0};
	List *items = NIL;
	List *values = NIL;
	char *columns;

	for (int i = 1; i <= list_length(write->columns); i++)
	{
		const Column *column = list_nth(write->columns, i - 1);
		Oid type = sqlserver_staged_type(column);
		char *staged = psprintf("s%d", i);

		stage.types = lappend_oid(stage.types, type);
		items = lappend(items, psprintf("%s %s NULL", staged, staged_type_name(type)));
		values = lappend(values,
		                 psprintf("%s, %s AS c%d", staged, sqlserver_unstage(column, staged), i));
	}
	stage.types = lappend_oid(stage.types, INT8OID);
	columns = names_join(lappend(items, "n bigint NULL"));
	stage.destination = psprintf("#%s", stage_name(columns));
	stage.prepare = psprintf("IF OBJECT_ID('tempdb..%1$s') IS NULL CREATE TABLE %1$s (%2$s) "
	                         "ELSE TRUNCATE TABLE %1$s",
	                         stage.destination, columns);
	stage.batch = psprintf("(SELECT n, %s FROM %s) AS b", names_join(values), stage.destination);
	return stage;
}

static char *
batch_value(const Write *write, const Column *column)
{
	return psprintf("b.c%d", column_index(write->columns, column) + 1);
}

static char *
held_value(const Column *column)
{
	return psprintf("t.%s", quote(column->name));
}

static char *
batch_rows(const Write *write)
{
	if (!write->may_match_twice)
		return pstrdup(write->batch);
	return psprintf("(SELECT * FROM (SELECT b.*, ROW_NUMBER() OVER (PARTITION BY %s "
	                "ORDER BY b.n DESC) AS place FROM %s) AS b WHERE b.place = 1) AS b",
	                dialect_value_list(&sqlserver_dialect, write, write->match), write->batch);
}

static char *
match_condition(const Write *write)
{
	StringInfoData sql;

	initStringInfo(&sql);
	for (int i = 0; i < list_length(write->match); i++)
	{
		const Column *column = list_nth(write->match, i);
		bool has_nulls = column->nullable && write->has_nulls[column_index(write->columns, column)];

		appendStringInfoString(&sql, i > 0 ? " AND " : "");
		appendStringInfo(
		    &sql, has_nulls ? "(%1$s = %2$s OR (%1$s IS NULL AND %2$s IS NULL))" : "%1$s = %2$s",
		    held_value(column), batch_value(write, column));
	}
	appendStringInfoString(&sql, versioning(write).is_current);
	return sql.data;
}

/* The condition that the source tells apart two values that the target finds equal; or NULL. */
static char *
told_apart(const Write *write, const Column *column)
{
	const char *collation = column->source_collation;
	char *held = held_value(column);
	char *value = batch_value(write, column);
	char *lengths = psprintf("DATALENGTH(%s) <> DATALENGTH(%s)", held, value);

	if (column->wire == BYTEAOID)
		return lengths;
	if (!column->collation || (collation && strcmp(collation, column->collation) == 0))
		return NULL;
	return psprintf("CAST(%1$s AS nvarchar(4000)) COLLATE %3$s <> "
	                "CAST(%2$s AS nvarchar(4000)) COLLATE %3$s%4$s%5$s",
	                held, value, collation ? collation : BINARY_COLLATION, collation ? "" : " OR ",
	                collation ? "" : lengths);
}

/* An expression for the place of the first column whose condition holds, or NULL. */
static char *
first_column_where(const Write *write, const List *columns,
                   char *(*condition)(const Write *, const Column *) )
{
	StringInfoData cases;

	initStringInfo(&cases);
	for (int i = 0; i < list_length(columns); i++)
	{
		const Column *column = list_nth(columns, i);
		char *holds = condition(write, column);

		if (holds)
			appendStringInfo(&cases, "WHEN %s THEN %d ", holds,
			                 column_index(write->columns, column));
	}
	return cases.len > 0 ? psprintf("CASE %sEND", cases.data) : NULL;
}

/* Matches only a row that the source, too, takes for the same. */
static char *
strict_match(const Write *write)
{
	char *collision = first_column_where(write, write->match, told_apart);

	return collision ? psprintf("%s AND %s IS NULL", match_condition(write), collision)
	                 : match_condition(write);
}

/* A select list that differs whenever the value does, in letter case, padding or offset too. */
static char *
image(const Column *column, const char *value)
{
	char *whole;

	if (is_type(column, "datetimeoffset"))
		return psprintf("%1$s, DATEPART(tzoffset, %1$s)", value);
	if (column->wire == BYTEAOID)
		return psprintf("CAST(%1$s AS varbinary(max)), DATALENGTH(%1$s)", value);
	if (!type_is_string(column->wire))
		return pstrdup(value);
	whole = psprintf("CAST(%s AS nvarchar(max))", sqlserver_dialect.field(column, value));
	return psprintf("%1$s COLLATE " BINARY_COLLATION ", DATALENGTH(%1$s)", whole);
}

/* A key that matches may still be spelt anew. */
static bool
can_change(const Write *write, const Column *column)
{
	return !column->identity &&
	       (!list_member_ptr(write->match, column) ||
	        (column->collation && column->source_collation) || is_type(column, "datetimeoffset"));
}

/* EXCEPT takes NULLs for equal. */
static char *
changed(const Write *write, const List *columns)
{
	List *held = NIL;
	List *values = NIL;

	for (int i = 0; i < list_length(columns); i++)
	{
		const Column *column = list_nth(columns, i);

		if (!can_change(write, column))
			continue;
		held = lappend(held, image(column, held_value(column)));
		values = lappend(values, image(column, batch_value(write, column)));
	}
	return held ? psprintf("EXISTS (SELECT %s EXCEPT SELECT %s)", names_join(held),
	                       names_join(values))
	            : NULL;
}

static char *
update(const Write *write, const char *assignments, const char *condition)
{
	return psprintf("UPDATE t SET %s FROM %s AS t JOIN %s ON %s WHERE %s%s", assignments,
	                write->table->sql_name, batch_rows(write), strict_match(write), condition,
	                versioning(write).is_not_older);
}

static char *
remove_matches(const Write *write)
{
	return psprintf("DELETE t FROM %s AS t JOIN %s ON %s", write->table->sql_name, write->batch,
	                strict_match(write));
}

static bool
has_identity(const List *columns)
{
	for (int i = 0; i < list_length(columns); i++)
		if (((Column *) list_nth(columns, i))->identity)
			return true;
	return false;
}

static WriteStep *
insert_new(const Write *write)
{
	char *table = write->table->sql_name;
	char *sql =
	    psprintf("INSERT INTO %s (%s%s) SELECT %s%s FROM %s", table,
	             dialect_name_list(&sqlserver_dialect, write->columns), versioning(write).column,
	             dialect_value_list(&sqlserver_dialect, write, write->columns),
	             versioning(write).value, batch_rows(write));

	if (write->method != WRITE_INSERT)
		sql =
		    psprintf("%s WHERE NOT EXISTS (SELECT 1 FROM %s AS t WITH (UPDLOCK, HOLDLOCK) "
		             "WHERE %s)",
		             sql, table,
		             write->method == WRITE_UPSERT ? match_condition(write) : strict_match(write));
	if (has_identity(write->columns))
		sql =
		    psprintf("SET IDENTITY_INSERT %1$s ON; %2$s; SET IDENTITY_INSERT %1$s OFF", table, sql);
	else if (has_identity(write->table->columns))
		sql = psprintf("%s ORDER BY b.n", sql);
	return write_step(EFFECT_INSERTS, sql);
}

static List *
add_check(List *steps, const WriteRefusal *refusal, const char *column, const char *rows)
{
	WriteStep *step;

	if (!column)
		return steps;
	step = write_step(EFFECT_NONE, psprintf("SELECT TOP (1) %1$s FROM %2$s WHERE %1$s IS NOT NULL",
	                                        column, rows));
	step->refusal = refusal;
	return lappend(steps, step);
}

static char *
misfit(const Write *write, const Column *column)
{
	return sqlserver_misfit(column, psprintf("b.s%d", column_index(write->columns, column) + 1));
}

static List *
write_steps(const Write *write)
{
	static const WriteRefusal unfit = {
	    ERRCODE_UNTRANSLATABLE_CHARACTER,
	    "the text has a character that the column's code page lacks, or takes too many bytes",
	    "Widen the target's column, or make it nvarchar."};
	static const WriteRefusal collision = {
	    ERRCODE_UNIQUE_VIOLATION,
	    "the key collides with another, as the target ignores their letter case, accents or padding",
	    "Give the target's key a binary collation, or tell the keys apart in source_query."};
	List *steps =
	    add_check(NIL, &unfit, first_column_where(write, write->columns, misfit), write->batch);

	if (write->method != WRITE_UPSERT)
		return lappend(steps, insert_new(write));
	steps =
	    lappend(list_concat(steps, lifetime_update(&sqlserver_dialect, write)), insert_new(write));

	/* Asked last, this finds two keys of one batch as well as a key that the table held. */
	return add_check(steps, &collision, first_column_where(write, write->match, told_apart),
	                 psprintf("%s AS t JOIN %s ON %s", write->table->sql_name, write->batch,
	                          match_condition(write)));
}

static Statement *
has_right(Right right, const char *object)
{
	static const char *const permissions[] = {
	    [RIGHT_INSERT] = "INSERT", [RIGHT_UPDATE] = "UPDATE", [RIGHT_IDENTITY] = "ALTER"};

	if (right == RIGHT_STAGE)
		return NULL;
	if (right == RIGHT_CREATE)
		return statement_make("SELECT HAS_PERMS_BY_NAME(@p1, 'SCHEMA', 'ALTER') * "
		                      "HAS_PERMS_BY_NAME(QUOTENAME(DB_NAME()), 'DATABASE', 'CREATE TABLE')",
		                      1, object);
	return statement_make(
	    psprintf("SELECT HAS_PERMS_BY_NAME(@p1, 'OBJECT', '%s')", permissions[right]), 1, object);
}

const StageDialect sqlserver_stage_dialect = {
    /* Under XACT_ABORT, one bad row would take the whole transaction with it. */
    .begin = "SET XACT_ABORT OFF; BEGIN TRANSACTION",
    .save = "SAVE TRANSACTION tidemark",
    .undo = "IF XACT_STATE() = 1 ROLLBACK TRANSACTION tidemark "
            "ELSE IF @@TRANCOUNT > 0 ROLLBACK TRANSACTION; SELECT @@TRANCOUNT",
    .commit = "IF @@TRANCOUNT = 1 COMMIT TRANSACTION "
              "ELSE RAISERROR('The batch''s transaction was ended or nested.', 16, 1)",
    .parameter = "@p",
    .most_columns = 1024 - 1,
    .checkpoint_columns = "checkpoint_key nvarchar(320) COLLATE " BINARY_COLLATION " NOT NULL, "
                          "target_table nvarchar(128) NOT NULL, generation bigint NOT NULL, "
                          "watermark nvarchar(100) NULL, state nvarchar(max) NULL",
    .confine = confine,
    .stage = stage_batch,
    .add_field = sqlserver_add_field,
    .caveat = sqlserver_caveat,
    .has_right = has_right,
};

const WriteDialect sqlserver_write_dialect = {
    .column_name = sqlserver_column_name,
    .create_table = sqlserver_create_table,
    .column_type = sqlserver_column_type,
    .instant_type = "datetimeoffset(6)",
    .write_steps = write_steps,
    .value = batch_value,
    .changed = changed,
    .update = update,
    .remove = remove_matches,
    .pair_columns = sqlserver_pair_columns,
    .staging = &sqlserver_stage_dialect,
};
