/*
 * Claiming rows. In one transaction on the source, a claim locks some pending rows, reads them, and
 * marks exactly those keys as claimed. If the source is this database, the items are stored in that
 * transaction too. Otherwise there are three commits:
 *
 *   source:  lock, read, mark ............... commit
 *   here:                     commit in doubt ...... commit ready
 *
 * An error before our first commit undoes both sides. An error after it leaves the items in doubt,
 * and no row is claimed until claim_resolve() has found out whether the source committed.
 */
#ifndef TIDEMARK_QUEUE_CLAIM_H
#define TIDEMARK_QUEUE_CLAIM_H

#include "queue/item.h"
#include "queue/table.h"
#include "run/run.h"

/* The state that lasts from one claim of a run to the next. */
typedef struct Claimer
{
	Run *run;
	const Queue *queue;
	QueueTable *table;
	MemoryContext memory;
	int limit;     /* the most rows in a claim; lowered if they turn out large */
	bool verified; /* we have seen that marked rows are no longer pending */

	/*
	 * The first key column of the last row claimed, or NULL. The next claim starts there, so that a
	 * table with no index on its status is scanned once, and not once for each claim.
	 */
	char *position;
	TimestampTz position_expires;
} Claimer;

/* The result of one claim. */
typedef struct Claim
{
	Ids ready;
	int unready;  /* items that are held, or dead since they could not be stored exactly */
	bool is_full; /* it reached its limit, so more rows may be pending */
} Claim;

/* Open the queue's source table. */
extern Claimer *claimer_open(Run *run, const Queue *queue);

/*
 * Resolve the items in doubt: they become waiting if their claim committed on the source, and are
 * deleted if it did not. Returns whether there were any, and if so commits.
 */
extern bool claim_resolve(Claimer *claimer);

/* Claim up to limit rows, store them as items, and commit. */
extern Claim claim_next(Claimer *claimer, int limit);

#endif
