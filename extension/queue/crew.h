/*
 * The workers that handle a run's items. Another is started whenever items wait and all are busy,
 * up to the queue's concurrency. Where there can be none, the leader handles the items itself.
 */
#ifndef TIDEMARK_QUEUE_CREW_H
#define TIDEMARK_QUEUE_CREW_H

#include "queue/board.h"
#include "run/run.h"

typedef struct Crew Crew;

/* Raises if the handler cannot be used. */
extern Crew *crew_create(Run *run, const Queue *queue);
extern Board *crew_board(const Crew *crew);

/* Sees to workers that have ended or hang, starts one if needed, or else handles some items. */
extern void crew_tend(Crew *crew);

/* Commits, and waits until a worker has news, or the time is up. */
extern void crew_wait(Crew *crew, long milliseconds);

/* Lets idle workers go, and waits for that. */
extern void crew_dismiss(Crew *crew);

/* Never raises. Ends the workers that are left. */
extern void crew_destroy(Crew *crew);

#endif
