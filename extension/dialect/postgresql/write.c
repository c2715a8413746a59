/* PostgreSQL's WriteDialect: the SQL that writes a batch to a table. */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "dialect/postgresql/postgresql.h"
#include "dialect/write.h"

#define quote postgresql_dialect.quote
#define match_condition(write) write_match(&postgresql_dialect, write)

/* The batch holds wire types, so a column of any other type needs a cast. */
static char *
batch_value(const Write *write, const Column *column)
{
	int number = column_index(write->columns, column) + 1;

	if (column->native_type)
		return psprintf("CAST(b.c%d AS %s)", number, column->bare_type);
	return psprintf("b.c%d", number);
}

/* Return the batch as a FROM item. If keys may repeat, only the last row of each is kept. */
static char *
batch_rows(const Write *write)
{
	char *match = write_values(&postgresql_dialect, write, write->match);

	if (!write->may_match_twice)
		return pstrdup(write->batch);
	return psprintf("(SELECT DISTINCT ON (%s) * FROM %s ORDER BY %s, b.n DESC) AS b", match,
	                write->batch, match);
}

/* NULLs are matched by comparing arrays, which unlike IS NOT DISTINCT FROM allows a hash join. */
static char *
equal_values(const Write *write, const Column *column, bool with_nulls)
{
	return psprintf(with_nulls ? "ARRAY[%s] = ARRAY[%s]" : "%s = %s",
	                dialect_operand(&postgresql_dialect, "t", column),
	                write_operand(&postgresql_dialect, write, column));
}

/* Whether equal values of the column are always identical. The numerics 1.0 and 1.00 are not. */
static bool
equal_means_same(const Column *column)
{
	switch (column->is_cast ? InvalidOid : column->wire)
	{
		case BOOLOID:
		case BYTEAOID:
		case INT2OID:
		case INT4OID:
		case INT8OID:
		case DATEOID:
		case TIMEOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
		case UUIDOID:
			return true;
		case NUMERICOID:
			return column->typmod >= 0;
		default:
			return false;
	}
}

/* Return the condition that t's and b's values are not identical, using the cheapest exact test. */
static char *
differs(const Write *write, const Column *column)
{
	char *name = quote(column->name);
	char *value = batch_value(write, column);

	if (equal_means_same(column))
		return psprintf("t.%s IS DISTINCT FROM %s", name, value);
	if (!column->is_cast && (column->wire == TEXTOID || column->wire == VARCHAROID))
		return psprintf("t.%s COLLATE \"C\" IS DISTINCT FROM %s", name, value);

	/* Compare the stored bytes. This also works for types that have no equality, such as json. */
	return psprintf("pg_catalog.record_image_ne(ROW(t.%s), ROW(%s))", name, value);
}

static void
pair_columns(Column *from, Column *to, bool same_dialect)
{
	to->source_insensitive = from->insensitive;
}

/*
 * Whether an UPDATE may need to set the column. A key column can change only in spelling, such as
 * letter case, and only if both servers ignore that.
 */
static bool
can_change(const Write *write, const Column *column)
{
	return !column->identity &&
	       (!list_member_ptr(write->match, column) ||
	        (column->insensitive && column->source_insensitive && !write->table->is_distributed));
}

static char *
changed(const Write *write, const List *columns)
{
	StringInfoData sql;

	initStringInfo(&sql);
	foreach_ptr (Column, column, columns)
		if (can_change(write, column))
			appendStringInfo(&sql, "%s%s", sql.len > 0 ? " OR " : "", differs(write, column));
	return sql.len > 0 ? sql.data : NULL;
}

static char *
update(const Write *write, const char *assignments, const char *condition)
{
	return psprintf("UPDATE %s AS t SET %s FROM %s WHERE %s AND (%s)", write->table->sql_rows,
	                assignments, batch_rows(write), match_condition(write), condition);
}

static char *
remove_matches(const Write *write)
{
	return psprintf("DELETE FROM %s AS t USING %s WHERE %s", write->table->sql_rows, write->batch,
	                match_condition(write));
}

/* Return the WHERE clause that keeps an INSERT to the rows that match none in the table. */
static char *
unless_exists(const Write *write)
{
	if (write->method == WRITE_INSERT)
		return "";
	return psprintf(" WHERE %s", write_unmatched(&postgresql_dialect, write, NULL));
}

