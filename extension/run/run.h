/*
 * A run: what surrounds the work of a job, whatever its kind. It holds the checkpoint's lock, keeps
 * the record in sync_run, owns the sessions, and makes another attempt after a transient error.
 */
#ifndef TIDEMARK_RUN_RUN_H
#define TIDEMARK_RUN_RUN_H

#include "base/xact.h"
#include "catalog/job.h"
#include "rows/counts.h"
#include "run/meter.h"
#include "session/cache.h"

/* What a run that succeeds leaves behind. */
typedef enum RunTrace
{
	RUN_RECORDED, /* its row in sync_run */
	RUN_QUIET,    /* no row, since it polled and found nothing */
	RUN_SKIPPED   /* no row, and no end to earlier failures, since it did not even poll */
} RunTrace;

typedef enum Severity
{
	SEVERITY_ERROR,
	SEVERITY_WARNING,
	SEVERITY_INFO
} Severity;

/* Whether a finding means that the copy may lack rows or values, and for how long. */
typedef enum Gap
{
	GAP_NONE,
	GAP_PRESENT, /* for as long as the finding recurs */
	GAP_LASTING  /* until a repair or a reset, so it is stored beside the checkpoint */
} Gap;

/* Something that check_job shows, or that a run is about to warn of. */
typedef struct Finding
{
	Severity severity;
	const char *message;
	const char *hint;
	Gap gap;
} Finding;

/* A commit that was sent to a remote target. If no answer came, a retry may find it there. */
typedef struct SentCommit
{
	uint32 key_hash;  /* of a checkpoint that it carried, */
	int64 generation; /* and its generation; 0 for none */
	RunCounts counts;
} SentCommit;

/* What a poller and one of its polls tell each other. poll.h says how polls are recorded. */
typedef struct Poll
{
	SessionCache *sessions; /* the poller's */
	int failures;           /* of the polls just before this one */

	/* The job's kind may keep these from poll to poll. They start at 0, and may go back to it. */
	uint64 notes[POLL_NOTES];

	/* Set by the poll. */
	bool has_begun;        /* false if the job is in use, or is no longer to be polled */
	bool has_remote_hooks; /* the job runs its own SQL in a remote session */
	bool has_rows;         /* it has read or removed some */
	bool has_more;         /* it ended only to give other jobs a turn */
	bool is_caught_up;     /* it has succeeded, and did look at its source */
	RunCounts earlier;     /* what its row of sync_run held before it */
} Poll;

typedef struct Run
{
	int64 id; /* 0 in an ad hoc run (adhoc.h), and in a poll until it needs a record */
	Job *job;
	bool force;
	int64 began; /* when; unlike the id, no run of a restored or a second installation shares it */
	RunCounts counts;    /* falls back to the committed counts after an error */
	int64 rows_expected; /* an estimate of counts.read at the end; -1 if unknown */
	RunTrace trace;
	SentCommit last_sent;
	List *findings; /* of this attempt */
	Poll *poll;     /* NULL unless the run is a poll */
	bool has_warned;
	struct Run *parent; /* for a mirror's member, the mirror's run, which has the record */

	/* These outlive each attempt. */
	MemoryContext memory;
	SessionCache *sessions;
	Meter meter;
	bool counts_lag; /* a queue's workers may have committed items that the counts lack */
	List *warnings;  /* kept here as well as in the record, from which a rollback takes them */
} Run;

/*
 * Runs a job, whose owner must be the current user, and returns the run's id. A failure is recorded
 * and then raised. queued_id is the waiting run that a worker was started for, or 0 for a new one.
 *
 * attempt does the job's work, from wherever its checkpoint stands, and commits all of it. It is
 * called between xact_enter() and xact_leave(), in a memory context that lasts until it returns.
 */
extern int64 run_execute(const char *job_name, bool force, int64 queued_id, XactMode mode,
                         void (*attempt)(Run *run));

/* The same for a poll, which waits for no lock and makes one attempt. */
extern void run_poll(const char *job_name, Poll *poll, void (*attempt)(Run *run));

static inline bool
run_is_adhoc(const Run *run)
{
	return run->id == 0 && !run->poll;
}

/* Returns one member's part of a mirror's run, with counts and findings of its own. */
extern Run *run_for_member(Run *run, Job *member);

/* The run that has the record. */
static inline Run *
run_root(Run *run)
{
	return run->parent ? run->parent : run;
}

/* Returns the id of the run's record, which a poll creates now if need be. 0 if it is ad hoc. */
extern int64 run_record_id(Run *run);

/* Returns a member's message as its mirror shows it, after the name of its table. */
extern char *run_name_table(const Run *member, const char *message);

/* Commits the current transaction with the run's counts, and reports progress. */
extern void run_commit(Run *run);

/* Reports progress from inside a transaction that goes on. */
extern void run_report_progress(Run *run);

/* Raises a WARNING, and keeps it in the run's record. The hint may be NULL. */
extern void run_warn(Run *run, const char *message, const char *hint);

/* Adds a Finding, and raises nothing. The hint may be NULL. */
extern void run_note(Run *run, Severity severity, const char *message, const char *hint);

/* Adds a warning that the copy may be incomplete. */
extern void run_note_gap(Run *run, Gap gap, const char *message, const char *hint);

/* For check_job: adds a gap if the job's last run has failed. */
extern void run_note_last_failure(Run *run);

/* Adds the last Finding of check_job: what the job promises, unless an error or a gap belies it. */
extern void run_note_guarantee(Run *run, const char *promise, const char *hint);

#endif
