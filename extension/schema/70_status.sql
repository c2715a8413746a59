
-- Status

CREATE FUNCTION tidemark.run_is_orphan(run_id bigint, job_name text, pid integer) RETURNS boolean
    STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'tidemark_run_is_orphan';
COMMENT ON FUNCTION tidemark.run_is_orphan IS 'Internal: whether a run that is marked running has lost its process';

CREATE FUNCTION tidemark.describe_progress(rows_read bigint, rows_expected bigint, started_at timestamptz)
    RETURNS text STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'tidemark_describe_progress';
COMMENT ON FUNCTION tidemark.describe_progress IS 'Internal: rows, rate and time left, in words';

CREATE FUNCTION tidemark.polled_at(job_name text) RETURNS timestamptz
    STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'tidemark_polled_at';
COMMENT ON FUNCTION tidemark.polled_at IS
    'Internal: when a job''s last good poll began; -infinity before the first, and NULL if nothing polls it';

CREATE VIEW tidemark.status WITH (security_barrier) AS
WITH polled AS MATERIALIZED (
    -- A quiet poll writes to no table, so its time comes from shared memory.
    SELECT name, polled_at, polled_at IS NULL AND NOT pg_catalog.pg_is_in_recovery() AND
        watched_since < pg_catalog.clock_timestamp() - interval '5 seconds' AS is_idle
    FROM tidemark.sync_job JOIN tidemark.sync_job_state ON job_name = name, tidemark.polled_at(name)
    WHERE enabled AND poll_interval IS NOT NULL
), job AS (
    -- A member shows the runs of its mirror, and a mirror the rejects and gaps of its members.
    SELECT j.name, j.enabled, s.failures, s.cut_over_at,
           greatest(s.succeeded_at, nullif(p.polled_at, '-infinity')) AS succeeded_at,
           greatest(s.caught_up_at, nullif(p.polled_at, '-infinity')) AS caught_up_at, p.is_idle,
           c.watermark, c.watermark_time, c.held_by, c.held_since, c.assumption,
           CASE j.kind WHEN 'mirror' THEN nullif(ARRAY(
               SELECT m.name || ': ' || gap FROM tidemark.sync_job m JOIN tidemark.sync_checkpoint its
                   ON its.checkpoint_key = coalesce(m.checkpoint_key, m.name), pg_catalog.unnest(its.gaps) AS gap
               WHERE m.mirror = j.name ORDER BY 1 LIMIT 10), '{}') ELSE c.gaps END AS gaps,
           NOT EXISTS (SELECT FROM pg_catalog.pg_roles WHERE oid = j.owner) AS ownerless,
           j.enabled AND greatest(s.succeeded_at, s.watched_since) + j.stale_after
               < pg_catalog.clock_timestamp() AS stale,
           EXISTS (SELECT FROM tidemark.sync_run WHERE job_name = runs.name AND status = 'queued') AS queued,
           (SELECT error FROM tidemark.alert WHERE job_name = j.name AND attempts > 0
            ORDER BY id DESC LIMIT 1) AS alert_error,
           CASE WHEN q.polled_at IS NOT NULL THEN greatest(q.polled_at, p.polled_at) END AS polled_at, q.off_hours,
           (SELECT pg_catalog.string_agg(items || ' ' || state, ', ' ORDER BY state DESC)
            FROM (SELECT state, pg_catalog.count(*) AS items FROM tidemark.queue_item
                  WHERE job_name = j.name COLLATE "C" AND state <> 'done' GROUP BY state) open) AS open_items,
           (SELECT pg_catalog.count(*) FROM tidemark.rejected_row
            WHERE loaded_at IS NULL AND job_name = ANY (CASE j.kind WHEN 'mirror'
                THEN ARRAY(SELECT name FROM tidemark.sync_job WHERE mirror = j.name) ELSE ARRAY[j.name] END)) AS rejects,
           (SELECT pg_catalog.count(*) FROM tidemark.deferred_index d JOIN tidemark.sync_job its ON its.name = d.job_name
            WHERE j.name IN (its.name, its.mirror)) AS deferred,
           last.status, last.finished_at, last.error, CASE WHEN j.mirror IS NULL THEN last.warnings END AS warnings,
           live.pid, live.started_at, live.rows_read, live.rows_expected, live.retried_after,
           tidemark.run_is_orphan(live.id, runs.name, live.pid) AS orphan,
           -- A run that commits only at its end cannot show progress in sync_run. It puts its counts
           -- in a comment at the end of its query text in pg_stat_activity.
           (SELECT pg_catalog.regexp_match(query, '/\* read (\d{1,18}) of (-?\d{1,18}) \*/$')::bigint[]
            FROM pg_catalog.pg_stat_get_activity(live.pid) WHERE live.pid IS NOT NULL) AS uncommitted
    FROM tidemark.sync_job j
    CROSS JOIN LATERAL (SELECT coalesce(j.mirror, j.name)) AS runs (name)
    LEFT JOIN tidemark.sync_job_state s ON s.job_name = runs.name
    LEFT JOIN polled p ON p.name = runs.name
    LEFT JOIN tidemark.queue_state q ON q.job_name = j.name
    LEFT JOIN tidemark.sync_checkpoint c
        ON c.checkpoint_key = coalesce(j.checkpoint_key, j.name) AND c.owner = j.owner
    LEFT JOIN tidemark.sync_run live ON live.job_name = runs.name AND live.status = 'running'
    LEFT JOIN LATERAL (SELECT * FROM tidemark.sync_run WHERE job_name = runs.name AND finished_at IS NOT NULL
                       ORDER BY id DESC LIMIT 1) last ON true
    WHERE pg_catalog.pg_has_role(j.owner, 'USAGE') OR pg_catalog.pg_has_role('pg_monitor', 'USAGE')
)
SELECT name AS job_name,
       CASE WHEN ownerless THEN 'no owner'
            WHEN NOT orphan THEN 'running'
            WHEN queued THEN 'queued'
            WHEN NOT enabled THEN 'disabled'
            WHEN orphan OR failures > 0 THEN 'failing'
            WHEN stale OR is_idle THEN 'stale'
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
           'indexes and constraints still to be built: ' || nullif(deferred, 0),
           'held back by ' || held_by || coalesce(' since ' || held_since::timestamptz(0), ''),
           assumption,
           'rejected rows that have not loaded: ' || nullif(rejects, 0),
           'items: ' || open_items,
           CASE WHEN off_hours THEN 'outside active_hours' END,
           'last polled at ' || polled_at::timestamptz(0),
           'may be incomplete until a repair: ' || pg_catalog.array_to_string(gaps, '; '),
           (SELECT pg_catalog.string_agg(warning, '; ') FROM pg_catalog.unnest(warnings) AS warning
            WHERE NOT EXISTS (SELECT FROM pg_catalog.unnest(gaps) AS gap
                              WHERE pg_catalog.starts_with(warning, gap))),
           'alert not delivered: ' || alert_error), '') AS detail,
       pg_catalog.date_trunc('milliseconds', pg_catalog.clock_timestamp() - caught_up_at) AS behind
FROM job
ORDER BY name;

COMMENT ON VIEW tidemark.status IS 'For each job: is it healthy, how far behind is it, and why';
COMMENT ON COLUMN tidemark.status.health IS 'ok, new, queued, running, failing, stale, disabled or no owner';
COMMENT ON COLUMN tidemark.status.ago IS 'The time since the last run ended';
COMMENT ON COLUMN tidemark.status.lag IS 'The age of the watermark if it is a time, and else of the last success';
COMMENT ON COLUMN tidemark.status.detail IS 'What went wrong, what holds the checkpoint back, and what the job assumes';
COMMENT ON COLUMN tidemark.status.behind IS 'The age of the newest state of the source that the copy is known to hold';

GRANT SELECT ON tidemark.status TO PUBLIC;
