/* Executes a run in a background worker on behalf of a session that waits for it. */
#ifndef TIDEMARK_API_BACKGROUND_H
#define TIDEMARK_API_BACKGROUND_H

#include "base/xact.h"
#include "catalog/job.h"

/*
 * Like run_execute(), but in a worker that runs as the job's owner. The run's progress, warnings
 * and error are repeated in this session, and a cancel is passed on to it.
 */
extern int64 run_through_worker(Job *job, bool force, XactMode mode);

/*
 * Try to lock a polled job's checkpoint until the transaction ends. A poll that holds it is
 * cancelled.
 */
extern void stop_poll(const Job *job);

#endif
