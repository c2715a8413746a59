
-- Jobs. Each setting is a column of sync_job, which the C code reads by name. A new one goes last,
-- where the update script's ADD COLUMN puts it, and last in each create function that takes it.

CREATE TABLE tidemark.sync_job (
    name text PRIMARY KEY,
    kind text NOT NULL DEFAULT 'sync',
    version integer NOT NULL,

    source text,
    source_table text,
    filter text,
    source_query text,
    target text,
    target_table text,
    mappings jsonb,
    mode text NOT NULL DEFAULT 'upsert',
    key text[],

    watermark text,
    tie_breakers text[],
    initial_watermark text,
    initial_tie_breakers text[],
    upper_bound_query text,
    checkpoint_key text,
    checkpoint_in text NOT NULL DEFAULT 'target',
    lookback interval,
    watermark_timezone text,

    batch_size integer,
    parallelism integer NOT NULL DEFAULT 1,

    owner regrole NOT NULL DEFAULT pg_catalog.to_regrole(pg_catalog.quote_ident(CURRENT_USER)),
    search_path text NOT NULL DEFAULT pg_catalog.current_setting('search_path'),
    schedule text,
    enabled boolean NOT NULL DEFAULT true,
    after_job text,
    retries integer NOT NULL DEFAULT 3,
    timeout interval,

    min_rows integer,
    max_rows integer,
    before_sql text,
    after_sql text,

    notify text,
    notify_on text[] NOT NULL DEFAULT '{success,failure,stale}',
    notify_format text NOT NULL DEFAULT 'slack',
    stale_after interval,

    on_bad_row text NOT NULL DEFAULT 'fail',
    max_rejects integer DEFAULT 1000,
    strip_nul boolean NOT NULL DEFAULT false,
    on_new_column text NOT NULL DEFAULT 'warn',
    on_delete text NOT NULL DEFAULT 'ignore',
    delete_check_interval interval,
    max_delete_share double precision NOT NULL DEFAULT 0.5,

    -- Only queues use these.
    order_by text[],
    status_column text NOT NULL DEFAULT 'status',
    pending_value text DEFAULT 'NEW',
    claimed_value text NOT NULL DEFAULT 'PROCESSED',
    poll_query text,
    claim_sql text,
    handler text,
    handler_connection text,
    export_directory text,
    max_attempts integer NOT NULL DEFAULT 5,
    retry_delay interval,
    concurrency integer NOT NULL DEFAULT 4,
    item_timeout interval,
    active_hours text,

    capture text,
    exclude_columns text[],
    computed_columns jsonb,
    synced_at_column text,
    target_triggers text NOT NULL DEFAULT 'fire',
    mirror text,
    source_schemas text[],
    target_schema text,
    include text[],
    exclude text[],
    watermarks text[],
    on_new_table text NOT NULL DEFAULT 'add',
    copy_schema boolean NOT NULL DEFAULT true,
    poll_interval interval,
    defer_indexes boolean NOT NULL DEFAULT false,
    after_post text,
    after_post_body jsonb,
    ordered_within text[]
);
SELECT pg_catalog.pg_extension_config_dump('tidemark.sync_job', '');

