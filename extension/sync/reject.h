/* Sets bad rows aside, and knows them when they are read again. */
#ifndef TIDEMARK_REJECT_H
#define TIDEMARK_REJECT_H

#include "catalog/rejected_row.h"
#include "rows/selection.h"
#include "sync/context.h"

/* What tells one rejected row from another. An append loads each version, so it keeps each. */
typedef struct RejectKey
{
	Selection key;
	Selection version;
	char *label;
} RejectKey;

/* For rows that start with the fields of these source columns. */
extern RejectKey reject_key(const Sync *sync, const List *columns);
extern RejectId reject_id(const RejectKey *key, const Field *fields);

/* Records a row as the source sent it, or raises if the run has rejected too many. */
extern void reject_row(Sync *sync, const char *key, const Field *fields, const ErrorData *error);

/*
 * A reject is recorded before its batch commits on a remote target. If the batch never did, a run
 * reads the row again, and retry_rejects must not load it too. Call this before either writes.
 */
extern void reject_forget_unpassed(const Sync *sync);

/* The error's message, with the column if it names one. */
extern char *reject_reason(const ErrorData *error);

#endif
