/* The watermark capture's settings, how it takes up its state, and what it tells check_job. */
#include "postgres.h"

#include "base/arguments.h"
#include "capture/watermark/watermark.h"
#include "source/stamp.h"
#include "text/array.h"

static void
validate(const Job *job, const Source *source)
{
	const char *upper = job_text(job, "upper_bound_query");
	List *ties = job_texts(job, "tie_breakers");
	List *initial_ties = job_texts(job, "initial_tie_breakers");

	if (source->query && source->query->limited)
		refuse_setting(
		    "source_query cannot have a TOP, LIMIT, OFFSET or FETCH of its own, since the "
		    "checkpoint would pass the rows that it leaves out",
		    "Remove it. batch_size sets the number of rows in a commit.");
	if (upper &&
	    user_query_parse(upper, source->dialect->syntax, "upper_bound_query")->has_placeholders)
		refuse_setting("upper_bound_query cannot have a placeholder",
		               "Write a query for one value, such as SELECT max(updated_at) FROM orders.");
	stamp_validate(job_text(job, "initial_watermark"), "initial_watermark");
	if (job_is(job, "mode", "replace"))
		refuse_setting("mode replace loads all rows, and cannot have a watermark",
		               "Unset watermark, or use mode upsert with on_delete.");
	if (initial_ties && !job_text(job, "initial_watermark"))
		refuse_setting("initial_tie_breakers needs initial_watermark", "Set both, or neither.");
	if (initial_ties && ties && list_length(initial_ties) != list_length(ties))
		refuse_setting("initial_tie_breakers and tie_breakers differ in length",
		               "Give one value for each tie-breaker.");
}

/* A view's rowversion is that of one of its tables, and misses the changes of any other. */
static Column *
find_rowversion(const TableInfo *table)
{
	foreach_ptr (Column, column, table->is_table ? table->columns : NIL)
		if (column->mark.kind == MARK_ROWVERSION && !column->computation)
			return column;
	return NULL;
}

/* A job that names no watermark has capture => 'auto', which takes only a rowversion with proof. */
static Capture *
open_capture(const Job *job, Source *source, Obstacle *obstacle)
{
	const TableInfo *table = source->table;
	const char *name = job_text(job, "watermark");
	Column *column =
	    name ? source_require_column(source, name, "watermark") : find_rowversion(table);
	Watermark *watermark = palloc(sizeof(Watermark));

	if (!column)
		return NULL;
	if (column->computation)
		refuse_setting(psprintf("watermark \"%s\" is in computed_columns", column->name),
		               "Name a stored column, or compute the watermark in source_query.");
	if (column->mark.kind == MARK_NONE)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
		        errmsg("column \"%s\" of %s cannot be a watermark", column->name, table->label),
		        errdetail("Its type is %s, which does not rise exactly with time.", column->type),
		        errhint("Use a date, timestamp, integer, decimal or rowversion column, or convert "
		                "it in source_query."));
	*watermark = (Watermark){.capture.source = source, .column = column};
	if (column->is_utc && !source->time_zone)
		source->time_zone = "UTC";
	source_read_facts(source, column->mark.kind == MARK_ROWVERSION);
	watermark_weigh_proof(watermark);
	if (!name && watermark->doubt.cause)
		return NULL;
	watermark->policy = (Policy){
	    .type = column->mark,
	    .lookback = job_microseconds(job, "lookback", 0) * TICKS_PER_MICROSECOND,
	    .zone_known = source->time_zone != NULL,
	    .can_probe = watermark->xid_table != NULL,
	};

	/* Two versions of a row may well have the same date, or the same minute. */
	if (column->mark.step <= TICKS_PER_SECOND)
		watermark->capture.change_column = column;
	return &watermark->capture;
}

