/* PostgreSQL's SQL for claiming the rows of a queue table. */
#include "postgres.h"

#include "dialect/postgresql/postgresql.h"

#define SYSTEM_ID "(SELECT system_identifier::pg_catalog.text FROM pg_catalog.pg_control_system())"

/*
 * Identifies one period of uptime. It changes with a restart or a failover. Recovery from a
 * backend's crash keeps the postmaster, but is detected because it resets the statistics.
 */
#define SERVER_START                                                                               \
	"pg_catalog.concat(pg_catalog.date_part('epoch', pg_catalog.pg_postmaster_start_time()), '+'," \
	"  pg_catalog.date_part('epoch', pg_catalog.pg_stat_get_bgwriter_stat_reset_time()))"

/*
 * Commit synchronously, since a claim that a crash undid would be made twice. Also limit idle time,
 * so that a claim whose connection has silently died does not keep its locks, and leave its items
 * in doubt, for hours.
 */
static Statement *
begin(const TableInfo *table, ClaimGuard guard)
{
	Assert(guard == GUARD_LOCKS);
	return statement_make(
	    "BEGIN ISOLATION LEVEL READ COMMITTED; "
	    "SET LOCAL idle_in_transaction_session_timeout = '1min'; "
	    "SELECT pg_catalog.count(pg_catalog.set_config('synchronous_commit', 'on', true)) "
	    "WHERE pg_catalog.current_setting('synchronous_commit') = 'off'",
	    0);
}

/*
 * The name is xid/system/start, from name_claim below. After a crash, an xid that had not committed
 * can be assigned again. So "committed" is trusted only if the server has been up ever since.
 */
static Statement *
claim_status(const char *name)
{
	return statement_make("SELECT CASE WHEN part[2] <> " SYSTEM_ID " THEN NULL "
	                      "  WHEN number >= pg_catalog.pg_current_xact_id() THEN 'aborted' "
	                      "  WHEN part[3] = " SERVER_START
	                      " THEN pg_catalog.pg_xact_status(number) "
	                      "  ELSE NULLIF(pg_catalog.pg_xact_status(number), 'committed') END "
	                      "FROM pg_catalog.string_to_array($1, '/') AS part, "
	                      "  CAST(part[1] AS pg_catalog.xid8) AS number",
	                      1, name);
}

static Statement *
may_mark(const TableInfo *table)
{
	return statement_make(
	    "SELECT pg_catalog.has_any_column_privilege($1::pg_catalog.oid, 'UPDATE')", 1, table->id);
}

const QueueDialect postgresql_queue_dialect = {
    .begin = begin,
    .commit = "COMMIT",
    .rollback = "ROLLBACK",
    .may_mark = may_mark,
    .skipping_lock = {"", " FOR NO KEY UPDATE OF t SKIP LOCKED"},
    .waiting_lock = {"", " FOR NO KEY UPDATE OF t"},
    .limit = " LIMIT %d",
    .row_as_json = "pg_catalog.row_to_json(%s.*)",
    .name_claim = "SELECT pg_catalog.concat_ws('/', pg_catalog.pg_current_xact_id(), " SYSTEM_ID
                  ", " SERVER_START ")",
    .claim_status = claim_status,
};
