/* Decides when an alert is due, and what it says. */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "alert/alert.h"
#include "base/config.h"
#include "bgworker/launch.h"
#include "catalog/catalog.h"

/* Longer messages are cut. Slack advises 4,000 characters at most, and escaping adds some. */
#define MAX_MESSAGE_BYTES 3000

/* The jobs that want a stale alert and have not had one, each with the time it becomes stale. */
#define WATCHED_JOBS                                                                               \
	"(SELECT name, greatest(succeeded_at, watched_since) + stale_after AS stale_at"                \
	" FROM tidemark.sync_job j JOIN tidemark.sync_job_state ON job_name = name"                    \
	" WHERE enabled AND notify IS NOT NULL AND stale_reported_at IS NULL"                          \
	"   AND 'stale' ILIKE ANY (notify_on) AND to_jsonb(j)->>'mirror' IS NULL) watched"

/* The figures of run $5 of job $1, for the event $2. Select it FROM_RUN. */
#define FACTS                                                                                      \
	"jsonb_build_object('database', current_database(), 'job', $1,"                                \
	"  'event', $2, 'time', clock_timestamp(), 'run_id', id, 'rows_read', rows_read,"              \
	"  'rows_inserted', rows_inserted, 'rows_updated', rows_updated,"                              \
	"  'rows_deleted', rows_deleted, 'rows_rejected', rows_rejected, 'watermark', watermark,"      \
	"  'error', left(error, 3000), 'sqlstate', sqlstate) "
#define FROM_RUN "FROM (SELECT) one LEFT JOIN tidemark.sync_run ON id = $5::bigint "

bool
alert_is_wanted(const Job *job, const char *event)
{
	foreach_ptr (char, wanted, job_texts(job, "notify_on"))
		if (pg_strcasecmp(wanted, event) == 0)
			return job_text(job, "notify") != NULL;
	return false;
}

void
alert_queue(const Job *job, int64 run_id, const char *event, const char *message)
{
	int length = pg_mbcliplen(message, strlen(message), MAX_MESSAGE_BYTES);

	catalog_query("INSERT INTO tidemark.alert (job_name, event, connection, message, facts) "
	              "SELECT $1, $2, $3, $4, " FACTS FROM_RUN,
	              5, job->name, event, job_text(job, "notify"),
	              psprintf("%.*s%s", length, message, message[length] ? "..." : ""),
	              int_text(run_id));
	dispatcher_wake_at_commit();
}

/*
 * Polls get one post a minute. A later one is put off rather than dropped, and takes the place of
 * one that has not been tried yet. So the last change always has its post.
 */
void
alert_queue_after_post(const Job *job, int64 run_id, bool has_changed)
{
	TextResult *queued;

	if (!job_text(job, "after_post"))
		return;
	queued = catalog_query(
	    "WITH last AS (SELECT id, state, due_at FROM tidemark.alert WHERE job_name = $1 AND event = $2 ORDER BY id DESC LIMIT 1), "
	    "post AS (SELECT coalesce($4::jsonb, " FACTS
	    ") AS facts, started_by = 'poll' AS is_poll " FROM_RUN
	    "  WHERE $6::boolean OR (SELECT state = 'failed' FROM last)), "
	    "replaced AS (UPDATE tidemark.alert a SET facts = post.facts, connection = $3 FROM post, last"
	    "  WHERE is_poll AND a.id = last.id AND attempts = 0 RETURNING a.id) "
	    "INSERT INTO tidemark.alert (job_name, event, connection, message, facts, due_at) "
	    "SELECT $1, $2, $3, 'the after_post of run ' || $5, facts,"
	    "  greatest(clock_timestamp(), (SELECT due_at + interval '1 minute' FROM last WHERE is_poll)) "
	    "FROM post WHERE NOT EXISTS (SELECT FROM replaced)",
	    6, job->name, "after_post", job_text(job, "after_post"), job_text(job, "after_post_body"),
	    int_text(run_id), bool_text(has_changed));
	if (queued->affected > 0)
		dispatcher_wake_at_commit();
}

void
alert_retry_now(const char *connection)
{
	if (catalog_query_latest(
	        "UPDATE tidemark.alert SET due_at = clock_timestamp() WHERE id IN ("
	        "  SELECT id FROM tidemark.alert WHERE connection = $1 AND state = 'pending'"
	        "    AND attempts > 0 FOR UPDATE SKIP LOCKED)",
	        1, connection)
	        ->affected > 0)
		dispatcher_wake_at_commit();
}

/* Queue a failure alert. A job that keeps failing gets one for each tidemark.alert_reminder. */
static void
report_failure(const Job *job, int64 run_id, const char *error, const char *hint)
{
	TextResult *state = catalog_query(
	    "UPDATE tidemark.sync_job_state SET failure_reported_at = clock_timestamp() "
	    "WHERE job_name = $1 AND (failure_reported_at IS NULL"
	    "  OR failure_reported_at < clock_timestamp() - $2::int * interval '1 second') "
	    "RETURNING failures",
	    2, job->name, int_text(config_alert_reminder_s));
	int64 failures = state->nrows > 0 ? result_int(state, 0, 0) : 0;

	if (state->nrows > 0)
		alert_queue(
		    job, run_id, "failure",
		    psprintf("tidemark job \"%s\" failed%s (run " INT64_FORMAT "): %s%s%s", job->name,
		             failures > 1 ? psprintf(" " INT64_FORMAT " times in a row", failures) : "",
		             run_id, error, hint ? "\n" : "", hint ? hint : ""));
}

