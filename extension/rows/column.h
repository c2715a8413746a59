/*
 * Describes a column of a source or a target, on any kind of server.
 *
 * Whatever its own type, a column's values travel in the binary form of a built-in PostgreSQL type,
 * which is called its wire type. A dialect's table_columns() chooses that type.
 */
#ifndef TIDEMARK_COLUMN_H
#define TIDEMARK_COLUMN_H

#include "base/list.h"
#include "rules/mark.h"

/* How a source works out a column that it does not store; see source/computed.c. */
typedef struct Computation
{
	char *sql;         /* an expression, in parentheses */
	List *inputs;      /* the stored Columns that it may read */
	char *destination; /* the target column's name, as the job has it */
	bool replaces;     /* a stored column, whose name it has taken */
	bool drifts;       /* it reads the clock or other rows */
	bool is_constant;  /* it is the same for all rows, */
	char *constant;    /* and this is its text, or NULL */
} Computation;

typedef struct Column
{
	char *name;
	char *type;      /* as its server declares it: numeric(12,2) */
	char *bare_type; /* without length or precision: numeric */
	char *bind_type; /* the type that a parameter is cast to, for comparison with the column */
	char *collation; /* the name of its collation; only SQL Server's dialect sets it */
	int number;      /* differs once it has been dropped and added again; 0 if unknown */

	/* The wire type, and a typmod that all its values fit. */
	Oid wire;
	int32 typmod;
	bool is_cast; /* its own type has no portable binary form, so it is cast to the wire type */

	/* Bytes that its text may hold, but that stand for no character; as octal escapes, or NULL. */
	const char *undefined_bytes;

	/*
	 * The type to give a copy of the column in PostgreSQL, if that server has the type. NULL means
	 * the wire type.
	 */
	char *native_type;
	int32 native_typmod;

	/* WriteDialect.pair_columns sets these four, which depend on both source and target. */
	bool verbatim; /* its fields are in the server's own text form, and are not converted */
	bool tagged;   /* a sql_variant whose fields start with their base type */
	char *source_collation;  /* a collation that compares as the source does; NULL for bytewise */
	bool source_insensitive; /* the source's column is insensitive */

	/* Its server may treat different spellings as equal, such as "a" and "A". */
	bool insensitive;

	/* It ignores letter case because of its type, like citext, and not because of a collation. */
	bool type_ignores_case;

	/* "masked" or "encrypted" if the session does not get its real values; else NULL. */
	const char *disguise;

	bool loses_digit; /* its times have seven digits of a second, and its wire type only six */
	bool nullable;
	bool generated; /* the server computes it, so it cannot be written */
	bool identity;  /* it takes a value only on INSERT, and only with a special clause */
	bool hidden;    /* SELECT * leaves it out, so a job loads it only where it has a place */
	bool is_utc;    /* the server stamps it in UTC, although its type has no zone */
	bool restamped; /* a trigger may overwrite it on INSERT */
	bool permitted; /* the session may read it or, in a target, insert into it */
	MarkType mark;  /* how it works as a watermark; all zeros if it cannot be one */

	const Computation *computation; /* NULL for a stored column */
} Column;

/* The rows of a shared table that are one job's: those with these values in these columns. */
typedef struct Shard
{
	List *columns;
	List *values; /* as text */
} Shard;

/* Whether it is a constant of a kind that serves as a name: text, an integer or a UUID. */
extern bool column_can_name_shard(const Column *column);

/* Whether any of the columns takes NULL. */
extern bool columns_take_null(const List *columns);

/* Return the columns that are not constants. T-SQL refuses to sort by a constant. */
extern List *columns_varying(const List *columns);

/* Return the stored columns from which these can be had, each once. */
extern List *columns_stored(const List *columns);

/* Return the names of a list of columns. */
extern List *column_names(const List *columns);

/* Find a column by a name that a user typed, as name_find() does. Returns NULL if there is none. */
extern Column *column_find(const List *columns, const char *typed);

/* Like column_find() for each of the names. Returns NIL unless all are found. */
extern List *columns_find(const List *columns, const List *names);

/* Like column_find(), but raise an error, which names the job's setting and the table. */
extern Column *column_require(const List *columns, const char *typed, const char *setting,
                              const char *table);

/* Whether the seventh digit of the column's seconds is lost on the way to the target. */
static inline bool
column_drops_digit(const Column *column)
{
	return column->loses_digit && !column->verbatim;
}

/* Whether a timestamp column counts in milliseconds, or in SQL Server's ticks of 1/300 s. */
static inline bool
column_counts_milliseconds(const Column *column)
{
	return column->typmod == 3 || strcmp(column->bare_type, "datetime") == 0;
}

/* Return the type whose binary form the column's fields are really in: text, if it is verbatim. */
extern Oid column_field_type(const Column *column);

/* Return the index of this very Column in the list, or -1. */
extern int column_index(const List *columns, const Column *column);

#endif
