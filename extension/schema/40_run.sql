
-- Runs

CREATE TABLE tidemark.sync_run (
    id bigserial PRIMARY KEY,
    job_name text NOT NULL,
    job_version integer NOT NULL,
    status text NOT NULL CHECK (status IN ('queued', 'running', 'succeeded', 'failed', 'cancelled')),
    rows_read bigint NOT NULL DEFAULT 0,
    rows_inserted bigint NOT NULL DEFAULT 0,
    rows_updated bigint NOT NULL DEFAULT 0,
    rows_deleted bigint NOT NULL DEFAULT 0,
    rows_rejected bigint NOT NULL DEFAULT 0,
    nuls_stripped bigint NOT NULL DEFAULT 0,
    rows_expected bigint,
    watermark text,
    started_by text NOT NULL,
    forced boolean NOT NULL DEFAULT false,
    queued_at timestamptz NOT NULL DEFAULT pg_catalog.clock_timestamp(),
    started_at timestamptz,
    finished_at timestamptz,
    pid integer,
    attempts integer NOT NULL DEFAULT 0,
    retried_after text,
    warnings text[] NOT NULL DEFAULT '{}',
    error text,
    error_hint text,
    sqlstate text
);
CREATE INDEX sync_run_by_job ON tidemark.sync_run (job_name, id);
CREATE INDEX sync_run_queued ON tidemark.sync_run (job_name) WHERE status = 'queued';
CREATE INDEX sync_run_running ON tidemark.sync_run (job_name) WHERE status = 'running';
SELECT pg_catalog.pg_extension_config_dump('tidemark.sync_run', '');
SELECT pg_catalog.pg_extension_config_dump('tidemark.sync_run_id_seq', '');

COMMENT ON TABLE tidemark.sync_run IS 'Each run of each job; the counts are of committed batches';
COMMENT ON COLUMN tidemark.sync_run.job_version IS 'The version of the job''s settings that it used';
COMMENT ON COLUMN tidemark.sync_run.nuls_stripped IS 'U+0000 characters that strip_nul removed';
COMMENT ON COLUMN tidemark.sync_run.rows_expected IS 'An estimate of rows_read at the end';
COMMENT ON COLUMN tidemark.sync_run.watermark IS 'The checkpoint''s watermark after the run';
COMMENT ON COLUMN tidemark.sync_run.started_by IS 'run, start (as schedules do), after_job, or poll for a minute of polls';
COMMENT ON COLUMN tidemark.sync_run.retried_after IS 'The last transient error that led to another attempt';

CREATE PROCEDURE tidemark.run(
    name text, force boolean DEFAULT false,
    INOUT run_id bigint DEFAULT NULL, INOUT job_version integer DEFAULT NULL,
    INOUT status text DEFAULT NULL, INOUT rows_read bigint DEFAULT NULL,
    INOUT rows_inserted bigint DEFAULT NULL, INOUT rows_updated bigint DEFAULT NULL,
    INOUT rows_deleted bigint DEFAULT NULL, INOUT rows_rejected bigint DEFAULT NULL,
    INOUT watermark text DEFAULT NULL)
    LANGUAGE c AS 'MODULE_PATHNAME', 'tidemark_run';
COMMENT ON PROCEDURE tidemark.run IS 'Runs a job now, committing batch by batch, and returns its figures';
