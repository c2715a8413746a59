\echo Use "ALTER EXTENSION tidemark UPDATE" to load this file. \quit

-- This script must leave the same objects as extension/schema/ creates, where each is explained.
-- It converts no checkpoint, since the library still reads the states that 0.1.0 wrote.

-- Keep sessions that still have the 0.1.0 library from overwriting newer checkpoints.

CREATE FUNCTION tidemark.refuse_older_state() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE object_not_in_prerequisite_state USING
        MESSAGE = pg_catalog.format(
            'checkpoint "%s" was written by a newer version of tidemark than this session has loaded',
            OLD.checkpoint_key),
        DETAIL = 'A session keeps the library that it first loaded, even after an upgrade.',
        HINT = 'Start a new session. If tidemark is in shared_preload_libraries, restart the server.';
END
$$;
COMMENT ON FUNCTION tidemark.refuse_older_state IS 'Internal: stops an older library from overwriting a checkpoint';
REVOKE EXECUTE ON FUNCTION tidemark.refuse_older_state FROM PUBLIC;

CREATE TRIGGER refuse_older_state AFTER UPDATE ON tidemark.sync_checkpoint FOR EACH ROW
    WHEN (coalesce(NEW.state -> 'version', '1') < coalesce(OLD.state -> 'version', '1'))
    EXECUTE FUNCTION tidemark.refuse_older_state();
ALTER TABLE tidemark.sync_checkpoint ENABLE ALWAYS TRIGGER refuse_older_state;

-- Rejects that have been loaded since

ALTER TABLE tidemark.rejected_row ADD loaded_at timestamptz;
COMMENT ON COLUMN tidemark.rejected_row.loaded_at IS
    'When the row, or a later version of it, was loaded after all; NULL while it is outstanding';

-- Let transactions queue runs of one job without waiting for each other.

DROP INDEX tidemark.sync_run_queued;
CREATE INDEX sync_run_queued ON tidemark.sync_run (job_name) WHERE status = 'queued';
ALTER TABLE tidemark.sync_job_state ADD quiet_runs bigint[];
COMMENT ON COLUMN tidemark.sync_job_state.quiet_runs IS
    'Internal: the last background runs that found nothing and left no record, for tidemark.wait';
ALTER TABLE tidemark.sync_job_state ADD cut_over_at timestamptz, ADD own_settings text[];
COMMENT ON COLUMN tidemark.sync_job_state.cut_over_at IS
    'When the mirror was cut over; it then runs only if it is forced';
COMMENT ON COLUMN tidemark.sync_job_state.own_settings IS
    'For a member of a mirror: the settings that were given to it alone, which a change of the mirror leaves as they are';

-- Notice a failover of this server.

ALTER TABLE tidemark.queue_state ADD timeline bigint;
COMMENT ON COLUMN tidemark.queue_state.timeline IS 'Internal: this server''s timeline at the last run, to notice a failover';

-- New settings, and the functions that gain arguments

ALTER TABLE tidemark.sync_job
    ADD capture text,
    ADD exclude_columns text[],
    ADD computed_columns jsonb,
    ADD synced_at_column text,
    ADD target_triggers text NOT NULL DEFAULT 'fire',
    ADD mirror text,
    ADD source_schemas text[],
    ADD target_schema text,
    ADD include text[],
    ADD exclude text[],
    ADD watermarks text[],
    ADD on_new_table text NOT NULL DEFAULT 'add',
    ADD copy_schema boolean NOT NULL DEFAULT true,
    ADD poll_interval interval,
    ADD defer_indexes boolean NOT NULL DEFAULT false,
    ADD after_post text,
    ADD after_post_body jsonb,
    ADD ordered_within text[];
COMMENT ON COLUMN tidemark.sync_job.after_post IS 'The HTTP connection to post to after each run that has changed rows';
COMMENT ON COLUMN tidemark.sync_job.after_post_body IS 'The body of that post; NULL for the run''s figures';
COMMENT ON COLUMN tidemark.sync_job.ordered_within IS
    'Queues: items that share these columns are handled one at a time, and in order';
COMMENT ON COLUMN tidemark.sync_job.capture IS
    'How changes are found: auto, xmin, change_tracking, compare, watermark or full; NULL goes by watermark';
