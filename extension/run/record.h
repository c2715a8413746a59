/*
 * A run's record: its row in sync_run. Its status moves like this:
 *
 *   queued -> running -> succeeded, failed or cancelled
 *
 * A run in the caller's session begins as running, and a queued run can end without having run. A
 * running run is alive for as long as its process holds the job's lock. One whose process is gone
 * is an orphan, and whoever notices marks it as failed.
 *
 * Several transactions may each queue a run of one job. The last of those runs does the work of
 * all: the others are merged into it, stay queued meanwhile, and end with its outcome.
 */
#ifndef TIDEMARK_RECORD_H
#define TIDEMARK_RECORD_H

#include "run/run.h"

/* How a run ended. All but the status may be zero. */
typedef struct Outcome
{
	const char *status;
	const char *sqlstate;
	const char *error;
	const char *hint;
	int64 caught_up_at;    /* when the run began, if it has succeeded */
	int64 changed_earlier; /* the rows in its record that earlier polls changed */
	bool skips_alert;
} Outcome;

/*
 * Which waiting run may stand for a new one. Another transaction's may start before ours commits,
 * and so would miss what we have written.
 */
typedef enum Sharing
{
	SHARE_ANY_RUN,
	SHARE_OWN_RUN
} Sharing;

/*
 * Queue a run for a worker, or share one that waits, and return its id. Waits for no other caller.
 */
extern int64 record_queue(const char *job_name, bool force, const char *started_by,
                          Sharing sharing);

/* Call after deleting queued runs, so that this transaction does not share one that is gone. */
extern void record_forget_own_runs(void);

/* Mark the run as running, and create its record if its id is 0. False if no longer queued. */
extern bool record_start(Run *run);

/* Store the run's counts. */
extern void record_counts(Run *run);

/* Return the counts in a record. */
extern RunCounts record_stored_counts(int64 run_id);

/* Set the run's counts to those that are stored. */
extern void record_fetch_counts(Run *run);

/* In a parallel writer: add to the counts of its leader's run. */
extern void record_add_counts(int64 run_id, RunCounts counts);

/* Add a warning to the record, unless it is there already. */
extern void record_warning(Run *run, const char *warning);

/* Count one more attempt, and reset the run's counts to those that were committed. */
extern void record_retry(Run *run, const char *error);

/*
 * End a run, if it still has the given status, and return whether it had. This also updates the
 * job's state, queues alerts and the jobs that run after this one, and sends a NOTIFY.
 */
extern bool record_end(int64 run_id, const char *status, const Outcome *outcome);

/*
 * End a run that leaves no record. It counts as a success for the job, except that a skipped run
 * does not end a series of failures.
 */
extern void record_end_quietly(const Run *run);

/* Whether a run that was seen running is still marked so, although its process is gone. */
extern bool record_is_orphan(int64 run_id, const char *job_name, int pid);

/* Mark an orphan as failed. */
extern void record_end_orphan(int64 run_id);

/* Fail the job's running runs. The caller has just taken its lock, so they are orphans. */
extern void record_end_earlier_runs(const char *job_name);

/* After a repair or a retry: have the job's next success start its followers and its after_post. */
extern void record_changed_outside_run(const Job *job);

/* In outcome.c: */

/* Return the outcome of a run that has succeeded. */
extern Outcome outcome_of_success(const Run *run);

/* Return the outcome of a run that ended in this error: cancelled or failed. */
extern Outcome outcome_of_error(const ErrorData *error);

/* If the job has a timeout, start a timer that cancels our work once it has passed. */
extern void run_timer_start(const Job *job);

/* Stop the timer. If the error, which may be NULL, is the timer's cancel, reword it to say so. */
extern void run_timer_stop(const Job *job, ErrorData *error);

#endif
