
-- Status

CREATE FUNCTION tidemark.run_is_orphan(run_id bigint, job_name text, pid integer) RETURNS boolean
    STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'tidemark_run_is_orphan';
COMMENT ON FUNCTION tidemark.run_is_orphan IS 'Internal: whether a run that is marked running has lost its process';

CREATE FUNCTION tidemark.describe_progress(rows_read bigint, rows_expected bigint, started_at timestamptz)
    RETURNS text STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'tidemark_describe_progress';
COMMENT ON FUNCTION tidemark.describe_progress IS 'Internal: rows, rate and time left, in words';

CREATE FUNCTION tidemark.poll_status(
    job_name text, OUT polled_at timestamptz, OUT is_under_way boolean, OUT since timestamptz)
    STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'tidemark_poll_status';
COMMENT ON FUNCTION tidemark.poll_status IS
    'Internal: when a job''s last good poll began, and since when the next is under way or due; NULL if nothing polls it';

-- A member shows the runs of its mirror, and a mirror the rejects, gaps and deferred indexes of its members.
-- Counts are grouped once for all jobs. Subqueries would make the plan look so costly that it is compiled.
CREATE VIEW tidemark.job_facts AS
WITH polled AS MATERIALIZED (
    -- A quiet poll writes to no table, so its time comes from shared memory.
    SELECT name, polled_at, polled_at IS NULL AND NOT pg_catalog.pg_is_in_recovery() AND
        watched_since < pg_catalog.clock_timestamp() - interval '5 seconds' AS is_idle,
        is_under_way, CASE WHEN since < pg_catalog.clock_timestamp() - interval '5 seconds' THEN since END AS slow_since
    FROM tidemark.sync_job JOIN tidemark.sync_job_state ON job_name = name, tidemark.poll_status(name)
    WHERE enabled AND poll_interval IS NOT NULL
), owed AS MATERIALIZED (
    SELECT whose AS name, pg_catalog.sum(rejects)::bigint AS rejects, pg_catalog.sum(deferred)::bigint AS deferred
    FROM (SELECT job_name, pg_catalog.count(*), 0 FROM tidemark.rejected_row WHERE loaded_at IS NULL GROUP BY 1
          UNION ALL SELECT job_name, 0, pg_catalog.count(*) FROM tidemark.deferred_index GROUP BY 1)
        AS counted (name, rejects, deferred)
    JOIN tidemark.sync_job USING (name), LATERAL (VALUES (name), (mirror)) AS family (whose)
    GROUP BY whose
), members AS MATERIALIZED (
    SELECT m.mirror AS name, pg_catalog.array_agg(m.name || ': ' || gap ORDER BY m.name, gap) AS gaps
    FROM tidemark.sync_job m JOIN tidemark.sync_checkpoint c ON c.checkpoint_key = coalesce(m.checkpoint_key, m.name),
        pg_catalog.unnest(c.gaps) AS gap
    WHERE m.mirror IS NOT NULL AND c.gaps IS NOT NULL GROUP BY m.mirror
), items AS MATERIALIZED (
    SELECT job_name COLLATE "default" AS name,
           pg_catalog.string_agg(items || ' ' || state, ', ' ORDER BY state DESC) AS in_words,
           pg_catalog.sum(items) FILTER (WHERE state = 'dead')::bigint AS dead,
           pg_catalog.sum(items) FILTER (WHERE state <> 'dead')::bigint AS waiting
    FROM (SELECT job_name, state, pg_catalog.count(*) AS items FROM tidemark.queue_item
          WHERE state <> 'done' GROUP BY job_name, state) open
    GROUP BY job_name
)
SELECT j.name, j.kind, j.mirror, j.enabled, s.failures, s.cut_over_at,
       CASE WHEN j.mirror IS NULL THEN s.totals END AS totals,
       greatest(s.succeeded_at, nullif(p.polled_at, '-infinity')) AS succeeded_at,
       CASE WHEN j.enabled OR j.mirror IS NULL
            THEN pg_catalog.clock_timestamp() - greatest(s.caught_up_at, nullif(p.polled_at, '-infinity')) END AS behind,
       coalesce(p.is_idle, false) AS is_idle,
       CASE WHEN p.is_under_way THEN p.slow_since END AS polling_since,
       CASE WHEN NOT p.is_under_way THEN p.slow_since END AS overdue_since,
       c.watermark, c.watermark_time, c.held_by, c.held_since, c.assumption, coalesce(members.gaps, c.gaps) AS gaps,
       NOT EXISTS (SELECT FROM pg_catalog.pg_roles WHERE oid = j.owner) AS ownerless,
       coalesce(j.enabled AND greatest(s.succeeded_at, s.watched_since) + j.stale_after
           < pg_catalog.clock_timestamp(), false) AS stale,
       runs.name IN (SELECT job_name FROM tidemark.sync_run WHERE status = 'queued') AS queued,
       (SELECT error FROM tidemark.alert WHERE job_name = j.name AND (event = 'after_post') = false AND attempts > 0
            AND j.notify IS NOT NULL ORDER BY id DESC LIMIT 1) AS alert_error,
       (SELECT error FROM tidemark.alert WHERE job_name = j.name AND (event = 'after_post') = true AND attempts > 0
            AND j.after_post IS NOT NULL ORDER BY id DESC LIMIT 1) AS post_error,
       CASE WHEN q.polled_at IS NOT NULL THEN greatest(q.polled_at, p.polled_at) END AS polled_at, q.off_hours,
       items.in_words AS open_items, coalesce(items.dead, 0) AS dead_items, coalesce(items.waiting, 0) AS waiting_items,
       coalesce(owed.rejects, 0) AS rejects, owed.deferred,
       last.status, last.finished_at, last.error, CASE WHEN j.mirror IS NULL THEN last.warnings END AS warnings,
       live.started_at, live.rows_read, live.rows_expected, live.retried_after,
       tidemark.run_is_orphan(live.id, runs.name, live.pid) AS orphan,
       -- A run that commits only at its end cannot show progress in sync_run. It puts its counts
       -- in a comment at the end of its query text in pg_stat_activity.
       (SELECT pg_catalog.regexp_match(query, '/\* read (\d{1,18}) of (-?\d{1,18}) \*/$')::bigint[]
        FROM pg_catalog.pg_stat_get_activity(live.pid) WHERE live.pid IS NOT NULL) AS uncommitted
