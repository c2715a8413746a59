/*
 * The full capture: each run reads every row of the source. With capture => 'auto', a replace first
 * has the source hash its rows, and reads them only if the sum is not that of the last load.
 */
#include "postgres.h"

#include "common/hashfn.h"

#include "capture/capture.h"
#include "source/hash_ranges.h"

typedef struct FullState
{
	CaptureState common;
	int64 loaded_by; /* Run.began of the last run that got through all rows */
	int64 begun_by;  /* the same of the last that began a load */
	uint64 sum;      /* of the hashes of the loaded rows and of their SQL; 0 if unknown */
} FullState;

static void
code_state(Codec codec, CaptureState *state)
{
	codec_number(codec, "loaded_by", ((FullState *) state)->loaded_by);
	codec_number(codec, "begun_by", ((FullState *) state)->begun_by);
	codec_number(codec, "sum", ((FullState *) state)->sum);
}

static Capture *
open_capture(const Job *job, Source *source, Obstacle *obstacle)
{
	source_read_facts(source, false);
	return palloc0(sizeof(Capture));
}

static void
resume(Capture *capture, const Resumption *resumption)
{
	(void) capture_abandon_stale_load(capture);
	if (!resumption->target_is_as_loaded)
		((FullState *) capture->state)->sum = 0;
}

/* Returns the SQL for a row's hash, or NULL if every run is to load the rows. */
static char *
row_hash(const Capture *capture)
{
	const Source *source = capture->source;

	foreach_ptr (Column, column, source->columns)
		if (column->disguise)
			return NULL;
	return job_is(capture->run->job, "capture", "auto")
	           ? source->dialect->hash->row(select_qualifier(source), source->columns)
	           : NULL;
}

/* The sum of no rows. It differs from that of other columns, and is never 0. */
static uint64
empty_sum(const char *hash)
{
	return hash_bytes((const unsigned char *) hash, (int) strlen(hash)) | (HASH_MASK + 1);
}

static uint64
add_hash(uint64 sum, uint64 hash)
{
	return ((sum + hash) & HASH_MASK) | (HASH_MASK + 1);
}

static bool
is_unchanged(const Capture *capture, const char *hash)
{
	uint64 stored = ((FullState *) capture->state)->sum;
	HashRanges all;

	if (stored == 0 || capture->run->force)
		return false;
	(void) ranges_fetch(capture->source, &(Range){0}, &(Grid){.key_hash = "CAST(0 AS bigint)"},
	                    hash, &all);
	return stored == add_hash(empty_sum(hash), all.count > 0 ? all.items[0].hash : 0);
}

/* The rows bring their own hashes, since they may change between a sum and a read. */
static void
add_hashes(Capture *capture, const Reader *reader, const Batch *rows)
{
	FullState *state = (FullState *) capture->state;

	for (BatchScan scan = batch_scan(rows); batch_next(&scan);)
		state->sum = add_hash(state->sum, reader_extra(reader, &scan, 0));
}

static void
forget_target(Capture *capture)
{
	capture->has_changed |= ((FullState *) capture->state)->sum != 0;
	((FullState *) capture->state)->sum = 0;
}

static void
check(Capture *capture)
{
	(void) source_count(capture->source, &(Range){.is_empty = true});
	if (row_hash(capture))
		run_note_guarantee(
		    capture->run,
		    "complete; each run has the source hash its rows, and loads all of them if any has changed",
		    NULL);
	else
		run_note_guarantee(
		    capture->run, "each run loads every row of the source",
		    "To read only what has changed, set capture to auto, or set a watermark.");
}

/*
 * Notes the run, so that its next attempt does not load again. A load that has found no row at all
 * leaves the state as it is, and so writes nothing.
 */
static void
complete(Capture *capture, Pass *pass)
{
	const Run *run = capture->run;

	capture_end_load(capture->state);
	if (run->counts.read + run->counts.deleted > 0 || capture->continues)
		((FullState *) capture->state)->loaded_by = run->began;
}

/*
 * Whether to read in key order, so that the load can resume. An append must. An upsert starts again
 * with each run, so that its first rows are not left stale, but parallel writers need the order.
 */
static bool
loads_by_key(Capture *capture)
{
	FullState *state = (FullState *) capture->state;
	const RowIdentity *identity = capture->identity;

	if (!capture->source->table->key || identity->mode == MODE_APPEND)
		return capture->source->table->key != NIL;
	if (identity->mode != MODE_UPSERT || identity_last_wins(identity) || state->loaded_by != 0 ||
	    capture_parallelism(capture) == 1 || job_text(capture->run->job, "target") ||
	    capture->run->parent)
		return false;
	if (state->begun_by != capture->run->began)
		capture_end_load(capture->state);
	state->begun_by = capture->run->began;
	return true;
}

static List *
plan_passes(Capture *capture)
{
	const KeyLoad *load = &capture->state->load;
	SyncMode mode = capture->identity->mode;
	char *hash = row_hash(capture);
	Pass *pass;

	/* An earlier attempt of this run failed only after its last row. */
	capture->continues = ((FullState *) capture->state)->loaded_by == capture->run->began;
	if (capture->continues || (hash && is_unchanged(capture, hash)))
		return NIL;

	if (loads_by_key(capture))
		pass = capture_load_by_key(capture, NULL);
	else
	{
		capture_end_load(capture->state);
		pass = pass_make(
		    (Pass){SCOPE_WHOLE, .one_commit = mode == MODE_APPEND || mode == MODE_REPLACE});
	}
	((FullState *) capture->state)->sum = hash ? empty_sum(hash) : 0;
	if (hash)
	{
		Condition *condition = palloc(sizeof(Condition));

		*condition = (Condition){.extras = list_make1(hash), .keeps_query_order = true};
		pass->range.condition = condition;
		pass->note_rows = add_hashes;
	}
	pass->complete = complete;
	capture->continues = load->after || load->nranges > 0;
	return list_make1(pass);
}

static bool
will_load(const Capture *capture, RowState state)
{
	return capture->state->phase == PHASE_LOADING;
}

/* Only a replace that goes by a hash has runs that load nothing. */
static bool
is_waiting(const Capture *capture)
{
	return ((FullState *) capture->state)->sum == 0;
}

const CaptureRoutines full_capture = {
    .name = "full",
    .state_size = sizeof(FullState),
    .validate = capture_validate_no_watermark,
    .code_state = code_state,
    .open = open_capture,
    .resume = resume,
    .check = check,
    .plan_passes = plan_passes,
    .is_waiting = is_waiting,
    .will_load = will_load,
    .forget_target = forget_target,
};
