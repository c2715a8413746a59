/*
 * The part of a dialect that a queue needs.
 *
 * A claim is one transaction that locks pending rows of the user's table, reads them, and marks
 * them as taken. If the connection breaks during its commit, the next run must find out whether it
 * committed.
 */
#ifndef TIDEMARK_DIALECT_QUEUE_H
#define TIDEMARK_DIALECT_QUEUE_H

#include "dialect/dialect.h"

/* How long to wait for another session's claim, or for its changes to pending rows to stop. */
#define CLAIM_PATIENCE_MS 10000

/* The name of the column that count_marked returns. */
#define MARKED_COLUMN "tidemark_marked"

/* How a claim keeps a row from changing between its read and its mark. */
typedef enum ClaimGuard
{
	GUARD_LOCKS,   /* the read locks the row */
	GUARD_SNAPSHOT /* the mark fails, with SQLSTATE 40001, if the row has changed since the read */
} ClaimGuard;

/* How a SELECT locks its rows for an UPDATE. Either part may be empty. */
typedef struct RowLock
{
	const char *hint;   /* follows the table's alias t */
	const char *clause; /* ends the query */
} RowLock;

typedef struct QueueDialect
{
	/*
	 * Begin a claim's transaction on a remote server. The statement returns one value, which is
	 * negative on a timeout. In a dialect without claim_status(), it must also wait until all
	 * earlier claims on the table have ended.
	 */
	Statement *(*begin)(const TableInfo *table, ClaimGuard guard);

	/* SQL that ends that transaction. An error may have rolled it back already. */
	const char *commit;
	const char *rollback;

	/* Ask for one boolean, which is false if the session may lack the right to update the table. */
	Statement *(*may_mark)(const TableInfo *table);

	/* The first skips rows that another transaction has locked, and the second waits for them. */
	RowLock skipping_lock;
	RowLock waiting_lock;

	/*
	 * Optional. Return the FROM clause for the UPDATE that marks rows, which calls the table t. It
	 * must not wait for rows that others have locked. key is the columns by which rows are found.
	 */
	char *(*marking_from)(const TableInfo *table, const List *key);

	/*
	 * Formats that limit a SELECT to an int number of rows. top follows SELECT, and limit follows
	 * the ORDER BY clause. Set one, and leave the other NULL.
	 */
	const char *top;
	const char *limit;

	/*
	 * Optional. A format that takes an alias, and makes an expression for its whole row as JSON.
	 * Without it, the columns are selected one by one and the JSON is built here.
	 */
	const char *row_as_json;

	/*
	 * Optional. SQL to append to an UPDATE or DELETE, which returns its row count as MARKED_COLUMN.
	 */
	const char *count_marked;

	/*
	 * Optional, as a pair. name_claim is a query for text that identifies the current transaction.
	 * claim_status() later asks what became of it: "committed", "aborted", "in progress", or NULL
	 * if the server cannot tell.
	 */
	const char *name_claim;
	Statement *(*claim_status)(const char *name);
} QueueDialect;

#endif
