/* The table that a queue claims from, and the statements on it. */
#ifndef TIDEMARK_QUEUE_TABLE_H
#define TIDEMARK_QUEUE_TABLE_H

#include "catalog/job.h"
#include "dialect/queue.h"
#include "queue/custom.h"
#include "session/cache.h"

typedef struct OrderTerm
{
	Column *column;
	bool descending;
} OrderTerm;

typedef struct QueueTable
{
	Session *session;
	const Dialect *dialect;
	TableInfo *info; /* the table whose rows are locked and marked */
	List *table_key; /* the key, as columns of info */
	TableInfo *rows; /* what is read: that table, or poll_query */
	List *key;       /* the key, as columns of rows */
	List *order;     /* of OrderTerm */
	List *lane;      /* the columns of rows that ordered_within names */
	ClaimGuard guard;

	/* A queue with a source_table has these. */
	Column *status;
	const char *pending;
	const char *claimed;
	bool forces_key_scan; /* make a read from a position use the key's index */

	/* A queue with poll_query and claim_sql has these instead. */
	UserQuery *poll;
	CustomClaim *claim;
} QueueTable;

/* Raise if the settings for the source cannot work. Contacts no server. */
extern void queue_table_validate(const Job *job);

/* Connect to the source, describe the table, and resolve the key, status and order. */
extern QueueTable *queue_table_open(const Job *job, SessionCache *sessions);

/* Whether rows are claimed in rising order of the key's first column. */
extern bool queue_table_follows_key(const QueueTable *table);

/* Whether an index starts with the status, and has more columns that could give the order. */
extern bool queue_table_has_order_index(const QueueTable *table);

/*
 * The functions below are in statement.c. A key is a list of texts. A result has the key's columns
 * first, and then the row: as one JSON value if the dialect can, and otherwise column by column.
 */

/* Build a SELECT of all of poll_query's columns, for describe_query(). */
extern char *select_for_describe(const QueueTable *table);

/*
 * Build the SELECT that locks the first pending rows. If from is not NULL, it starts at that value
 * of the key's first column. With a poll_query it returns only the keys, because that query may
 * have read its rows before they were locked.
 */
extern Statement *select_and_lock(const QueueTable *table, int limit, const char *from);

/* Build a SELECT of the rows that have these keys and are still pending. */
extern Statement *select_pending(const QueueTable *table, const List *keys);

/* Build the UPDATE, or the user's claim_sql, limited to these keys. */
extern Statement *mark_claimed(const QueueTable *table, const List *keys);

#endif
