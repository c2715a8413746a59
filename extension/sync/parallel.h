/*
 * Parallel writers, for a first load into this database. The run's process is their leader:
 *
 *     1. It plans each table's load in key order, cuts that into ranges, and commits the plan.
 *     2. Each writer takes one range after another. It opens the job for itself, and commits each
 *        batch together with how far that range has got.
 *     3. Once all writers have exited, the leader opens the jobs again, and resumes the load.
 *
 * A writer only inserts. It stops at whatever needs more, such as a bad row or a conflict, and
 * leaves the rest of its range to step 3. With any capture but full, that step also reads what has
 * changed meanwhile. For a mirror it does so in one snapshot.
 */
#ifndef TIDEMARK_SYNC_PARALLEL_H
#define TIDEMARK_SYNC_PARALLEL_H

#include "port/atomics.h"

#include "sync/context.h"

/* One range of one job's load. */
typedef struct Assignment
{
	char job_name[MAX_JOB_NAME_BYTES + 1];
	int version;
	int range;
	int64 rows; /* an estimate */
} Assignment;

/* The shared memory of a load. The leader's session settings follow the assignments. */
typedef struct ParallelLoad
{
	int64 run_id;
	int64 began;
	bool force;
	Facts facts;              /* of the leader's source; only what facts_may_lag() reads */
	pg_atomic_uint32 next;    /* the first assignment that no writer has taken */
	pg_atomic_uint32 written; /* how many the writers have finished */
	uint32 count;
	Assignment assignments[FLEXIBLE_ARRAY_MEMBER];
} ParallelLoad;

/* Returns names and values in turn, each ended by a NUL. An empty name ends them. */
static inline char *
parallel_settings(ParallelLoad *load)
{
	return (char *) &load->assignments[load->count];
}

/* Whether writers may be able to help a sync that has been prepared. */
extern bool parallel_is_due(Sync *sync);

/* Steps 1 and 2, for a List of such syncs, which may be empty. They are of no use afterwards. */
extern void parallel_load(Run *run, const List *syncs);

/* In parallel_writer.c: a writer's whole life. complete_job is called before each job is opened. */
extern void parallel_write(void (*complete_job)(Run *run));

#endif
