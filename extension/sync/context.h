/* An open sync, and the parts of its steps that the files of this folder provide. */
#ifndef TIDEMARK_SYNC_CONTEXT_H
#define TIDEMARK_SYNC_CONTEXT_H

#include "sync/checkpoint.h"
#include "sync/plan.h"
#include "sync/sync.h"

/* How the row in sync_checkpoint compares with a remote target's own. */
typedef enum LocalCopy
{
	COPY_CURRENT, /* it is the same, or the only one */
	COPY_DIFFERS,
	COPY_BEHIND /* the target has a later one, which is the one in use */
} LocalCopy;

typedef struct Constraints Constraints;
typedef struct SyncGroup SyncGroup;
typedef struct Membership Membership;

struct Sync
{
	Run *run;
	const Job *job;
	Source *source;
	Capture *capture;
	Target *target;
	SyncPlan *plan;
	Checkpoint *checkpoint;
	SyncGroup *group; /* these two are NULL unless it is part of a mirror's run; see group.h */
	Membership *member;
	Constraints *constraints; /* read it through constraints_of() */
	List *made_immediate;     /* the constraints that constraints_defer_again() must defer */
	bool has_undeleted;       /* the run has warned of a row that it could not delete */
	bool has_removed;         /* as in Checkpoint, by this attempt */
	bool seeks_returned;      /* that was so when it began, and it has not compared keys yet */
	bool starts_again;        /* the stored checkpoint did not fit, and was dropped */
	bool has_created;         /* this attempt has created the target table */
	bool lacks_key;           /* an index that rows are found by is deferred; see deferral.h */
	bool has_compared; /* this attempt has compared all rows, as the capture was distrusted */
	bool had_rows;     /* this attempt has written or removed some */

	/* Set by checkpoint_load(). */
	LocalCopy local_copy;
	bool target_may_lead; /* the target may hold a batch that the checkpoint has not passed */
	bool target_is_new;   /* sync_checkpoint does not name it yet */

	/* What the checkpoint said of this target when the sync was opened. Zeroed if nothing. */
	TargetRecord loaded;
	List *unique; /* as in TargetRecord, for this run */
	Policies policies;
	const Pick *pick;     /* the only rows that comparisons look at; may be NULL */
	char *referrers_hint; /* for neighbours_explain() */
};

/*
 * Commits what has been written, together with the checkpoint. An ad hoc run commits nothing, and
 * a member of a group only when that allows.
 */
extern void sync_commit(Sync *sync);

/* Reports progress from inside a transaction that goes on. */
extern void sync_report_progress(Sync *sync);

/* In load.c: reads a pass batch by batch, and commits each with the capture's state after it. */
extern void sync_run_pass(Sync *sync, Pass *pass);

/* The same for a List of passes, of which one may clear the way for the rows of another. */
extern void sync_run_passes(Sync *sync, const List *passes);

/* In checkpoint_store.c: */

/* Sets sync->checkpoint, and what follows it in Sync. Changes nothing on either side. */
extern void checkpoint_load(Sync *sync);

/* Whether a checkpoint records the job's present target as the one that its rows went to. */
extern bool checkpoint_is_about_target(const Sync *sync, const Checkpoint *checkpoint);

/* Writes the checkpoint to sync_checkpoint, and commits a remote target's transaction with it. */
extern void checkpoint_store(Sync *sync);

/*
 * The same in steps, for several syncs that commit together. The first returns whether it wrote
 * something that must be committed before a remote target is. The second leaves the transaction
 * open.
 */
extern bool checkpoint_store_gaps(Sync *sync);
extern void checkpoint_write(Sync *sync, RunCounts counts);

/*
 * Commits the checkpoint ahead of a remote target's first rows. Jobs that read that table learn of
 * this one from sync_checkpoint, which would otherwise name it only after it has got a batch. It
 * also sets in_doubt, where that is needed.
 */
extern void checkpoint_announce(Sync *sync);

/* Call when rows have been removed from the target, or their rejects forgotten, as being gone. */
extern void checkpoint_note_removal(Sync *sync);

