/* The leader of a parallel load. */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/dsm.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "utils/guc_tables.h"
#include "utils/wait_event.h"

#include "base/memory.h"
#include "bgworker/launch.h"
#include "catalog/rejected_row.h"
#include "compat.h"
#include "run/record.h"
#include "session/describe.h"
#include "sync/deferral.h"
#include "sync/group.h"
#include "sync/parallel.h"
#include "sync/streams.h"

#define PROGRESS_MS 500

/* The writers of the load that this process leads. */
static List *writers = NIL; /* of BackgroundWorkerHandle, in TopMemoryContext */

/* Whether the load has begun and has more to do, or is about to fill an empty table. */
static bool
is_first_load(Sync *sync)
{
	Phase phase = sync->capture->state->phase;

	return phase == PHASE_LOADING || (phase == PHASE_BEGINNING && !sync->checkpoint->has_rows &&
	                                  target_is_empty(sync->target));
}

/*
 * before_sql must commit with the first rows, a capture that hashes its rows must see them all, and
 * a mirror that is in step must show a new table together with the changes of the others. A member
 * that finds no changes could not catch up with the snapshot that ends its mirror's load.
 */
bool
parallel_is_due(Sync *sync)
{
	const RowIdentity *identity = &sync->plan->identity;

	if (capture_parallelism(sync->capture) == 1 || sync->target->session->connection ||
	    xact_mode() == XACT_CALLER)
		return false;
	foreach_ptr (Sync, member, sync->group ? sync->group->syncs : NIL)
		if (member->checkpoint->is_in_step)
			return false;
	return streams_keep_keys_apart(sync) &&
	       !(sync->group && !sync->capture->routines->incremental) &&
	       (identity->mode == MODE_UPSERT || identity->mode == MODE_APPEND) &&
	       !job_text(sync->job, "before_sql") && !sync->capture->routines->forget_rows &&
	       !sync->capture->state->untrusted && is_first_load(sync) &&
	       reject_rows_count(sync->job->name) == 0;
}

/* Whether a writer can insert the pass's rows unseen: each is new, or the target refuses it. */
static bool
can_only_insert(Sync *sync, const Pass *pass)
{
	const RowIdentity *identity = &sync->plan->identity;

	if (pass->scope != SCOPE_BY_KEY || pass->action != ACTION_LOAD)
		return false;
	if (identity->mode == MODE_APPEND || target_is_empty(sync->target))
		return true;
	deferral_build_keys(sync);
	return table_is_unique(sync->target->table, identity->key);
}

/*
 * Whether one of these foreign keys makes the sync's rows wait for others that the run loads.
 * Writers keep no order between ranges or tables.
 */
static bool
waits_for_parents(const Sync *sync, const List *foreign_keys)
{
	const char *id = sync->target->table->id;

	if (job_is(sync->job, "target_triggers", "skip"))
		return false;
	foreach_ptr (ForeignKey, key, foreign_keys)
		if (strcmp(key->child_id, id) == 0 &&
		    (strcmp(key->parent_id, id) == 0 ||
		     (sync->group && group_find(sync->group, key->parent_id))))
			return true;
	return false;
}

/* Step 1 for one sync. Appends an Assignment for each of its ranges. */
static List *
assign_ranges(List *assignments, Sync *sync)
{
	Capture *capture = sync->capture;
	KeyLoad *load = &capture->state->load;
	List *passes = capture->routines->plan_passes(capture);

	guard_size(sync, passes);
	if (!passes || !can_only_insert(sync, linitial(passes)))
		return assignments;
	if (load->nranges == 0)
		load->ranges =
		    streams_split(sync->source, load->after, capture_parallelism(capture), &load->nranges);
	if (sync->group)
		group_commit_member(sync);
	else
		sync_commit(sync);
	for (int i = 0; i < load->nranges; i++)
	{
		Assignment *assignment = palloc(sizeof(Assignment));

		*assignment = (Assignment){
		    .version = sync->job->version, i, sync->source->table->rows / load->nranges};
		strlcpy(assignment->job_name, sync->job->name, sizeof(assignment->job_name));
		if (!load->ranges[i].done)
			assignments = lappend(assignments, assignment);
	}
	return assignments;
}

static int
largest_first(const ListCell *a, const ListCell *b)
{
	int64 first = ((const Assignment *) lfirst(a))->rows;
	int64 second = ((const Assignment *) lfirst(b))->rows;

	return (first < second) - (first > second);
}

/* Returns what the session has set that a policy, a default or a trigger may read. */
static StringInfo
session_settings(void)
{
	StringInfo settings = makeStringInfo();
	int count;
	struct config_generic **variables = get_guc_variables(&count);

	for (int i = 0; i < count; i++)
	{
		const struct config_generic *variable = variables[i];

		if ((strchr(variable->name, '.') || strcmp(variable->name, "TimeZone") == 0) &&
		    variable->context == PGC_USERSET && variable->source >= PGC_S_CLIENT)
			appendStringInfo(settings, "%s%c%s%c", variable->name, '\0',
			                 GetConfigOption(variable->name, false, false), '\0');
	}
	return settings;
}