FROM tidemark.sync_job j
CROSS JOIN LATERAL (SELECT coalesce(j.mirror, j.name)) AS runs (name)
LEFT JOIN tidemark.sync_job_state s ON s.job_name = runs.name
LEFT JOIN polled p ON p.name = runs.name
LEFT JOIN owed ON owed.name = j.name
LEFT JOIN members ON members.name = j.name
LEFT JOIN items ON items.name = j.name
LEFT JOIN tidemark.queue_state q ON q.job_name = j.name
LEFT JOIN tidemark.sync_checkpoint c ON c.checkpoint_key = coalesce(j.checkpoint_key, j.name) AND c.owner = j.owner
LEFT JOIN tidemark.sync_run live ON live.job_name = runs.name AND live.status = 'running'
LEFT JOIN LATERAL (SELECT status, finished_at, error, warnings FROM tidemark.sync_run
                   WHERE job_name = runs.name AND finished_at IS NOT NULL ORDER BY id DESC LIMIT 1) last ON true
WHERE pg_catalog.pg_has_role(j.owner, 'USAGE') OR pg_catalog.pg_has_role('pg_monitor', 'USAGE');
COMMENT ON VIEW tidemark.job_facts IS 'Internal: what status and metrics are made from';

CREATE VIEW tidemark.status WITH (security_barrier) AS
SELECT name AS job_name,
       CASE WHEN ownerless THEN 'no owner'
            WHEN NOT orphan THEN 'running'
            WHEN queued THEN 'queued'
            WHEN NOT enabled THEN 'disabled'
            WHEN orphan OR failures > 0 THEN 'failing'
            WHEN stale OR is_idle THEN 'stale'
            WHEN polling_since IS NOT NULL THEN 'running'
            WHEN overdue_since IS NOT NULL THEN 'queued'
            WHEN succeeded_at IS NULL THEN 'new'
            ELSE 'ok' END AS health,
       CASE WHEN orphan THEN 'failed'
            WHEN succeeded_at >= coalesce(finished_at, '-infinity') THEN 'succeeded'
            ELSE status END AS last_result,
       pg_catalog.date_trunc('second', pg_catalog.clock_timestamp() - greatest(finished_at, succeeded_at)) AS ago,
       watermark,
       pg_catalog.date_trunc('second', pg_catalog.clock_timestamp() - CASE
           WHEN pg_catalog.isfinite(watermark_time) THEN least(watermark_time, pg_catalog.statement_timestamp())
           ELSE succeeded_at END) AS lag,
       CASE WHEN NOT orphan THEN tidemark.describe_progress(
           greatest(rows_read, uncommitted[1]), coalesce(rows_expected, uncommitted[2], -1), started_at)
       END AS progress,
       nullif(pg_catalog.concat_ws('; ',
           CASE WHEN ownerless THEN 'its owner was dropped: set another with UPDATE tidemark.sync_job' END,
           CASE WHEN orphan THEN 'the run was interrupted: its process or its server stopped'
                WHEN NOT orphan THEN 'retrying after: ' || retried_after
                WHEN failures > 0 THEN error END,
           'cut over at ' || cut_over_at::timestamptz(0),
           CASE WHEN stale THEN 'no success within stale_after' END,
           CASE WHEN is_idle THEN 'nothing polls it: call tidemark.housekeep()' END,
           CASE WHEN orphan IS NULL THEN 'a poll has been under way since ' || polling_since::timestamptz(0) END,
           'has waited for a poller since ' || overdue_since::timestamptz(0) ||
               ': raise max_worker_processes and tidemark.max_pollers',
           'indexes and constraints still to be built: ' || nullif(deferred, 0),
           'held back by ' || held_by || coalesce(' since ' || held_since::timestamptz(0), ''),
           assumption,
           'rejected rows that have not loaded: ' || nullif(rejects, 0),
           'items: ' || open_items,
           CASE WHEN off_hours THEN 'outside active_hours' END,
           'last polled at ' || polled_at::timestamptz(0),
           'may be incomplete until a repair: ' || pg_catalog.array_to_string(gaps[:10], '; '),
           (SELECT pg_catalog.string_agg(warning, '; ') FROM pg_catalog.unnest(warnings) AS warning
            WHERE NOT EXISTS (SELECT FROM pg_catalog.unnest(gaps) AS gap
                              WHERE pg_catalog.starts_with(warning, gap))),
           'after_post not delivered: ' || post_error,
           'alert not delivered: ' || alert_error), '') AS detail,
       pg_catalog.date_trunc('milliseconds', behind) AS behind
