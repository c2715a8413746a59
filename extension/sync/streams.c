/*
 * A first or full load may be split into ranges of the source's key, each read over a connection of
 * its own. Every connector reads ahead while the run waits for another, so a slow source or link
 * works on all ranges at once. One process writes them all, so this suits any target. parallel.h
 * has writers of their own for the same ranges.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "sync/streams.h"

typedef struct Stream
{
	Source *source;
	Reader *reader; /* NULL between two ranges */
	KeyRange *keys;
	MemoryContext memory; /* for the key that it has reached */
} Stream;

struct Streams
{
	Sync *sync;
	Pass *pass;
	MemoryContext memory;
	KeyRange *ranges;
	int nranges;
	int next_range;
	List *active; /* of Stream; the last one has the turn */
};

/*
 * Ranges are read at different moments. A job's key that is not the source's could move between
 * them, and be read twice. Rows that share a key must also keep their order.
 */
bool
streams_keep_keys_apart(const Sync *sync)
{
	const RowIdentity *identity = &sync->plan->identity;
	const List *key = sync->source->table->key;

	return key && !identity_last_wins(identity) &&
	       (identity->mode == MODE_APPEND || !list_difference_ptr(key, identity->source_key));
}

/*
 * Whether the pass may be split. A statement on this database runs to its end before the next
 * begins, so nothing would overlap. A single commit is to show a single snapshot.
 */
static bool
can_split(const Sync *sync, const Pass *pass)
{
	return sync->source->session->connection && !sync->source->session->snapshot &&
	       streams_keep_keys_apart(sync) && !pass->one_commit;
}

/* How many streams to read the pass with. Warns if a first load cannot use its parallelism. */
static int
wanted_streams(Sync *sync, const Pass *pass)
{
	int wanted = job_int(sync->job, "parallelism", 1);
	bool is_first = pass->scope == SCOPE_CHANGES && !sync->checkpoint->has_rows;

	if (wanted == 1 || !(pass_reads_all(pass) || is_first))
		return 1;
	if (can_split(sync, pass))
		return pass_reads_all(pass) ? wanted : 1;

	/* Parallel writers have had their turn at a load that has ranges. */
	if (sync->capture->state->load.nranges == 0)
		run_warn(
		    sync->run, "parallelism has no effect, and this load uses one stream",
		    "It needs a source_table whose key is also the job's key, and a mode other than replace. For a "
		    "source in this database, it must be a first load into this database, and a foreign key from the "
		    "table to itself needs defer_indexes. A member goes by its mirror's parallelism.");
	return 1;
}

KeyRange *
streams_split(const Source *source, List *after, int wanted, int *count)
{
	List *limits = lappend(source_split_keys(source, after, wanted), NIL);
	KeyRange *ranges = palloc(sizeof(KeyRange) * list_length(limits));

	*count = list_length(limits);
	for (int i = 0; i < *count; i++)
		ranges[i] =
		    (KeyRange){.after = i > 0 ? list_nth(limits, i - 1) : after, list_nth(limits, i)};
	return ranges;
}

/* Splits the pass. A load that was split before keeps its ranges, whatever parallelism now is. */
static void
choose_ranges(Streams *streams, int wanted)
{
	Sync *sync = streams->sync;
	const KeyLoad *load = &sync->capture->state->load;

	if (streams->pass->scope == SCOPE_BY_KEY && load->nranges > 0)
	{
		streams->ranges = load->ranges;
		streams->nranges = load->nranges;
		return;
	}
	streams->ranges =
	    streams_split(sync->source, streams->pass->range.key_after, wanted, &streams->nranges);
}

/* Returns the next range that is not done, or NULL. */
static KeyRange *
take_range(Streams *streams)
{
	while (streams->next_range < streams->nranges)
	{
		KeyRange *keys = &streams->ranges[streams->next_range++];

		if (!keys->done)
			return keys;
	}
	return NULL;
}

