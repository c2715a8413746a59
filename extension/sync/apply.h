/* Takes a pass's batches into the target. */
#ifndef TIDEMARK_APPLY_H
#define TIDEMARK_APPLY_H

#include "utils/hsearch.h"

#include "source/reader.h"
#include "sync/pass.h"

typedef struct Applier
{
	Sync *sync;
	const Pass *pass;
	const Reader *reader;
	bool rows_are_new; /* the pass found the target empty, and no row has shown otherwise */
	bool mends;        /* each row is the one that the target should have, whatever it has now */
	bool retries;      /* each row was rejected, and another source's may have its position */
	HTAB *rejected;    /* earlier rejects, whose records go when their rows are read */
	int64 written;
	int64 written_bytes;
} Applier;

extern Applier apply_begin(Sync *sync, const Pass *pass);

/* How large the next batch may be. */
extern BatchLimit apply_limit(const Applier *applier);

/* In mode replace, empties the target before the first batch. */
extern void apply_make_room(Applier *applier);

/* Writes the batch in the open transaction. A bad row is rejected, or is named in the error. */
extern void apply_batch(Applier *applier, Batch *batch);

/* Deletes or ends the rows that have these values, which are in the target's types. */
extern void apply_removal(Applier *applier, WriteMethod method, const List *match, Batch *keys);

#endif
