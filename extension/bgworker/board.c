#include "postgres.h"

#include "base/lock.h"
#include "bgworker/board.h"

/* A job that keeps failing is still tried this often, unless its poll_interval is longer. */
#define LONGEST_BACKOFF_MS 60000

dsm_segment *
board_create(int capacity)
{
	Size size = sizeof(Board) + sizeof(Listing) * capacity;
	dsm_segment *segment = dsm_create(size, 0);
	Board *board = memset(dsm_segment_address(segment), 0, size);

	dsm_pin_mapping(segment);
	SpinLockInit(&board->mutex);
	board->capacity = capacity;
	foreach_listing (listing, board)
		listing->seat = NO_SEAT;
	lock_publish(LOCK_BOARD, dsm_segment_handle(segment));
	return segment;
}

void
board_destroy(dsm_segment *segment)
{
	lock_withdraw(LOCK_BOARD, dsm_segment_handle(segment));
	dsm_detach(segment);
}

void
board_note_failure(Listing *listing, TimestampTz now)
{
	int64 backoff_ms = config_backoff_ms(++listing->failures);

	listing->seat = NO_SEAT;
	listing->due_at = now + Max(Min(backoff_ms, LONGEST_BACKOFF_MS) * 1000, listing->interval);
}

/* A poller has the board mapped already, and a job's own SQL may read status. */
PollStatus
board_status(const char *job_name)
{
	dsm_handle handle = lock_published(LOCK_BOARD);
	dsm_segment *mapped = handle ? dsm_find_mapping(handle) : NULL;
	dsm_segment *segment = mapped || !handle ? mapped : dsm_attach(handle);
	Board *board = segment ? dsm_segment_address(segment) : NULL;
	PollStatus status = {0};

	if (!board)
		return status;
	foreach_listing (listing, board)
	{
		SpinLockAcquire(&board->mutex);
		if (strcmp(listing->name, job_name) == 0 &&
		    (OidIsValid(listing->owner) || listing->seat != NO_SEAT))
			status = (PollStatus){true, listing->seat != NO_SEAT, listing->polled_at,
			                      listing->seat != NO_SEAT ? listing->taken_at : listing->due_at};
		SpinLockRelease(&board->mutex);
	}
	if (!mapped)
		dsm_detach(segment);
	return status;
}
