/*
 * The part of a dialect that copy_schema and cut_over need: what a database has beside its tables'
 * columns and rows. Each query is about the whole database, and names a table by its FOUND_ID.
 */
#ifndef TIDEMARK_DIALECT_DESIGN_H
#define TIDEMARK_DIALECT_DESIGN_H

#include "dialect/dialect.h"

/* The columns of list_defaults, which returns a row for each column that gets a value by itself. */
enum
{
	DEFAULT_TABLE,
	DEFAULT_COLUMN,
	DEFAULT_EXPRESSION /* NULL for an identity */
};

/* The columns of list_indexes: a row for each key column of each index, together and in order. */
enum
{
	DESIGN_TABLE,
	DESIGN_NAME,
	DESIGN_IS_UNIQUE,
	DESIGN_IS_PLAIN, /* true for a B-tree on columns alone, with no condition */
	DESIGN_COLUMN,   /* NULL for an expression */
	DESIGN_DESCENDS,

	/* For a server of the same kind, and either may be NULL: all that follows the table's name in
	 * CREATE INDEX, and the condition of a B-tree on columns alone. */
	DESIGN_DEFINITION,
	DESIGN_CONDITION,

	/* NULL unless it is a UNIQUE constraint's. Then 0, or 1 if that is deferrable, or 2 if
	 * deferred. */
	DESIGN_TIMING
};

/* The columns of list_objects, which returns a row for each thing that no mirror copies. */
enum
{
	OBJECT_KINDS, /* in the plural, for messages: "views" */
	OBJECT_IN_SCHEMA,
	OBJECT_ON_TABLE, /* NULL unless it belongs to one */
	OBJECT_CALLED
};

/* The columns of list_counters: a row for each identity, and for each use of each sequence. */
enum
{
	COUNTER_TABLE, /* these two are NULL for a sequence that no column is known to use */
	COUNTER_COLUMN,
	COUNTER_SCHEMA, /* these two are NULL for an identity that is no sequence */
	COUNTER_NAME,
	COUNTER_LAST, /* the last value that it gave; NULL if none, or if the session may not see it */
	COUNTER_STEP,
	COUNTER_IS_READABLE
};

/* The defaults that every server has a way to write. */
typedef enum DefaultKind
{
	DEFAULT_OTHER,
	DEFAULT_CONSTANT,
	DEFAULT_CLOCK,
	DEFAULT_UTC_CLOCK,
	DEFAULT_NEW_UUID,
	DEFAULT_COUNTER
} DefaultKind;

typedef struct Default
{
	DefaultKind kind;
	char *constant; /* as text */
} Default;

typedef struct DesignDialect
{
	const char *list_defaults;
	const char *list_indexes;
	const char *list_objects;
	const char *list_counters;

	/* Return the SQL that gives a column a default, which is neither OTHER nor COUNTER. */
	char *(*set_default)(const TableInfo *table, const Column *column, Default value);

	/* Optional. Return the SQL that makes a unique index a constraint, with a DESIGN_TIMING. */
	char *(*make_constraint)(const TableInfo *table, const char *index, int timing);

	bool unique_takes_nulls; /* a unique index lets several rows have NULL */
	bool has_restrict;       /* foreign keys have RESTRICT and DEFERRABLE */

	/*
	 * Return the SQL by which a row of list_counters goes on after this value, or NULL if it is
	 * past that. table is that of an identity.
	 */
	char *(*advance)(const TextResult *counters, int row, const TableInfo *table, int64 value);
} DesignDialect;

/*
 * In default.c: recognizes a default as its server prints it. NULL stands for an identity. column
 * is the one that is to get the default.
 */
extern Default default_parse(const Dialect *dialect, const char *expression, const Column *column);

#endif