COMMENT ON COLUMN tidemark.sync_job.exclude_columns IS
    'Source columns that are never read';
COMMENT ON COLUMN tidemark.sync_job.computed_columns IS
    'Target columns, each with an expression that the source computes; a constant names the job''s shard';
COMMENT ON COLUMN tidemark.sync_job.synced_at_column IS
    'A target column that is set whenever the job writes the row';
COMMENT ON COLUMN tidemark.sync_job.target_triggers IS
    'fire, or skip to write without triggers and foreign key checks';
COMMENT ON COLUMN tidemark.sync_job.mirror IS
    'The mirror that the job is a member of';
COMMENT ON COLUMN tidemark.sync_job.source_schemas IS
    'Mirrors: the schemas to copy; NULL for all of the users''';
COMMENT ON COLUMN tidemark.sync_job.target_schema IS
    'Mirrors: the one schema that all copies go to; NULL for each table''s own';
COMMENT ON COLUMN tidemark.sync_job.include IS
    'Mirrors: LIKE patterns for the tables to copy; NULL for all';
COMMENT ON COLUMN tidemark.sync_job.exclude IS
    'Mirrors: LIKE patterns for tables to leave out';
COMMENT ON COLUMN tidemark.sync_job.watermarks IS
    'Mirrors: columns that a new member uses as its watermark, if its table has one';
COMMENT ON COLUMN tidemark.sync_job.on_new_table IS
    'Mirrors: when the source gains a table: add or warn';
COMMENT ON COLUMN tidemark.sync_job.copy_schema IS
    'Mirrors: give new tables the source''s indexes, keys and defaults';

ALTER FUNCTION tidemark.create_job RENAME TO create_job_0_1_0;
CREATE FUNCTION tidemark.create_job(
    name text,
    source text DEFAULT NULL,
    source_table text DEFAULT NULL,
    filter text DEFAULT NULL,
    source_query text DEFAULT NULL,
    target text DEFAULT NULL,
    target_table text DEFAULT NULL,
    mappings jsonb DEFAULT NULL,
    mode text DEFAULT 'upsert',
    key text[] DEFAULT NULL,
    watermark text DEFAULT NULL,
    tie_breakers text[] DEFAULT NULL,
    initial_watermark text DEFAULT NULL,
    initial_tie_breakers text[] DEFAULT NULL,
    upper_bound_query text DEFAULT NULL,
    checkpoint_key text DEFAULT NULL,
    checkpoint_in text DEFAULT 'target',
    lookback interval DEFAULT NULL,
    watermark_timezone text DEFAULT NULL,
    batch_size integer DEFAULT NULL,
    parallelism integer DEFAULT 1,
    owner regrole DEFAULT pg_catalog.to_regrole(pg_catalog.quote_ident(CURRENT_USER)),
    search_path text DEFAULT pg_catalog.current_setting('search_path'),
    schedule text DEFAULT NULL,
    enabled boolean DEFAULT true,
    after_job text DEFAULT NULL,
    retries integer DEFAULT 3,
    timeout interval DEFAULT NULL,
    min_rows integer DEFAULT NULL,
    max_rows integer DEFAULT NULL,
    before_sql text DEFAULT NULL,
    after_sql text DEFAULT NULL,
    notify text DEFAULT NULL,
    notify_on text[] DEFAULT '{success,failure,stale}',
    notify_format text DEFAULT 'slack',
    stale_after interval DEFAULT NULL,
    on_bad_row text DEFAULT 'fail',
    max_rejects integer DEFAULT 1000,
    strip_nul boolean DEFAULT false,
    on_new_column text DEFAULT 'warn',
    on_delete text DEFAULT 'ignore',
    delete_check_interval interval DEFAULT NULL,
    max_delete_share double precision DEFAULT 0.5,
    capture text DEFAULT NULL,
    exclude_columns text[] DEFAULT NULL,
    computed_columns jsonb DEFAULT NULL,
    synced_at_column text DEFAULT NULL,
    target_triggers text DEFAULT 'fire',
    mirror text DEFAULT NULL,
    replace boolean DEFAULT false,
    poll_interval interval DEFAULT NULL,
    defer_indexes boolean DEFAULT false,
    after_post text DEFAULT NULL,
    after_post_body jsonb DEFAULT NULL
) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'tidemark_create_job';
COMMENT ON FUNCTION tidemark.create_job IS 'Creates a job; the arguments are the columns of sync_job';

