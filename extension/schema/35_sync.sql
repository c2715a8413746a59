
-- Syncing

CREATE FUNCTION tidemark.check_job(name text) RETURNS TABLE (severity text, message text, hint text)
    LANGUAGE c AS 'MODULE_PATHNAME', 'tidemark_check_job';
COMMENT ON FUNCTION tidemark.check_job IS 'Connects, changes nothing, and lists errors, warnings and the job''s guarantee';

CREATE FUNCTION tidemark.batch_support(internal) RETURNS internal
    STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'tidemark_batch_support';
COMMENT ON FUNCTION tidemark.batch_support IS 'Internal: tells the planner the size of a batch';

CREATE FUNCTION tidemark.batch() RETURNS SETOF record STABLE SUPPORT tidemark.batch_support
    LANGUAGE c AS 'MODULE_PATHNAME', 'tidemark_batch';
COMMENT ON FUNCTION tidemark.batch IS 'Internal: the rows that a run is writing';
