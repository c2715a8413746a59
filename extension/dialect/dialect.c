#include "postgres.h"

#include "dialect/postgresql.h"
#include "dialect/sqlserver.h"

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

int
statement_add(Statement *statement, const char *value)
{
	statement->parameters = lappend(statement->parameters, value ? pstrdup(value) : NULL);
	return list_length(statement->parameters);
}
