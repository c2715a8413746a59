/* Rows that change or end: updated, deleted, flagged, or followed by a newer version. */
#ifndef TIDEMARK_LIFETIME_H
#define TIDEMARK_LIFETIME_H

#include "dialect/write.h"

/* All steps of a write, the dialect's own among them. */
extern List *lifetime_steps(const Dialect *dialect, const Write *write);

/* The step of an upsert that updates the rows that have changed; NIL if none can. */
extern List *lifetime_update(const Dialect *dialect, const Write *write);

/* The write's instant, as a literal for its began or ended column. */
extern char *lifetime_now(const Write *write, const Column *column);

/* The condition that t has not ended. */
extern char *lifetime_is_current(const Dialect *dialect, const Write *write);

#endif
