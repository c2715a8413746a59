#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "commands/async.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "alert/alert.h"
#include "base/lock.h"
#include "bgworker/launch.h"
#include "catalog/catalog.h"
#include "run/record.h"

/* Wake the dispatcher after this many runs, to prune history even where only CALL runs jobs. */
#define RUNS_PER_HOUSEKEEPING 1000

/* How many ids sync_job_state.quiet_runs keeps. */
#define QUIET_RUNS_KEPT "100"

/*
 * Matches the queued runs that have been merged into run r. They have its pid and its start, and
 * end when it does.
 */
#define MERGED_INTO_R                                                                              \
	"(merged.job_name, merged.status, merged.pid, merged.started_at) = "                           \
	"  (r.job_name, 'queued', r.pid, r.started_at)"

/* A run that this session has queued, and the transaction or subtransaction that did. */
typedef struct OwnRun
{
	TransactionId xid;
	int64 id;
	char job_name[FLEXIBLE_ARRAY_MEMBER];
} OwnRun;

/*
 * They are remembered here, in TopMemoryContext. Looking for them in sync_run would make the
 * callers' serializable transactions conflict.
 */
static List *own_runs = NIL;

static void
remember_own(const char *job_name, int64 id)
{
	MemoryContext outer = MemoryContextSwitchTo(TopMemoryContext);
	OwnRun *run = palloc(sizeof(OwnRun) + strlen(job_name) + 1);

	*run = (OwnRun){GetCurrentTransactionId(), id};
	strcpy(run->job_name, job_name);
	own_runs = lappend(own_runs, run);
	MemoryContextSwitchTo(outer);
}

void
record_forget_own_runs(void)
{
	list_free_deep(own_runs);
	own_runs = NIL;
}

/* Return the id of a waiting run that can stand for a new one, or NULL. */
static char *
find_waiting(const char *job_name, Sharing sharing)
{
	TextResult *runs;

	while (own_runs && !TransactionIdIsCurrentTransactionId(((OwnRun *) llast(own_runs))->xid))
	{
		pfree(llast(own_runs));
		own_runs = list_delete_last(own_runs);
	}
	foreach_ptr (OwnRun, run, sharing == SHARE_OWN_RUN ? own_runs : NIL)
		if (strcmp(run->job_name, job_name) == 0)
			return int_text(run->id);
	if (sharing == SHARE_OWN_RUN)
		return NULL;
	runs = catalog_query_latest("SELECT max(id) FROM tidemark.sync_run "
	                            "WHERE job_name = $1 AND status = 'queued' AND pid IS NULL",
	                            1, job_name);
	return result_text(runs, 0, 0);
}

int64
record_queue(const char *job_name, bool force, const char *started_by, Sharing sharing)
{
	/* Lock the job's row, so that a concurrent drop_job waits for us, and deletes this run too. */
	TextResult *job = catalog_query_latest(
	    "SELECT version FROM tidemark.sync_job WHERE name = $1 FOR KEY SHARE", 1, job_name);
	char *id;

	if (job->nrows == 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
		        errmsg("job \"%s\" was dropped as its run was being queued", job_name));
	id = find_waiting(job_name, sharing);

	/* The waiting run may have started meanwhile. */
	if (id && force &&
	    catalog_query_latest("UPDATE tidemark.sync_run SET forced = true "
	                         "WHERE id = $1::bigint AND status = 'queued' AND pid IS NULL",
	                         1, id)
	            ->affected == 0)
		id = NULL;
	if (!id)
	{
		id = result_text(
		    catalog_query_latest(
		        "INSERT INTO tidemark.sync_run (job_name, job_version, status, started_by, forced) "
		        "VALUES ($1, $2::int, 'queued', $3, $4::boolean) RETURNING id",
		        4, job_name, result_text(job, 0, 0), started_by, bool_text(force)),
		    0, 0);
		remember_own(job_name, pg_strtoint64(id));
	}
	dispatcher_wake_at_commit();
	return pg_strtoint64(id);
}

/* Merge the job's earlier queued runs into one that has just started, and so will do their work. */
static void
merge_waiting(Run *run)
{
	run->force |= catalog_exists(
	    "WITH merged AS (UPDATE tidemark.sync_run merged SET pid = r.pid, started_at = r.started_at"
	    "  FROM tidemark.sync_run r WHERE r.id = $1::bigint AND merged.id IN ("
	    "    SELECT id FROM tidemark.sync_run WHERE job_name = $2 AND status = 'queued' AND"
	    "      id < $1::bigint FOR UPDATE SKIP LOCKED) RETURNING merged.forced) "
	    "UPDATE tidemark.sync_run SET forced = true "
	    "WHERE id = $1::bigint AND EXISTS (SELECT FROM merged WHERE forced) RETURNING id",
	    2, int_text(run->id), run->job->name);
}

