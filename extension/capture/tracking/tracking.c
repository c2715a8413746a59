#include "postgres.h"

#include "base/arguments.h"
#include "capture/tracking/tracking.h"
#include "rows/value.h"
#include "session/describe.h"

typedef struct TrackingState
{
	CaptureState common;
	int64 version; /* the rows of every commit up to here have been read, */
	List *cursor;  /* and those up to this version and key, if the log has stayed whole */
	int64 began;   /* LOG_BEGAN */

	/* If has_deleted, the target lacks the rows that were gone at this version. */
	bool has_deleted;
	int64 deleted_through;
} TrackingState;

typedef struct Tracking
{
	Capture capture;

	/* The log, as it was before this attempt read any row. */
	int64 current;
	int64 oldest;
	int64 began;
} Tracking;

static void
validate(const Job *job, const Source *source)
{
	capture_validate_keyed(job, source);
	if (!source->dialect->log)
		refuse_setting("capture change_tracking needs a SQL Server source",
		               "Set capture to xmin, compare or auto.");
	if (source->query)
		refuse_setting(
		    "capture change_tracking needs a source_table, since only tables are tracked",
		    "Use source_table with filter and mappings, or set capture to compare.");
}

static void
code_state(Codec codec, CaptureState *common)
{
	TrackingState *state = (TrackingState *) common;

	codec_number(codec, "log_version", state->version);
	codec_texts(codec, "log_cursor", &state->cursor);
	codec_number(codec, "log_began", state->began);
	codec_number(codec, "has_deleted", state->has_deleted);
	codec_number(codec, "deleted_through", state->deleted_through);
}

static TextResult *
fetch_status(const Source *source)
{
	TextResult *status =
	    session_fetch(source->session, source->dialect->log->status(source->table));

	if (status->nrows != 1)
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
		        errmsg("%s was dropped during the run", source->table->label),
		        errhint("Run the job again."));
	return status;
}

static Obstacle
find_obstacle(Source *source)
{
	const TableInfo *table = source->table;

	if (!source->dialect->log || !table->is_table)
		return (Obstacle){.cause = "It is not a SQL Server table, so it cannot be tracked."};
	if (describe_is_babelfish(source->session))
		return (Obstacle){.cause = "Babelfish has no Change Tracking."};
	if (!source->stored_key)
		return (Obstacle){.cause = "Only a table with a primary key can be tracked."};
	if (table->database)
		return (Obstacle){"It is in another database than the connection's.",
		                  "Name the table's database in the connection's URL."};
	source_read_facts(source, false);
	if (source->facts.standby)
		return (Obstacle){"Change Tracking cannot be read on a secondary or read-only database.",
		                  "Connect to the primary."};
	return (Obstacle){0};
}

static Capture *
open_capture(const Job *job, Source *source, Obstacle *obstacle)
{
	TextResult *status;
	Tracking *tracking;

	if ((*obstacle = find_obstacle(source)).cause)
		return NULL;
	status = fetch_status(source);
	if (!result_text(status, 0, LOG_CURRENT) || !result_text(status, 0, LOG_OLDEST) ||
	    !result_bool(status, 0, LOG_PERMITTED))
	{
		obstacle->cause = result_text(status, 0, LOG_BEGAN)
		                      ? "The connection's user may not view its Change Tracking."
		                      : "Change Tracking is off for it.";
		obstacle->remedy =
		    psprintf("On the source, run: %s",
		             source->dialect->log->enable(source->table, source->facts.database, status));
		return NULL;
	}
	tracking = palloc(sizeof(Tracking));
	*tracking = (Tracking){{.shape = result_text(status, 0, LOG_SHAPE),
	                        .shape_causes = " or Change Tracking settings"},
	                       result_int(status, 0, LOG_CURRENT),
	                       result_int(status, 0, LOG_OLDEST),
	                       result_int(status, 0, LOG_BEGAN)};
	return &tracking->capture;
}

static void
distrust_expired(Capture *capture)
{
	capture_distrust(capture, psprintf("the job's version of %s has expired from Change Tracking",
	                                   capture->source->table->label));
}

static void
resume(Capture *capture, const Resumption *resumption)
{
	Tracking *tracking = (Tracking *) capture;
	TrackingState *state = (TrackingState *) capture->state;
	int64 reached = state->cursor ? strtoll(select_stored_value(state->cursor, 0), NULL, 10) : 0;

	if (!capture_resume_changes(capture))
		return;
	if (tracking->current < Max(state->version, reached))
		capture_distrust(capture, "the source's Change Tracking version has gone back");
	else if (tracking->began != state->began)
		capture_distrust(capture,
		                 psprintf("%s was truncated, or its Change Tracking was turned off and on",
		                          capture->source->table->label));
	else if (tracking->oldest > state->version)
		distrust_expired(capture);
	else if (state->cursor)
		state->version = Max(state->version, reached - 1);
}

