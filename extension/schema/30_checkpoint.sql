
-- Checkpoints

CREATE TABLE tidemark.sync_checkpoint (
    checkpoint_key text PRIMARY KEY,
    owner regrole NOT NULL,
    watermark text,
    tie_breakers text[],
    settled text,
    watermark_time timestamptz,
    held_by text,
    held_since timestamptz,
    assumption text,
    generation bigint NOT NULL DEFAULT 0,
    state jsonb NOT NULL DEFAULT '{}',
    updated_at timestamptz NOT NULL DEFAULT pg_catalog.clock_timestamp()
);
SELECT pg_catalog.pg_extension_config_dump('tidemark.sync_checkpoint', '');

COMMENT ON TABLE tidemark.sync_checkpoint IS 'How far each job has read, committed with its rows';
COMMENT ON COLUMN tidemark.sync_checkpoint.watermark IS 'The watermark of the read position';
COMMENT ON COLUMN tidemark.sync_checkpoint.tie_breakers IS 'The rest of the read position';
COMMENT ON COLUMN tidemark.sync_checkpoint.settled IS 'No row below this watermark is still to come';
COMMENT ON COLUMN tidemark.sync_checkpoint.watermark_time IS 'The watermark as an instant, if it is a date or a time';
COMMENT ON COLUMN tidemark.sync_checkpoint.held_by IS 'The source session that holds the checkpoint back';
COMMENT ON COLUMN tidemark.sync_checkpoint.held_since IS 'Since when it has done so';
COMMENT ON COLUMN tidemark.sync_checkpoint.assumption IS 'What the job assumes, and the remedy, where the source gives no proof';
COMMENT ON COLUMN tidemark.sync_checkpoint.generation IS 'Rises with each write';
COMMENT ON COLUMN tidemark.sync_checkpoint.state IS 'Floors, fingerprints and the progress of an unfinished read';

CREATE FUNCTION tidemark.watermark(checkpoint_key text) RETURNS text STABLE LANGUAGE sql
    RETURN (SELECT watermark FROM tidemark.sync_checkpoint c WHERE c.checkpoint_key = $1);
COMMENT ON FUNCTION tidemark.watermark IS 'The watermark of a checkpoint''s read position; NULL if it has none';

CREATE FUNCTION tidemark.tie_breakers(checkpoint_key text) RETURNS text[] STABLE LANGUAGE sql
    RETURN (SELECT tie_breakers FROM tidemark.sync_checkpoint c WHERE c.checkpoint_key = $1);
COMMENT ON FUNCTION tidemark.tie_breakers IS 'The rest of a checkpoint''s read position';

CREATE FUNCTION tidemark.set_checkpoint(checkpoint_key text, watermark text, tie_breakers text[] DEFAULT NULL)
    RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'tidemark_set_checkpoint';
COMMENT ON FUNCTION tidemark.set_checkpoint IS 'Has the next run start after this position';

CREATE FUNCTION tidemark.reset_checkpoint(checkpoint_key text, force boolean DEFAULT false)
    RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'tidemark_reset_checkpoint';
COMMENT ON FUNCTION tidemark.reset_checkpoint IS 'Has the next run start as the first one did';
