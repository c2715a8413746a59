/*
 * ordered_within: the items that share its columns form a lane, and are handled one at a time in
 * the order of their ids.
 *
 * Every item of a lane starts as held. The leader lets one wait, and so be handled, once all before
 * it are done. A dead item is not done, so it holds its lane until it is retried or deleted.
 */
#ifndef TIDEMARK_QUEUE_LANE_H
#define TIDEMARK_QUEUE_LANE_H

#include "queue/settings.h"
#include "queue/table.h"
#include "run/run.h"

/* Return the SQL for the lane of an item's payload. It is NULL without ordered_within. */
extern char *lane_of_payload(const QueueTable *table);

/* Warn if the order within a lane is just that of a UUID key, which is random as a rule. */
extern void lanes_warn_of_random_order(Run *run, const QueueTable *table);

/* Whether the lanes of the queue's items are from its present ordered_within. */
extern bool lanes_are_current(const Queue *queue);

/* Make them so. No item may be ready or running. */
extern void lanes_assign(const Queue *queue, const QueueTable *table);

/* Let the first unfinished item of each lane wait, if it is held. Returns whether any was. */
extern bool lanes_release(const Queue *queue);

#endif
