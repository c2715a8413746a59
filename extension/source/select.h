/* The SELECT statements of a source, built the same way for every dialect. */
#ifndef TIDEMARK_SOURCE_SELECT_H
#define TIDEMARK_SOURCE_SELECT_H

#include "source/source.h"

/* What to make of a Select's rows, whose list then has two named bigints. */
typedef struct Grouping
{
	const char *list;
	const char *by; /* the groups come in this order, */
	int most;       /* and there are no more than this */
} Grouping;

typedef struct Select
{
	const char *list; /* the select list */
	const Range *range;
	const List *order; /* of Column */
	bool descending;
	bool one_row;
	bool is_graded;           /* the Condition's grade, if it has one, follows the select list */
	int64 skip;               /* if above 0, only the row after so many is returned */
	const Grouping *grouping; /* may be NULL */
} Select;

/* A statement that is being built. */
typedef struct SelectBuilder
{
	const Source *source;
	const Range *range; /* NULL if the statement is only to be described */
	Statement *statement;
	bool has_where;
} SelectBuilder;

/*
 * What a capture adds to a SELECT. It may make this the first member of a structure of its own.
 * Every member is optional.
 */
typedef struct Condition
{
	/* Appends its predicates, each after select_and(). */
	void (*write_where)(SelectBuilder *builder, const struct Condition *condition);

	/* Appends an expression for one more field, from 0 to 9; see reader_grade(). */
	void (*write_grade)(SelectBuilder *builder, const struct Condition *condition);

	/* Appends the value of a placeholder in the user's SQL. Its argument is the SelectBuilder. */
	PlaceholderWriter write_placeholder;

	/* With this, the routines above may use select_is_superseded(). */
	const struct Rivalry *rivalry;

	const char *preamble;   /* SQL that goes before the SELECT */
	List *extras;           /* SQL for bigints that come with each row; see reader_extra() */
	bool keeps_query_order; /* a query's own ORDER BY still decides which row of a key wins */
} Condition;

/* Says how rows that share a key supersede each other. */
typedef struct Rivalry
{
	const List *key;
	const List *order; /* the last row wins; a NULL in the first column is the lowest value */

	/* Appends predicates for the rows that take part. They include all that the SELECT returns. */
	void (*write_where)(SelectBuilder *builder, const Condition *condition);
} Rivalry;

extern Statement *select_build(const Source *source, const Select *select);

/* Runs a statement, and returns its first row as text, or NIL if it has none. */
extern List *select_first_row(const Source *source, const Statement *statement, int ncolumns);

/* The select list that yields these columns' fields. */
extern char *select_fields(const Source *source, const List *columns);

/* The same for a Reader, which takes text that is invalid in its encoding as a bad row. */
extern char *select_row_fields(const Source *source, const List *columns);

/* An expression whose value is the same for rows that the source sorts as equal in this order. */
extern char *select_rank(const Source *source, const List *order);

/* A SELECT of this list from all of the source, with NULL for each placeholder. */
extern char *select_for_description(const Source *source, const char *list);

/* The rest is for a Condition. */
#define select_add(builder, ...) appendStringInfo(&(builder)->statement->sql, __VA_ARGS__)

/* Appends WHERE before the first predicate, and AND before each later one. */
extern void select_and(SelectBuilder *builder);

/* Returns a test that the source has a later row with this row's key. */
extern char *select_is_superseded(const Source *source);

/* The quoted name by which the statement knows the source. */
extern char *select_qualifier(const Source *source);
extern char *select_reference(const Source *source, const Column *column);

/* Appends a test that the columns sort above these values, or else at or below them. */
extern void select_compare(SelectBuilder *builder, const List *columns, const List *values,
                           bool above);

/* One value of a stored position. Raises if it is missing, as after an edit by hand. */
extern const char *select_stored_value(const List *values, int index);

#endif
