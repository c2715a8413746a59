#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/guc.h"

#include "base/error.h"
#include "base/lock.h"
#include "run/adhoc.h"
#include "run/record.h"

typedef struct Adhoc
{
	Run run;
	AdhocAccess access;
	void (*work)(Run *run, void *argument);
	void *argument;
} Adhoc;

#define WRITING_WORK "a cut-over, a repair or a retry"

static void
check_can_write(const Job *job)
{
	PreventCommandIfReadOnly(WRITING_WORK);
	if (IsolationUsesXactSnapshot())
		ereport(ERROR, errcode(ERRCODE_INVALID_TRANSACTION_STATE),
		        errmsg(WRITING_WORK " cannot run above READ COMMITTED"),
		        errdetail("The transaction's snapshot may hide what later runs have done."),
		        errhint("Call it in a READ COMMITTED transaction."));
	if (lock_is_mine(LOCK_JOB, job->mirror ? job->mirror : job->name))
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
		        errmsg(WRITING_WORK " cannot run inside a run of its own job"));
}

/* Locks the checkpoint, and returns the definition as it stands once that is held. */
static Job *
lock_job(Job *job)
{
	const char *key;

	check_can_write(job);
	do
	{
		key = job->lock_key;
		lock_take(LOCK_CHECKPOINT, key, FOR_TRANSACTION);
		job = job_load(job->name);
	} while (strcmp(job->lock_key, key) != 0);
	return job;
}

static void
work_once(void *argument)
{
	Adhoc *adhoc = argument;

	adhoc->run.findings = NIL;
	adhoc->run.counts = (RunCounts){0};
	adhoc->work(&adhoc->run, adhoc->argument);
}

/* Does the work as the job's owner. An error restores the user and the settings by itself. */
static void
work_as_owner(void *argument)
{
	Adhoc *adhoc = argument;
	const Job *job = adhoc->run.job;
	ErrorData *error;
	Oid caller;
	int security;
	int level;

	/* The restriction refuses a deferred trigger, which would fire as the caller. */
	job_use_settings(job);
	GetUserIdAndSecContext(&caller, &security);
	if (caller != job->owner)
		SetUserIdAndSecContext(job->owner, security | SECURITY_LOCAL_USERID_CHANGE |
		                                       SECURITY_RESTRICTED_OPERATION);
	level = NewGUCNestLevel();
	XactReadOnly |= adhoc->access == ADHOC_READ;

	while ((error = xact_try(work_once, adhoc)))
		if (!session_cache_give_up_snapshots(adhoc->run.sessions, error))
			ReThrowError(error);

	/* Undo any setting that the job's SQL has changed. */
	AtEOXact_GUC(false, level);
	SetUserIdAndSecContext(caller, security);
	if (adhoc->access == ADHOC_READ)
		xact_rollback();
	else if (counts_changed(adhoc->run.counts) > 0)
		record_changed_outside_run(job);
}

void
adhoc_run(Job *job, AdhocAccess access, void (*work)(Run *run, void *argument), void *argument)
{
	ErrorContextCallback context = {error_context_stack, error_context_text,
	                                psprintf("tidemark job \"%s\"", job->name)};
	Adhoc adhoc = {{.memory = CurrentMemoryContext, .sessions = session_cache_create()},
	               access,
	               work,
	               argument};

	error_context_stack = &context;
	adhoc.run.job = access == ADHOC_WRITE ? lock_job(job) : job;

	/* The caller's memory may outlast an error, and a target's session may hold locks. */
	PG_TRY();
	{
		xact_run(XACT_CALLER, work_as_owner, &adhoc);
	}
	PG_FINALLY();
	{
		session_cache_close(adhoc.run.sessions);
	}
	PG_END_TRY();
	error_context_stack = context.previous;
}
