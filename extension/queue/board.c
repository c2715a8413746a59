#include "postgres.h"

#include "access/htup_details.h"
#include "miscadmin.h"
#include "storage/latch.h"
#include "storage/proc.h"
#include "storage/spin.h"
#include "utils/timestamp.h"

#include "queue/board.h"

#define HANDS (LEADERS_HAND + 1)
#define RING_SIZE (2 * MAX_CLAIM_VALUES + HANDS * MAX_GROUP)

struct Board
{
	slock_t mutex;
	BoardView view;
	int first;
	int64 ring[RING_SIZE];
	Hand hands[HANDS];
	Latch *latches[HANDS];
	char job_name[256];
	uint32 job_size;
	char job_row[FLEXIBLE_ARRAY_MEMBER];
};

Board *
board_create(const Job *job, dsm_segment **segment)
{
	Board *board;

	*segment = dsm_create(sizeof(Board) + job->row->t_len, 0);
	dsm_pin_mapping(*segment);
	board = memset(dsm_segment_address(*segment), 0, sizeof(Board));
	SpinLockInit(&board->mutex);
	board->view.tally.answered_at = DT_NOBEGIN;
	board->latches[LEADERS_HAND] = MyLatch;
	strlcpy(board->job_name, job->name, sizeof(board->job_name));
	board->job_size = job->row->t_len;
	memcpy(board->job_row, job->row->t_data, board->job_size);
	return board;
}

Board *
board_join(dsm_handle handle, int hand, Job **job)
{
	dsm_segment *segment = dsm_attach(handle);
	HeapTuple row = palloc0(sizeof(HeapTupleData));
	Board *board;

	if (!segment)
		return NULL;
	dsm_pin_mapping(segment);
	board = dsm_segment_address(segment);
	if (!(*job = job_find(board->job_name)))
		return NULL;
	row->t_len = board->job_size;
	row->t_data = memcpy(palloc(row->t_len), board->job_row, row->t_len);
	*job = job_from_row(row, (*job)->columns);

	SpinLockAcquire(&board->mutex);
	board->latches[hand] = MyLatch;
	board->hands[hand].joined = true;
	SpinLockRelease(&board->mutex);
	return board;
}

/* A latch that has passed to another process costs that one a needless look. */
static void
wake_workers(Board *board)
{
	for (int i = 0; i < LEADERS_HAND; i++)
	{
		Latch *latch = board->latches[i];

		if (latch)
			SetLatch(latch);
	}
}

void
board_post(Board *board, Ids ids)
{
	SpinLockAcquire(&board->mutex);
	for (int i = 0; i < ids.count; i++)
		board->ring[(board->first + board->view.posted++) % RING_SIZE] = ids.values[i];
	SpinLockRelease(&board->mutex);
	wake_workers(board);
}

void
board_clear(Board *board)
{
	SpinLockAcquire(&board->mutex);
	board->view.posted = 0;
	SpinLockRelease(&board->mutex);
}

void
board_close(Board *board)
{
	SpinLockAcquire(&board->mutex);
	board->view.posted = 0;
	board->view.closed = true;
	SpinLockRelease(&board->mutex);
	wake_workers(board);
}

Ids
board_take(Board *board, int hand, int limit)
{
	Hand *own = &board->hands[hand];
	TimestampTz now = GetCurrentTimestamp();

	SpinLockAcquire(&board->mutex);
	own->since = now;
	while (board->view.posted > 0 && own->count < Min(limit, MAX_GROUP))
	{
		int64 id = board->ring[board->first];

		if (id < 0 && own->count > 0)
			break;
		own->ids[own->count++] = id < 0 ? -id : id;
		board->first = (board->first + 1) % RING_SIZE;
		board->view.posted--;
		if (id < 0)
			break;
	}
	board->view.busy += own->count > 0;
	SpinLockRelease(&board->mutex);
	return (Ids){own->count, own->ids};
}

void
board_return(Board *board, int hand, Tally tally, Ids unfinished)
{
	Tally *total = &board->view.tally;
	bool concerns_leader;

	SpinLockAcquire(&board->mutex);
	for (int i = unfinished.count - 1; i >= 0; i--)
	{
		board->first = (board->first + RING_SIZE - 1) % RING_SIZE;
		board->ring[board->first] = unfinished.values[i];
		board->view.posted++;
	}
	board->view.busy -= board->hands[hand].count > 0;
	board->hands[hand].count = 0;
	total->done += tally.done;
	total->failed += tally.failed;
	total->unreachable |= tally.unreachable;
	if (tally.answered_at != 0)
		total->answered_at = Max(total->answered_at, tally.answered_at);
	concerns_leader = tally.failed > 0 || board->view.posted < MAX_CLAIM_VALUES / 2;
	SpinLockRelease(&board->mutex);

	if (unfinished.count > 0)
		wake_workers(board);
	if (concerns_leader && hand != LEADERS_HAND)
		SetLatch(board->latches[LEADERS_HAND]);
}

BoardView
board_view(Board *board)
{
	BoardView view;

	SpinLockAcquire(&board->mutex);
	view = board->view;
	SpinLockRelease(&board->mutex);
	return view;
}

Hand
board_hand(Board *board, int hand)
{
	Hand copy;

	SpinLockAcquire(&board->mutex);
	copy = board->hands[hand];
	SpinLockRelease(&board->mutex);
	return copy;
}

void
board_leave(Board *board, int hand)
{
	SpinLockAcquire(&board->mutex);
	board->hands[hand].joined = false;
	board->latches[hand] = NULL;
	SpinLockRelease(&board->mutex);
}
