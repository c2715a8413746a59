/* Where a job's rows go: a table in this database (local.c) or on another server (remote.c). */
#ifndef TIDEMARK_TARGET_H
#define TIDEMARK_TARGET_H

#include "catalog/checkpoint_row.h"
#include "catalog/job.h"
#include "dialect/write.h"
#include "rows/batch.h"
#include "rows/counts.h"
#include "session/cache.h"

typedef struct Target Target;

typedef struct TargetRoutines
{
	/* Writes the whole batch in the open transaction. After an error, undo it with xact_try(). */
	void (*write)(Target *target, Write *write, Batch *batch, RunCounts *counts);

	/*
	 * Runs a statement in that transaction; changes says that it writes. An error ends the attempt.
	 */
	TextResult *(*run)(Target *target, const Statement *statement, bool changes);

	/* Optional. Undoes a write that has failed, if that has been put off. */
	void (*recover)(Target *target);

	/* As target_try(). */
	bool (*try_all)(Target *target, bool (*work)(void *), void *argument);

	/* Runs SQL in that transaction. After an error, undo it with xact_try(). */
	void (*run_or_undo)(Target *target, const char *sql);

	/* A local target has none of these. See target_store() and so on. */
	void (*store)(Target *target, const CheckpointRow *row);
	void (*commit)(Target *target);
	void (*join)(Target *target, Target *first);
} TargetRoutines;

#define NO_CHECKPOINT_ROW (-1)

struct Target
{
	const TargetRoutines *routines;
	Session *session;
	const Dialect *dialect;
	TableName *name;
	TableInfo *table; /* NULL until the table exists */
	char *database;   /* remembered by target_database() */
	Shard shard;      /* the job's own rows, if it shares the table; the sync sets this */
	bool skips_triggers;

	/* Of a remote target that holds its own checkpoint; the key is NULL for any other. */
	const char *checkpoint_key;
	int64 generation; /* of its row as last fetched or stored, or NO_CHECKPOINT_ROW */
};

extern const TargetRoutines local_target_routines;

/* Checks the target's settings. Contacts no server. The second leaves out the table. */
extern void target_validate(const Job *job);
extern void target_validate_server(const Job *job);

/* Connects, and describes the table if it exists. Changes nothing. */
extern Target *target_open(const Job *job, SessionCache *sessions);

/* From now on, neither reads nor changes the rows of tables that inherit from the target. */
extern void target_leave_out_children(Target *target);

/* Each describes the table again afterwards. On a remote target, the first also commits. */
extern void target_create(Target *target, const NewTable *table);
extern void target_add_columns(Target *target, const NewTable *added);

/* Gives all rows of a shard, whose values may be NULL, the values of another. Returns how many. */
extern int64 target_move_shard(Target *target, Shard from, Shard to);

/* The next three keep to the target's shard. The first returns how many rows it deleted. */
extern int64 target_delete_all(Target *target);

/* Whether the table has no row that the session can see. */
extern bool target_is_empty(Target *target);

/* The same, from inside the transaction that is to write, which waits for any earlier one. */
extern bool target_starts_empty(Target *target);

/* What the database calls itself, as in Facts.database. */
extern char *target_database(Target *target);

/* Each runs in the open transaction: a query, a statement that writes, and a user's statements. */
extern TextResult *target_fetch(Target *target, const Statement *statement);
extern TextResult *target_change(Target *target, const Statement *statement);
extern void target_execute(Target *target, const char *sql);

/* Returns the session, fit for streaming the target's rows in the open transaction. */
extern Session *target_session_for_reading(Target *target);

/* Calls work, and undoes all that it wrote unless it returns true. Calls cannot nest. */
extern bool target_try(Target *target, bool (*work)(void *), void *argument);

/* Runs SQL that writes, and returns NULL. If it fails for good, undoes it and returns why. */
extern ErrorData *target_try_sql(Target *target, const char *sql);

/* Writes the checkpoint's new row in the transaction of a target that holds its own. */
extern void target_store(Target *target, const CheckpointRow *row);

/* Commits a remote target's transaction. */
extern void target_commit(Target *target);

/* From now on, the target writes in the same transactions as the first, whose session it has. */
extern void target_join(Target *target, Target *first);

/* Whether the schema that the target's name has exists. One with no schema counts as having it. */
extern bool target_has_schema(Target *target);
extern void target_create_schema(Target *target);

/* For the routines: runs the statements that take write->batch into the table, and lists them. */
extern List *target_run_steps(Target *target, Write *write, int64 rows, RunCounts *counts);

/* For the routines: skips triggers until the remote transaction or the GUC nest level ends. */
extern void target_skip_triggers(Target *target);

/* For the routines: raises that a column has changed its type, and would misread its fields. */
extern void target_refuse_changed_column(const Column *column);

/*
 * In sift.c: returns a local upsert's batch without most rows that it would leave alone. Call as
 * copy_batch().
 */
extern Batch *sift_batch(const Write *write, Batch *batch);

/* In copy.c: */

/* Whether copy_batch() can do this write. */
extern bool copy_can_take(const Write *write);

/* Call between values_pin() and values_unpin(). Returns the number of rows. */
extern int64 copy_batch(const Write *write, Batch *batch);

#endif
