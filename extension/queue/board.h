/* What the leader of a run and its workers share: the items that are up next, and a tally. */
#ifndef TIDEMARK_QUEUE_BOARD_H
#define TIDEMARK_QUEUE_BOARD_H

#include "storage/dsm.h"

#include "queue/item.h"

/* Each item of a group is a subtransaction, and past 64 of those every snapshot gets slower. */
#define MAX_GROUP 60

/* The hand of a leader that handles items itself. Workers have those below it. */
#define LEADERS_HAND MAX_CONCURRENCY

/* An id on the board is negated if its item must be handled outside any group. */
#define ALONE(id) (-(id))

typedef struct Tally
{
	int64 done;
	int64 failed;            /* attempts */
	TimestampTz answered_at; /* when the endpoint last accepted or refused a row */
	bool unreachable;        /* the endpoint took no connection */
} Tally;

/* What one process has taken from the board. */
typedef struct Hand
{
	bool joined;
	TimestampTz since;
	int count;
	int64 ids[MAX_GROUP];
} Hand;

typedef struct BoardView
{
	int posted;
	int busy; /* hands that hold items */
	bool closed;
	Tally tally;
} BoardView;

typedef struct Board Board;

/* The segment outlives transactions. */
extern Board *board_create(const Job *job, dsm_segment **segment);

/* For a worker, in a transaction. NULL if the run is over. Gives the job as the run has it. */
extern Board *board_join(dsm_handle handle, int hand, Job **job);

/* There is room for MAX_CLAIM_VALUES more, as long as no more than that are posted. */
extern void board_post(Board *board, Ids ids);
extern void board_clear(Board *board);
extern void board_close(Board *board);

/* Takes up to so many items, with their signs removed. */
extern Ids board_take(Board *board, int hand, int limit);

/* Empties the hand, adds to the tally, and puts the given items back in front of all others. */
extern void board_return(Board *board, int hand, Tally tally, Ids unfinished);

extern BoardView board_view(Board *board);
extern Hand board_hand(Board *board, int hand);

/* For a worker that has ended. */
extern void board_leave(Board *board, int hand);

#endif
