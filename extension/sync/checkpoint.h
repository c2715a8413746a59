/* All that a job carries from run to run, and how it is kept in the checkpoint's row. */
#ifndef TIDEMARK_CHECKPOINT_H
#define TIDEMARK_CHECKPOINT_H

#include "catalog/checkpoint_row.h"
#include "source/source.h"

/* What the position is a position in. */
typedef struct SourceFit
{
	char *connection;
	char *table;
	List *origins;
	char *watermark;
	MarkKind kind;
	List *ties;
	uint64 conditions; /* a hash of the query and the filter */
	char *database;
	char *fork;
	char *doubt; /* here so that a change in it is written, and shows in status */
	int64 counter;
} SourceFit;

/* Where the rows went. Jobs that read that table look here. */
typedef struct TargetFit
{
	char *connection;
	char *database;
	char *schema;
	char *table;
	char *watermark;
	List *columns;
} TargetFit;

/* Rows that no position tracks, and so are compared from run to run. */
typedef struct Watch
{
	Digest digest;
	Ticks next_check;
	bool warned;
} Watch;

/* What is left of one part of a load, in values of the source's key. NIL is no limit. */
typedef struct KeyRange
{
	List *after;
	List *through;
	bool done;
} KeyRange;

typedef struct Checkpoint
{
	CheckpointRow row;
	char *edit; /* marks the last set_checkpoint or reset_checkpoint */
	SourceFit source;
	TargetFit target;

	bool is_mirror; /* a remote target was given this state too */
	bool started;
	bool has_rows;   /* the target got some */
	bool unfinished; /* a run has loaded rows, and has not got as far as after_sql */
	Position start;
	Position read; /* the one that users see */
	Progress progress;

	/* A first load goes in the order of the source's key, up to what was the highest position. */
	bool loading;
	Position load_through;
	List *load_key; /* the names of its columns */
	List *load_after;
	KeyRange *load_ranges; /* these take the place of load_after, once the load has been split */
	int nload_ranges;
	int64 loaded_by; /* with no watermark: Run.began of the last run that loaded all rows */

	Position group; /* the rows with this watermark, up to this position, had this digest */
	Digest group_digest;
	Watch unstamped;
	Watch future;

	bool unfilled;         /* rows below the checkpoint lack the value of a new column */
	int64 deletes_checked; /* when, if delete_check_interval is set */
} Checkpoint;

extern Checkpoint *checkpoint_decode(CheckpointRow row);

/* Forgets everything but the row and the last edit. */
extern void checkpoint_clear(Checkpoint *checkpoint);

/* The row that set_checkpoint or reset_checkpoint leaves, with no position yet. */
extern CheckpointRow checkpoint_edit(CheckpointRow row, char *mark, bool resets);

/* What a new position does not settle: hooks that are owed, and rows that have no position. */
extern void checkpoint_keep_unpositioned(Checkpoint *edited, const Checkpoint *before);

/* Whether no run has taken up its last edit. */
static inline bool
checkpoint_is_edited(const Checkpoint *checkpoint)
{
	return checkpoint->edit && !checkpoint->source.database;
}

extern void checkpoint_end_load(Checkpoint *checkpoint);

/* As its row is to be. */
extern CheckpointRow checkpoint_encode(Checkpoint *checkpoint, const Policy *policy);

#endif