FROM tidemark.job_facts,
     LATERAL (SELECT ownerless OR stale OR is_idle OR enabled AND (orphan OR failures > 0)) AS its (is_stopped)

-- What is wrong comes first. Members only repeat their mirror's failure, so they follow other trouble.
ORDER BY CASE WHEN is_stopped AND mirror IS NULL THEN 1
              WHEN dead_items + rejects > 0 OR gaps <> '{}' OR warnings <> '{}' OR
                   overdue_since IS NOT NULL OR coalesce(post_error, alert_error) IS NOT NULL THEN 2
              WHEN is_stopped THEN 3 END, name;

COMMENT ON VIEW tidemark.status IS 'For each job: is it healthy, how far behind is it, and why';
COMMENT ON COLUMN tidemark.status.health IS 'ok, new, queued, running, failing, stale, disabled or no owner';
COMMENT ON COLUMN tidemark.status.ago IS 'The time since the last run ended';
COMMENT ON COLUMN tidemark.status.lag IS 'The age of the watermark if it is a time, and else of the last success';
COMMENT ON COLUMN tidemark.status.detail IS 'What went wrong, what holds the checkpoint back, and what the job assumes';
COMMENT ON COLUMN tidemark.status.behind IS 'The age of the newest state of the source that the copy is known to hold';

GRANT SELECT ON tidemark.status TO PUBLIC;

CREATE VIEW tidemark.metrics WITH (security_barrier) AS
SELECT name AS job_name, mirror,
       pg_catalog.round(extract(epoch FROM behind), 3)::double precision AS behind_seconds,
       failures + coalesce(orphan, false)::integer AS failures,
       rejects AS rejected_rows, dead_items, waiting_items,
       coalesce(pg_catalog.cardinality(gaps), 0) AS gaps,
       pg_catalog.num_nonnulls(post_error, alert_error) AS failed_posts,
       enabled::integer AS enabled, (ownerless OR stale OR is_idle)::integer AS stale, succeeded_at,
       coalesce(totals[1], zero) AS runs_total, coalesce(totals[2], zero) AS failed_runs_total,
       coalesce(totals[3], zero) AS rows_read_total, coalesce(totals[4], zero) AS rows_inserted_total,
       coalesce(totals[5], zero) AS rows_updated_total, coalesce(totals[6], zero) AS rows_deleted_total,
       coalesce(totals[7], zero) AS rows_rejected_total
FROM tidemark.job_facts, LATERAL (SELECT CASE WHEN mirror IS NULL THEN 0 END) AS its (zero)
ORDER BY name;

COMMENT ON VIEW tidemark.metrics IS 'For each job, how it stands in numbers and times, for a monitoring system';
COMMENT ON COLUMN tidemark.metrics.failures IS 'Failed runs since the last success';
COMMENT ON COLUMN tidemark.metrics.waiting_items IS 'A queue''s items that are neither done nor dead';
COMMENT ON COLUMN tidemark.metrics.gaps IS 'How many reasons are known why the copy may be incomplete until a repair';
COMMENT ON COLUMN tidemark.metrics.failed_posts IS 'How many of notify and after_post failed at their last attempt';
COMMENT ON COLUMN tidemark.metrics.stale IS '1 if it is past stale_after, or should be polled and is not, or has no owner';
COMMENT ON COLUMN tidemark.metrics.runs_total IS
    'Runs that have ended. The totals outlast history, and are NULL for a member, whose mirror has them';

GRANT SELECT ON tidemark.metrics TO PUBLIC;
