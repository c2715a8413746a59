
-- Mirrors. A mirror is a job of kind 'mirror', so its settings are columns of sync_job.

-- As with create_job, each argument but preview and replace sets the column that has its name.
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
