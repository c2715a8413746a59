
-- Background work

CREATE FUNCTION tidemark.start(name text, force boolean DEFAULT false) RETURNS bigint
    LANGUAGE c AS 'MODULE_PATHNAME', 'tidemark_start';
COMMENT ON FUNCTION tidemark.start IS 'Queues a run for a background worker, and returns its id';

CREATE FUNCTION tidemark.wait(run_id bigint) RETURNS text
    LANGUAGE c AS 'MODULE_PATHNAME', 'tidemark_wait';
COMMENT ON FUNCTION tidemark.wait IS 'Waits for a run to end, and returns its status';

CREATE FUNCTION tidemark.cancel(name text) RETURNS boolean
    LANGUAGE c AS 'MODULE_PATHNAME', 'tidemark_cancel';
COMMENT ON FUNCTION tidemark.cancel IS 'Cancels a job''s running and queued runs; false if it had none';

CREATE FUNCTION tidemark.housekeep() RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'tidemark_housekeep';
COMMENT ON FUNCTION tidemark.housekeep IS
    'Wakes a worker to start queued runs, send alerts, update schedules and prune history';

-- This table has one row. It is left out of dumps, so that a restored database writes its pg_cron
-- entries again.
CREATE TABLE tidemark.housekeeping (
    entries bytea,
    pruned_at timestamptz NOT NULL
);
ALTER TABLE tidemark.housekeeping REPLICA IDENTITY FULL;
INSERT INTO tidemark.housekeeping VALUES (NULL, '-infinity');
COMMENT ON TABLE tidemark.housekeeping IS 'Internal: a digest of the entries given to pg_cron, and when history was pruned';

CREATE FUNCTION tidemark.before_drop() RETURNS event_trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'tidemark_before_drop';
COMMENT ON FUNCTION tidemark.before_drop IS 'Internal: removes workers and pg_cron entries along with the extension';

CREATE EVENT TRIGGER tidemark_before_drop ON ddl_command_start
    WHEN TAG IN ('DROP EXTENSION', 'DROP SCHEMA', 'DROP OWNED') EXECUTE FUNCTION tidemark.before_drop();
ALTER EVENT TRIGGER tidemark_before_drop ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER tidemark_before_drop IS 'Notices when tidemark is being dropped';