static dsm_segment *
share(Run *run, const List *assignments, Facts facts)
{
	StringInfo settings = session_settings();
	dsm_segment *segment = dsm_create(
	    sizeof(ParallelLoad) + sizeof(Assignment) * list_length(assignments) + settings->len + 1,
	    0);
	ParallelLoad *load = dsm_segment_address(segment);

	*load = (ParallelLoad){run_record_id(run),
	                       run->began,
	                       run->force,
	                       {.standby = facts.standby, .applied = facts.applied},
	                       .count = list_length(assignments)};
	pg_atomic_init_u32(&load->next, 0);
	pg_atomic_init_u32(&load->written, 0);
	foreach_ptr (Assignment, assignment, assignments)
		load->assignments[foreach_current_index(assignment)] = *assignment;
	memcpy(parallel_settings(load), settings->data, settings->len + 1);
	dsm_pin_mapping(segment);
	return segment;
}

/* The last free process is left to pg_cron's ticks, to alerts and to other jobs. */
static void
launch_writers(Run *run, dsm_segment *segment, int wanted)
{
	WorkerSpec spec = {"tidemark writer", "tidemark_writer_main", .role = run->job->owner,
	                   dsm_segment_handle(segment)};
	bool may_start = !worker_try_role(run->job->owner, run->job->name);
	int spare = may_start ? worker_free_processes() - 1 : 0;

	while (list_length(writers) < Min(wanted, spare))
	{
		BackgroundWorkerHandle *handle = worker_launch(&spec, TopMemoryContext);
		MemoryContext outer;

		if (!handle)
			break;
		outer = MemoryContextSwitchTo(TopMemoryContext);
		writers = lappend(writers, handle);
		MemoryContextSwitchTo(outer);
	}
	if (list_length(writers) < wanted)
		run_warn(run,
		         psprintf("only %d of %d parallel writers could be started", list_length(writers),
		                  wanted),
		         may_start ? "Raise max_worker_processes, or lower parallelism."
		                   : "The job's owner needs LOGIN, and CONNECT on this database.");
}

static bool
is_any_writer_alive(void)
{
	foreach_ptr (BackgroundWorkerHandle, handle, writers)
		if (worker_is_alive(handle))
			return true;
	return false;
}

static void
await_writers(Run *run)
{
	MemoryContext memory = memory_create("tidemark writers");
	MemoryContext outer = MemoryContextSwitchTo(memory);

	while (is_any_writer_alive())
	{
		xact_commit();
		xact_declare_passive();
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, PROGRESS_MS,
		                 PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
		record_fetch_counts(run);
		run_report_progress(run);
		MemoryContextReset(memory);
	}
	MemoryContextSwitchTo(outer);
	MemoryContextDelete(memory);
	xact_commit();
	record_fetch_counts(run);
}

static void
warn_of_ranges_left(Run *run, ParallelLoad *load)
{
	uint32 left = load->count - pg_atomic_read_u32(&load->written);

	if (writers && left > 0)
		run_warn(
		    run,
		    psprintf("parallel writers left %u of %u ranges for the run's own process to finish",
		             left, load->count),
		    "No row is lost. If a writer met an error, the server's log has it.");
}

/* No writer may outlive the leader's lock on the checkpoint, so this also runs at its exit. */
static void
end_writers(int code, Datum segment)
{
	HOLD_INTERRUPTS();
	foreach_ptr (BackgroundWorkerHandle, handle, writers)
		TerminateBackgroundWorker(handle);
	foreach_ptr (BackgroundWorkerHandle, handle, writers)
		(void) WaitForBackgroundWorkerShutdown(handle);
	list_free_deep(writers);
	writers = NIL;
	dsm_detach((dsm_segment *) DatumGetPointer(segment));
	RESUME_INTERRUPTS();
}

static void
lead_writers(Run *run, dsm_segment *segment, int wanted)
{
	PG_ENSURE_ERROR_CLEANUP(end_writers, PointerGetDatum(segment));
	{
		launch_writers(run, segment, wanted);
		await_writers(run);
		warn_of_ranges_left(run, dsm_segment_address(segment));
	}
	PG_END_ENSURE_ERROR_CLEANUP(end_writers, PointerGetDatum(segment));
	end_writers(0, PointerGetDatum(segment));
}

void
parallel_load(Run *run, const List *syncs)
{
	List *foreign_keys =
	    syncs ? describe_foreign_keys(((Sync *) linitial(syncs))->target->session) : NIL;
	List *assignments = NIL;
	int64 rows = 0;
	dsm_segment *segment;

	foreach_ptr (Sync, sync, syncs)
		if (!waits_for_parents(sync, foreign_keys))
			assignments = assign_ranges(assignments, sync);
	if (list_length(assignments) < 2)
		return;
	list_sort(assignments, largest_first);
	foreach_ptr (Assignment, assignment, assignments)
		rows += assignment->rows;
	run->rows_expected = rows > 0 ? rows : -1;
	(void) run_record_id(run);
	run_commit(run);

	/* The writers may need all the logins that the source allows. */
	session_cache_empty(run->sessions);
	segment = share(run, assignments, ((Sync *) linitial(syncs))->source->facts);
	lead_writers(run, segment, Min(job_int(run->job, "parallelism", 1), list_length(assignments)));
}
