/* Puts right what a comparison has found, by passes through the ordinary writer. */
#ifndef TIDEMARK_SYNC_REPAIR_H
#define TIDEMARK_SYNC_REPAIR_H

#include "sync/compare.h"

#define VERIFY_GAP "verify found rows that are missing or differ"

/* Raises if that would remove too much. A run commits batch by batch; an ad hoc one does not. */
extern void repair(Sync *sync, const Comparison *found);

/* Raises if too many rows would go, or rows that are only hidden, or another job's rows. */
extern void repair_guard_removal(Sync *sync, const Comparison *found);

/* The share of the target that may go, which is all of it where a group counts over its members. */
extern double repair_delete_share(const Sync *sync);

/* A hint on how to get past the guards on removing rows. */
extern const char *repair_force_hint(const Run *run);

/* For a run: compares in a transaction of its own, which jobs that read this database skip. */
extern Comparison *compare_apart(Sync *sync, int options, const Comparison *earlier);

/* For an unfilled or untrusted checkpoint: compares all rows, and writes those that differ. */
extern void repair_unseen_changes(Sync *sync);

/* In deletes.c: removes the rows that are gone, if that is due. */
extern void deletes_follow(Sync *sync, bool must_compare);

/*
 * Loads the rows that the target lacks and, with the option KEEP_EXTRA, removes those that are
 * gone.
 */
extern void deletes_compare_keys(Sync *sync, int options);

/* Whether the target has so many current rows; fewer than two count as two. It reads no more. */
extern bool deletes_target_has(const Sync *sync, int64 rows);

/* In retry_rejects.c: */

typedef struct RetryCounts
{
	int64 loaded;
	int64 gone; /* from the source */
} RetryCounts;

/* Loads the rejected rows that are now good, and records the rest again. */
extern RetryCounts retry_rejects(Sync *sync);

/* For a run: does that for rows that were refused because of other rows, which may have changed. */
extern void retry_blocked_rows(Sync *sync);

#endif
