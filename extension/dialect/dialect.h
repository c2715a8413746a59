/*
 * A dialect writes one kind of server's SQL, and reads its descriptions of types. It does no I/O.
 * Where its statements return rows, their columns are the enums below.
 */
#ifndef TIDEMARK_DIALECT_H
#define TIDEMARK_DIALECT_H

#include "dialect/shape.h"

enum
{
	FACT_CLOCK,    /* with the session's offset from UTC */
	FACT_STANDBY,  /* its open transactions are not those that write */
	FACT_APPLIED,  /* on a standby, the time of the last replayed commit, if known */
	FACT_DATABASE, /* tells this database from others, across failovers */
	FACT_FORK,     /* changes with a restore or a failover */
	FACT_COUNTER,  /* never falls, unless the database goes back in time; may be NULL */
	FACT_CAN_LIST,
	FACT_ISOLATION /* "versions", "allows snapshot" or "locks" */
};

enum
{
	FOUND_ID,
	FOUND_ELSEWHERE,
	FOUND_SCHEMA,
	FOUND_NAME,
	FOUND_IS_TABLE,
	FOUND_ROWS,
	FOUND_HAS_HORIZONS,
	FOUND_IS_PLAIN,
	FOUND_IS_DISTRIBUTED,
	FOUND_HAS_POLICIES
};

/* A row for each column of each index, the primary key first. */
enum
{
	INDEX_ID,
	INDEX_UNIQUE,
	INDEX_COLUMN
};

/* The tables behind a source. */
enum
{
	ORIGIN_SCHEMA,
	ORIGIN_NAME,
	ORIGIN_DOUBT /* NULL, "foreign", "replicated", "materialized" or "cached" */
};

/* A row with no id carries only the horizons. */
enum
{
	OPEN_ID,
	OPEN_SESSION,
	OPEN_NAME,
	OPEN_AGE, /* in microseconds; NULL if hidden */
	OPEN_PREPARED,
	OPEN_IS_SELF,
	OPEN_TRANSACTION, /* its 32-bit number, once it has one */
	OPEN_OLDEST_HORIZON,
	OPEN_NEXT_HORIZON
};

typedef enum WriteMethod
{
	WRITE_INSERT,
	WRITE_INSERT_MISSING, /* those rows that match none */
	WRITE_UPSERT,
	WRITE_DELETE, /* the rows that match */
	WRITE_END     /* sets their ended */
} WriteMethod;

/* One batch on its way into a table. */
typedef struct Write
{
	WriteMethod method;
	const Shape *table;
	const List *columns;
	const bool *has_nulls; /* by column */
	const List *match;     /* the columns by which a row is found */
	bool may_match_twice;  /* rows of the batch may share them; then the last one wins */
	const char *batch;     /* a FROM item named b, with columns c1, c2, .. and the row's number n */

	/* Columns that the batch does not have. With ended alone, an upsert also clears it. */
	const Column *began;  /* with it an upsert keeps each version of a row */
	const Column *ended;  /* NULL in a row that is current */
	int64 now;            /* the value for both, in ticks */
	const List *position; /* columns whose change alone makes no new version */
	bool may_be_older;    /* by them, than the version that is current */
} Write;

typedef enum WriteEffect
{
	EFFECT_NONE,
	EFFECT_INSERTS,
	EFFECT_UPDATES,
	EFFECT_DELETES
} WriteEffect;

/* Why a row cannot be written, where the server would not say so itself. */
typedef struct WriteRefusal
{
	int code;
	const char *message;
	const char *hint;
} WriteRefusal;

typedef struct WriteStep
{
	WriteEffect effect;
	char *sql;
	const WriteRefusal
	    *refusal; /* raised if sql returns a row: the place of a column in the Write */
} WriteStep;

/* A table to create. Its columns are the source's, with the names that they are to have. */
typedef struct NewTable
{
	const TableName *name;
	const List *columns;
	const List *key;
	const List *lookup; /* columns to index, where there is no key */
	bool same_dialect;  /* as the source's */
} NewTable;