/* The tie-breakers are those that the job names, or else the source's key, or else the target's. */
static void
choose_position(Capture *capture, List *source_key)
{
	Watermark *watermark = (Watermark *) capture;
	const Source *source = capture->source;
	const TableInfo *table = source->table;
	const Job *job = capture->run->job;
	int needed = Max(source->query ? source->query->highest_tie : 0,
	                 source->filter ? source->filter->highest_tie : 0);

	watermark->ties = job_text(job, "tie_breakers") ? NIL
	                  : table->key                  ? table->key
	                                                : columns_varying(source_key);
	foreach_ptr (char, name, job_texts(job, "tie_breakers"))
		watermark->ties =
		    lappend(watermark->ties, source_require_column(source, name, "tie_breakers"));
	if (needed > list_length(watermark->ties))
		refuse_setting(psprintf("the source uses :etlLastTie%d, but the job has %d tie-breakers",
		                        needed, list_length(watermark->ties)),
		               "Name each of them in tie_breakers.");
	capture->position = lcons(watermark->column, list_copy(watermark->ties));
}

/* Parses a position that a user has typed. A NULL value is the beginning. */
static Position
typed_position(const Watermark *watermark, const char *value, List *ties, const char *setting)
{
	const char *zone = watermark->capture.source->time_zone;

	if (!value)
		return (Position){0};
	if (ties && list_length(ties) != list_length(watermark->ties))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("%s comes with %d tie-breaker values, but the job has %d", setting,
		               list_length(ties), list_length(watermark->ties)),
		        errdetail("Its tie-breakers are (%s).", names_join(column_names(watermark->ties))),
		        errhint("Give one value for each, or none."));
	return (Position){stamp_from_user(watermark->column, value, zone, setting),
	                  ties ? AT_TIES : AFTER_GROUP, ties};
}

/* Starts afresh from the position that set_checkpoint has left. */
static void
start_from_edit(Watermark *watermark, const Resumption *resumption)
{
	const CheckpointRow *row = resumption->set_to;
	WatermarkState *state = watermark->state;
	WatermarkState fresh = {.common = state->common};

	/* Rows with no watermark are read again, unless the target has them and would double them. */
	if (resumption->target_has_rows && watermark->policy.settled_only)
		fresh.unstamped = state->unstamped;
	fresh.start =
	    typed_position(watermark, row->watermark, row->tie_breakers, "the checkpoint's watermark");
	*state = fresh;
	state->common.phase = PHASE_FOLLOWING;
}

/*
 * Notes that the target may hold any row that the source now has, so that runs look for each before
 * they add it. This must come before upper_bound_query, which would hide some of those rows.
 */
static void
expect_repeats(Watermark *watermark)
{
	Progress *progress = &watermark->state->progress;
	Stamps rows = {STAMP_SET, .through = {watermark_clock(watermark), AFTER_GROUP}};

	progress->overlap = mark_max(progress->overlap, watermark_highest(watermark, rows).mark);
}

static void
resume(Capture *capture, const Resumption *resumption)
{
	Watermark *watermark = (Watermark *) capture;
	WatermarkState *state = watermark->state = (WatermarkState *) capture->state;
	Progress *progress = &state->progress;
	const Job *job = capture->run->job;
	bool was_set;

	watermark->policy.settled_only = identity_repeats_double(capture->identity);
	if (capture_abandon_stale_load(capture))
	{
		state->load_through = (Position){0};
		progress_rewind(progress, &watermark->policy, MARK_BEGINNING);
	}

	/* Transaction numbers mean nothing in another database. */
	if (!text_equal(state->common.source.database, capture->source->facts.database))
		for (int i = 0; i < progress->nfloors; i++)
			progress->floors[i].writer.xid = 0;

	if (resumption->set_to)
		start_from_edit(watermark, resumption);
	else if (state->common.phase == PHASE_BEGINNING)
		state->start = typed_position(watermark, job_text(job, "initial_watermark"),
		                              job_texts(job, "initial_tie_breakers"), "initial_watermark");
	watermark->start = state->start;
	watermark_try_list(watermark, run_is_adhoc(capture->run));
	state->doubt = watermark->doubt.cause;
	capture->continues = true;

	/* Only set_checkpoint gets a state past the beginning without a bound. */
	was_set = state->common.phase != PHASE_BEGINNING && !progress->bound.known;
	if (!run_is_adhoc(capture->run) && (was_set || resumption->target_is_unaccounted))
		expect_repeats(watermark);
}

