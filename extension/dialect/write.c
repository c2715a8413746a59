#include "postgres.h"

#include "dialect/write.h"

WriteStep *
write_step(WriteEffect effect, char *sql, const WriteRefusal *refusal)
{
	WriteStep *step = palloc(sizeof(WriteStep));

	Assert((refusal != NULL) == (effect == EFFECT_NONE));
	*step = (WriteStep){effect, sql, refusal};
	return step;
}

char *
write_values(const Dialect *dialect, const Write *write, const List *columns)
{
	List *values = NIL;

	foreach_ptr (Column, column, columns)
		values = lappend(values, dialect->write->value(write, column));
	return names_join(values);
}

List *
write_assignments(const Dialect *dialect, const Write *write, const List *columns)
{
	List *assignments = NIL;

	foreach_ptr (Column, column, columns)
		if (dialect->write->changed(write, list_make1(column)))
			assignments = lappend(assignments, psprintf("%s = %s", dialect->quote(column->name),
			                                            dialect->write->value(write, column)));
	return assignments;
}

char *
write_operand(const Dialect *dialect, const Write *write, const Column *column)
{
	char *value = dialect->write->value(write, column);

	return dialect->operand ? dialect->operand(column, value) : value;
}

char *
write_match(const Dialect *dialect, const Write *write)
{
	StringInfoData sql;

	Assert(write->match != NIL && list_difference_ptr(write->match, write->columns) == NIL);
	initStringInfo(&sql);
	foreach_ptr (Column, column, write->match)
	{
		bool has_nulls = column->nullable && write->has_nulls[column_index(write->columns, column)];

		appendStringInfo(&sql, "%s%s", sql.len > 0 ? " AND " : "",
		                 dialect->write->equal(write, column, has_nulls));
	}
	if (write->began)
		appendStringInfo(&sql, " AND %s", lifetime_is_current(dialect, write));
	return sql.data;
}

char *
write_unmatched(const Dialect *dialect, const Write *write, const char *condition)
{
	char *match = write_match(dialect, write);

	if (condition)
		match = psprintf("%s AND (%s)", match, condition);

	/* Citus cannot run a subquery that is correlated with the batch. */
	if (write->table->is_distributed)
		return psprintf("b.n IN (SELECT b.n FROM %1$s EXCEPT "
		                "SELECT b.n FROM %1$s, %2$s AS t WHERE %3$s)",
		                write->batch, write->table->sql_rows, match);
	return psprintf("NOT EXISTS (SELECT 1 FROM %s AS t WHERE %s)", write->table->sql_rows, match);
}

char *
write_destination(const Dialect *dialect, const Write *write)
{
	List *columns = list_concat_copy(write->columns, lifetime_columns(write));

	return psprintf("%s (%s)", write->table->sql_name, dialect_name_list(dialect, columns));
}

char *
write_new_row(const Dialect *dialect, const Write *write)
{
	List *values = NIL;

	foreach_ptr (Column, column, write->columns)
		values = lappend(values, list_member_ptr(write->nulled, column)
		                             ? "NULL"
		                             : dialect->write->value(write, column));
	return names_join(list_concat(values, lifetime_values(dialect, write)));
}

bool
write_is_plain_copy(const Write *write)
{
	foreach_ptr (Column, column, write->columns)
		if (column->is_cast)
			return false;
	return write->method == WRITE_INSERT && !write->may_match_twice && !write->synced &&
	       write->table->is_plain;
}

char *
write_spell_part(const Dialect *dialect, NamePart part)
{
	return part.text ? dialect->write->spell(part.text, !part.keeps_case) : NULL;
}

List *
write_create_table(const Dialect *dialect, const NewTable *table, const TextResult *types)
{
	char *name = dialect_qualify(dialect, table->name->database.text,
	                             write_spell_part(dialect, table->name->schema),
	                             write_spell_part(dialect, table->name->table));
	List *items = NIL;
	List *statements;
	bool nullable_key = false;

	foreach_ptr (Column, column, table->columns)
	{
		bool in_key = list_member_ptr(table->key, column);
		int counter = column_index(table->identities, column);

		items = lappend(
		    items,
		    psprintf("%s %s %s%s", dialect->quote(column->name),
		             dialect->write->column_type(table, types, foreach_current_index(column)),
		             counter >= 0
		                 ? psprintf(dialect->write->identity, list_nth_int(table->steps, counter))
		                 : "",
		             (in_key && !column->nullable) || list_member_ptr(table->required, column)
		                 ? "NOT NULL"
		                 : "NULL"));
		nullable_key |= in_key && column->nullable;
	}

	/* A primary key cannot hold NULLs, so a nullable key becomes a unique constraint. */
	if (table->key)
		items = lappend(items, psprintf("%s (%s)", nullable_key ? "UNIQUE" : "PRIMARY KEY",
		                                dialect_name_list(dialect, table->key)));
	statements = list_make1(psprintf("CREATE TABLE %s (%s)", name, names_join(items)));
	if (table->lookup)
		statements =
		    lappend(statements, psprintf("CREATE INDEX %s ON %s (%s)", dialect->write->index_name,
		                                 name, dialect_name_list(dialect, table->lookup)));
	return statements;
}
