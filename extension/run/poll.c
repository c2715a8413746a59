#include "postgres.h"

#include "base/error.h"
#include "catalog/catalog.h"
#include "run/poll.h"

#define LAST_RUN                                                                                   \
	"(SELECT * FROM tidemark.sync_run WHERE job_name = $1 ORDER BY id DESC LIMIT 1) last"

/* Whether polls of version $2 of the job may still add to that run. */
#define IS_THIS_MINUTES                                                                            \
	"(last.started_by, last.status, last.job_version) = ('poll', 'succeeded', $2::int) AND "       \
	"last.started_at > clock_timestamp() - interval '1 minute'"

/* A first load may take long to commit anything, so it shows as running from the start. */
void
poll_begin(Run *run)
{
	const Job *job = run->job;

	run->poll->has_begun = true;
	run->poll->has_remote_hooks =
	    job_text(job, "target") && (job_text(job, "before_sql") || job_text(job, "after_sql"));
	if (!catalog_exists("SELECT FROM " LAST_RUN, 1, run->job->name))
		poll_open_record(run);
}

static void
choose_record(Run *run)
{
	TextResult *shared = catalog_query("SELECT id FROM " LAST_RUN " WHERE " IS_THIS_MINUTES, 2,
	                                   run->job->name, int_text(run->job->version));

	if (shared->nrows == 0)
	{
		run->id = result_int(catalog_query("SELECT nextval('tidemark.sync_run_id_seq')", 0), 0, 0);
		return;
	}
	run->id = result_int(shared, 0, 0);
	run->poll->earlier = record_stored_counts(run->id);
}

void
poll_open_record(Run *run)
{
	if (run->id == 0)
		choose_record(run);
	else if (catalog_exists(
	             "SELECT FROM tidemark.sync_run WHERE id = $1::bigint AND status = 'running'", 1,
	             int_text(run->id)))
		return;
	catalog_query(
	    "INSERT INTO tidemark.sync_run (id, job_name, job_version, status, started_by, queued_at, started_at, attempts, pid) "
	    "VALUES ($1::bigint, $2, $3::int, 'running', 'poll', $4::timestamptz, $4::timestamptz, 1, pg_backend_pid()) "
	    "ON CONFLICT (id) DO UPDATE SET status = 'running', finished_at = NULL, pid = excluded.pid",
	    4, int_text(run->id), run->job->name, int_text(run->job->version), time_text(run->began));
}

bool
poll_has_warned(const Run *run, const char *warning)
{
	return catalog_exists(
	    "SELECT FROM " LAST_RUN
	    " WHERE $3 = ANY (warnings) AND (last.id = $4::bigint OR " IS_THIS_MINUTES ")",
	    4, run->job->name, int_text(run->job->version), warning, int_text(run->id));
}

/* Whether status still shows a failure, an alert or warnings that a quiet poll puts an end to. */
static bool
ends_trouble(const Run *run)
{
	return catalog_exists(
	    "SELECT FROM tidemark.sync_job_state, " LAST_RUN " WHERE sync_job_state.job_name = $1 AND "
	    "  (failures > 0 OR followers_due OR stale_reported_at IS NOT NULL OR last.status IN ('failed', 'cancelled') OR "
	    "   (last.warnings <> '{}' AND NOT (" IS_THIS_MINUTES ")))",
	    2, run->job->name, int_text(run->job->version));
}

/* Stores a quiet poll's time once a minute, or as often as stale_after needs it. */
static void
note_quiet_poll(const Run *run, const Outcome *outcome)
{
	catalog_query(
	    "UPDATE tidemark.sync_job_state SET succeeded_at = clock_timestamp(),"
	    "  caught_up_at = coalesce($2::timestamptz, caught_up_at) "
	    "WHERE job_name = $1 AND failures = 0 AND (succeeded_at IS NULL OR succeeded_at <"
	    "  clock_timestamp() - least(interval '1 minute', ($3::interval - $4::interval) / 2))",
	    4, run->job->name, outcome->caught_up_at ? time_text(outcome->caught_up_at) : NULL,
	    job_text(run->job, "stale_after"), job_text(run->job, "poll_interval"));
}

void
poll_end(Run *run, Outcome outcome, const ErrorData *error)
{
	Poll *poll = run->poll;

	poll->has_rows = run->counts.read + counts_changed(run->counts) > 0;
	poll->is_caught_up = outcome.caught_up_at != 0;
	if (!error && run->id == 0 && !(poll->is_caught_up && ends_trouble(run)))
	{
		note_quiet_poll(run, &outcome);
		return;
	}
	poll_open_record(run);
	outcome.changed_earlier = counts_changed(poll->earlier);

	/* A transient error is reported once it has outlasted the job's retries, as for any run. */
	outcome.skips_alert =
	    error ? error_is_transient(error) && poll->failures < job_int(run->job, "retries", 0)
	          : outcome.changed_earlier + poll->earlier.rejected > 0;
	(void) record_end(run->id, "running", &outcome);
}
