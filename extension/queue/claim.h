/*
 * A claim. In one transaction on the source it locks some rows, reads them, and marks those very
 * keys. Where the source is this database, the items are stored in that transaction too. Otherwise:
 *
 *   source:  lock, read, mark ............... commit
 *   here:                     commit in doubt ...... commit ready
 *
 * A fault before our first commit undoes both sides. After it, the items are in doubt, and no row
 * is claimed until claim_resolve() has learnt whether the source committed.
 */
#ifndef TIDEMARK_QUEUE_CLAIM_H
#define TIDEMARK_QUEUE_CLAIM_H

#include "queue/item.h"
#include "queue/table.h"
#include "run/run.h"

typedef struct Claimer
{
	Run *run;
	const Queue *queue;
	QueueTable *table;
	MemoryContext memory;
	int limit;     /* lowered for large rows */
	bool verified; /* a claim was seen to take its rows out of the poll */

	/* Where the last claim ended, so that a table with no index on its status is scanned once. */
	char *position;
	TimestampTz position_expires;
} Claimer;

typedef struct Claim
{
	Ids ready;
	int dead;     /* rows that could not be read exactly */
	bool is_full; /* more rows may wait */
} Claim;

extern Claimer *claimer_open(Run *run, const Queue *queue);

/* Items in doubt come to wait, or are forgotten. Commits, and returns whether there were any. */
extern bool claim_resolve(Claimer *claimer);

/* Commits. */
extern Claim claim_next(Claimer *claimer, int limit);

#endif
