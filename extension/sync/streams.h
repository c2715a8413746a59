/* The reads of one pass: one, or with parallelism several that take turns to give a batch. */
#ifndef TIDEMARK_STREAMS_H
#define TIDEMARK_STREAMS_H

#include "sync/context.h"

typedef struct Streams Streams;

/* Cuts the keys after the given one, which may be NIL, into about that many ranges. */
extern KeyRange *streams_split(const Source *source, List *after, int wanted, int *count);

extern Streams *streams_open(Sync *sync, Pass *pass);

/* The reader whose turn it is to give a batch. */
extern Reader *streams_take_turn(Streams *streams);

/* Moves the checkpoint past the batch that it gave, once that has been written. */
extern void streams_advance(Streams *streams, const Batch *batch);

/* Whether the source has confirmed the end of every read. */
extern bool streams_finished(const Streams *streams);

/* Whether each of the job's keys falls into just one range of the source's key. */
extern bool streams_keep_keys_apart(const Sync *sync);

#endif
