/*
 * The launcher exists only if tidemark is in shared_preload_libraries. When the server starts,
 * recovers from a crash or is promoted, it starts a dispatcher in each database. One that finds no
 * tidemark there, or no work, exits at once.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_database.h"
#include "tcop/tcopprot.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "base/list.h"
#include "base/xact.h"
#include "bgworker/launch.h"

#define RESTART_SECONDS 5
#define POLL_MS 10

/* How long a dispatcher gets to itself, so that many databases do not take all processes. */
#define HEAD_START_MS 200

PGDLLEXPORT void tidemark_launcher_main(Datum argument);

void
launcher_register(void)
{
	RegisterBackgroundWorker(&(BackgroundWorker){.bgw_name = "tidemark launcher",
	                                             .bgw_type = "tidemark launcher",
	                                             .bgw_flags = BGWORKER_SHMEM_ACCESS |
	                                                          BGWORKER_BACKEND_DATABASE_CONNECTION,
	                                             .bgw_start_time = BgWorkerStart_RecoveryFinished,
	                                             .bgw_restart_time = RESTART_SECONDS,
	                                             .bgw_library_name = "$libdir/tidemark",
	                                             .bgw_function_name = "tidemark_launcher_main"});
}

/* Return the OIDs of the databases that take connections, templates aside. */
static List *
list_databases(void)
{
	List *databases = NIL;
	Relation table;
	TableScanDesc scan;
	HeapTuple row;

	StartTransactionCommand();
	(void) GetTransactionSnapshot();
	table = table_open(DatabaseRelationId, AccessShareLock);
	scan = table_beginscan_catalog(table, 0, NULL);
	while ((row = heap_getnext(scan, ForwardScanDirection)))
	{
		Form_pg_database database = (Form_pg_database) GETSTRUCT(row);
		MemoryContext outer = MemoryContextSwitchTo(TopMemoryContext);

		if (database->datallowconn && !database->datistemplate)
			databases = lappend_oid(databases, database->oid);
		MemoryContextSwitchTo(outer);
	}
	table_endscan(scan);
	table_close(table, AccessShareLock);
	CommitTransactionCommand();
	return databases;
}

static void
start_dispatcher(Oid database)
{
	WorkerSpec spec = dispatcher_spec(database);
	BackgroundWorkerHandle *handle;

	while (!(handle = worker_launch(&spec, TopMemoryContext)))
		xact_sleep(HEAD_START_MS);
	for (int waited = 0; waited < HEAD_START_MS && worker_is_alive(handle); waited += POLL_MS)
		xact_sleep(POLL_MS);
	pfree(handle);
}

/* It never exits, since the postmaster would then not start it again after a crash. */
void
tidemark_launcher_main(Datum argument)
{
	List *databases;

	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	BackgroundWorkerInitializeConnection(NULL, NULL, 0);
	databases = list_databases();
	for (int i = 0; i < list_length(databases); i++)
		start_dispatcher(list_nth_oid(databases, i));
	for (;;)
		xact_sleep(PG_INT32_MAX / 2);
}