/* Warns if rows are in the future by the source's local time, but not by UTC. */
static void
check_zone(const Watermark *watermark)
{
	const Source *source = watermark->capture.source;
	Stamps ahead = {STAMP_SET, .after = {watermark_clock(watermark), .edge = AFTER_GROUP},
	                .through = {mark_of(source->facts.now), .edge = AFTER_GROUP}};

	/* Rows stamped since the clock was read are no sign. */
	ahead.after.mark.whole += TICKS_PER_MINUTE;
	if (watermark->column->mark.kind == MARK_LOCAL_TIME && !source->time_zone &&
	    source->facts.utc_offset < 0 && watermark_highest(watermark, ahead).mark.known)
		run_note(
		    watermark->capture.run, SEVERITY_WARNING,
		    psprintf(
		        "column \"%s\" seems to be in UTC, but is taken for the source's local time, so "
		        "its latest rows count as future ones and are read again",
		        watermark->column->name),
		    "Set watermark_timezone to 'UTC'.");
}

static void
check(Capture *capture)
{
	Watermark *watermark = (Watermark *) capture;
	const Source *source = capture->source;
	const TableInfo *table = source->table;
	Run *run = capture->run;
	Doubt assumption = watermark_assumption(watermark);
	Range no_rows = {stamps_condition(watermark, (Stamps){0}), .is_empty = true};
	Select select = {select_fields(source, capture->position), &no_rows, capture->position, true,
	                 .one_row = true};

	/* Try the filter, the placeholders and the order. */
	(void) watermark_fetch_upper(watermark);
	(void) session_fetch(source->session, select_build(source, &select));

	check_zone(watermark);
	if (table->is_table && !table_is_indexed(table, list_make1(watermark->column)))
		run_note(
		    run, SEVERITY_WARNING,
		    psprintf("%s has no index on its watermark, so each run scans it", table->label),
		    psprintf("Create an index on (%s).",
		             names_join(column_names(list_concat_unique_ptr(NIL, capture->position)))));
	capture_note_waiting_reads(capture);
	if (watermark->policy.settled_only)
		run_note(
		    run, SEVERITY_WARNING,
		    "the target cannot tell which rows it holds, so this append reads only settled rows, "
		    "and an open transaction on the source delays it",
		    "Load the watermark and a unique key, and name the key in tie_breakers.");
	if (assumption.cause)
		run_note(run, SEVERITY_WARNING, psprintf("guarantee: the job %s", assumption.cause),
		         assumption.remedy);
	else
		run_note_guarantee(
		    run,
		    "complete; every committed row arrives, however long its transaction "
		    "was open",
		    "This holds if writers take the watermark from the source's clock or a sequence.");
}

/* Time, or the end of a transaction, may let it settle or read further. */
static bool
is_waiting(const Capture *capture)
{
	const Watermark *watermark = (const Watermark *) capture;

	return watermark->state->progress.nfloors > 0 || watermark->state->future.digest.count > 0 ||
	       watermark->policy.settled_only || watermark->doubt.cause ||
	       job_text(capture->run->job, "upper_bound_query");
}

const CaptureRoutines watermark_capture = {
    .name = "watermark",
    .incremental = true,
    .state_size = sizeof(WatermarkState),
    .validate = validate,
    .code_state = watermark_code_state,
    .open = open_capture,
    .choose_position = choose_position,
    .resume = resume,
    .check = check,
    .plan_passes = watermark_plan_passes,
    .load_condition = watermark_load_condition,
    .is_waiting = is_waiting,
    .summarize = watermark_summarize,
    .grade_rows = watermark_grade_rows,
    .judge_unpositioned = watermark_judge_unstamped,
    .will_load = watermark_will_load,
};
