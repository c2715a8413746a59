#include "postgres.h"

#include "access/xlog.h"

#include "alert/alert.h"
#include "base/config.h"
#include "queue/item.h"
#include "queue/state.h"

void
queue_state_open(const Job *job, bool off_hours)
{
	/* ON CONFLICT would lock the row, and so write, even if it changed nothing. */
	catalog_query(
	    "INSERT INTO tidemark.queue_state (job_name, off_hours) SELECT $1, $2::boolean "
	    "WHERE NOT EXISTS (SELECT FROM tidemark.queue_state WHERE job_name = $1 AND off_hours = $2::boolean) "
	    "ON CONFLICT (job_name) DO UPDATE SET off_hours = $2::boolean",
	    2, job->name, bool_text(off_hours));
}

/* A source in this database has gone back just as far as the items have. */
void
queue_notice_failover(Run *run)
{
	TextResult *was = catalog_query(
	    "UPDATE tidemark.queue_state s SET timeline = $2::bigint FROM tidemark.queue_state was "
	    "WHERE s.job_name = $1 AND was.job_name = $1 AND was.timeline IS DISTINCT FROM $2::bigint "
	    "RETURNING was.timeline, coalesce(was.polled_at::timestamptz(0)::text, 'the start')",
	    2, run->job->name, int_text(GetWALInsertionTimeLine()));

	if (was->nrows > 0 && result_text(was, 0, 0) && job_text(run->job, "source"))
		run_warn(run,
		         psprintf("this server has failed over or was restored to a new timeline, and may "
		                  "lack rows that were claimed since %s",
		                  result_text(was, 0, 1)),
		         "Set the source's claimed rows that tidemark.queue_item lacks back to pending. A "
		         "synchronous standby loses none.");
}

/* Whether the last attempt was cut short, or the last run was cancelled, timed out or died. */
static bool
follows_interruption(const Run *run)
{
	return run->counts_lag ||
	       catalog_exists(
	           "SELECT FROM tidemark.sync_job_state, (SELECT sqlstate, finished_at FROM tidemark.sync_run"
	           "  WHERE job_name = $1 AND finished_at IS NOT NULL AND attempts > 0 ORDER BY id DESC LIMIT 1) last "
	           "WHERE job_name = $1 AND sqlstate IN ('57014', '57P01', '57P02') AND"
	           "  finished_at > coalesce(caught_up_at, '-infinity')",
	           1, run->job->name);
}

int64
queue_count_unrecorded(const Run *run)
{
	/* No index holds the done items, so counting them reads the whole table. */
	if (!follows_interruption(run))
		return 0;
	return result_int(
	    catalog_query(
	        "SELECT greatest(0, (SELECT count(*) FROM tidemark.queue_item"
	        "    WHERE job_name = $2 AND state = 'done' AND finished_at >= since) -"
	        "  (SELECT sum(rows_updated) FROM tidemark.sync_run WHERE job_name = $1 AND started_at >= since)) "
	        "FROM (SELECT min(started_at) FROM tidemark.sync_run JOIN tidemark.sync_job_state USING (job_name)"
	        "  WHERE job_name = $1 AND status <> 'succeeded' AND"
	        "    coalesce(finished_at > caught_up_at, true)) unsuccessful (since)",
	        2, run->job->name, run->job->name),
	    0, 0);
}

void
queue_record_poll(const Run *run)
{
	catalog_query(
	    "UPDATE tidemark.queue_state SET polled_at = clock_timestamp() WHERE job_name = $1 AND "
	    "  ($2::boolean OR polled_at IS NULL OR polled_at < clock_timestamp() - interval '1 minute')",
	    2, run->job->name, bool_text(!run->poll || run->counts.read > 0));
}

int64
queue_report_dead(Run *run)
{
	const Job *job = run->job;

	/* Each poll is a run that ends, so polls leave their dead items to one a minute. */
	TextResult *first = item_query(
	    "WITH dead AS (UPDATE tidemark.queue_item SET reported = true"
	    "  WHERE job_name = $1 AND state = 'dead' AND NOT reported AND NOT ($2::boolean AND coalesce(("
	    "    SELECT created_at > clock_timestamp() - interval '1 minute' FROM tidemark.alert"
	    "    WHERE job_name = $1 AND event = 'dead' ORDER BY id DESC LIMIT 1), false)) RETURNING id, key, error) "
	    "SELECT (SELECT count(*) FROM dead), left(array_to_string(key, ', '), 200), error "
	    "FROM dead ORDER BY id LIMIT 1",
	    2, job->name, bool_text(run->poll != NULL));
	int64 count = first->nrows > 0 ? result_int(first, 0, 0) : 0;
	int64 run_id = count > 0 ? run_record_id(run) : 0;

	if (count > 0 && alert_is_wanted(job, "failure"))
		alert_queue(
		    job, run_id, "dead",
		    psprintf("tidemark queue \"%s\" has %lld new dead row%s (run %lld). Key %s: %s\n"
		             "tidemark.retry_items() sends dead rows round again.",
		             job->name, (long long) count, count == 1 ? "" : "s", (long long) run_id,
		             result_text(first, 0, 1), result_text(first, 0, 2)));
	return count;
}

bool
queue_next_run_is_overdue(const Run *run)
{
	return catalog_exists(
	    "SELECT FROM tidemark.sync_run this, tidemark.sync_run next "
	    "WHERE this.id = $2::bigint AND next.job_name = $1 AND next.status = 'queued'"
	    "  AND next.pid IS NULL AND this.started_at < clock_timestamp() - interval '1 minute'",
	    2, run->job->name, int_text(run->id));
}

void
queue_prune_items(const Job *job)
{
	const char *seconds = int_text(config_keep_history_s);

	if (config_keep_history_s >= 0 &&
	    catalog_query(
	        "UPDATE tidemark.queue_state SET pruned_at = clock_timestamp() "
	        "WHERE job_name = $1"
	        "  AND pruned_at <= clock_timestamp() - make_interval(secs => least($2::int, 3600))",
	        2, job->name, seconds)
	            ->affected > 0)
		catalog_query("DELETE FROM tidemark.queue_item WHERE job_name = $1 AND state = 'done'"
		              "  AND finished_at < now() - make_interval(secs => $2::int)",
		              2, job->name, seconds);
}