ALTER FUNCTION tidemark.create_jobs RENAME TO create_jobs_0_1_0;
CREATE FUNCTION tidemark.create_jobs(
    source text DEFAULT NULL,
    source_schema text DEFAULT NULL,
    pattern text DEFAULT '%',
    target_schema text DEFAULT NULL,
    preview boolean DEFAULT false,
    prefix text DEFAULT '',
    watermarks text[] DEFAULT NULL,

    -- The settings that many tables can share, with the defaults of create_job.
    filter text DEFAULT NULL,
    target text DEFAULT NULL,
    mode text DEFAULT 'upsert',
    checkpoint_in text DEFAULT 'target',
    lookback interval DEFAULT NULL,
    watermark_timezone text DEFAULT NULL,
    batch_size integer DEFAULT NULL,
    parallelism integer DEFAULT 1,
    owner regrole DEFAULT pg_catalog.to_regrole(pg_catalog.quote_ident(CURRENT_USER)),
    schedule text DEFAULT NULL,
    enabled boolean DEFAULT true,
    after_job text DEFAULT NULL,
    retries integer DEFAULT 3,
    timeout interval DEFAULT NULL,
    min_rows integer DEFAULT NULL,
    max_rows integer DEFAULT NULL,
    notify text DEFAULT NULL,
    notify_on text[] DEFAULT '{success,failure,stale}',
    notify_format text DEFAULT 'slack',
    stale_after interval DEFAULT NULL,
    on_bad_row text DEFAULT 'fail',
    max_rejects integer DEFAULT 1000,
    strip_nul boolean DEFAULT false,
    on_new_column text DEFAULT 'warn',
    on_delete text DEFAULT 'ignore',
    delete_check_interval interval DEFAULT NULL,
    max_delete_share double precision DEFAULT 0.5,
    capture text DEFAULT NULL,
    computed_columns jsonb DEFAULT NULL,
    synced_at_column text DEFAULT NULL,
    target_triggers text DEFAULT 'fire',
    poll_interval interval DEFAULT NULL,
    defer_indexes boolean DEFAULT false,
    after_post text DEFAULT NULL,
    after_post_body jsonb DEFAULT NULL
) RETURNS TABLE (source_table text, job_name text, target_table text, key text[], watermark text,
                 action text, reason text)
    LANGUAGE c AS 'MODULE_PATHNAME', 'tidemark_create_jobs';
COMMENT ON FUNCTION tidemark.create_jobs IS 'Creates a job for each matching table of a schema, and says what it chose or skipped';

ALTER FUNCTION tidemark.create_queue RENAME TO create_queue_0_1_0;
CREATE FUNCTION tidemark.create_queue(
    name text,
    source text DEFAULT NULL,
    source_table text DEFAULT NULL,
    key text[] DEFAULT NULL,
    batch_size integer DEFAULT NULL,
    owner regrole DEFAULT pg_catalog.to_regrole(pg_catalog.quote_ident(CURRENT_USER)),
    search_path text DEFAULT pg_catalog.current_setting('search_path'),
    schedule text DEFAULT NULL,
    enabled boolean DEFAULT true,
    after_job text DEFAULT NULL,
    retries integer DEFAULT 3,
    timeout interval DEFAULT NULL,
    notify text DEFAULT NULL,
    notify_on text[] DEFAULT '{success,failure,stale}',
    notify_format text DEFAULT 'slack',
    stale_after interval DEFAULT NULL,
    order_by text[] DEFAULT NULL,
    status_column text DEFAULT 'status',
    pending_value text DEFAULT 'NEW',
    claimed_value text DEFAULT 'PROCESSED',
    poll_query text DEFAULT NULL,
    claim_sql text DEFAULT NULL,
    handler text DEFAULT NULL,
    handler_connection text DEFAULT NULL,
    export_directory text DEFAULT NULL,
    max_attempts integer DEFAULT 5,
    retry_delay interval DEFAULT NULL,
    concurrency integer DEFAULT 4,
    item_timeout interval DEFAULT NULL,
    active_hours text DEFAULT NULL,
    replace boolean DEFAULT false,
    poll_interval interval DEFAULT NULL,
    ordered_within text[] DEFAULT NULL,
    after_post text DEFAULT NULL,
    after_post_body jsonb DEFAULT NULL
) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'tidemark_create_job';
COMMENT ON FUNCTION tidemark.create_queue IS 'Creates a job that claims the rows of a queue table, and handles each';