static void
check(Capture *capture)
{
	Range no_rows = {log_after(capture->source, ((Tracking *) capture)->current), .is_empty = true};

	(void) source_count(log_changed_rows(capture->source), &no_rows);
	capture_note_waiting_reads(capture);
	capture_note_exact(capture, "each run reads the rows that Change Tracking lists");
}

/* Whether the log still has every change after the version. With too old a one, it has gaps. */
static bool
is_whole_after(const Capture *capture, int64 version)
{
	TextResult *status = fetch_status(capture->source);

	return result_text(status, 0, LOG_OLDEST) && result_int(status, 0, LOG_OLDEST) <= version;
}

/* Without a snapshot, a read that meets a later commit may have missed an earlier one. */
static void
advance_cursor(Capture *capture, Pass *pass, const List *values)
{
	if (strtoll(linitial(values), NULL, 10) <= ((Tracking *) capture)->current)
		((TrackingState *) capture->state)->cursor = pass_keep(pass->memory, values);
}

static void
store_version(Capture *capture)
{
	TrackingState *state = (TrackingState *) capture->state;

	state->version = ((Tracking *) capture)->current;
	state->began = ((Tracking *) capture)->began;
	state->cursor = NIL;
}

static void
complete_changes(Capture *capture, Pass *pass)
{
	if (!is_whole_after(capture, ((TrackingState *) capture->state)->version))
		distrust_expired(capture);
	store_version(capture);
}

static List *
plan_passes(Capture *capture)
{
	TrackingState *state = (TrackingState *) capture->state;
	bool starts_here = state->common.phase == PHASE_BEGINNING || state->common.untrusted;
	List *passes = capture_first_load(capture, NULL);
	Source *rows;

	if (starts_here)
		store_version(capture);
	if (state->version == ((Tracking *) capture)->current)
		return passes;
	rows = log_changed_rows(capture->source);
	return lappend(passes,
	               pass_make((Pass){SCOPE_SOME,
	                                ACTION_RELOAD,
	                                {log_after(rows, state->version), .key_after = state->cursor},
	                                .order = rows->table->key,
	                                .source = rows,
	                                .advance = advance_cursor,
	                                .complete = complete_changes}));
}

/*
 * Whether the log's keys find the target's rows. To SQL Server, text is the same key in another
 * letter case or with more trailing spaces, so the target may have it in an earlier spelling.
 */
static bool
names_target_rows(const Capture *capture)
{
	const List *key = capture->source->stored_key;
	const List *matched = columns_varying(capture->identity->source_key);

	foreach_ptr (Column, column, key)
		if (type_is_string(column->wire))
			return false;
	return list_length(key) == list_length(matched) && !list_difference_ptr(key, matched);
}

static void
collect(void *all, Batch *batch)
{
	batch_append(all, batch);
}

static Reader *
read_deleted(Capture *capture)
{
	const Tracking *tracking = (Tracking *) capture;
	const TrackingState *state = (TrackingState *) capture->state;
	List *key = capture->identity->source_key;
	Range log = {.condition = log_after(capture->source, state->deleted_through)};
	Reader *reader;
	Batch *keys;

	if (filter_drifts(capture->source))
		return NULL;

	/* A TRUNCATE leaves no trace until some commit has moved the version past the log's start. */
	if (!state->has_deleted || state->deleted_through <= tracking->began)
		return NULL;
	if (names_target_rows(capture))
		reader = reader_open(log_gone_keys(capture->source, key), &log, NIL);
	else if (source_count(log_keys(capture->source), &log) == 0)
		reader = capture_read_all(capture, key, (Range){.is_empty = true});
	else
		return NULL;
	keys = batch_create(reader_width(reader));
	reader_drain(reader, collect, keys);
	return is_whole_after(capture, state->deleted_through) ? reader_replay(reader, keys) : NULL;
}

static void
complete_deletes(Capture *capture, bool has_all)
{
	TrackingState *state = (TrackingState *) capture->state;

	state->has_deleted = has_all;
	state->deleted_through = has_all ? ((Tracking *) capture)->current : 0;
}

static const Condition *
grade_rows(const Capture *capture)
{
	if (!capture_follows_changes(capture))
		return NULL;
	return log_grade(capture->source, ((TrackingState *) capture->state)->version);
}

const CaptureRoutines tracking_capture = {
    .name = "change_tracking",
    .incremental = true,
    .state_size = sizeof(TrackingState),
    .validate = validate,
    .code_state = code_state,
    .open = open_capture,
    .resume = resume,
    .check = check,
    .plan_passes = plan_passes,
    .read_deleted = read_deleted,
    .complete_deletes = complete_deletes,
    .grade_rows = grade_rows,
};
