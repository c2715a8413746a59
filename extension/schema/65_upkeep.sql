
-- Upkeep

CREATE TABLE tidemark.rejected_row (
    job_name text NOT NULL,
    key text NOT NULL,
    payload jsonb NOT NULL,
    error text NOT NULL,
    sqlstate text NOT NULL,
    run_id bigint,
    rejected_at timestamptz NOT NULL DEFAULT pg_catalog.clock_timestamp(),
    keyed_by text NOT NULL,
    key_hash bigint NOT NULL,
    version_hash bigint NOT NULL,
    loaded_at timestamptz,
    PRIMARY KEY (job_name, key_hash, version_hash)
);
SELECT pg_catalog.pg_extension_config_dump('tidemark.rejected_row', '');

COMMENT ON TABLE tidemark.rejected_row IS 'Source rows that could not be loaded; delete one to stop retrying it';
COMMENT ON COLUMN tidemark.rejected_row.key IS 'The row''s key, as in an error message';
COMMENT ON COLUMN tidemark.rejected_row.payload IS 'The row as it was read, by source column';
COMMENT ON COLUMN tidemark.rejected_row.run_id IS 'The run that last rejected it';
COMMENT ON COLUMN tidemark.rejected_row.keyed_by IS 'Internal: the columns behind key_hash';
COMMENT ON COLUMN tidemark.rejected_row.key_hash IS 'Internal: finds the row in the source again';
COMMENT ON COLUMN tidemark.rejected_row.version_hash IS
    'Internal: distinguishes versions of one source row in append mode';
COMMENT ON COLUMN tidemark.rejected_row.loaded_at IS
    'When the row, or a later version of it, was loaded after all; NULL while it is outstanding';

GRANT SELECT, DELETE ON tidemark.rejected_row TO PUBLIC;
ALTER TABLE tidemark.rejected_row ENABLE ROW LEVEL SECURITY;
CREATE POLICY read_own ON tidemark.rejected_row FOR SELECT USING (job_name IN (SELECT name FROM tidemark.sync_job));
CREATE POLICY delete_own ON tidemark.rejected_row FOR DELETE USING (job_name IN (SELECT name FROM tidemark.sync_job));

CREATE FUNCTION tidemark.retry_rejects(name text, OUT loaded bigint, OUT gone bigint, OUT remaining bigint)
    LANGUAGE c AS 'MODULE_PATHNAME', 'tidemark_retry_rejects';
COMMENT ON FUNCTION tidemark.retry_rejects IS 'Reads a job''s rejected rows from the source again, and loads those that now fit';

CREATE FUNCTION tidemark.verify(
    name text, repair boolean DEFAULT false, force boolean DEFAULT false, filter text DEFAULT NULL,
    OUT missing bigint, OUT different bigint, OUT extra bigint, OUT pending bigint, OUT source_rows bigint,
    OUT missing_keys text[], OUT different_keys text[], OUT extra_keys text[])
    LANGUAGE c AS 'MODULE_PATHNAME', 'tidemark_verify';
COMMENT ON FUNCTION tidemark.verify IS 'Compares a job''s target with its source, and can repair the differences';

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
