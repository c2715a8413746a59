
-- Queues. A queue is a job of kind 'queue', so its settings are columns of sync_job.

-- As with create_job, each argument sets the column of sync_job that has its name.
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

-- job_name has no foreign key, which would cost a check for every item. The trigger drop_items
-- deletes a queue's items when the queue is dropped.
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
    reported boolean NOT NULL DEFAULT false,
    lane bigint
);
CREATE INDEX queue_item_open ON tidemark.queue_item (job_name, state, due_at, id) WHERE state <> 'done';
CREATE INDEX queue_item_lanes ON tidemark.queue_item (job_name, lane, id) WHERE state <> 'done' AND lane IS NOT NULL;
CREATE INDEX queue_item_unreported ON tidemark.queue_item (job_name) WHERE state = 'dead' AND NOT reported;
SELECT pg_catalog.pg_extension_config_dump('tidemark.queue_item', '');
SELECT pg_catalog.pg_extension_config_dump('tidemark.queue_item_id_seq', '');

COMMENT ON TABLE tidemark.queue_item IS 'Each row that a queue has claimed, and what became of it';
COMMENT ON COLUMN tidemark.queue_item.key IS 'The row''s key, as the source writes it';
COMMENT ON COLUMN tidemark.queue_item.payload IS 'The row, as it was just before the claim';
COMMENT ON COLUMN tidemark.queue_item.state IS 'in doubt, held, ready, running, waiting, done or dead';
COMMENT ON COLUMN tidemark.queue_item.error IS 'Why the last attempt failed';
COMMENT ON COLUMN tidemark.queue_item.claim_id IS 'Identifies the claim; a post''s Idempotency-Key is <claim_id>-<id>';
COMMENT ON COLUMN tidemark.queue_item.due_at IS 'When a waiting item is next tried';
COMMENT ON COLUMN tidemark.queue_item.tried_at IS 'When its first attempt began';
COMMENT ON COLUMN tidemark.queue_item.http_status IS 'The status of its last failed post; 0 for no answer';
COMMENT ON COLUMN tidemark.queue_item.retry_after IS 'The Retry-After of its last failed post, in seconds';
COMMENT ON COLUMN tidemark.queue_item.file IS 'The file that it was exported to';
COMMENT ON COLUMN tidemark.queue_item.reported IS 'Whether an alert has covered this dead item';
COMMENT ON COLUMN tidemark.queue_item.lane IS 'A hash of its values in the columns of ordered_within';

CREATE TABLE tidemark.queue_state (
    job_name text PRIMARY KEY,
    polled_at timestamptz,
    off_hours boolean NOT NULL DEFAULT false,
    claim_transaction text,
    answered_at timestamptz NOT NULL DEFAULT '-infinity',
    pruned_at timestamptz NOT NULL DEFAULT pg_catalog.clock_timestamp(),
    timeline bigint,
    lanes_by text[]
);
SELECT pg_catalog.pg_extension_config_dump('tidemark.queue_state', '');
COMMENT ON TABLE tidemark.queue_state IS 'What each queue remembers from run to run';
COMMENT ON COLUMN tidemark.queue_state.off_hours IS 'Its last run fell outside active_hours';
COMMENT ON COLUMN tidemark.queue_state.claim_transaction IS
    'The source''s transaction id for the last claim, to ask whether it committed';
COMMENT ON COLUMN tidemark.queue_state.answered_at IS 'When its endpoint last accepted or refused a row';
COMMENT ON COLUMN tidemark.queue_state.timeline IS 'Internal: this server''s timeline at the last run, to notice a failover';
COMMENT ON COLUMN tidemark.queue_state.lanes_by IS 'Internal: the ordered_within that the lanes of its items are from';

CREATE FUNCTION tidemark.retry_items(name text, ids bigint[] DEFAULT NULL) RETURNS bigint
    LANGUAGE c AS 'MODULE_PATHNAME', 'tidemark_retry_items';
COMMENT ON FUNCTION tidemark.retry_items IS
    'Makes the next run try a queue''s dead items again, or those with these ids, and returns their number';

CREATE FUNCTION tidemark.queue_dropped() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'tidemark_queue_dropped';
COMMENT ON FUNCTION tidemark.queue_dropped IS 'Internal: removes a queue''s items along with it';
REVOKE EXECUTE ON FUNCTION tidemark.queue_dropped FROM PUBLIC;
CREATE TRIGGER drop_items AFTER DELETE ON tidemark.sync_job
    FOR EACH ROW WHEN (OLD.kind = 'queue') EXECUTE FUNCTION tidemark.queue_dropped();

-- A role sees the items of the jobs that it can see, and may delete those that are finished.
GRANT SELECT ON tidemark.queue_item, tidemark.queue_state TO PUBLIC;
GRANT DELETE ON tidemark.queue_item TO PUBLIC;
GRANT SELECT ON SEQUENCE tidemark.queue_item_id_seq TO PUBLIC;
ALTER TABLE tidemark.queue_item ENABLE ROW LEVEL SECURITY;
CREATE POLICY read_own ON tidemark.queue_item FOR SELECT USING (job_name IN (SELECT name FROM tidemark.sync_job));
CREATE POLICY delete_finished ON tidemark.queue_item FOR DELETE
    USING (finished_at IS NOT NULL AND job_name IN (SELECT name FROM tidemark.sync_job));
ALTER TABLE tidemark.queue_state ENABLE ROW LEVEL SECURITY;
CREATE POLICY read_own ON tidemark.queue_state FOR SELECT USING (job_name IN (SELECT name FROM tidemark.sync_job));