ALTER FUNCTION tidemark.drop_job RENAME TO drop_job_0_1_0;
CREATE FUNCTION tidemark.drop_job(name text, if_exists boolean DEFAULT false) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'tidemark_drop_job';
COMMENT ON FUNCTION tidemark.drop_job IS 'Drops a job, its history, and a checkpoint that no other job names';

ALTER FUNCTION tidemark.drop_connection RENAME TO drop_connection_0_1_0;
CREATE FUNCTION tidemark.drop_connection(name text, if_exists boolean DEFAULT false) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'tidemark_drop_connection';
COMMENT ON FUNCTION tidemark.drop_connection IS 'Drops a connection that no job names';

ALTER FUNCTION tidemark.verify RENAME TO verify_0_1_0;
CREATE FUNCTION tidemark.verify(
    name text, repair boolean DEFAULT false, force boolean DEFAULT false, filter text DEFAULT NULL,
    OUT missing bigint, OUT different bigint, OUT extra bigint, OUT pending bigint, OUT source_rows bigint,
    OUT missing_keys text[], OUT different_keys text[], OUT extra_keys text[])
    LANGUAGE c AS 'MODULE_PATHNAME', 'tidemark_verify';
COMMENT ON FUNCTION tidemark.verify IS 'Compares a job''s target with its source, and can repair the differences';

ALTER FUNCTION tidemark.retry_items RENAME TO retry_items_0_1_0;
CREATE FUNCTION tidemark.retry_items(name text, ids bigint[] DEFAULT NULL) RETURNS bigint
    LANGUAGE c AS 'MODULE_PATHNAME', 'tidemark_retry_items';
COMMENT ON FUNCTION tidemark.retry_items IS
    'Makes the next run try a queue''s dead items again, or those with these ids, and returns their number';

-- Give each new function the rights that an administrator had set on the old one. pg_dump leaves out
-- rights that an extension's script has set, so the record that this one did is removed.
-- An old function that a user's view calls cannot be dropped. It still works, and leaves the extension.
DO $$
DECLARE
    f record;
    item record;
BEGIN
    FOR f IN SELECT old.oid::regprocedure AS old, new.oid::regprocedure AS new, old.proacl
             FROM pg_catalog.pg_proc old JOIN pg_catalog.pg_proc new USING (pronamespace)
             WHERE pronamespace = 'tidemark'::regnamespace AND old.proname = new.proname || '_0_1_0' LOOP
        IF f.proacl IS NOT NULL THEN
            EXECUTE pg_catalog.format('REVOKE ALL ON FUNCTION %s FROM PUBLIC', f.new);
        END IF;
        FOR item IN SELECT * FROM pg_catalog.aclexplode(f.proacl) LOOP
            EXECUTE pg_catalog.format('GRANT EXECUTE ON FUNCTION %s TO %s %s', f.new,
                CASE item.grantee WHEN 0 THEN 'PUBLIC' ELSE item.grantee::regrole::text END,
                CASE WHEN item.is_grantable THEN 'WITH GRANT OPTION' END);
        END LOOP;
        DELETE FROM pg_catalog.pg_init_privs WHERE classoid = 'pg_catalog.pg_proc'::regclass AND objoid = f.new;
        BEGIN
            EXECUTE pg_catalog.format('DROP FUNCTION %s', f.old);
        EXCEPTION WHEN dependent_objects_still_exist THEN
            EXECUTE pg_catalog.format('ALTER EXTENSION tidemark DROP FUNCTION %s', f.old);
        END;
    END LOOP;
END
$$;

-- Mirrors

