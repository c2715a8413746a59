/*
 * Makes DROP EXTENSION leave no worker and no pg_cron entry behind. Our event trigger is dropped
 * with the extension, so it cannot fire after the command. It fires before, and registers a
 * callback that checks at commit whether the extension is gone.
 */
#include "postgres.h"

#include "access/xact.h"
#include "commands/event_trigger.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "utils/snapmgr.h"

#include "base/xact.h"
#include "bgworker/launch.h"
#include "catalog/catalog.h"
#include "schedule/cron.h"

PG_FUNCTION_INFO_V1(tidemark_before_drop);

static bool check_at_commit = false;

static void
remove_entries(void *unused)
{
	cron_replace_all("[]", 0);
}

/* Terminate our workers, and remove our pg_cron entries. A failure to remove them only warns. */
static void
clean_up(void)
{
	ErrorData *error = NULL;

	worker_terminate_all();
	PushActiveSnapshot(GetTransactionSnapshot());
	if (cron_is_loaded())
		error = xact_try(remove_entries, NULL);
	PopActiveSnapshot();
	if (error)
		ereport(WARNING, errmsg("tidemark's entries in cron.job could not be removed"),
		        errdetail("%s", error->message), errhint("Remove them with cron.unschedule()."));
}

static void
on_transaction_end(XactEvent event, void *argument)
{
	bool check = check_at_commit && event == XACT_EVENT_PRE_COMMIT;

	check_at_commit = false;
	if (check && !OidIsValid(catalog_table("sync_job")))
		clean_up();
}

/* Whether this is a DROP of something named tidemark: the extension, or its schema. */
static bool
names_tidemark(Node *statement)
{
	return IsA(statement, DropStmt) &&
	       list_member(castNode(DropStmt, statement)->objects, makeString("tidemark"));
}

/* Their definitions would go with our tables. */
static void
refuse_if_indexes_are_deferred(void)
{
	TextResult *jobs;

	if (!OidIsValid(catalog_table("deferred_index")))
		return;
	jobs =
	    catalog_query_latest("SELECT job_name FROM tidemark.deferred_index ORDER BY 1 LIMIT 1", 0);
	if (jobs->nrows > 0)
		ereport(
		    ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		    errmsg("job \"%s\" has dropped indexes for its first load, and has yet to build them",
		           result_value(jobs, 0, 0)),
		    errhint("Run the job, or drop it with tidemark.drop_job(). Either builds them."));
}

/* The event trigger that fires before any command that could drop the extension. */
Datum
tidemark_before_drop(PG_FUNCTION_ARGS)
{
	static bool registered = false;

	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		elog(ERROR, "not called as an event trigger");
	if (!registered)
		RegisterXactCallback(on_transaction_end, NULL);
	registered = true;
	check_at_commit = true;

	if (!superuser() || !names_tidemark(((EventTriggerData *) fcinfo->context)->parsetree))
		PG_RETURN_VOID();
	refuse_if_indexes_are_deferred();

	/* Terminate workers now, since a run that waits for its source holds locks that DROP needs. */
	worker_terminate_all();
	PG_RETURN_VOID();
}
