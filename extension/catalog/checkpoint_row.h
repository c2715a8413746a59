/* The rows of sync_checkpoint. What is in their state is the business of sync/checkpoint.c. */
#ifndef TIDEMARK_CATALOG_CHECKPOINT_H
#define TIDEMARK_CATALOG_CHECKPOINT_H

#include "base/list.h"
#include "base/text_result.h"
#include "catalog/job.h"

/* One row. Each value is in the text form of its column, or NULL. */
typedef struct CheckpointRow
{
	const char *key;
	Oid owner;
	int64 generation; /* rises with each change; 0 if there is no row */
	char *watermark;
	List *tie_breakers;
	char *settled;
	char *watermark_time;
	char *held_by;
	char *held_since;
	char *assumption;
	char *state;
} CheckpointRow;

/* Reads the owner, the generation, the position and the state. Checks no rights. */
extern CheckpointRow checkpoint_row_fetch(const char *key);

/* Writes the row. The caller holds the checkpoint's lock. */
extern void checkpoint_row_store(const CheckpointRow *row);

/*
 * For parallel writers: lock the row until the commit, and store just its state as the next
 * generation.
 */
extern void checkpoint_row_lock(const char *key);
extern void checkpoint_row_store_state(const CheckpointRow *row);

/* The columns of what checkpoint_rows_writing() returns. */
enum
{
	WRITER_JOB_KEY,
	WRITER_JOB_GENERATION,
	WRITER_JOB_SETTLED,
	WRITER_JOB_SCHEMA,
	WRITER_JOB_TABLE,
	WRITER_JOB_WATERMARK, /* the target column that it goes to */
	WRITER_JOB_COLUMNS
};

/* Lists the other checkpoints whose jobs write to a table of one of these folded names. */
extern TextResult *checkpoint_rows_writing(const char *key, const char *connection,
                                           const char *database, const List *tables);

/* A job that has loaded the same table and shard under another checkpoint, or NULL. */
extern char *checkpoint_job_sharing_target(const char *key);

/* The columns of what checkpoint_jobs_loading() returns. */
enum
{
	LOADER_NAME,
	LOADER_KEY,
	LOADER_APPENDS,
	LOADER_KEEPS_ROWS, /* its copy keeps rows that its source has deleted */
	LOADER_INCREMENTAL,
	LOADER_MAY_HAVE_SHARD, /* it has computed columns, and has never run */
	LOADER_SHARD_COLUMNS,
	LOADER_SHARD_VALUES
};

/*
 * Lists the jobs with another checkpoint that load a table in this job's target database. A job
 * that has never run is known only by the spelling of its target_table.
 */
extern TextResult *checkpoint_jobs_loading(const Job *job, const char *database, const char *schema,
                                           const char *table);

/* Read, add to and clear the column gaps. It keeps the first nine, and the latest. */
extern List *checkpoint_gaps(const char *key);
extern void checkpoint_gap_add(const char *key, const char *gap);
extern bool checkpoint_gap_remove(const char *key, const char *gap); /* whether it was there */
extern void checkpoint_gaps_clear(const char *key);

#endif