CREATE FUNCTION tidemark.create_mirror(
    name text,
    source text DEFAULT NULL,
    target text DEFAULT NULL,
    source_schemas text[] DEFAULT NULL,
    target_schema text DEFAULT NULL,
    include text[] DEFAULT NULL,
    exclude text[] DEFAULT NULL,
    watermarks text[] DEFAULT NULL,
    preview boolean DEFAULT false,
    replace boolean DEFAULT false,
    on_new_table text DEFAULT 'add',
    copy_schema boolean DEFAULT true,
    capture text DEFAULT 'auto',
    on_delete text DEFAULT 'delete',
    on_new_column text DEFAULT 'add',
    mode text DEFAULT 'upsert',
    filter text DEFAULT NULL,
    exclude_columns text[] DEFAULT NULL,
    computed_columns jsonb DEFAULT NULL,
    synced_at_column text DEFAULT NULL,
    target_triggers text DEFAULT 'fire',
    lookback interval DEFAULT NULL,
    watermark_timezone text DEFAULT NULL,
    batch_size integer DEFAULT NULL,
    on_bad_row text DEFAULT 'fail',
    max_rejects integer DEFAULT 1000,
    strip_nul boolean DEFAULT false,
    max_delete_share double precision DEFAULT 0.5,
    owner regrole DEFAULT pg_catalog.to_regrole(pg_catalog.quote_ident(CURRENT_USER)),
    search_path text DEFAULT pg_catalog.current_setting('search_path'),
    schedule text DEFAULT NULL,
    enabled boolean DEFAULT true,
    after_job text DEFAULT NULL,
    retries integer DEFAULT 3,
    timeout interval DEFAULT NULL,
    notify text DEFAULT NULL,
    notify_on text[] DEFAULT '{success,failure,stale}',
    notify_format text DEFAULT 'slack',
    stale_after interval DEFAULT NULL,
    poll_interval interval DEFAULT NULL,
    defer_indexes boolean DEFAULT true,
    parallelism integer DEFAULT 1,
    after_post text DEFAULT NULL,
    after_post_body jsonb DEFAULT NULL
) RETURNS TABLE (source_table text, job_name text, target_table text, key text[], watermark text,
                 action text, reason text)
    LANGUAGE c AS 'MODULE_PATHNAME', 'tidemark_create_mirror';
COMMENT ON FUNCTION tidemark.create_mirror IS
    'Creates a job that keeps many tables in step as one, and a member for each table';

CREATE FUNCTION tidemark.cut_over(name text, force boolean DEFAULT false)
    RETURNS TABLE (severity text, message text, hint text)
    LANGUAGE c AS 'MODULE_PATHNAME', 'tidemark_cut_over';
COMMENT ON FUNCTION tidemark.cut_over IS
    'Runs and verifies a mirror, advances the copy''s sequences, and disables it; lists what was not carried over';

-- Deferred indexes

CREATE TABLE tidemark.deferred_index (
    job_name text NOT NULL,
    target text,
    table_name text NOT NULL,
    name text NOT NULL,
    kind text NOT NULL CHECK (kind IN ('key', 'index', 'foreign key')),
    definition text NOT NULL,
    key text[],
    table_id text NOT NULL,
    PRIMARY KEY (job_name, table_name, kind, name)
);
SELECT pg_catalog.pg_extension_config_dump('tidemark.deferred_index', '');

COMMENT ON TABLE tidemark.deferred_index IS
    'Indexes and constraints that a first load has dropped, and is still to build; delete one to give it up';
COMMENT ON COLUMN tidemark.deferred_index.target IS 'The connection to the table; NULL for this database';
COMMENT ON COLUMN tidemark.deferred_index.kind IS 'key for an index that runs find rows by; else index or foreign key';
COMMENT ON COLUMN tidemark.deferred_index.definition IS 'The SQL that builds it';
COMMENT ON COLUMN tidemark.deferred_index.key IS 'Its columns, if it is the table''s key';
COMMENT ON COLUMN tidemark.deferred_index.table_id IS 'Internal: tells a table that was renamed from one that was dropped';

