/* Takes a pass's batches into the target. */
#ifndef TIDEMARK_APPLY_H
#define TIDEMARK_APPLY_H

#include "source/reader.h"
#include "sync/pass.h"

typedef struct Applier
{
	Sync *sync;
	const Pass *pass;
	const Reader *reader;
	bool rows_are_new; /* the pass found the target empty, and no row has shown otherwise */
	int64 written;
} Applier;

/* How large the next batch may be. */
extern BatchLimit apply_limit(const Applier *applier);

/* Writes the batch in the open transaction. A row that cannot be loaded is named in the error. */
extern void apply_batch(Applier *applier, Batch *batch);

#endif
