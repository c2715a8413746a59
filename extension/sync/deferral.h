/*
 * defer_indexes: a first load into an empty table drops its indexes and foreign keys, and builds
 * them after the rows, which is several times as fast.
 *
 *     1. Store their definitions in tidemark.deferred_index, and drop them. In this database
 *        that is one commit. For a remote target the definitions commit first.
 *     2. Load. Build the indexes that rows are found by, as soon as a row must be looked for.
 *     3. At the end of the run, build the other indexes and then the foreign keys.
 *
 * A definition is deleted only once its table is seen to have the index. So whatever cuts a load
 * short, the next run or drop_job builds what is missing.
 */
#ifndef TIDEMARK_SYNC_DEFERRAL_H
#define TIDEMARK_SYNC_DEFERRAL_H

#include "sync/context.h"

/* In deferral_drop.c: */

/* Whether step 1 has anything to do for a sync that has been prepared. */
extern bool deferral_is_due(Sync *sync);

/* Step 1, for a List of such syncs. It commits, and they must be opened again afterwards. */
extern void deferral_drop(const List *syncs);

/* For check_job: notes if defer_indexes can have no effect. */
extern void deferral_inspect(Sync *sync);

/* In deferral_build.c: */

/* Call after describing the target. Gives it back a key that is deferred, and sets lacks_key. */
extern void deferral_recall(Sync *sync);

/* Step 2. It commits if it has built anything. */
extern void deferral_build_keys(Sync *sync);

/*
 * Step 3, for the run's job and its members. Each commits by itself, so call them after the rows
 * have.
 */
extern void deferral_build_indexes(Run *run);
extern void deferral_build_foreign_keys(Run *run);

/* Builds all that a job or its mirror has deferred, before the job is dropped. */
extern void deferral_give_back(Job *job);

#endif