static void
start_reading(const Streams *streams, Stream *stream)
{
	MemoryContext outer = MemoryContextSwitchTo(streams->memory);
	const Pass *pass = streams->pass;
	Range range = pass->range;

	range.key_after = stream->keys->after;
	range.key_through = stream->keys->through;
	stream->reader = pass->reader ? pass->reader
	                              : reader_open(pass->source ? pass->source : stream->source,
	                                            &range, pass->order);
	MemoryContextSwitchTo(outer);
}

static void
connect_again(void *argument)
{
	Source **source = argument;

	*source = source_branch(*source);
}

/* Returns NULL if the source has no connection to spare. */
static Source *
another_source(const Streams *streams)
{
	Source *source = streams->sync->source;
	ErrorData *error = xact_try(connect_again, &source);

	if (!error)
		return source;
	if (error->sqlerrcode != ERRCODE_TOO_MANY_CONNECTIONS)
		ReThrowError(error);
	run_warn(streams->sync->run,
	         psprintf("the source allows this load only %d of its streams",
	                  list_length(streams->active)),
	         "Lower parallelism, or raise the source's limit on connections.");
	return NULL;
}

static void
add_streams(Streams *streams, int wanted)
{
	KeyRange *keys;

	while (list_length(streams->active) < wanted && (keys = take_range(streams)))
	{
		Source *source = streams->active ? another_source(streams) : streams->sync->source;
		Stream *stream;

		if (!source)
		{
			streams->next_range--;
			return;
		}
		stream = palloc(sizeof(Stream));
		*stream = (Stream){.source = source, .keys = keys};
		stream->memory =
		    AllocSetContextCreate(streams->memory, "tidemark stream", ALLOCSET_SMALL_SIZES);
		streams->active = lappend(streams->active, stream);
		start_reading(streams, stream);
	}
}

Streams *
streams_open(Sync *sync, Pass *pass)
{
	Streams *streams = palloc(sizeof(Streams));
	int wanted = wanted_streams(sync, pass);

	*streams = (Streams){.sync = sync, .pass = pass, .memory = CurrentMemoryContext};
	choose_ranges(streams, wanted);
	add_streams(streams, wanted);
	return streams;
}

Reader *
streams_take_turn(Streams *streams)
{
	Stream *stream = linitial(streams->active);

	if (list_length(streams->active) > 1)
		streams->active = lappend(list_delete_first(streams->active), stream);
	if (!stream->reader)
		start_reading(streams, stream);
	return stream->reader;
}

/* Stores the key that a stream of a load has reached. */
static void
advance_load(Streams *streams, Stream *stream, const List *key)
{
	KeyLoad *load = &streams->sync->capture->state->load;

	Assert(streams->sync->capture->state->phase == PHASE_LOADING);
	stream->keys->after = pass_keep(stream->memory, key);
	if (streams->nranges == 1)
		load->after = stream->keys->after;
	else
		*load = (KeyLoad){load->key, load->after, streams->ranges, streams->nranges};
}

/* Gives a stream that has finished its range the next one, or else retires it. */
static void
end_range(Streams *streams, Stream *stream)
{
	*stream->keys = (KeyRange){.done = true};
	stream->reader = NULL;
	if ((stream->keys = take_range(streams)))
		return;
	if (stream->source != streams->sync->source)
		session_close(stream->source->session);
	streams->active = list_delete_last(streams->active);
}

void
streams_advance(Streams *streams, const Batch *batch)
{
	Stream *stream = llast(streams->active);
	Pass *pass = streams->pass;

	if (batch->count > 0 && pass->scope == SCOPE_BY_KEY)
		advance_load(streams, stream, reader_last_values(stream->reader));
	else if (batch->count > 0 && pass->advance)
		pass->advance(streams->sync->capture, pass, reader_last_values(stream->reader));
	if (reader_finished(stream->reader))
		end_range(streams, stream);
}

bool
streams_finished(const Streams *streams)
{
	return streams->active == NIL;
}
