/* The table of captures, and which of them a job uses. */
#include "postgres.h"

#include "base/arguments.h"
#include "capture/capture.h"

/* The exact ones come first, from the best down. That is the order in which auto tries them. */
static const CaptureRoutines *const captures[] = {&tracking_capture, &watermark_capture,
                                                  &xmin_capture, &compare_capture, &full_capture};

const CaptureRoutines *
capture_named(const char *name)
{
	for (size_t i = 0; i < lengthof(captures); i++)
		if (name && strcmp(captures[i]->name, name) == 0)
			return captures[i];
	ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
	        errmsg("the checkpoint was stored by an unknown capture, \"%s\"", name ? name : ""),
	        errhint("If a later version of tidemark wrote it, install that version."));
}

/* The capture that a job's settings ask for, or NULL if that depends on its source. */
static const CaptureRoutines *
asked_for(const Job *job)
{
	const char *name = job_text(job, "capture");

	if (name && strcmp(name, "auto") != 0)
		return capture_named(name);
	if (job_text(job, "watermark"))
		return &watermark_capture;
	return !name || job_is(job, "mode", "replace") ? &full_capture : NULL;
}

void
capture_validate(const Job *job, const Source *source)
{
	const CaptureRoutines *routines = asked_for(job);

	if (routines == &watermark_capture && !job_text(job, "watermark"))
		refuse_setting(
		    "capture watermark needs a watermark",
		    "Set watermark to a column that rises with each change, or capture to auto.");
	if (routines != &watermark_capture && job_text(job, "watermark"))
		refuse_setting(psprintf("capture %s takes no watermark", job_text(job, "capture")),
		               "Set watermark to NULL in the same statement, or leave capture NULL.");
	(routines ? routines->validate : capture_validate_keyed)(job, source);
}

/* Whether the capture needs no watermark, and sees a row only when that row itself is written. */
static bool
follows_writes(const CaptureRoutines *routines, const Job *job)
{
	return routines->incremental && !routines->forget_rows && !job_text(job, "watermark");
}

/* Returns a computed column whose value can change with no change to its row, or NULL. */
static const Column *
drifting_column(const Source *source)
{
	foreach_ptr (Column, column, source->table->columns)
		if (column->computation && column->computation->drifts && !column_can_name_shard(column))
			return column;
	return NULL;
}

bool
capture_can_rest(const Capture *capture)
{
	const CaptureRoutines *routines = capture->routines;

	if (filter_drifts(capture->source) || drifting_column(capture->source) ||
	    (routines->is_waiting && routines->is_waiting(capture)))
		return false;
	return !routines->incremental || capture_follows_changes(capture);
}

static Capture *
try_open(const CaptureRoutines *routines, Run *run, Source *source, Obstacle *obstacle)
{
	const Column *drifting = drifting_column(source);
	Capture *capture;

	*obstacle = (Obstacle){0};
	if (follows_writes(routines, run->job) && job_is(run->job, "capture", "auto") &&
	    (filter_drifts(source) || drifting || source->table->has_policies))
		return NULL;
	if (follows_writes(routines, run->job) && filter_drifts(source))
		run_note_gap(
		    run, GAP_PRESENT,
		    psprintf(
		        "filter depends on the time or on other rows, so capture %s can miss a row that enters it",
		        routines->name),
		    "Set capture to compare.");

	/* Only check_job says this, since such a filter is mostly a window that rows only leave. */
	if (job_text(run->job, "watermark") && run_is_adhoc(run) && filter_drifts(source))
		run_note(
		    run, SEVERITY_WARNING,
		    "filter depends on the time or on other rows, so the job misses a row that enters it with no new watermark",
		    "If rows can do that, set watermark to NULL and capture to compare.");
	if (routines->incremental && !routines->forget_rows && drifting)
		run_note_gap(
		    run, GAP_PRESENT,
		    psprintf("computed column \"%s\" depends on the time or on other rows, so capture "
		             "%s can miss a change of it",
		             drifting->name, routines->name),
		    "Set capture to compare. For the time of each write, use synced_at_column.");
	if (!(capture = routines->open(run->job, source, obstacle)))
		return NULL;
	Assert(source->facts.database != NULL);
	capture->routines = routines;
	capture->run = run;
	capture->source = source;
	capture->is_exact = routines->incremental && !job_text(run->job, "watermark");
	return capture;
}

/* Opens the best capture that works. Any source can be compared. */
static Capture *
open_best(Run *run, Source *source)
{
	Capture *capture = NULL;

	for (size_t i = 0; !capture; i++)
		capture = try_open(captures[i], run, source, &(Obstacle){0});
	return capture;
}

Capture *
capture_open(Run *run, Source *source, const CaptureState *stored)
{
	const CaptureRoutines *routines = asked_for(run->job);
	bool chooses = !routines;
	Capture *capture = NULL;
	Obstacle obstacle = {0};

	if (chooses && stored->was_chosen && capture_has_passed_rows(stored))
		routines = stored->routines;
	if (routines)
		capture = try_open(routines, run, source, &obstacle);
	if (!capture && !chooses)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("capture %s cannot read %s", routines->name, source->table->label),
		        errdetail("%s", obstacle.cause),
		        errhint("%s%set capture to compare.", obstacle.remedy ? obstacle.remedy : "",
		                obstacle.remedy ? " Or s" : "S"));
	if (!capture)
		capture = open_best(run, source);
	capture->was_chosen = chooses;
	return capture;
}

void
capture_note_choice(Capture *capture)
{
	const Column *rising = capture_rising_column(capture);
	Run *run = capture->run;
	const char *again = psprintf("tidemark.reset_checkpoint('%s') makes it choose again.",
	                             run->job->checkpoint_key);

	if (!job_is(run->job, "capture", "auto"))
		return;
	run_note(run, SEVERITY_INFO,
	         psprintf("capture: auto has chosen %s%s", capture->routines->name,
	                  rising
	                      ? psprintf(", by %s column \"%s\"",
	                                 capture->was_chosen ? "rowversion" : "the job's", rising->name)
	                      : ""),
	         capture->was_chosen ? again : NULL);
	for (size_t i = 0; capture->was_chosen && captures[i] != capture->routines; i++)
	{
		Obstacle obstacle;

		if (try_open(captures[i], run, capture->source, &obstacle) || obstacle.remedy)
			run_note(run, SEVERITY_INFO,
			         psprintf("capture %s would cost the source less", captures[i]->name),
			         obstacle.remedy ? psprintf("%s Then %s", obstacle.remedy, again) : again);
	}
}