/* The part of a dialect that a target needs. */
typedef struct WriteDialect
{
	/* The name that a source's column gets, or is looked for by. */
	char *(*column_name)(const char *name, bool fold);

	/* Optional. One row for each column: the type to create it with. */
	Statement *(*choose_types)(const List *columns);
	List *(*create_table)(const NewTable *table, const Table *types);
	char *(*column_type)(const NewTable *table, const Table *types, int index);
	const char *instant_type;
	const char *check_now; /* Optional. Has a statement check deferred constraints too. */

	List *(*write_steps)(const Write *write);

	/* Pieces for lifetime.c, about a row t of the table and its match b in the batch. */
	char *(*value)(const Write *write, const Column *column);
	char *(*changed)(const Write *write, const List *columns); /* NULL if none can change */
	char *(*update)(const Write *write, const char *assignments, const char *condition);
	char *(*remove)(const Write *write);

	/* Optional. Notes, in a source's column and its target's, how values pass between the two. */
	void (*pair_columns)(Column *from, Column *to, bool same_dialect);

	const struct StageDialect *staging;
} WriteDialect;

typedef struct Dialect
{
	bool nulls_sort_first;
	bool names_ignore_case;
	bool subqueries_keep_order;
	bool text_is_loose;     /* text may hold U+0000, or be invalid */
	bool positions_as_text; /* the binary form may lose part of a value */
	const char *select_one; /* what follows SELECT, and what ends the query, to get one row */
	const char *limit_one;
	const char *count_rows;
	const char *use_snapshot;
	const char *list_remedy; /* how to get the right to list open transactions */

	char *(*quote)(const char *name);

	/* Appends a parameter, or NULL, as a value of the column's type. */
	void (*bind)(Statement *statement, const Column *column, const char *value);

	/* The expression that yields a column's field. */
	char *(*field)(const Column *column, const char *reference);

	/* A select list that changes whenever these fields do. */
	char *(*fingerprint)(const char *fields);

	/* The clock as a watermark would show it, read no earlier than the statement's snapshot. */
	char *(*clock)(const Column *watermark, int utc_offset_seconds);

	/* Appends a condition: the row was written by that transaction or a later one. Optional. */
	void (*written_since)(Statement *statement, const char *qualifier, uint64 horizon);

	Statement *(*facts)(bool with_rowversion);
	Statement *(*find_table)(const TableName *name);

	/* The schema and name of each table whose name is LIKE the pattern, ignoring case. */
	Statement *(*list_tables)(const char *schema, const char *pattern);
	Statement *(*describe_table)(const Shape *table, Access access);
	Statement *(*describe_query)(const char *select);

	/* Optional. Describes the result that describe_query had, where that has no rows of its own. */
	Statement *(*describe_result)(const List *result_columns);
	List *(*table_columns)(const Table *description);
	Statement *(*list_indexes)(const Shape *table);

	/* Optional. Follows a table's id, or bare names, through views and partitions. */
	Statement *(*list_origins)(const char *id, const List *names, const Column *watermark);
	Statement *(*list_open)(void);
	const char *lowest_open_rowversion;

	const WriteDialect *write;
	const struct QueueDialect *queue;
} Dialect;

extern const Dialect *dialect_of(ServerKind kind);

/* The database and the schema may be NULL. */
extern char *dialect_qualify(const Dialect *dialect, const char *database, const char *schema,
                             const char *name);

/* The columns' names, quoted and joined. */
extern char *dialect_name_list(const Dialect *dialect, const List *columns);

/* The batch's values for these columns. */
extern char *dialect_value_list(const Dialect *dialect, const Write *write, const List *columns);

extern WriteStep *write_step(WriteEffect effect, char *sql);

/* Adds a parameter, and returns its number. */
extern int statement_add(Statement *statement, const char *value);

#endif
