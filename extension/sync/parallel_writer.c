/* One writer of a parallel load. An error ends its process, and the leader loads the rest. */
#include "postgres.h"

#include "storage/dsm.h"
#include "tcop/tcopprot.h"
#include "utils/backend_status.h"
#include "utils/guc.h"

#include "base/memory.h"
#include "bgworker/launch.h"
#include "run/record.h"
#include "sync/parallel.h"
#include "sync/store.h"
#include "text/array.h"

/* Whether this process has made the same plan as the leader, whose plan the checkpoint records. */
static bool
agrees_with_leader(Sync *sync, const ParallelLoad *load, const Assignment *assignment)
{
	const CaptureState *state = sync->capture->state;
	const TargetRecord *leaders = &sync->loaded;
	const TargetRecord *ours = &sync->checkpoint->target;

	if (state->phase != PHASE_LOADING || state->untrusted ||
	    assignment->range >= state->load.nranges || !sync->target->table || sync->plan->lacking ||
	    facts_may_lag(&sync->source->facts, &load->facts))
		return false;
	columns_record(sync);
	return text_equal(ours->table_id, leaders->table_id) &&
	       texts_equal(ours->columns, leaders->columns) &&
	       texts_equal(ours->sources, leaders->sources);
}

/* Moves the range past a batch, in the checkpoint that the other writers are moving too. */
static void
advance_range(const Sync *sync, int range, List *key)
{
	const char *name = sync->job->checkpoint_key;
	Checkpoint *checkpoint;
	CheckpointRow row;

	checkpoint_row_lock(name);
	checkpoint = checkpoint_decode(checkpoint_row_fetch(name));
	checkpoint->capture->load.ranges[range].after = key;
	checkpoint->capture->source.counter =
	    Max(checkpoint->capture->source.counter, sync->source->facts.counter);
	checkpoint->has_rows = checkpoint->after_sql_due = true;
	row = checkpoint_encode(checkpoint);
	checkpoint_row_store_state(&row);
}

static void
write_range(Sync *sync, int range)
{
	Capture *capture = sync->capture;
	const KeyRange *keys = &capture->state->load.ranges[range];
	Pass *pass = capture_load_by_key(capture, capture->routines->load_condition
	                                              ? capture->routines->load_condition(capture)
	                                              : NULL);
	Applier applier = {sync, pass, .rows_are_new = true};
	Run *run = sync->run;
	Reader *reader;

	pass->range.key_after = keys->after;
	pass->range.key_through = keys->through;
	reader = reader_open(sync->source, &pass->range, pass->order);
	MemoryContextSwitchTo(memory_create("tidemark batch"));
	while (!reader_finished(reader))
	{
		Batch *batch;

		xact_commit();
		xact_declare_passive();
		batch = reader_next(reader, apply_limit(&applier));
		xact_commit();
		if (batch->count == 0)
			continue;
		run->counts = (RunCounts){.read = batch->count};
		store_new_rows(&applier, batch);
		applier.written_bytes += batch->bytes;
		advance_range(sync, range, reader_last_values(reader));
		record_add_counts(run->id, run->counts);
		MemoryContextReset(CurrentMemoryContext);
	}
}

/* Does one assignment, in the current memory context. */
static void
serve(ParallelLoad *load, const Assignment *assignment, SessionCache *sessions,
      void (*complete_job)(Run *run))
{
	MemoryContext memory = CurrentMemoryContext;
	Run run = {load->run_id, .force = load->force, load->began, .memory = memory, sessions};

	xact_enter(XACT_WORKER);
	run.job = job_find(assignment->job_name);
	if (run.job && run.job->version == assignment->version)
	{
		Sync *sync;

		job_use_settings(run.job);
		complete_job(&run);
		sync = sync_open(&run);
		if (agrees_with_leader(sync, load, assignment))
		{
			write_range(sync, assignment->range);
			pg_atomic_fetch_add_u32(&load->written, 1);
		}
	}
	MemoryContextSwitchTo(memory);
	xact_leave();
	session_cache_release_all(sessions);
}

static void
adopt_settings(const char *name)
{
	while (*name)
	{
		const char *value = name + strlen(name) + 1;

		SetConfigOption(name, value, PGC_USERSET, PGC_S_CLIENT);
		name = value + strlen(value) + 1;
	}
}

void
parallel_write(void (*complete_job)(Run *run))
{
	dsm_segment *segment = dsm_attach((dsm_handle) worker_begin());
	ParallelLoad *load = segment ? dsm_segment_address(segment) : NULL;
	SessionCache *sessions = session_cache_create();
	MemoryContext memory = memory_create("tidemark assignment");
	uint32 next;

	if (!load)
		return;
	debug_query_string = psprintf("tidemark run " INT64_FORMAT, load->run_id);
	pgstat_report_activity(STATE_RUNNING, debug_query_string);
	adopt_settings(parallel_settings(load));
	MemoryContextSwitchTo(memory);
	while ((next = pg_atomic_fetch_add_u32(&load->next, 1)) < load->count)
	{
		serve(load, &load->assignments[next], sessions, complete_job);
		MemoryContextReset(memory);
	}
}
