/* Executing a run in this process. */
#ifndef TIDEMARK_ENVELOPE_H
#define TIDEMARK_ENVELOPE_H

#include "base/xact.h"

/*
 * Runs a job, whose owner must be the current user, and returns the run's id. A failure is recorded
 * and then raised. queued_id is the waiting run that a worker was started for, or 0 for a new one.
 */
extern int64 run_execute(const char *job_name, bool force, int64 queued_id, XactMode mode);

#endif
