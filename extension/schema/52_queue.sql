
-- Queues. Their settings join sync_job here, after create_job has taken its arguments from it.

ALTER TABLE tidemark.sync_job
    ADD order_by text[],
    ADD status_column text NOT NULL DEFAULT 'status',
    ADD pending_value text DEFAULT 'NEW',
    ADD claimed_value text NOT NULL DEFAULT 'PROCESSED',
    ADD poll_query text,
    ADD claim_sql text,
    ADD handler text,
    ADD handler_connection text,
    ADD export_directory text,
    ADD max_attempts integer NOT NULL DEFAULT 5,
    ADD retry_delay interval,
    ADD concurrency integer NOT NULL DEFAULT 4,
    ADD item_timeout interval,
    ADD active_hours text;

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

-- The arguments of create_queue are the columns above, and those that queues share with jobs.
DO $$
BEGIN
    EXECUTE pg_catalog.format(
        'CREATE FUNCTION tidemark.create_queue(name text, %s) RETURNS void LANGUAGE c AS %L, %L',
        (SELECT pg_catalog.string_agg(
                    pg_catalog.format('%I %s DEFAULT %s', attname, atttypid::regtype,
                                      coalesce(pg_catalog.pg_get_expr(adbin, adrelid), 'NULL')),
                    ', ' ORDER BY attnum)
         FROM pg_catalog.pg_attribute
         LEFT JOIN pg_catalog.pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
         WHERE attrelid = 'tidemark.sync_job'::regclass
           AND (pg_catalog.col_description(attrelid, attnum) LIKE 'Queues:%'
                OR attname IN ('source', 'source_table', 'key', 'batch_size', 'owner', 'search_path',
                               'schedule', 'enabled', 'after_job', 'retries', 'timeout', 'notify',
                               'notify_on', 'notify_format', 'stale_after'))),
        'MODULE_PATHNAME', 'tidemark_create_job');
END
$$;
COMMENT ON FUNCTION tidemark.create_queue IS 'Creates a job that claims the rows of a queue table, and handles each';

-- A foreign key would be checked for every row. The trigger below does its work.
CREATE TABLE tidemark.queue_item (
    id bigserial PRIMARY KEY,
    job_name text COLLATE "C" NOT NULL,
    key text[] NOT NULL,
    payload jsonb NOT NULL,
    state text COLLATE "C" NOT NULL,
    attempts integer NOT NULL DEFAULT 0,
    error text,
    claim_id uuid NOT NULL,
    claimed_at timestamptz NOT NULL,
    due_at timestamptz NOT NULL,
    tried_at timestamptz,
    finished_at timestamptz,
    http_status integer,
    retry_after integer,
    file text,
    reported boolean NOT NULL DEFAULT false
);
CREATE INDEX queue_item_open ON tidemark.queue_item (job_name, state, due_at, id) WHERE state <> 'done';
CREATE INDEX queue_item_unreported ON tidemark.queue_item (job_name) WHERE state = 'dead' AND NOT reported;
SELECT pg_catalog.pg_extension_config_dump('tidemark.queue_item', '');
SELECT pg_catalog.pg_extension_config_dump('tidemark.queue_item_id_seq', '');

COMMENT ON TABLE tidemark.queue_item IS 'Each row that a queue has claimed, and what became of it';
COMMENT ON COLUMN tidemark.queue_item.key IS 'The row''s key, as the source writes it';
COMMENT ON COLUMN tidemark.queue_item.payload IS 'The row, as it was just before the claim';
COMMENT ON COLUMN tidemark.queue_item.state IS 'in doubt, ready, running, waiting, done or dead';
COMMENT ON COLUMN tidemark.queue_item.error IS 'Why the last attempt failed';
COMMENT ON COLUMN tidemark.queue_item.claim_id IS 'With a hyphen and the id, this is the Idempotency-Key';
COMMENT ON COLUMN tidemark.queue_item.due_at IS 'When a waiting item is next tried';
COMMENT ON COLUMN tidemark.queue_item.tried_at IS 'When its first attempt began';
COMMENT ON COLUMN tidemark.queue_item.http_status IS 'The status of its last failed post; 0 for no answer';
COMMENT ON COLUMN tidemark.queue_item.retry_after IS 'The seconds that this reply asked us to wait';
COMMENT ON COLUMN tidemark.queue_item.file IS 'The file that it was exported to';
COMMENT ON COLUMN tidemark.queue_item.reported IS 'Whether an alert has covered this dead item';

CREATE TABLE tidemark.queue_state (
    job_name text PRIMARY KEY,
    polled_at timestamptz,
    off_hours boolean NOT NULL DEFAULT false,
    claim_transaction text,
    answered_at timestamptz NOT NULL DEFAULT '-infinity',
    pruned_at timestamptz NOT NULL DEFAULT pg_catalog.clock_timestamp()
);
SELECT pg_catalog.pg_extension_config_dump('tidemark.queue_state', '');
COMMENT ON TABLE tidemark.queue_state IS 'What each queue remembers from run to run';
COMMENT ON COLUMN tidemark.queue_state.off_hours IS 'Its last run fell outside active_hours';
COMMENT ON COLUMN tidemark.queue_state.claim_transaction IS 'The source''s name for the transaction of the last claim';
COMMENT ON COLUMN tidemark.queue_state.answered_at IS 'When its endpoint last accepted or refused a row';

CREATE FUNCTION tidemark.retry_items(name text) RETURNS bigint
    LANGUAGE c AS 'MODULE_PATHNAME', 'tidemark_retry_items';
COMMENT ON FUNCTION tidemark.retry_items IS 'Has the next run try a queue''s dead items afresh, and returns their number';

CREATE FUNCTION tidemark.queue_dropped() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'tidemark_queue_dropped';
COMMENT ON FUNCTION tidemark.queue_dropped IS 'Internal: removes a queue''s items along with it';
REVOKE EXECUTE ON FUNCTION tidemark.queue_dropped FROM PUBLIC;
CREATE TRIGGER drop_items AFTER DELETE ON tidemark.sync_job
    FOR EACH ROW WHEN (OLD.kind = 'queue') EXECUTE FUNCTION tidemark.queue_dropped();

-- Items follow their job, as in the other tables. Its owner may also delete those that are finished.
GRANT SELECT ON tidemark.queue_item, tidemark.queue_state TO PUBLIC;
GRANT DELETE ON tidemark.queue_item TO PUBLIC;
GRANT SELECT ON SEQUENCE tidemark.queue_item_id_seq TO PUBLIC;
ALTER TABLE tidemark.queue_item ENABLE ROW LEVEL SECURITY;
CREATE POLICY read_own ON tidemark.queue_item FOR SELECT USING (job_name IN (SELECT name FROM tidemark.sync_job));
CREATE POLICY delete_finished ON tidemark.queue_item FOR DELETE
    USING (finished_at IS NOT NULL AND job_name IN (SELECT name FROM tidemark.sync_job));
ALTER TABLE tidemark.queue_state ENABLE ROW LEVEL SECURITY;
CREATE POLICY read_own ON tidemark.queue_state FOR SELECT USING (job_name IN (SELECT name FROM tidemark.sync_job));