/* Describe a run's counts in words. Sets *moved if it changed or rejected any row. */
static char *
describe_rows(const Job *job, int64 run_id, bool *moved)
{
	TextResult *run = catalog_query(
	    "SELECT moved + rows_rejected > 0,"
	    "  format('%s %s row%s (%s)%s', CASE WHEN queue THEN 'handled' ELSE 'synced' END,"
	    "    moved, CASE WHEN moved <> 1 THEN 's' END,"
	    "    concat_ws(', ', nullif(rows_inserted, 0) || ' inserted',"
	    "      CASE WHEN NOT queue THEN nullif(rows_updated, 0) || ' updated' END,"
	    "      nullif(rows_deleted, 0) || ' deleted',"
	    "      nullif(rows_rejected, 0) || CASE WHEN queue THEN ' dead' ELSE ' rejected' END,"
	    "      'run ' || id),"
	    "    ', watermark ' || watermark) "
	    "FROM tidemark.sync_run, "
	    "  LATERAL (SELECT rows_inserted + rows_updated + rows_deleted, $2::boolean) m (moved, queue) "
	    "WHERE id = $1::bigint",
	    2, int_text(run_id), bool_text(job_is(job, "kind", "queue")));

	*moved = result_bool(run, 0, 0);
	return result_text(run, 0, 1);
}

/* Queue a recovery alert if a problem was reported before, or else a success alert if wanted. */
static void
report_success(const Job *job, int64 run_id)
{
	TextResult *reported = catalog_query(
	    "UPDATE tidemark.sync_job_state SET failure_reported_at = NULL, stale_reported_at = NULL "
	    "WHERE job_name = $1 AND coalesce(failure_reported_at, stale_reported_at) IS NOT NULL",
	    1, job->name);
	bool moved;
	char *rows = describe_rows(job, run_id, &moved);

	if (reported->affected > 0)
		alert_queue(job, run_id, "recovery",
		            psprintf("tidemark job \"%s\" recovered, and %s", job->name, rows));
	else if (moved && alert_is_wanted(job, "success"))
		alert_queue(job, run_id, "success", psprintf("tidemark job \"%s\" %s", job->name, rows));

	/* Only the dispatcher notices a stale job, and it may not be running after a restart. */
	if (job_text(job, "stale_after"))
		dispatcher_wake_at_commit();
}

void
alert_run_ended(int64 run_id)
{
	TextResult *run =
	    catalog_query("SELECT job_name, status, error, error_hint FROM tidemark.sync_run "
	                  "WHERE id = $1::bigint",
	                  1, int_text(run_id));
	const Job *job = job_find(result_text(run, 0, 0));
	const char *status = result_text(run, 0, 1);

	if (!job_text(job, "notify"))
		return;
	if (strcmp(status, "succeeded") == 0)
		report_success(job, run_id);
	else if (strcmp(status, "failed") == 0 && alert_is_wanted(job, "failure"))
		report_failure(job, run_id, result_text(run, 0, 2), result_text(run, 0, 3));
}

/* Queue a stale alert for one job, unless it has succeeded meanwhile. */
static void
report_stale(void *name)
{
	const Job *job = job_find(name);
	TextResult *state = catalog_query(
	    "UPDATE tidemark.sync_job_state SET stale_reported_at = clock_timestamp() "
	    "FROM tidemark.sync_job "
	    "WHERE job_name = $1 AND name = $1"
	    "  AND greatest(succeeded_at, watched_since) + stale_after <= clock_timestamp() "
	    "RETURNING coalesce('its last success was at ' || succeeded_at::timestamptz(0),"
	    "  'it has never succeeded'), stale_after",
	    1, name);

	if (job && state->nrows > 0)
		alert_queue(job, 0, "stale",
		            psprintf("tidemark job \"%s\" is stale: %s, and stale_after is %s", job->name,
		                     result_text(state, 0, 0), result_text(state, 0, 1)));
}

static void
report_stale_jobs(void *unused)
{
	TextResult *jobs =
	    catalog_query("SELECT name FROM " WATCHED_JOBS " WHERE stale_at <= clock_timestamp()", 0);

	for (int row = 0; row < jobs->nrows; row++)
		(void) task_try(report_stale, result_text(jobs, row, 0));
}

/* Return the milliseconds until the next job becomes stale. */
static long
stale_in(void)
{
	return task_due_in(catalog_query(
	    "SELECT extract(epoch FROM min(stale_at) - clock_timestamp()) FROM " WATCHED_JOBS, 0));
}

const Task stale_task = {report_stale_jobs, stale_in};
