/* A run is a few passes, each one read of the source. */
#ifndef TIDEMARK_PASS_H
#define TIDEMARK_PASS_H

#include "sync/context.h"

typedef enum PassKind
{
	PASS_WHOLE,     /* everything, for a job with no watermark */
	PASS_BY_KEY,    /* a first load, or a full append: resumes from the last key */
	PASS_CHANGES,   /* from the cursor to the bound */
	PASS_UNSTAMPED, /* rows whose watermark is NULL */
	PASS_FUTURE     /* rows stamped later than the source's clock */
} PassKind;

typedef struct Pass
{
	PassKind kind;
	Range range;
	List *order;
	Position first_new; /* the rows up to here are being read again */
	bool may_repeat;    /* the target may hold some of its rows */
	bool one_commit;    /* it could not resume without doubling rows */
	Watch watch;        /* what to keep once it is done */
	Mark lowest_seen;
	MemoryContext memory; /* for the position that it has reached */
} Pass;

extern Pass *pass_make(PassKind kind, Range range, List *order);

/* Values that the checkpoint points to must outlive their batch. Frees those kept before. */
extern List *pass_keep(MemoryContext memory, const List *values);

/* Moves the checkpoint past a batch, whose last row has these values in the pass's order. */
extern void pass_advance(Sync *sync, Pass *pass, const List *values);
extern void pass_complete(Sync *sync, const Pass *pass);

#endif
