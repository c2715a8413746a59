#ifndef TIDEMARK_SQLSERVER_WRITE_H
#define TIDEMARK_SQLSERVER_WRITE_H

#include "dialect/sqlserver.h"
#include "dialect/stage.h"

/* Compares code points, though like every collation it ignores trailing spaces. */
#define BINARY_COLLATION "Latin1_General_BIN2"

extern const WriteDialect sqlserver_write_dialect;

/* sqlserver_write_table.c */
extern char *sqlserver_column_name(const char *name, bool fold);
extern char *sqlserver_column_type(const NewTable *table, const Table *types, int index);
extern List *sqlserver_create_table(const NewTable *table, const Table *types);

/* sqlserver_write_value.c */
extern void sqlserver_pair_columns(Column *from, Column *to, bool same_dialect);
extern const char *sqlserver_caveat(const Column *from, const Column *to);
extern Oid sqlserver_staged_type(const Column *column);
extern void sqlserver_add_field(StringInfo row, const Column *column, Field field);

/* The expression that turns a staged field into a value of the column's type. */
extern char *sqlserver_unstage(const Column *column, const char *staged);

/* The condition that staged text does not fit the column's code page or bytes; or NULL. */
extern char *sqlserver_misfit(const Column *column, const char *staged);

static inline bool
is_type(const Column *column, const char *bare_type)
{
	return strcmp(column->bare_type, bare_type) == 0;
}

#endif