bool
record_start(Run *run)
{
	const char *version = int_text(run->job->version);
	bool was_queued = run->id != 0;
	TextResult *started;

	if (!was_queued)
		started = catalog_query(
		    "INSERT INTO tidemark.sync_run (job_name, job_version, status, started_by, forced,"
		    "  started_at, attempts, pid) "
		    "VALUES ($1, $2::int, 'running', 'run', $3::boolean, clock_timestamp(), 1,"
		    "  pg_backend_pid()) RETURNING id, forced",
		    3, run->job->name, version, bool_text(run->force));
	else
		started =
		    catalog_query("UPDATE tidemark.sync_run SET job_version = $2::int, status = 'running',"
		                  "  started_at = clock_timestamp(), attempts = 1, pid = pg_backend_pid() "
		                  "WHERE id = $1::bigint AND status = 'queued' RETURNING id, forced",
		                  2, int_text(run->id), version);
	if (started->nrows == 0)
		return false;
	run->id = result_int(started, 0, 0);
	run->force = result_bool(started, 0, 1);
	if (was_queued)
		merge_waiting(run);
	return true;
}

void
record_counts(Run *run)
{
	int64 id;
	RunCounts counts;

	if (run->poll && run->counts.read + run->counts.rejected + counts_changed(run->counts) == 0)
		return;
	id = run_record_id(run);
	counts = run->poll ? counts_add(run->poll->earlier, run->counts) : run->counts;

	/* Skip an update that changes nothing, so that the commit need not wait for the disk. */
	catalog_query("UPDATE tidemark.sync_run SET rows_read = $2::bigint, rows_inserted = $3::bigint,"
	              "  rows_updated = $4::bigint, rows_deleted = $5::bigint,"
	              "  rows_rejected = $6::bigint, nuls_stripped = $7::bigint,"
	              "  rows_expected = nullif($8::bigint, -1) "
	              "WHERE id = $1::bigint AND ARRAY[rows_read, rows_inserted, rows_updated,"
	              "  rows_deleted, rows_rejected, nuls_stripped, coalesce(rows_expected, -1)] <>"
	              "  ARRAY[$2, $3, $4, $5, $6, $7, $8]::bigint[]",
	              8, int_text(id), int_text(counts.read), int_text(counts.inserted),
	              int_text(counts.updated), int_text(counts.deleted), int_text(counts.rejected),
	              int_text(counts.stripped), int_text(run->rows_expected));
}

RunCounts
record_stored_counts(int64 run_id)
{
	TextResult *row =
	    catalog_query("SELECT rows_read, rows_inserted, rows_updated, rows_deleted, rows_rejected,"
	                  "  nuls_stripped FROM tidemark.sync_run WHERE id = $1::bigint",
	                  1, int_text(run_id));

	if (row->nrows == 0)
		elog(ERROR, "the record of run " INT64_FORMAT " is gone", run_id);
	return (RunCounts){result_int(row, 0, 0), result_int(row, 0, 1), result_int(row, 0, 2),
	                   result_int(row, 0, 3), result_int(row, 0, 4), result_int(row, 0, 5)};
}

void
record_fetch_counts(Run *run)
{
	run->counts = record_stored_counts(run_record_id(run));
	if (run->poll)
		run->counts = counts_subtract(run->counts, run->poll->earlier);
}

void
record_add_counts(int64 run_id, RunCounts counts)
{
	catalog_query(
	    "UPDATE tidemark.sync_run SET rows_read = rows_read + $2::bigint,"
	    "  rows_inserted = rows_inserted + $3::bigint, rows_updated = rows_updated + $4::bigint,"
	    "  nuls_stripped = nuls_stripped + $5::bigint WHERE id = $1::bigint",
	    5, int_text(run_id), int_text(counts.read), int_text(counts.inserted),
	    int_text(counts.updated), int_text(counts.stripped));
}

void
record_warning(Run *run, const char *warning)
{
	catalog_query("UPDATE tidemark.sync_run SET warnings = warnings || $2 "
	              "WHERE id = $1::bigint AND $2 <> ALL (warnings)",
	              2, int_text(run_record_id(run)), warning);
}

