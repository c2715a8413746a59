/* The small result of a control query, as text. */
#ifndef TIDEMARK_TABLE_H
#define TIDEMARK_TABLE_H

typedef struct Table
{
	int nrows;
	int ncolumns;
	char **names;
	char **cells;   /* row by row, in the database's encoding; NULL for SQL NULL */
	int64 affected; /* rows that the statement changed */
} Table;

/* A remote server may answer anything, so a cell that is not there raises. */
extern char *table_text(const Table *table, int row, int column);

/* The same, for a cell that cannot be NULL. */
extern char *table_value(const Table *table, int row, int column);

/* NULL reads as 0. */
static inline int64
table_int(const Table *table, int row, int column)
{
	const char *text = table_text(table, row, column);

	return text ? strtoll(text, NULL, 10) : 0;
}

/* Reads PostgreSQL's "t" and SQL Server's "1". NULL reads as false. */
static inline bool
table_bool(const Table *table, int row, int column)
{
	const char *text = table_text(table, row, column);

	return text && (text[0] == 't' || text[0] == '1');
}

#endif
