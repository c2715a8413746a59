/*
 * The board lists the jobs that have a poll_interval, with when each is due and how its last poll
 * went. It is in dynamic shared memory, so that a quiet poll need write to no table.
 *
 * The dispatcher creates it, lists the jobs, and gives each poller a seat (worker/pollers.c). A
 * poller takes the due jobs of one owner, one at a time (worker/poller.c). Any session can read
 * how a job stands. The board goes with its dispatcher, and the next one makes a new one.
 */
#ifndef TIDEMARK_BGWORKER_BOARD_H
#define TIDEMARK_BGWORKER_BOARD_H

#include "storage/dsm.h"
#include "storage/latch.h"
#include "storage/spin.h"

#include "base/config.h"
#include "catalog/job.h"

#define NO_SEAT (-1)

/* One job. Only the dispatcher changes the first four members. */
typedef struct Listing
{
	char name[MAX_JOB_NAME_BYTES + 1];
	Oid owner; /* InvalidOid once the job is no longer to be polled */
	int version;
	int64 interval; /* its poll_interval */

	int seat; /* of the poller that has taken it, or NO_SEAT */
	TimestampTz taken_at;
	TimestampTz due_at;
	TimestampTz polled_at;    /* when its last good poll began; DT_NOBEGIN before the first */
	int failures;             /* in a row */
	uint64 notes[POLL_NOTES]; /* as in Poll */
} Listing;

typedef struct Seat
{
	Oid owner; /* whose jobs its poller serves; InvalidOid if the seat is free */
	int pid;   /* 0 until the poller has started */
	Latch *latch;
	bool has_retired; /* the poller has ended by its own choice */
} Seat;

/* The mutex guards all members. */
typedef struct Board
{
	slock_t mutex;
	bool is_crowded; /* some owner has a due job, and can get no poller until one retires */
	int removals;    /* rises when a job is taken off, whose sessions the pollers may have */
	Seat seats[MOST_POLLERS];
	int capacity;
	Listing listings[FLEXIBLE_ARRAY_MEMBER];
} Board;

#define foreach_listing(listing, board)                                                            \
	for (Listing *listing = (board)->listings; listing < (board)->listings + (board)->capacity;    \
	     listing++)

/* Create an empty board with room for so many jobs, and make it known in this database. */
extern dsm_segment *board_create(int capacity);
extern void board_destroy(dsm_segment *segment);

/* Give a job back after a poll that failed, so that it waits longer each time. Hold the mutex. */
extern void board_note_failure(Listing *listing, TimestampTz now);

typedef struct PollStatus
{
	bool is_listed;
	bool is_being_polled;
	TimestampTz polled_at; /* as in Listing */
	TimestampTz since;     /* when it was taken if it is being polled, and else when it is due */
} PollStatus;

/* In any session: look a job up on this database's board. */
extern PollStatus board_status(const char *job_name);

#endif