static char *
earlier(const Column *column, const char *literal, const char *microseconds)
{
	return psprintf("CAST(%s AS %s) - (%s) * interval '1 microsecond'", literal, column->bare_type,
	                microseconds);
}

/* Return checks for keys that are different on the source, but equal on the target. */
static List *
check_collisions(const Write *write)
{
	static const WriteRefusal collision = {
	    ERRCODE_UNIQUE_VIOLATION,
	    "the key collides with another, as the target ignores their letter case or accents",
	    "Make the target's key plain text, or spell each key one way in source_query."};
	List *steps = NIL;

	foreach_ptr (Column, column, write->match)
		if (write->method == WRITE_UPSERT && column->insensitive && !column->source_insensitive)
		{
			char *sql = psprintf("SELECT %d FROM %s AS t, %s WHERE %s AND %s LIMIT 1",
			                     column_index(write->columns, column), write->table->sql_rows,
			                     write->batch, match_condition(write), differs(write, column));

			steps = lappend(steps, write_step(EFFECT_NONE, sql, &collision));
		}
	return steps;
}

/*
 * Return a check for changed rows that row security lets us read but not update. An UPDATE would
 * silently skip them. SELECT FOR NO KEY UPDATE skips the same rows, so the check compares counts
 * with and without it.
 */
static List *
check_policies(const Write *write)
{
	static const WriteRefusal hidden = {
	    ERRCODE_INSUFFICIENT_PRIVILEGE,
	    "a row security policy on the target lets the job see a changed row, but not update it",
	    "Give the role that writes a policy for UPDATE."};
	char *differing = changed(write, write->columns);
	char *sql;

	if (write->method != WRITE_UPSERT || !write->table->has_policies || !differing)
		return NIL;
	sql =
	    psprintf("SELECT -1 WHERE (SELECT pg_catalog.count(*) %1$s) > "
	             "(SELECT pg_catalog.count(*) FROM (SELECT %1$s FOR NO KEY UPDATE OF t) AS locked)",
	             psprintf("FROM %s AS t, %s WHERE %s AND (%s)", write->table->sql_rows,
	                      write->batch, match_condition(write), differing));
	return list_make1(write_step(EFFECT_NONE, sql, &hidden));
}

static WriteStep *
insert_new(const Write *write)
{
	/* Without RETURNING, Citus uses COPY, and loses the SQLSTATE that identifies a bad row. */
	const char *returning = write->table->is_distributed ? " RETURNING 1" : "";

	return write_step(EFFECT_INSERTS,
	                  psprintf("INSERT INTO %s OVERRIDING SYSTEM VALUE SELECT %s FROM %s%s%s",
	                           write_destination(&postgresql_dialect, write),
	                           write_new_row(&postgresql_dialect, write), batch_rows(write),
	                           unless_exists(write), returning),
	                  NULL);
}

/* Collisions are checked twice: first with keys already in the table, and last within the batch. */
static List *
write_steps(const Write *write)
{
	List *steps = list_concat(check_policies(write), check_collisions(write));

	if (write->method == WRITE_UPSERT)
		steps = list_concat(steps, lifetime_update(&postgresql_dialect, write));
	return list_concat(lappend(steps, insert_new(write)), check_collisions(write));
}

static char *
allow_null(const Column *column)
{
	return "DROP NOT NULL";
}

const WriteDialect postgresql_write_dialect = {
    .spell = postgresql_spell,
    .is_reserved = postgresql_is_reserved,
    .pair_columns = pair_columns,
    .choose_types = postgresql_choose_types,
    .column_type = postgresql_column_type,
    .allow_null = allow_null,
    .identity = "GENERATED BY DEFAULT AS IDENTITY (INCREMENT BY %d) ",
    .index_name = "",
    .instant_type = "timestamp with time zone",
    .earlier = earlier,
    .set_constraints = "SET CONSTRAINTS %s %s",
    .list_constraints = postgresql_list_constraints,
    .list_deferrable = postgresql_list_deferrable,
    .is_built = postgresql_is_built,
    .spare = postgresql_spare,
    .reinsert = postgresql_reinsert,
    .write_steps = write_steps,
    .value = batch_value,
    .equal = equal_values,
    .changed = changed,
    .update = update,
    .remove = remove_matches,
    .staging = &postgresql_stage_dialect,
};
