/*
 * The part of a dialect that a target needs, and the SQL for writing that all servers share.
 *
 * A batch is written by a list of statements, called steps. In all of them, the alias t is the
 * target table and the alias b is the batch.
 */
#ifndef TIDEMARK_WRITE_H
#define TIDEMARK_WRITE_H

#include "dialect/dialect.h"
#include "rows/foreign_key.h"

typedef enum WriteMethod
{
	WRITE_INSERT,         /* insert every row */
	WRITE_INSERT_MISSING, /* insert the rows that match no row of the table */
	WRITE_UPSERT,         /* update the matching rows that differ, and insert the rest */
	WRITE_DELETE,         /* delete the matching rows */
	WRITE_END,            /* soft delete: set the "ended" column of the matching rows */
	WRITE_PARK,           /* set just some columns of the matching rows, as Parking says */
	WRITE_REINSERT        /* delete the matching rows that differ, and insert their new versions */
} WriteMethod;

/* A foreign key from a table to itself. Both lists are NIL if a view hides any of its columns. */
typedef struct SelfReference
{
	char *name;
	List *columns;
	List *parents; /* the columns that they refer to */
	bool cascades; /* on a delete */
} SelfReference;

/* A foreign key from another table that changes that table's rows when a row is deleted. */
typedef struct Cascade
{
	const ForeignKey *key;
	List *parents; /* the Columns that it refers to */
} Cascade;

typedef struct Parking
{
	const Column *column;   /* if NULL, each column of if_changed takes the batch's value */
	const char *value;      /* an SQL expression */
	const List *if_changed; /* unless NIL, only where the batch changes one of these columns */
} Parking;

/* Describes how to write one batch to a table. */
typedef struct Write
{
	WriteMethod method;
	const TableInfo *table;
	const List *columns;   /* the target's columns, one for each field of the batch */
	const bool *has_nulls; /* for each column, whether the batch has a NULL in it */
	const List *match;     /* the columns on which rows of the batch and of the table match */
	bool may_match_twice;  /* rows of the batch may agree on those; then the last one wins */
	const char *batch;     /* a FROM item named b, with columns c1, c2, .. and the row number n */

	/*
	 * began and ended are timestamp columns of the table that the batch does not supply, or NULL.
	 * With both, an upsert keeps history: it ends a changed row and inserts a new version. With
	 * only ended, deletes are soft, and an upsert clears ended again.
	 */
	const Column *began;  /* when this version of the row became current */
	const Column *ended;  /* when it stopped being current; holds NULL until then */
	const Column *synced; /* likewise, and set in each row that is inserted or updated */
	int64 now;            /* the time to store in any of these, in ticks */
	const List *position; /* order the versions of a row; their change alone makes no new one */

	/*
	 * The source has later rows with these keys. Each row that is newer than its key's current
	 * version becomes a version, in order, and the rest are skipped. Rows that follow each other in
	 * one key must differ. The versions begin in the microseconds up to now, one for each row.
	 */
	bool superseded;

	const Parking *parking;      /* for WRITE_PARK */
	const List *self_references; /* for WRITE_DELETE, which fails rather than cascade along one */
	const List *cascades;        /* the same, of Cascade */
	const List *nulled;          /* columns that an INSERT leaves NULL, whatever the batch has */

	/* If the write changes any of these columns, it sets changes_watched. */
	const List *watched;
	bool changes_watched;
} Write;

/* Which of the run's counts a step's affected rows are added to. */
typedef enum WriteEffect
{
	EFFECT_NONE,    /* the step is a check */
	EFFECT_WATCHES, /* it returns a row if the write is about to change Write.watched */
	EFFECT_INSERTS,
	EFFECT_UPDATES,
	EFFECT_BOTH, /* each row counts as inserted, and as updated by the version that follows it */
	EFFECT_DELETES
} WriteEffect;

/* The error to raise when a check finds a bad row that the server itself would accept. */
typedef struct WriteRefusal
{
	int code; /* an ERRCODE_ value */
	const char *message;
	const char *hint;
} WriteRefusal;

/*
 * One statement of a write. A check has a refusal, which is raised if the statement returns a row.
 * That row's one value is the index in Write.columns of the column at fault, or -1.
 */
typedef struct WriteStep
{
	WriteEffect effect;
	char *sql;
	const WriteRefusal *refusal;
} WriteStep;

