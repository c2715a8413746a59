/* What tidemark.verify() does with a sync. */
#ifndef TIDEMARK_SYNC_VERIFY_H
#define TIDEMARK_SYNC_VERIFY_H

#include "sync/compare.h"

/* One call. Its results are totals over the syncs that it has seen, in their run's memory. */
typedef struct Verification
{
	bool repairs;
	const char *filter; /* may be NULL */

	Tally missing;
	Tally different;
	Tally extra;
	int64 pending;
	int64 source_rows;
	List *outcomes; /* for verify_remember() */
} Verification;

/* Raises unless the target is ready for rows. */
extern void verify_require_target(const Sync *sync);

/* Compares both ends, and adds the results to the Verification that the argument points to. */
extern void verify_sync(Sync *sync, void *argument);

/*
 * After the ad hoc run: has status say that rows are wrong, until a repair or a verify that finds
 * none.
 */
extern void verify_remember(const Verification *verification);

#endif
