#include "postgres.h"

#include "access/xact.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/guc.h"

#include "base/lock.h"
#include "base/xact.h"
#include "upkeep/visit.h"

typedef struct Visitor
{
	const Visit *visit;
	Sync sync;
} Visitor;

static void
check_can_write(const Job *job)
{
	PreventCommandIfReadOnly("a repair or a retry");
	if (IsolationUsesXactSnapshot())
		ereport(ERROR, (errcode(ERRCODE_INVALID_TRANSACTION_STATE),
		                errmsg("a repair or a retry cannot run above READ COMMITTED"),
		                errdetail("The transaction's snapshot may hide what later runs have done."),
		                errhint("Call it in a READ COMMITTED transaction.")));
	if (lock_is_mine(LOCK_JOB, job->name))
		ereport(ERROR, (errcode(ERRCODE_OBJECT_IN_USE),
		                errmsg("a repair or a retry cannot run inside a run of its own job")));
}

/* Returns the definition as it stands once the lock is held. */
static Job *
lock_job(Job *job)
{
	const char *key;

	check_can_write(job);
	do
	{
		key = job->checkpoint_key;
		lock_take(LOCK_CHECKPOINT, key, FOR_TRANSACTION);
		job = job_load(job->name);
	} while (strcmp(job->checkpoint_key, key) != 0);
	return job;
}

static void
require_target(const Sync *sync)
{
	const SyncPlan *plan = sync->plan;

	if (plan->new_table || list_member_ptr(plan->lacking, plan->ended) ||
	    list_member_ptr(plan->lacking, plan->began))
		ereport(ERROR,
		        (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		         errmsg(plan->new_table ? "target table %s does not exist"
		                                : "target table %s lacks columns that the next run adds",
		                sync->target->name->typed),
		         errhint("CALL tidemark.run('%s') first.", sync->job->name)));
}

/*
 * An error restores the user and the settings. The restriction refuses a deferred trigger, which
 * would fire as the caller.
 */
static void
work_as_owner(void *argument)
{
	Visitor *visitor = argument;
	Sync *sync = &visitor->sync;
	const Job *job = sync->run->job;
	Oid caller;
	int security;
	int level;

	job_use_settings(job);
	GetUserIdAndSecContext(&caller, &security);
	if (caller != job->owner)
		SetUserIdAndSecContext(job->owner, security | SECURITY_LOCAL_USERID_CHANGE |
		                                       SECURITY_RESTRICTED_OPERATION);
	level = NewGUCNestLevel();
	if (!visitor->visit->writes)
		XactReadOnly = true;

	sync_inspect(sync);
	require_target(sync);
	visitor->visit->work(sync, visitor->visit->argument);
	target_commit(sync->target, NULL);
	session_close(sync->source->session);
	session_close(sync->target->session);

	/* Whatever the job's SQL has set goes no further. */
	AtEOXact_GUC(false, level);
	SetUserIdAndSecContext(caller, security);
	if (!visitor->visit->writes)
		xact_rollback();
}

void
visit_job(const Visit *visit)
{
	Run run = {.job = job_load(visit->job_name), .force = visit->force};
	ErrorContextCallback context = {error_context_stack, job_name_in_context, run.job->name};
	Visitor visitor = {visit, {.run = &run}};

	if (!job_is(run.job, "kind", "sync"))
		ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE),
		                errmsg("\"%s\" is a %s, and has no target", run.job->name,
		                       job_text(run.job, "kind"))));
	error_context_stack = &context;
	if (visit->writes)
		run.job = lock_job(run.job);
	PG_TRY();
	{
		xact_run(XACT_CALLER, work_as_owner, &visitor);
	}
	PG_CATCH();
	{
		session_close_all();
		PG_RE_THROW();
	}
	PG_END_TRY();
	error_context_stack = context.previous;
}

Datum
visit_result(FunctionCallInfo fcinfo, char **cells)
{
	TupleDesc columns;

	if (get_call_result_type(fcinfo, NULL, &columns) != TYPEFUNC_COMPOSITE)
		elog(ERROR, "the function is not declared as this library expects");
	return HeapTupleGetDatum(BuildTupleFromCStrings(TupleDescGetAttInMetadata(columns), cells));
}