GRANT SELECT, DELETE ON tidemark.deferred_index TO PUBLIC;
ALTER TABLE tidemark.deferred_index ENABLE ROW LEVEL SECURITY;
CREATE POLICY read_own ON tidemark.deferred_index FOR SELECT USING (job_name IN (SELECT name FROM tidemark.sync_job));
CREATE POLICY delete_own ON tidemark.deferred_index FOR DELETE USING (job_name IN (SELECT name FROM tidemark.sync_job));

ALTER EVENT TRIGGER tidemark_before_drop ENABLE ALWAYS;

-- Polling

ALTER TABLE tidemark.sync_job_state ADD caught_up_at timestamptz, ADD fingerprint text, ADD fingerprint_at timestamptz;

CREATE FUNCTION tidemark.poll_status(
    job_name text, OUT polled_at timestamptz, OUT is_under_way boolean, OUT since timestamptz)
    STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'tidemark_poll_status';
COMMENT ON FUNCTION tidemark.poll_status IS
    'Internal: when a job''s last good poll began, and since when the next is under way or due; NULL if nothing polls it';

-- ordered_within

ALTER TABLE tidemark.queue_item ADD lane bigint;
CREATE INDEX queue_item_lanes ON tidemark.queue_item (job_name, lane, id) WHERE state <> 'done' AND lane IS NOT NULL;
COMMENT ON COLUMN tidemark.queue_item.lane IS 'A hash of its values in the columns of ordered_within';
ALTER TABLE tidemark.queue_state ADD lanes_by text[];
COMMENT ON COLUMN tidemark.queue_state.lanes_by IS 'Internal: the ordered_within that the lanes of its items are from';

-- Metrics. Their totals start from the runs that history still has.

ALTER TABLE tidemark.sync_job_state ADD totals bigint[], ADD counted_poll bigint[];
COMMENT ON COLUMN tidemark.sync_job_state.totals IS 'Internal: the totals of the view metrics, in its order';
COMMENT ON COLUMN tidemark.sync_job_state.counted_poll IS
    'Internal: what totals has of the last run that polls share, and then that run''s id';
UPDATE tidemark.sync_job_state s SET (totals, caught_up_at) = (
    SELECT ARRAY[count(*), count(*) FILTER (WHERE status = 'failed'), sum(rows_read), sum(rows_inserted),
                 sum(rows_updated), sum(rows_deleted), sum(rows_rejected)],
           max(started_at) FILTER (WHERE status = 'succeeded')
    FROM tidemark.sync_run WHERE job_name = s.job_name AND finished_at IS NOT NULL);
CREATE INDEX alert_last_tried ON tidemark.alert (job_name, (event = 'after_post'), id) WHERE attempts > 0;

-- Say in status why a copy may be incomplete, and how far behind it is.

ALTER TABLE tidemark.sync_checkpoint ADD gaps text[];
COMMENT ON COLUMN tidemark.sync_checkpoint.gaps IS
    'Why the copy may lack rows or values that runs have passed; a repair or a reset clears it';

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

CREATE OR REPLACE VIEW tidemark.status WITH (security_barrier) AS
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

COMMENT ON COLUMN tidemark.status.behind IS 'The age of the newest state of the source that the copy is known to hold';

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

-- Reworded comments

COMMENT ON COLUMN tidemark.sync_job.kind IS 'What the job does: sync, mirror or queue';
COMMENT ON COLUMN tidemark.sync_job.initial_tie_breakers IS 'The values of tie_breakers that go with initial_watermark';
COMMENT ON COLUMN tidemark.sync_job.lookback IS
    'How far back each run reads again, to find rows whose watermark was set in the past';
COMMENT ON COLUMN tidemark.sync_job.retries IS 'How many times a run tries again after a transient error';
COMMENT ON COLUMN tidemark.sync_job.on_bad_row IS 'When a row cannot be loaded: fail (the run) or reject (the row)';
COMMENT ON COLUMN tidemark.sync_job_state.followers_due IS
    'A run loaded rows but did not succeed, so the next success starts the jobs whose after_job is this one';
COMMENT ON FUNCTION tidemark.job_trigger IS
    'Internal: validates each change to a job, and updates its version, schedule and related rows';
