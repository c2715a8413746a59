/* Rows that change or end: updated, deleted, flagged, or followed by a newer version. */
#ifndef TIDEMARK_LIFETIME_H
#define TIDEMARK_LIFETIME_H

#include "dialect/dialect.h"

/* All steps of a write, the dialect's own among them. */
extern List *lifetime_steps(const Dialect *dialect, const Write *write);

/* The step of an upsert that updates the rows that have changed; NIL if none can. */
extern List *lifetime_update(const Dialect *dialect, const Write *write);

/* What a history adds to the statements of an upsert. Each is empty for any other write. */
typedef struct Versioning
{
	char *is_current; /* to follow the condition that matches a row */
	char *is_not_older;
	char *column; /* to follow the lists of an INSERT */
	char *value;
} Versioning;

extern Versioning lifetime_versioning(const Dialect *dialect, const Write *write);

#endif