/* A table to create. Its columns have the source's types and the target's names. */
typedef struct NewTable
{
	const TableName *name;
	const List *columns;
	const List *key;    /* the columns of its primary or unique key, or NIL */
	const List *lookup; /* the columns of a non-unique index, or NIL */
	bool same_dialect;  /* the source is the same kind of server, so its types can be reused */

	const List *required;   /* columns beside the key's that take no NULL */
	const List *indexed;    /* those that are to get an index */
	const List *identities; /* columns that count by themselves, */
	const List *steps;      /* and for each the int that it counts up by */
} NewTable;

/* The columns of list_constraints(), which returns a row for each column of each constraint. */
enum
{
	CONSTRAINT_ID, /* a number; the rows of a constraint are together, and in its columns' order */

	/*
	 * "unique" for a unique index or an exclusion constraint, "self" or "incoming" for a foreign
	 * key to the table from itself or from another, "trigger" for whatever else reacts to an
	 * INSERT or a DELETE, and "other" for any other constraint of the table that is deferred.
	 */
	CONSTRAINT_KIND,
	CONSTRAINT_NAME,     /* of a foreign key, as its errors spell it */
	CONSTRAINT_DEFERRED, /* for set_constraints, if it is the table's own and is deferred; else NULL
	                      */
	CONSTRAINT_ON_DELETE, /* "cascade", "set" or NULL; needed only on a server with reinsert() */
	CONSTRAINT_COLUMN,
	CONSTRAINT_PARENT, /* the column that a foreign key refers to */
	CONSTRAINT_FOLLOWS /* true if an update of that column changes the rows that refer to it */
};

/* The columns of list_deferrable(), which returns a row for each index and foreign key. */
enum
{
	DEFERRABLE_NAME,
	DEFERRABLE_IS_FOREIGN_KEY,
	DEFERRABLE_IS_UNIQUE,
	DEFERRABLE_COLUMNS, /* an array of an index's column names, with NULL for an expression */
	DEFERRABLE_IS_PARTIAL,
	DEFERRABLE_DROP, /* SQL that drops it, and gives up rather than wait long for a lock */
	DEFERRABLE_BUILD /* SQL that makes it again as it is */
};

typedef struct WriteDialect
{
	/*
	 * Adapt a name for a new table or column: cut it to the server's limit and, if fold is true,
	 * fold it to the server's usual case. A source column's target is also looked up by this name.
	 */
	char *(*spell)(const char *name, bool fold);

	/* Optional. Whether the server keeps this name from being a column's, even in quotes. */
	bool (*is_reserved)(const char *name);

	/* Optional. Ask the server which type to create each column with, one row for each column. */
	Statement *(*choose_types)(const List *columns);

	/*
	 * Return the type for the new table's column at index. types is choose_types()'s result, or
	 * NULL.
	 */
	char *(*column_type)(const NewTable *table, const TextResult *types, int index);

	/* Optional. Whether that type has fewer digits than the source's. It must need no types. */
	bool (*is_narrower)(const Column *column);

	/* The type for new began and ended columns: a timestamp with a time zone. */
	const char *instant_type;

	/* Return a literal for a began or ended column, less an expression's number of microseconds. */
	char *(*earlier)(const Column *column, const char *literal, const char *microseconds);

	/* Follows the type of an identity column that also takes given values. %d is its step. */
	const char *identity;

	/* Return what follows a column's name in ALTER COLUMN, for it to take NULL. */
	char *(*allow_null)(const Column *column);

	/* The name of a new table's lookup index. Empty lets the server choose one. */
	const char *index_name;

	/* Optional. A format for constraints' names or ALL, and for IMMEDIATE or DEFERRED. */
	const char *set_constraints;

	/* Ask for the CONSTRAINT_ columns. */
	Statement *(*list_constraints)(const TableInfo *table);

	/*
	 * Optional, as a pair. The first asks for the DEFERRABLE_ columns, and gets no row unless the
	 * session owns the table. The second asks whether a table has the foreign key or the index of
	 * this name and definition, and gets NULL if no table has that name or id any more.
	 */
	Statement *(*list_deferrable)(const TableInfo *table);
	Statement *(*is_built)(const char *table, const char *table_id, const char *name,
	                       const char *definition, bool is_foreign_key);

	/*
	 * Optional, for a server that checks unique indexes row by row. The first returns a value that
	 * no row is likely to have, and that differs for each b.n + used; or NULL if the column's type
	 * has none. The second returns the WriteSteps for WRITE_REINSERT.
	 */
	char *(*spare)(const Column *column, int64 used);
	List *(*reinsert)(const Write *write);

	/*
	 * Return the WriteSteps for WRITE_INSERT, WRITE_INSERT_MISSING or WRITE_UPSERT. An upsert gets
	 * its UPDATE from lifetime_update().
	 */
	List *(*write_steps)(const Write *write);

	/* Return the expression for b's value of a column. */
	char *(*value)(const Write *write, const Column *column);

	/* Return the condition that t and b agree on a column. If with_nulls, NULL equals NULL. */
	char *(*equal)(const Write *write, const Column *column, bool with_nulls);

	/*
	 * Return the condition that t and b differ in any of the columns, even if only in letter case
	 * or padding. Return NULL if none of them can be updated.
	 */
	char *(*changed)(const Write *write, const List *columns);

	/* Return an UPDATE of the rows of t that match a row of b and meet the condition. */
	char *(*update)(const Write *write, const char *assignments, const char *condition);

	/* Return a DELETE of the rows of t that match a row of b. */
	char *(*remove)(const Write *write);

	/*
	 * Optional. Called for each source column and its target column while a run is planned. It sets
	 * the members of Column that depend on the pair, such as verbatim and source_collation.
	 */
	void (*pair_columns)(Column *from, Column *to, bool same_dialect);

	/* The most rows for a statement on a table that others are using, or 0 for no limit. */
	int most_rows;

	/* See stage.h. */
	const struct StageDialect *staging;
} WriteDialect;

