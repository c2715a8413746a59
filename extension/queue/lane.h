/* One process's share in handling a queue's items. */
#ifndef TIDEMARK_QUEUE_LANE_H
#define TIDEMARK_QUEUE_LANE_H

#include "queue/board.h"
#include "session/http.h"

typedef struct Lane
{
	const Queue *queue;
	Board *board;
	int hand;

	Oid function;
	int64 smooth; /* items since the last one that upset a group */
	int64 pace;   /* microseconds that the function takes, of late */

	HttpClient *client;
} Lane;

/* Raises if the handler cannot be used at all. */
extern Lane *lane_open(const Queue *queue, Board *board, int hand);

/* Takes items from the board, handles them, and commits. Allocates freely. */
extern void lane_step(Lane *lane);

/*
 * Runs work, which may commit. Returns NULL, or its error after undoing what it had not committed.
 * A cancel is raised.
 */
extern ErrorData *try_with_commits(void (*work)(void *), void *argument);

/* The error of an attempt that was ended for its length. */
extern char *lane_timeout_error(const Queue *queue);

#endif
