/*
 * What makes two rows the same row, for one job. sync/identity.c decides it, once for each plan.
 * Runs, rejects, retries, repairs and comparisons each take the list for their purpose from here.
 *
 * An upsert, a replace and a history know a row by its key. An append keeps every version of a row,
 * so it knows one by its position: the values by which the capture orders and resumes its reads.
 */
#ifndef TIDEMARK_ROWS_IDENTITY_H
#define TIDEMARK_ROWS_IDENTITY_H

#include "rows/column.h"

typedef enum SyncMode
{
	MODE_UPSERT,
	MODE_APPEND,
	MODE_REPLACE,
	MODE_HISTORY
} SyncMode;

typedef struct RowIdentity
{
	SyncMode mode;
	bool key_is_unique; /* no two of the source's rows share a key */

	/* Target columns. Each list is NIL if the job has no such columns. */
	List *key;
	List *position;     /* hold a row's position exactly; in a history, without the key */
	List *match;        /* find the row that a repair is to overwrite */
	List *repeat_match; /* find a row that is read again; in an append, position and key */
	List *compare_key;  /* are the same in all versions of a row */

	/* Source columns. */
	List *source_key; /* go to the key */
	List *reject_key; /* tell rejected rows apart; their hash is stored, so it must not change */
	List *reject_version; /* tell an append's rejected versions of one row apart */
	List *label;          /* name a row in a message */
} RowIdentity;

/* Whether several source rows may go to one target row, so that their order decides which wins. */
static inline bool
identity_last_wins(const RowIdentity *identity)
{
	return identity->mode != MODE_APPEND && !identity->key_is_unique;
}

/* Whether a row that is read twice would be in the target twice. */
static inline bool
identity_repeats_double(const RowIdentity *identity)
{
	return identity->mode == MODE_APPEND && !identity->match;
}

/* Whether the target keeps a version for each of the source's rows that share a key. */
static inline bool
identity_follows_log(const RowIdentity *identity)
{
	return identity->mode == MODE_HISTORY && identity->position && !identity->key_is_unique;
}

/* The target columns that identify one version of a row. Rows are deleted by these. */
static inline List *
identity_full_key(const RowIdentity *identity)
{
	return list_union_ptr(identity->compare_key, identity->match);
}

#endif