/* Make a step. refusal is NULL unless the effect is EFFECT_NONE. */
extern WriteStep *write_step(WriteEffect effect, char *sql, const WriteRefusal *refusal);

/* Adapt one part of a new table's name to the server. A part in double quotes keeps its case. */
extern char *write_spell_part(const Dialect *dialect, NamePart part);

/* Return b's values for these columns, separated by commas. */
extern char *write_values(const Dialect *dialect, const Write *write, const List *columns);

/* Return the assignments of b's values to those of the columns that can be updated. */
extern List *write_assignments(const Dialect *dialect, const Write *write, const List *columns);

/* Return b's value for one column, with any cast that a comparison needs. */
extern char *write_operand(const Dialect *dialect, const Write *write, const Column *column);

/* Return the join condition of t and b. In a history table, only the current version matches. */
extern char *write_match(const Dialect *dialect, const Write *write);

/* Return the condition that no row of t matches b and meets the condition, which may be NULL. */
extern char *write_unmatched(const Dialect *dialect, const Write *write, const char *condition);

/* Return "table (columns)" for an INSERT. */
extern char *write_destination(const Dialect *dialect, const Write *write);

/* Return the select list that goes with write_destination(). */
extern char *write_new_row(const Dialect *dialect, const Write *write);

/* Whether a binary COPY can load the batch straight into the table, with no staging. */
extern bool write_is_plain_copy(const Write *write);

/* Return the SQL strings that create a table and its index. types is as for column_type(). */
extern List *write_create_table(const Dialect *dialect, const NewTable *table,
                                const TextResult *types);

/* In detour.c: returns all the WriteSteps of a write, whatever its method. */
extern List *detour_steps(const Dialect *dialect, const Write *write);

/* In lifetime.c: */

/* Return the WriteSteps that insert, update, delete or end rows. */
extern List *lifetime_steps(const Dialect *dialect, const Write *write);

/* Return the steps that update changed rows, or NIL if no column can be updated. */
extern List *lifetime_update(const Dialect *dialect, const Write *write);

/* Return the dialect's UPDATE, which also sets the synced column. */
extern char *lifetime_assign(const Dialect *dialect, const Write *write, const char *assignments,
                             const char *condition);

/* Return write->now as a literal for the began, ended or synced column. */
extern char *lifetime_now(const Write *write, const Column *column);

/* Return the columns that an INSERT sets beside the batch's, and the values for those. */
extern List *lifetime_columns(const Write *write);
extern List *lifetime_values(const Dialect *dialect, const Write *write);

/* Return the condition that t is a current row, whose ended column is NULL. */
extern char *lifetime_is_current(const Dialect *dialect, const Write *write);

#endif