/* Call before a run's last commit. */
extern void checkpoint_finish(Sync *sync);

/* In checkpoint_validate.c: */

/* Raises where going on could skip rows, notes lesser changes, and resumes the capture. */
extern void checkpoint_validate(Sync *sync);

/* Records the source and the target as they now are. The target exists. */
extern void checkpoint_record_ends(Sync *sync);

/* In overwrite.c: */

/*
 * Raises if a change of the job's mode or of the source's key would have it overwrite rows that it
 * has kept apart so far. Returns the value for TargetRecord.unique.
 */
extern List *overwrite_check(Sync *sync);

/* In columns.c: */

/*
 * Notes, or refuses, columns that have come or gone since the last run. If old rows are to be
 * filled, it says so in the checkpoint. Changes nothing on either side.
 */
extern void columns_inspect(Sync *sync);

/*
 * With on_new_column => 'add', lets NULL into the columns that the source has lost. Returns whether
 * it has altered any.
 */
extern bool columns_release_lost(Sync *sync);

/* The part of checkpoint_record_ends() that records the columns. */
extern void columns_record(Sync *sync);

/*
 * In source_caveats.c: notes columns whose real values the job does not get, and reads that wait.
 */
extern void source_caveats_inspect(Sync *sync);

/* In row_security.c: */

/* Sets sync->policies, and notes what they may hide. */
extern void row_security_inspect(Sync *sync);

/* Raises if the rows that are about to be removed may only be hidden by new policies. */
extern void row_security_guard(Sync *sync, bool removes_rows);

/* In neighbours.c: */

/* Returns checkpoint_jobs_loading() for the target's table, which exists. */
extern TextResult *neighbours_list_sharers(Sync *sync);

/* Notes other jobs that load the same table. */
extern void neighbours_note_sharers(Sync *sync);

/* For check_job: notes what removing rows would do to the tables that refer to the target. */
extern void neighbours_note_referrers(Sync *sync);

/* Call before removing rows. Raises if that would take rows from another job's copy for good. */
extern void neighbours_guard(Sync *sync);

/*
 * Call after changing a column that a foreign key follows by ON UPDATE. If another row has taken
 * the old value, the cascade has changed rows that were right, so their jobs are told to compare.
 */
#define CASCADE_GAP "a foreign key's ON UPDATE action has changed rows, which the next run compares"
extern void neighbours_note_cascade(Sync *sync);

/* An error context callback for removing rows. It gives a foreign key's error a hint. */
extern void neighbours_explain(void *argument);

/*
 * In inheritance.c: leaves the rows of the source's children out, if they are other jobs' to load.
 */
extern void inheritance_settle(Sync *sync);

/* In shard.c: */

/* Has the target keep to the job's rows, under the name that they have there now. */
extern void shard_open(Sync *sync);

/* Whether the job's shard has another name than its last run gave its rows. */
extern bool shard_has_changed(const Sync *sync);

/* Gives the job's rows its present name, in the open transaction. Call once the target is ready. */
extern void shard_claim_rows(Sync *sync);

/* Whether a row of checkpoint_jobs_loading() is a job that loads another shard. */
extern bool shard_is_apart(const Sync *sync, const TextResult *loaders, int row);

/* In check_rights.c: notes, for check_job, each write that the target would not allow. */
extern void check_target_rights(Sync *sync);

/* In guard.c: */

/* Raises if the run would be too small or too large. Sets the run's rows_expected. */
extern void guard_size(Sync *sync, const List *passes);

/* Raises if the rows that a distrusted capture has missed are too many. */
extern void guard_compared_size(Sync *sync, int64 rows);

/* Raises if a replace must not empty its target. */
extern void guard_replace(Sync *sync);

/* Call before each batch that changes rows. Runs before_sql if it is due, and notes the rows. */
extern void guard_before_rows(Sync *sync);

/* Notes in the checkpoint that the run has changed rows, so that after_sql is due. */
extern void guard_note_rows(Sync *sync);

/* Call after the last pass. Runs after_sql if this run, or one that was cut short, had rows. */
extern void guard_after_rows(Sync *sync);

#endif
