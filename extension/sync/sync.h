/*
 * A sync: the kind of job that keeps a table in step with its source.
 *
 * It keeps all of its state in the Sync. So a caller may have several open, and take each through
 * one step before any takes the next, as group.c does:
 *
 *     sync_open           connects, plans, and reads the checkpoint; changes nothing
 *     sync_prepare        gives the target the table or the columns that it lacks
 *     sync_get_ahead      before a first load, defers indexes and starts parallel writers
 *     sync_load           writes the rows that the capture finds
 *     sync_mend           compares all rows, if the capture may have missed some
 *     sync_delete         removes the rows that the source no longer has
 *     sync_seek_returned  loads rows that were removed, and are back unseen by the capture
 *     sync_close          runs after_sql, commits, and hands the sessions back to the run
 *
 * Each batch commits together with the checkpoint, so a sync may be cut short anywhere.
 */
#ifndef TIDEMARK_SYNC_SYNC_H
#define TIDEMARK_SYNC_SYNC_H

#include "run/run.h"

typedef struct Sync Sync;

/* Raises if the checkpoint does not fit the job. The target table may still be missing. */
extern Sync *sync_open(Run *run);

/* Returns whether it has altered a table that was there, or given its rows a new shard. */
extern bool sync_prepare(Sync *sync);

/*
 * Does what speeds up the first loads among these prepared syncs: defers their indexes, and has
 * parallel writers load their rows. If it returns true, it has committed and released the
 * sessions, and the caller must open the syncs again. They then go on as after a run that was cut
 * short.
 */
extern bool sync_get_ahead(Run *run, const List *syncs);

extern void sync_load(Sync *sync);
extern void sync_mend(Sync *sync);
extern void sync_delete(Sync *sync);
extern void sync_seek_returned(Sync *sync);

/* The part of sync_close() that comes before its commit. */
extern void sync_finish(Sync *sync);

/* After an error, leave this out: the run takes its sessions back itself. */
extern void sync_close(Sync *sync);

/* Raises if the run has a remote target, and is inside its caller's transaction. */
extern void sync_check_can_commit(const Run *run);

/* Adds the findings of check_job to the run of an open sync. */
extern void sync_inspect(Sync *sync);

/* These are a JobKind's functions. sync_execute() takes one sync through all steps. */
extern void sync_validate(const Job *job);
extern void sync_execute(Run *run);
extern void sync_check(Run *run);

#endif
