/*
 * A run: what surrounds the work of a job, whatever its kind. It holds the checkpoint's lock, keeps
 * the record in sync_run, and retries passing faults.
 */
#ifndef TIDEMARK_RUN_H
#define TIDEMARK_RUN_H

#include "base/xact.h"
#include "catalog/job.h"

typedef struct RunCounts
{
	int64 read;
	int64 inserted;
	int64 updated;
	int64 deleted;
	int64 rejected;
	int64 stripped; /* U+0000 characters that strip_nul removed */
} RunCounts;

typedef struct Run
{
	int64 id;
	Job *job;
	bool force;
	int64 began;      /* unlike the id, no run of a restored or a second installation shares it */
	RunCounts counts; /* falls back to the committed counts after an error */
	int64 rows_expected; /* an estimate of counts.read at the end; -1 if unknown */
	bool quiet;          /* set by a poll that found nothing: its success leaves no record */
	bool skipped;        /* a quiet one that did not poll, and so mends no failure */

	/* The last commit that was sent to a remote target, which a retry may find there. */
	int64 generation_in_doubt;
	RunCounts counts_in_doubt;
} Run;

/*
 * Runs a job, whose owner must be the current user, and returns the run's id. A failure is recorded
 * and then raised. queued_id is the waiting run that a worker was started for, or 0 for a new one.
 */
extern int64 run_execute(const char *job_name, bool force, int64 queued_id, XactMode mode);

/* Commits the current transaction with the run's counts, and reports progress. */
extern void run_commit(Run *run);

/* Reports progress from inside a transaction that goes on. */
extern void run_report_progress(Run *run);

/* Raises a WARNING, and keeps it in the run's record. The hint may be NULL. */
extern void run_warn(Run *run, const char *message, const char *hint);

#endif
