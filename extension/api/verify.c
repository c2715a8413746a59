/* verify and retry_rejects: work on a job's two ends from a plain SELECT, outside any run. */
#include "postgres.h"

#include "base/arguments.h"
#include "catalog/catalog.h"
#include "catalog/rejected_row.h"
#include "mirror/mirror.h"
#include "run/adhoc.h"
#include "sync/repair.h"
#include "sync/verify.h"
#include "text/array.h"

PG_FUNCTION_INFO_V1(tidemark_verify);
PG_FUNCTION_INFO_V1(tidemark_retry_rejects);

/* What to do with each sync of a job. */
typedef struct Visit
{
	void (*step)(Sync *sync, void *argument);
	void *argument;
	bool force;
	AdhocAccess access;
} Visit;

static void
visit_syncs(Run *run, void *argument)
{
	const Visit *visit = argument;
	Sync *sync;

	run->force = visit->force;
	if (visit->access == ADHOC_WRITE)
		mirror_refuse_after_cut_over(run);
	if (job_is(run->job, "kind", "mirror"))
	{
		mirror_visit(run, visit->access, visit->step, visit->argument);
		return;
	}
	mirror_apply_to_member(run);
	sync = sync_open(run);
	visit->step(sync, visit->argument);
	sync_close(sync);
}

/* Visits the job that the first argument names, and raises if it is a queue. */
static void
visit_job(FunctionCallInfo fcinfo, Visit visit)
{
	Job *job = job_load(required_text(fcinfo, 0, "name"));

	catalog_require_updated();
	if (job_is(job, "kind", "queue"))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
		        errmsg("\"%s\" is a queue, and has no target", job->name));
	adhoc_run(job, visit.access, visit_syncs, &visit);
}

Datum
tidemark_verify(PG_FUNCTION_ARGS)
{
	Verification found = {optional_flag(fcinfo, 1), .filter = optional_text(fcinfo, 3)};

	visit_job(fcinfo, (Visit){verify_sync, &found, optional_flag(fcinfo, 2),
	                          found.repairs ? ADHOC_WRITE : ADHOC_READ});
	verify_remember(&found);
	return function_result(
	    fcinfo, (char *[]){int_text(found.missing.count), int_text(found.different.count),
	                       int_text(found.extra.count), int_text(found.pending),
	                       int_text(found.source_rows), texts_to_literal(found.missing.samples),
	                       texts_to_literal(found.different.samples),
	                       texts_to_literal(found.extra.samples)});
}

static void
retry(Sync *sync, void *argument)
{
	RetryCounts *total = argument;
	RetryCounts counts;

	verify_require_target(sync);
	counts = retry_rejects(sync);
	total->loaded += counts.loaded;
	total->gone += counts.gone;
}

/* The outstanding rejects of a job, or of a mirror's members. */
static int64
count_rejects(const char *name)
{
	int64 count = reject_rows_count(name);

	foreach_ptr (Job, member, job_members(job_load(name)))
		count += reject_rows_count(member->name);
	return count;
}

Datum
tidemark_retry_rejects(PG_FUNCTION_ARGS)
{
	char *name = required_text(fcinfo, 0, "name");
	Job *job = job_load(name);
	RetryCounts counts = {0};
	int64 before = job_is(job, "kind", "mirror") ? count_rejects(name) : 0;
	int64 remaining;

	visit_job(fcinfo, (Visit){retry, &counts, false, ADHOC_WRITE});
	remaining = count_rejects(name);

	/* A mirror knows what has loaded only once all of its members have committed. */
	if (before > 0)
		counts.loaded = Max(before - remaining - counts.gone, 0);
	return function_result(
	    fcinfo, (char *[]){int_text(counts.loaded), int_text(counts.gone), int_text(remaining)});
}