COMMENT ON TABLE tidemark.sync_job IS 'The jobs and their settings; change one with UPDATE';
COMMENT ON COLUMN tidemark.sync_job.name IS 'The name by which the job is run';
COMMENT ON COLUMN tidemark.sync_job.kind IS 'What the job does: sync, mirror or queue';
COMMENT ON COLUMN tidemark.sync_job.version IS 'Rises with each change; sync_job_version keeps them all';
COMMENT ON COLUMN tidemark.sync_job.source IS 'The connection to read from; NULL for this database';
COMMENT ON COLUMN tidemark.sync_job.source_table IS 'The table or view to read';
COMMENT ON COLUMN tidemark.sync_job.filter IS 'A condition on source_table, in the source''s dialect';
COMMENT ON COLUMN tidemark.sync_job.source_query IS 'A query to read, instead of source_table';
COMMENT ON COLUMN tidemark.sync_job.target IS 'The connection to write to; NULL for this database';
COMMENT ON COLUMN tidemark.sync_job.target_table IS 'The table to write; created if it is missing';
COMMENT ON COLUMN tidemark.sync_job.mappings IS 'Source columns and their target columns; NULL for all, by name';
COMMENT ON COLUMN tidemark.sync_job.mode IS 'upsert, append, replace or history';
COMMENT ON COLUMN tidemark.sync_job.key IS 'The target columns that identify a row; NULL for the primary key';
COMMENT ON COLUMN tidemark.sync_job.watermark IS 'The source column that rises with each change; NULL for full loads';
COMMENT ON COLUMN tidemark.sync_job.tie_breakers IS 'Source columns that order rows of one watermark; NULL for its key';
COMMENT ON COLUMN tidemark.sync_job.initial_watermark IS 'Where the first run starts; NULL for the beginning';
COMMENT ON COLUMN tidemark.sync_job.initial_tie_breakers IS 'The values of tie_breakers that go with initial_watermark';
COMMENT ON COLUMN tidemark.sync_job.upper_bound_query IS 'A query for the highest watermark that a run reads';
COMMENT ON COLUMN tidemark.sync_job.checkpoint_key IS 'The name of the checkpoint; NULL for the job''s name';
COMMENT ON COLUMN tidemark.sync_job.checkpoint_in IS 'Where a remote target''s checkpoint is kept: target or local';
COMMENT ON COLUMN tidemark.sync_job.lookback IS
    'How far back each run reads again, to find rows whose watermark was set in the past';
