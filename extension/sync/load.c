/* The run loop: a pass's rows flow to the target, and each batch commits with the checkpoint. */
#include "postgres.h"

#include "base/memory.h"
#include "sync/conflict.h"
#include "sync/deferral.h"
#include "sync/streams.h"

/*
 * Reads the next batch. Where the pass allows, it waits for the source in a transaction of its own,
 * which jobs that read this database need not hold their checkpoints back for.
 */
static Batch *
read_batch(Reader *reader, const Applier *applier)
{
	Batch *batch;

	if (applier->pass->one_commit || applier->pass->reader || applier->held)
		return reader_next(reader, apply_limit(applier));
	xact_declare_passive();
	batch = reader_next(reader, apply_limit(applier));
	xact_commit();
	return batch;
}

/* Reads and writes one pass. Rows that are still held at its end go on to the next. */
static void
run_pass(Applier *applier, Pass *pass, const Pass *next)
{
	Sync *sync = applier->sync;
	Streams *streams = streams_open(sync, pass);
	MemoryContext memory = memory_create("tidemark batch");
	MemoryContext outer = MemoryContextSwitchTo(memory);

	/* Reading the source commits, which an ad hoc run must not. */
	Assert(pass->reader || !run_is_adhoc(sync->run));
	applier->pass = pass;
	do
	{
		Reader *reader = streams_take_turn(streams);
		Batch *batch = read_batch(reader, applier);

		apply_batch(applier, reader, batch);
		if (pass->note_rows)
			pass->note_rows(sync->capture, reader, batch);
		streams_advance(streams, batch);
		if (streams_finished(streams) && pass->complete)
			pass->complete(sync->capture, pass);
		if (streams_finished(streams))
			conflict_resolve(applier, next);
		if (!applier->held && (streams_finished(streams) || !pass->one_commit))
		{
			apply_flush(applier);
			sync_commit(sync);
		}
		else
			sync_report_progress(sync);
		MemoryContextReset(memory);
	} while (!streams_finished(streams));

	MemoryContextSwitchTo(outer);
	MemoryContextDelete(memory);
}

void
sync_run_passes(Sync *sync, const List *passes)
{
	Applier applier = {0};

	for (int i = 0; i < list_length(passes); i++)
	{
		Pass *pass = list_nth(passes, i);

		if (!applier.held && sync->lacks_key && !target_is_empty(sync->target))
			deferral_build_keys(sync);
		if (!applier.held)
			applier = apply_begin(sync, pass);
		run_pass(&applier, pass, i + 1 < list_length(passes) ? list_nth(passes, i + 1) : NULL);
	}
}

void
sync_run_pass(Sync *sync, Pass *pass)
{
	sync_run_passes(sync, list_make1(pass));
}