void
record_retry(Run *run, const char *error)
{
	catalog_query(
	    "UPDATE tidemark.sync_run SET attempts = attempts + 1, retried_after = $2 WHERE id = $1::bigint",
	    2, int_text(run_record_id(run)), error);
	record_fetch_counts(run);
}

/*
 * Queue a run of each enabled job whose after_job is this one, or a member of it. The column mirror
 * is read through JSON, since it is missing until the extension is updated.
 */
static void
start_followers(const char *job_name)
{
	TextResult *followers = catalog_query(
	    "SELECT coalesce(to_jsonb(j)->>'mirror', name) FROM tidemark.sync_job j WHERE enabled AND "
	    "  after_job IN (SELECT $1 UNION ALL SELECT name FROM tidemark.sync_job m "
	    "    WHERE EXISTS (SELECT FROM tidemark.sync_job WHERE after_job = m.name) AND to_jsonb(m)->>'mirror' = $1) "
	    "ORDER BY name FOR KEY SHARE",
	    1, job_name);

	for (int row = 0; row < followers->nrows; row++)
		(void) record_queue(result_text(followers, row, 0), false, "after_job", SHARE_ANY_RUN);
}

/* Add a run that has ended to its job's totals. One that polls share adds only what is new. */
static void
add_to_totals(int64 run_id)
{
	catalog_query(
	    "UPDATE tidemark.sync_job_state s SET totals = ARRAY("
	    "    SELECT coalesce(s.totals[i], 0) + counts[i] - CASE counted_poll[8] WHEN id THEN counted_poll[i] ELSE 0 END"
	    "    FROM generate_series(1, 7) AS i ORDER BY i),"
	    "  counted_poll = CASE started_by WHEN 'poll' THEN counts || id ELSE counted_poll END "
	    "FROM tidemark.sync_run r, LATERAL (SELECT ARRAY[1, (status = 'failed')::int, rows_read,"
	    "  rows_inserted, rows_updated, rows_deleted, rows_rejected]) AS its (counts) "
	    "WHERE r.id = $1::bigint AND s.job_name = r.job_name",
	    1, int_text(run_id));
}

/*
 * Count a failure, which must work before the extension is updated too. If the run changed rows,
 * followers_due leaves its followers and its after_post to the next success.
 */
static void
note_no_success(const char *job_name, const Outcome *outcome, bool moved_rows)
{
	catalog_query("UPDATE tidemark.sync_job_state SET failures = failures + ($2 = 'failed')::int,"
	              "  followers_due = followers_due OR $3::boolean WHERE job_name = $1",
	              3, job_name, outcome->status, bool_text(moved_rows));
}

/* Note a success. If rows changed since the last one, start the followers and the after_post. */
static void
note_success(const char *job_name, int64 run_id, const Outcome *outcome, bool moved_rows)
{
	TextResult *before = catalog_query(
	    "UPDATE tidemark.sync_job_state s SET succeeded_at = clock_timestamp(), failures = 0,"
	    "  followers_due = false, caught_up_at = coalesce($2::timestamptz, s.caught_up_at) "
	    "FROM tidemark.sync_job_state before WHERE s.job_name = $1 AND before.job_name = $1 "
	    "RETURNING before.followers_due",
	    2, job_name, outcome->caught_up_at ? time_text(outcome->caught_up_at) : NULL);

	moved_rows |= before->nrows > 0 && result_bool(before, 0, 0);
	if (moved_rows)
		start_followers(job_name);
	alert_queue_after_post(job_find(job_name), run_id, moved_rows);
}

void
record_changed_outside_run(const Job *job)
{
	catalog_query("UPDATE tidemark.sync_job_state SET followers_due = true WHERE job_name = $1", 1,
	              job->mirror ? job->mirror : job->name);
}