COMMENT ON COLUMN tidemark.sync_job.watermark_timezone IS 'The zone of a watermark that has none';
COMMENT ON COLUMN tidemark.sync_job.batch_size IS 'Rows per commit; NULL to have it tuned';
COMMENT ON COLUMN tidemark.sync_job.parallelism IS 'Streams for a first or full load, and writers for a first load into this database';
COMMENT ON COLUMN tidemark.sync_job.owner IS 'The role that the job runs as, and whose members manage it';
COMMENT ON COLUMN tidemark.sync_job.search_path IS 'The search_path of the job''s runs in this database';
COMMENT ON COLUMN tidemark.sync_job.schedule IS 'When pg_cron starts the job';
COMMENT ON COLUMN tidemark.sync_job.enabled IS 'Whether schedule, poll_interval and after_job start the job';
COMMENT ON COLUMN tidemark.sync_job.after_job IS 'Start when this other job has loaded rows';
COMMENT ON COLUMN tidemark.sync_job.retries IS 'How many times a run tries again after a transient error';
COMMENT ON COLUMN tidemark.sync_job.timeout IS 'How long a run may take, with its retries';
COMMENT ON COLUMN tidemark.sync_job.min_rows IS 'A run with fewer rows loads nothing and fails';
COMMENT ON COLUMN tidemark.sync_job.max_rows IS 'A run with more rows loads nothing and fails';
COMMENT ON COLUMN tidemark.sync_job.before_sql IS 'Run on the target before the first row of a run';
COMMENT ON COLUMN tidemark.sync_job.after_sql IS 'Run on the target after the last row of a run';
COMMENT ON COLUMN tidemark.sync_job.notify IS 'The webhook connection that gets alerts';
COMMENT ON COLUMN tidemark.sync_job.notify_on IS 'Which alerts: success, failure, stale';
COMMENT ON COLUMN tidemark.sync_job.notify_format IS 'The body of an alert: slack, teams or json';
COMMENT ON COLUMN tidemark.sync_job.stale_after IS 'How long without a success before the job is reported';
COMMENT ON COLUMN tidemark.sync_job.on_bad_row IS 'When a row cannot be loaded: fail (the run) or reject (the row)';
COMMENT ON COLUMN tidemark.sync_job.max_rejects IS 'How many rows one run may reject';
COMMENT ON COLUMN tidemark.sync_job.strip_nul IS 'Remove U+0000 from text, and count it';
COMMENT ON COLUMN tidemark.sync_job.on_new_column IS 'When the source gains a column: warn, add or fail';
COMMENT ON COLUMN tidemark.sync_job.on_delete IS 'When a source row is gone: ignore, delete or flag';
COMMENT ON COLUMN tidemark.sync_job.delete_check_interval IS 'How often to look for deleted rows; NULL for every run';
COMMENT ON COLUMN tidemark.sync_job.max_delete_share IS 'The largest share of the target that one check may remove';
COMMENT ON COLUMN tidemark.sync_job.order_by IS 'Queues: the columns by which rows are claimed; NULL for the key';
COMMENT ON COLUMN tidemark.sync_job.status_column IS 'Queues: the column that tells whether a row is claimed';
COMMENT ON COLUMN tidemark.sync_job.pending_value IS 'Queues: the status of a row that waits; may be NULL';
COMMENT ON COLUMN tidemark.sync_job.claimed_value IS 'Queues: the status that a claim sets';
COMMENT ON COLUMN tidemark.sync_job.poll_query IS 'Queues: a query for the rows that wait, instead of source_table';
COMMENT ON COLUMN tidemark.sync_job.claim_sql IS 'Queues: the UPDATE or DELETE that takes rows out of poll_query';
COMMENT ON COLUMN tidemark.sync_job.handler IS 'Queues: the name of a function that takes a row as jsonb';
COMMENT ON COLUMN tidemark.sync_job.handler_connection IS 'Queues: the HTTP connection that each row is posted to';
COMMENT ON COLUMN tidemark.sync_job.export_directory IS 'Queues: the server''s directory for JSON Lines files';
COMMENT ON COLUMN tidemark.sync_job.max_attempts IS 'Queues: how often a row is tried before it is dead';
COMMENT ON COLUMN tidemark.sync_job.retry_delay IS 'Queues: the first pause after a failure, which doubles; NULL for 10 s';
COMMENT ON COLUMN tidemark.sync_job.concurrency IS 'Queues: how many rows are handled at once';
COMMENT ON COLUMN tidemark.sync_job.item_timeout IS 'Queues: how long one attempt may take; NULL for 5 minutes';
COMMENT ON COLUMN tidemark.sync_job.active_hours IS 'Queues: when to poll, as in Mon-Fri 08:00-18:00 Europe/Berlin';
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
COMMENT ON COLUMN tidemark.sync_job.poll_interval IS
    'Keep running, and poll this long after the last poll ended; in place of schedule';
COMMENT ON COLUMN tidemark.sync_job.defer_indexes IS
    'A first load into an empty table builds its indexes and constraints after the rows';
COMMENT ON COLUMN tidemark.sync_job.after_post IS 'The HTTP connection to post to after each run that has changed rows';
COMMENT ON COLUMN tidemark.sync_job.after_post_body IS 'The body of that post; NULL for the run''s figures';
COMMENT ON COLUMN tidemark.sync_job.ordered_within IS
    'Queues: items that share these columns are handled one at a time, and in order';

-- No table has a foreign key to sync_job, since a parallel pg_restore loads an extension's tables in
-- any order. job_unlink() deletes a job's rows instead.

CREATE TABLE tidemark.sync_job_version (
    job_name text,
    version integer,
    changed_at timestamptz NOT NULL DEFAULT pg_catalog.clock_timestamp(),
    changed_by text NOT NULL,
    definition jsonb NOT NULL,
    PRIMARY KEY (job_name, version)
);
SELECT pg_catalog.pg_extension_config_dump('tidemark.sync_job_version', '');
COMMENT ON TABLE tidemark.sync_job_version IS 'Every version of each job''s settings';

