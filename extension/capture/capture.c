/* What several captures have in common. */
#include "postgres.h"

#include "base/arguments.h"
#include "capture/capture.h"

void
capture_validate_no_watermark(const Job *job, const Source *source)
{
	static const char *const need_watermark[] = {"initial_watermark", "initial_tie_breakers",
	                                             "upper_bound_query", "lookback"};

	if (source_has_placeholders(source))
		refuse_setting("the source has a placeholder, but the job has no watermark",
		               "Set watermark to the column that the placeholder is compared with.");
	for (size_t i = 0; i < lengthof(need_watermark); i++)
		if (job_text(job, need_watermark[i]))
			refuse_setting(psprintf("%s needs a watermark", need_watermark[i]),
			               job_text(job, "capture")
			                   ? "Set it to NULL, since this capture has no use for it."
			                   : "Set watermark too, or leave both unset for a full load.");
}

void
capture_validate_keyed(const Job *job, const Source *source)
{
	capture_validate_no_watermark(job, source);
	if (job_is(job, "mode", "append"))
		refuse_setting(psprintf("capture %s may read a row twice, which mode append would double",
		                        job_text(job, "capture")),
		               "Use mode history to keep every version, or give the job a watermark.");
	if (job_is(job, "mode", "replace"))
		refuse_setting(psprintf("mode replace loads all rows, and cannot have capture %s",
		                        job_text(job, "capture")),
		               "Use mode upsert with on_delete, or leave capture NULL.");
}

bool
capture_resume_changes(Capture *capture)
{
	if (capture_abandon_stale_load(capture))
		capture_distrust(capture, "the source's key has changed since its load was cut short");
	capture->continues = capture_has_passed_rows(capture->state);
	return capture->continues && !capture->state->untrusted;
}

static void
complete_load(Capture *capture, Pass *pass)
{
	capture_end_load(capture->state);
}

List *
capture_first_load(Capture *capture, const Condition *condition)
{
	Phase phase = capture->state->phase;
	Pass *pass;

	if (phase == PHASE_FOLLOWING)
		return NIL;
	if (phase == PHASE_LOADING ||
	    (capture->source->table->key && !identity_last_wins(capture->identity)))
		pass = capture_load_by_key(capture, condition);
	else
		pass = pass_make((Pass){SCOPE_WHOLE, ACTION_LOAD, .range = {condition}});
	pass->complete = complete_load;
	return list_make1(pass);
}

void
capture_note_exact(Capture *capture, const char *method)
{
	run_note_guarantee(
	    capture->run, psprintf("complete; with capture %s, %s", capture->routines->name, method),
	    job_is(capture->run->job, "on_delete", "ignore") ? "Set on_delete to follow deletes too."
	                                                     : NULL);
}

/* source_caveats_inspect() has already noted a snapshot that the server refused. */
void
capture_note_waiting_reads(Capture *capture)
{
	if (capture->source->facts.reads_wait && !capture->source->snapshot_refusal)
		run_note(capture->run, SEVERITY_WARNING,
		         "the source has no snapshot isolation, so a writer's locks make a run wait",
		         "Use ALTER DATABASE ... SET ALLOW_SNAPSHOT_ISOLATION ON.");
}

const Condition *
capture_all_rows(const Capture *capture)
{
	return capture->routines->grade_rows ? capture->routines->grade_rows(capture) : NULL;
}

Reader *
capture_read_all(const Capture *capture, List *columns, Range range)
{
	Source *source = palloc(sizeof(Source));

	*source = *capture->source;
	source->columns = columns;
	range.condition = capture_all_rows(capture);
	return reader_open(source, &range,
	                   identity_last_wins(capture->identity) ? capture->position : NIL);
}

void
capture_forget_rows(Capture *capture, const Reader *reader, const Batch *rows)
{
	if (capture->routines->forget_rows && rows->nfields == reader_width(reader))
		capture->has_changed |= capture->routines->forget_rows(capture, reader, rows);
}
