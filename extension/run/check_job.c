/* check_job: what a run would meet, without changing anything. */
#include "postgres.h"

#include "access/xact.h"
#include "funcapi.h"
#include "miscadmin.h"

#include "base/arguments.h"
#include "base/xact.h"
#include "run/check_job.h"
#include "run/fault.h"
#include "run/kind.h"
#include "session/session.h"

PG_FUNCTION_INFO_V1(tidemark_check_job);

typedef struct Inspection
{
	Run run;
	List *findings;
} Inspection;

void
finding_add(List **findings, Severity severity, const char *message, const char *hint)
{
	Finding *finding = palloc(sizeof(Finding));

	*finding = (Finding){severity, message, hint};
	*findings = lappend(*findings, finding);
}

static void
inspect(void *argument)
{
	Inspection *inspection = argument;
	const Job *job = inspection->run.job;
	Oid caller;
	int security;

	/* The job's SQL runs as its owner, whoever asks. An error restores both settings. */
	GetUserIdAndSecContext(&caller, &security);
	SetUserIdAndSecContext(job->owner,
	                       security | SECURITY_LOCAL_USERID_CHANGE | SECURITY_RESTRICTED_OPERATION);
	XactReadOnly = true;
	job_kind(job)->check(&inspection->run, &inspection->findings);
	SetUserIdAndSecContext(caller, security);
}

static void
check(void *argument)
{
	Inspection *inspection = argument;
	ErrorData *error;

	job_use_settings(inspection->run.job);
	error = xact_try(inspect, inspection);
	if (error)
		finding_add(&inspection->findings, SEVERITY_ERROR, fault_outcome(error).error, error->hint);

	/* Whatever the job's SQL has set in this session goes with the subtransaction. */
	xact_rollback();
}

Datum
tidemark_check_job(PG_FUNCTION_ARGS)
{
	static const char *const severities[] = {"error", "warning", "info"};
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	Inspection inspection = {.run.job = job_load(required_text(fcinfo, 0, "name"))};

	InitMaterializedSRF(fcinfo, 0);
	PG_TRY();
	{
		xact_run(XACT_CALLER, check, &inspection);
	}
	PG_FINALLY();
	{
		session_close_all();
	}
	PG_END_TRY();

	for (Severity severity = SEVERITY_ERROR; severity <= SEVERITY_INFO; severity++)
		for (int i = 0; i < list_length(inspection.findings); i++)
		{
			const Finding *finding = list_nth(inspection.findings, i);
			Datum values[] = {CStringGetTextDatum(severities[severity]),
			                  CStringGetTextDatum(finding->message),
			                  CStringGetTextDatum(finding->hint ? finding->hint : "")};
			bool nulls[] = {false, false, !finding->hint};

			if (finding->severity == severity)
				tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
		}
	return (Datum) 0;
}
