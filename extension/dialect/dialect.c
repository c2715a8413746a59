#include "postgres.h"

#include "common/hashfn.h"

#include "dialect/postgresql.h"
#include "dialect/sqlserver.h"
#include "dialect/stage.h"

const Dialect *
dialect_of(ServerKind kind)
{
	static const Dialect *const dialects[] = {
	    [SERVER_POSTGRESQL] = &postgresql_dialect,
	    [SERVER_SQLSERVER] = &sqlserver_dialect,
	};

	if (kind >= lengthof(dialects))
		ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE),
		                errmsg("an HTTP connection cannot be a source or a target"),
		                errhint("Name a connection to PostgreSQL or SQL Server.")));
	return dialects[kind];
}

char *
dialect_qualify(const Dialect *dialect, const char *database, const char *schema, const char *name)
{
	return psprintf("%s%s%s%s%s", database ? dialect->quote(database) : "", database ? "." : "",
	                schema ? dialect->quote(schema) : "", database || schema ? "." : "",
	                dialect->quote(name));
}

char *
dialect_name_list(const Dialect *dialect, const List *columns)
{
	List *quoted = NIL;

	for (int i = 0; i < list_length(columns); i++)
		quoted = lappend(quoted, dialect->quote(((Column *) list_nth(columns, i))->name));
	return names_join(quoted);
}

WriteStep *
write_step(WriteEffect effect, char *sql)
{
	WriteStep *step = palloc(sizeof(WriteStep));

	*step = (WriteStep){.effect = effect, .sql = sql};
	return step;
}

char *
stage_name(const char *columns)
{
	return psprintf("tidemark_" UINT64_FORMAT,
	                hash_bytes_extended((const unsigned char *) columns, (int) strlen(columns), 0));
}

int
statement_add(Statement *statement, const char *value)
{
	statement->parameters = lappend(statement->parameters, value ? pstrdup(value) : NULL);
	return list_length(statement->parameters);
}

char *
dialect_value_list(const Dialect *dialect, const Write *write, const List *columns)
{
	List *values = NIL;

	for (int i = 0; i < list_length(columns); i++)
		values = lappend(values, dialect->write->value(write, list_nth(columns, i)));
	return names_join(values);
}
