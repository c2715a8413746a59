/*
 * An item is a claimed row's record in queue_item. It has these states:
 *
 *   in doubt -> ready -> running -> done or dead
 *                 ^         |
 *         held -> +- waiting+
 *
 *   in doubt  Its claim may not have committed on the source.
 *   held      An earlier item of its lane may not be done yet. See lane.h.
 *   ready     It is on a run's worklist.
 *   running   An attempt has begun, and counts even if its process dies. Items that are handled in
 *             a group skip this state.
 *   waiting   A run will make it ready once it is due.
 *
 * An item is finished by an UPDATE that requires it to be unfinished, in the same transaction as
 * the handler's effects. So even if two processes handle it, the effects of only one can commit.
 */
#ifndef TIDEMARK_QUEUE_ITEM_H
#define TIDEMARK_QUEUE_ITEM_H

#include "catalog/catalog.h"
#include "queue/settings.h"

/* An array of item ids. */
typedef struct Ids
{
	int count;
	int64 *values;
} Ids;

/* The columns of items_read() and item_begin(). */
enum
{
	ITEM_ID,
	ITEM_PAYLOAD,
	ITEM_CLAIM
};

/* Why an attempt failed. */
typedef struct Failure
{
	const char *error;
	bool is_final; /* retrying cannot help, so the item is dead at once */
	bool by_http;  /* the endpoint may be down, so outage.c decides when the item is dead */
	int http_status;
	int retry_after; /* seconds */
} Failure;

/* Collect the ids in the first column of a result. */
extern Ids ids_of(const TextResult *rows);

/* Format the ids as an array literal. */
extern char *ids_text(Ids ids);

/*
 * Like catalog_query(), but forces index scans. Plans are cached, and one that was made while
 * queue_item held a few rows would go on scanning it when it holds a million.
 */
#define item_query(...) item_query_end((item_query_begin(), catalog_query(__VA_ARGS__)))
extern void item_query_begin(void);
extern TextResult *item_query_end(TextResult *result);

/*
 * Store a list of QueueRow as items, in this state, and with the lane that this SQL gives. Returns
 * a row for each: its id, and whether it is dead, or will be once it is out of doubt.
 */
extern TextResult *items_store(const Queue *queue, const List *rows, const char *state,
                               const char *lane);

/* Read those of the items that are ready, in order of id. */
extern TextResult *items_read(Ids ids);

/* Mark a ready item as running, count the attempt, and read it. Returns no row if not ready. */
extern TextResult *item_begin(int64 id);

/* Mark the items as done. Raises if one of them was finished already. */
extern void items_finish(Ids ids);

/*
 * Record a failed attempt. The item then waits for its retry, or is dead. One that has used up its
 * attempts on HTTP errors waits with due_at = 'infinity', until outage.c decides.
 */
extern void item_fail(const Queue *queue, int64 id, const Failure *failure);

/* Fail the running attempt of one item, or of all if the id is 0. False if there was none. */
extern bool items_interrupt(const Queue *queue, int64 id_or_zero, const char *error);

/* If the queue's last run was cancelled, make its running items wait, with that attempt undone. */
extern void items_forgive_cancel(const Queue *queue);

/* Make all ready items wait again, because the worklist that held them is gone or cleared. */
extern void items_release(const Queue *queue);

/* Make up to limit waiting items ready, if they are due, and return their ids. */
extern Ids items_take_due(const Queue *queue, int limit);

/* Return the milliseconds until the next waiting item is due, or NEVER_DUE. */
extern long items_due_in(const Queue *queue);

#endif