COMMENT ON COLUMN tidemark.sync_checkpoint.watermark IS 'The watermark up to which the job has read';
COMMENT ON COLUMN tidemark.sync_checkpoint.tie_breakers IS
    'The values of the job''s tie_breakers that go with watermark';
COMMENT ON COLUMN tidemark.sync_checkpoint.held_by IS
    'The source session whose open transaction holds the checkpoint back';
COMMENT ON COLUMN tidemark.sync_checkpoint.held_since IS 'When held_by began to hold the checkpoint back';
COMMENT ON COLUMN tidemark.sync_checkpoint.assumption IS
    'What the job assumes if it cannot see the source''s open transactions, and how to avoid that';
COMMENT ON COLUMN tidemark.sync_checkpoint.state IS
    'What the next run resumes from: open source transactions, an unfinished load, and which tables it is for';
COMMENT ON FUNCTION tidemark.watermark IS 'The watermark up to which a checkpoint has read; NULL if it has none';
COMMENT ON FUNCTION tidemark.tie_breakers IS 'The tie-breaker values that go with a checkpoint''s watermark';
COMMENT ON FUNCTION tidemark.set_checkpoint IS 'Makes the next run start after this position';
COMMENT ON FUNCTION tidemark.reset_checkpoint IS 'Makes the next run start where the first one did';
COMMENT ON COLUMN tidemark.sync_run.retried_after IS 'The last transient error that led to another attempt';
COMMENT ON FUNCTION tidemark.housekeep IS
    'Wakes a worker to start queued runs, send alerts, update schedules and prune history';
COMMENT ON COLUMN tidemark.queue_item.claim_id IS 'Identifies the claim; a post''s Idempotency-Key is <claim_id>-<id>';
COMMENT ON COLUMN tidemark.queue_item.retry_after IS 'The Retry-After of its last failed post, in seconds';
COMMENT ON COLUMN tidemark.queue_state.claim_transaction IS
    'The source''s transaction id for the last claim, to ask whether it committed';
COMMENT ON TABLE tidemark.rejected_row IS 'Source rows that could not be loaded; delete one to stop retrying it';
COMMENT ON COLUMN tidemark.rejected_row.version_hash IS
    'Internal: distinguishes versions of one source row in append mode';
COMMENT ON FUNCTION tidemark.verify IS 'Compares a job''s target with its source, and can repair the differences';
COMMENT ON COLUMN tidemark.sync_job.poll_interval IS
    'Keep running, and poll this long after the last poll ended; in place of schedule';
COMMENT ON COLUMN tidemark.sync_job.defer_indexes IS
    'A first load into an empty table builds its indexes and constraints after the rows';
COMMENT ON COLUMN tidemark.sync_job_state.caught_up_at IS 'When the last run that succeeded began';
COMMENT ON COLUMN tidemark.sync_job_state.fingerprint IS
    'Internal: how a run left both ends of a mirror or a member; while they stay so, runs pass the member over';
COMMENT ON COLUMN tidemark.queue_item.state IS 'in doubt, held, ready, running, waiting, done or dead';
COMMENT ON COLUMN tidemark.alert.facts IS 'The figures that the json format sends beside the message, or the body of an after_post';
COMMENT ON COLUMN tidemark.sync_job.notify_format IS 'The body of an alert: slack, teams or json';
COMMENT ON COLUMN tidemark.sync_job.parallelism IS 'Streams for a first or full load, and writers for a first load into this database';
COMMENT ON COLUMN tidemark.sync_job.enabled IS 'Whether schedule, poll_interval and after_job start the job';
COMMENT ON COLUMN tidemark.sync_run.started_by IS 'run, start (as schedules do), after_job, or poll for a minute of polls';

-- Replace a dispatcher that may still be running the 0.1.0 library, as it lives for as long as it
-- has work. That work is all in tables, and the runs that it started go on without it. Wait for it
-- to exit, or housekeep() would only wake it. Keep this last: the new one starts at the commit.
SELECT pg_catalog.pg_terminate_backend(pid, 5000) FROM pg_catalog.pg_stat_activity
WHERE backend_type = 'tidemark dispatcher' AND datname = pg_catalog.current_database();
SELECT tidemark.housekeep();