CREATE TABLE tidemark.sync_job_state (
    job_name text PRIMARY KEY,
    watched_since timestamptz NOT NULL DEFAULT pg_catalog.clock_timestamp(),
    succeeded_at timestamptz,
    failures integer NOT NULL DEFAULT 0,
    followers_due boolean NOT NULL DEFAULT false,
    failure_reported_at timestamptz,
    stale_reported_at timestamptz,
    quiet_runs bigint[],
    cut_over_at timestamptz,
    own_settings text[],
    caught_up_at timestamptz,
    fingerprint text,
    fingerprint_at timestamptz,
    totals bigint[],
    counted_poll bigint[]
);
SELECT pg_catalog.pg_extension_config_dump('tidemark.sync_job_state', '');
COMMENT ON TABLE tidemark.sync_job_state IS 'What each job remembers from run to run, beside its checkpoint';
COMMENT ON COLUMN tidemark.sync_job_state.watched_since IS 'When the job was created, or last enabled';
COMMENT ON COLUMN tidemark.sync_job_state.failures IS 'Failed runs since the last success';
COMMENT ON COLUMN tidemark.sync_job_state.followers_due IS
    'A run loaded rows but did not succeed, so the next success starts the jobs whose after_job is this one';
COMMENT ON COLUMN tidemark.sync_job_state.quiet_runs IS
    'Internal: the last background runs that found nothing and left no record, for tidemark.wait';
COMMENT ON COLUMN tidemark.sync_job_state.cut_over_at IS
    'When the mirror was cut over; it then runs only if it is forced';
COMMENT ON COLUMN tidemark.sync_job_state.own_settings IS
    'For a member of a mirror: the settings that were given to it alone, which a change of the mirror leaves as they are';
COMMENT ON COLUMN tidemark.sync_job_state.caught_up_at IS 'When the last run that succeeded began';
COMMENT ON COLUMN tidemark.sync_job_state.fingerprint IS
    'Internal: how a run left both ends of a mirror or a member; while they stay so, runs pass the member over';
COMMENT ON COLUMN tidemark.sync_job_state.totals IS 'Internal: the totals of the view metrics, in its order';
COMMENT ON COLUMN tidemark.sync_job_state.counted_poll IS
    'Internal: what totals has of the last run that polls share, and then that run''s id';

-- Each argument but replace sets the column of sync_job that has its name, and repeats that column's default.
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

CREATE FUNCTION tidemark.drop_job(name text, if_exists boolean DEFAULT false) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'tidemark_drop_job';
COMMENT ON FUNCTION tidemark.drop_job IS 'Drops a job, its history, and a checkpoint that no other job names';

CREATE FUNCTION tidemark.job_trigger() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'tidemark_job_trigger';
COMMENT ON FUNCTION tidemark.job_trigger IS
    'Internal: validates each change to a job, and updates its version, schedule and related rows';

-- Refuse an INSERT by hand, which would skip the checks of create_job. Rows from create_job and
-- from a restored dump already have a version, so the trigger does not fire for them.
CREATE TRIGGER refuse_insert BEFORE INSERT ON tidemark.sync_job
    FOR EACH ROW WHEN (NEW.version IS NULL) EXECUTE FUNCTION tidemark.job_trigger();
CREATE TRIGGER before_change BEFORE UPDATE OR DELETE ON tidemark.sync_job
    FOR EACH ROW EXECUTE FUNCTION tidemark.job_trigger();
CREATE TRIGGER after_update AFTER UPDATE ON tidemark.sync_job
    FOR EACH ROW WHEN (NEW.version <> OLD.version) EXECUTE FUNCTION tidemark.job_trigger();
CREATE TRIGGER after_delete AFTER DELETE ON tidemark.sync_job
    FOR EACH ROW EXECUTE FUNCTION tidemark.job_trigger();