bool
record_end(int64 run_id, const char *status, const Outcome *outcome)
{
	TextResult *ended = catalog_query(
	    "UPDATE tidemark.sync_run r SET status = $3, sqlstate = $4, error = $5, error_hint = $6,"
	    "  finished_at = clock_timestamp(), watermark = ("
	    "    SELECT c.watermark FROM tidemark.sync_checkpoint c"
	    "    WHERE c.checkpoint_key = coalesce(j.checkpoint_key, j.name) AND c.owner = j.owner) "
	    "FROM tidemark.sync_job j WHERE r.id = $1::bigint AND r.status = $2 AND j.name = r.job_name "
	    "RETURNING j.name, rows_inserted + rows_updated + rows_deleted > $7::bigint, j.notify IS NOT NULL,"
	    "  json_build_object('job', j.name, 'run_id', r.id, 'status', r.status,"
	    "    'rows_changed', rows_inserted + rows_updated + rows_deleted - $7::bigint)::jsonb",
	    7, int_text(run_id), status, outcome->status, outcome->sqlstate, outcome->error,
	    outcome->hint, int_text(outcome->changed_earlier));

	Assert(strcmp(status, "queued") == 0 || strcmp(status, "running") == 0);
	if (ended->nrows == 0)
		return false;
	record_forget_own_runs();
	catalog_query(
	    "UPDATE tidemark.sync_run merged SET"
	    "  (job_version, status, sqlstate, error, error_hint, warnings, finished_at, watermark) ="
	    "  (r.job_version, r.status, r.sqlstate, r.error, r.error_hint, r.warnings, r.finished_at, r.watermark) "
	    "FROM tidemark.sync_run r WHERE r.id = $1::bigint AND " MERGED_INTO_R,
	    1, int_text(run_id));
	if (catalog_is_updated())
		add_to_totals(run_id);
	if (strcmp(outcome->status, "succeeded") == 0)
		note_success(result_text(ended, 0, 0), run_id, outcome, result_bool(ended, 0, 1));
	else
		note_no_success(result_text(ended, 0, 0), outcome, result_bool(ended, 0, 1));
	if (result_bool(ended, 0, 2) && !outcome->skips_alert)
		alert_run_ended(run_id);

	/* Any role can listen, so the payload holds no value from a row and no error. */
	Async_Notify("tidemark", result_text(ended, 0, 3));
	if (run_id % RUNS_PER_HOUSEKEEPING == 0)
		dispatcher_wake_at_commit();
	return true;
}

void
record_end_quietly(const Run *run)
{
	Outcome outcome = outcome_of_success(run);
	bool still_failing =
	    run->trace == RUN_SKIPPED &&
	    catalog_exists("SELECT FROM tidemark.sync_job_state WHERE job_name = $1 AND failures > 0",
	                   1, run->job->name);

	Assert(run->trace != RUN_RECORDED);
	if (!still_failing)
		note_success(run->job->name, run->id, &outcome, false);
	if (!still_failing && job_text(run->job, "notify"))
		alert_run_ended(run->id);
	catalog_query("WITH gone AS (DELETE FROM tidemark.sync_run merged USING tidemark.sync_run r"
	              "  WHERE r.id = $1::bigint AND (merged.id = r.id OR " MERGED_INTO_R ")"
	              "  RETURNING merged.id, merged.started_by) "
	              "UPDATE tidemark.sync_job_state SET quiet_runs ="
	              "  (ARRAY(SELECT id FROM gone) || quiet_runs)[:" QUIET_RUNS_KEPT "] "
	              "WHERE job_name = $2 AND EXISTS (SELECT FROM gone WHERE started_by <> 'run')",
	              2, int_text(run->id), run->job->name);
}

bool
record_is_orphan(int64 run_id, const char *job_name, int pid)
{
	/* A standby does not see the primary's locks. */
	if (RecoveryInProgress() || lock_holder(LOCK_JOB, job_name) == pid)
		return false;

	/* Read the row after the lock, because a run commits its end before it releases the lock. */
	return catalog_query_latest("SELECT FROM tidemark.sync_run WHERE id = $1::bigint"
	                            "  AND job_name = $2 AND pid = $3::int AND status = 'running'",
	                            3, int_text(run_id), job_name, int_text(pid))
	           ->nrows > 0;
}

void
record_end_orphan(int64 run_id)
{
	static const Outcome died = {
	    "failed", "57P02", "the run was interrupted: its process or its server stopped",
	    .hint = "The batches that it committed are kept, and the next run resumes after them."};

	(void) record_end(run_id, "running", &died);
}

void
record_end_earlier_runs(const char *job_name)
{
	TextResult *runs = catalog_query(
	    "SELECT id FROM tidemark.sync_run WHERE job_name = $1 AND status = 'running'", 1, job_name);

	Assert(lock_is_mine(LOCK_JOB, job_name));
	for (int row = 0; row < runs->nrows; row++)
		record_end_orphan(result_int(runs, row, 0));
}
