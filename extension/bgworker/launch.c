#include "postgres.h"

#include <signal.h>

#include "access/htup_details.h"
#include "catalog/pg_authid.h"
#include "miscadmin.h"
#include "postmaster/interrupt.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "tcop/tcopprot.h"
#include "utils/backend_status.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "base/lock.h"
#include "base/xact.h"
#include "bgworker/launch.h"
#include "catalog/catalog.h"
#include "compat.h"

/* What a worker receives in bgw_extra. */
typedef struct Extra
{
	Oid database;
	Oid role;
	int64 argument;
} Extra;

StaticAssertDecl(sizeof(Extra) <= BGW_EXTRALEN, "Extra must fit in bgw_extra");

/* Register a worker with the postmaster. With a NULL handle, nobody is told when it exits. */
static bool
register_worker(const WorkerSpec *spec, BackgroundWorkerHandle **handle)
{
	Extra extra = {OidIsValid(spec->database) ? spec->database : MyDatabaseId, spec->role,
	               spec->argument};
	BackgroundWorker worker = {
	    .bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
	    .bgw_start_time = BgWorkerStart_RecoveryFinished,
	    .bgw_restart_time = BGW_NEVER_RESTART,
	    .bgw_library_name = "$libdir/tidemark",
	    .bgw_notify_pid = handle ? MyProcPid : 0,
	};

	Assert(strlen(spec->function) < sizeof(worker.bgw_function_name));
	strlcpy(worker.bgw_name, spec->type, sizeof(worker.bgw_name));
	strlcpy(worker.bgw_type, spec->type, sizeof(worker.bgw_type));
	strlcpy(worker.bgw_function_name, spec->function, sizeof(worker.bgw_function_name));
	memcpy(worker.bgw_extra, &extra, sizeof(extra));
	return RegisterDynamicBackgroundWorker(&worker, handle);
}

BackgroundWorkerHandle *
worker_launch(const WorkerSpec *spec, MemoryContext memory)
{
	MemoryContext context = MemoryContextSwitchTo(memory);
	BackgroundWorkerHandle *handle;
	bool registered = register_worker(spec, &handle);

	MemoryContextSwitchTo(context);
	return registered ? handle : NULL;
}

bool
worker_launch_detached(const WorkerSpec *spec)
{
	return register_worker(spec, NULL);
}

int
worker_free_processes(void)
{
	int free_processes = max_worker_processes;

	for (uint32 i = 0; i < ProcGlobal->allProcCount; i++)
	{
		PGPROC *process = &ProcGlobal->allProcs[i];

		free_processes -= process->procgloballist == &ProcGlobal->bgworkerFreeProcs &&
		                  BackendPidGetProc(process->pid) == process;
	}
	return free_processes;
}

bool
worker_is_alive(BackgroundWorkerHandle *handle)
{
	pid_t pid;

	return GetBackgroundWorkerPid(handle, &pid) != BGWH_STOPPED;
}

int64
worker_begin(void)
{
	Extra extra;

	memcpy(&extra, MyBgworkerEntry->bgw_extra, sizeof(extra));
	pqsignal(SIGTERM, die);
	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	BackgroundWorkerUnblockSignals();
	BackgroundWorkerInitializeConnectionByOid(extra.database, extra.role, WORKER_CONNECT_FLAGS);
	MemoryContextSwitchTo(
	    AllocSetContextCreate(TopMemoryContext, "tidemark worker", ALLOCSET_DEFAULT_SIZES));

	/* Reset the role, which ALTER ROLE or ALTER DATABASE may have set to another. */
	SetConfigOption("role", "none", PGC_SUSET, PGC_S_SESSION);
	pgstat_report_appname(MyBgworkerEntry->bgw_type);

	/* This lock lets worker_terminate_all() find us. */
	lock_take(LOCK_WORKER, int_text(MyProcPid), FOR_SESSION);
	return extra.argument;
}

void
worker_check_role(Oid role, const char *job_name)
{
	HeapTuple tuple = SearchSysCacheCopy1(AUTHOID, ObjectIdGetDatum(role));
	Form_pg_authid account = tuple ? (Form_pg_authid) GETSTRUCT(tuple) : NULL;
	const char *name = account ? quote_identifier(NameStr(account->rolname)) : NULL;

	if (!account)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
		        errmsg("the owner of job \"%s\" was dropped", job_name),
		        errhint("A superuser can set another with UPDATE tidemark.sync_job."));
	if (WORKERS_NEED_LOGIN && !account->rolcanlogin)
		ereport(
		    ERROR, errcode(ERRCODE_INVALID_AUTHORIZATION_SPECIFICATION),
		    errmsg("job \"%s\" cannot run in the background, as its owner cannot log in", job_name),
		    errdetail("Before PostgreSQL 17, the role of a background worker needs LOGIN."),
		    errhint("Use ALTER ROLE %s LOGIN, which needs no password; or SET ROLE %s, and "
		            "CALL tidemark.run().",
		            name, name));
	if (object_aclcheck(DatabaseRelationId, MyDatabaseId, role, ACL_CONNECT) != ACLCHECK_OK)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
		        errmsg("job \"%s\" cannot run in the background, as its owner cannot connect",
		               job_name),
		        errhint("Grant CONNECT on this database to %s.", name));
}

typedef struct RoleCheck
{
	Oid role;
	const char *job_name;
} RoleCheck;

static void
attempt_check(void *argument)
{
	const RoleCheck *check = argument;

	worker_check_role(check->role, check->job_name);
}

ErrorData *
worker_try_role(Oid role, const char *job_name)
{
	return xact_try(attempt_check, &(RoleCheck){role, job_name});
}

void
worker_terminate_all(void)
{
	ListCell *cell;

	foreach (cell, lock_holders(LOCK_WORKER))
	{
		if (lfirst_int(cell) > 0 && lfirst_int(cell) != MyProcPid)
			(void) kill(lfirst_int(cell), SIGTERM);
	}
}
