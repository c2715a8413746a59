
-- Alerts

CREATE TABLE tidemark.alert (
    id bigserial PRIMARY KEY,
    job_name text NOT NULL,
    event text NOT NULL,
    connection text NOT NULL,
    message text NOT NULL,
    facts jsonb NOT NULL,
    state text NOT NULL DEFAULT 'pending' CHECK (state IN ('pending', 'sent', 'failed')),
    created_at timestamptz NOT NULL DEFAULT pg_catalog.clock_timestamp(),
    due_at timestamptz NOT NULL DEFAULT pg_catalog.clock_timestamp(),
    attempts integer NOT NULL DEFAULT 0,
    error text
);
CREATE INDEX alert_by_job ON tidemark.alert (job_name, id);
CREATE INDEX alert_last_tried ON tidemark.alert (job_name, (event = 'after_post'), id) WHERE attempts > 0;
CREATE INDEX alert_pending ON tidemark.alert (connection, id) WHERE state = 'pending';
SELECT pg_catalog.pg_extension_config_dump('tidemark.alert', '');
SELECT pg_catalog.pg_extension_config_dump('tidemark.alert_id_seq', '');

COMMENT ON TABLE tidemark.alert IS 'The outbox of alerts, each committed with what it reports';
COMMENT ON COLUMN tidemark.alert.facts IS 'The figures that the json format sends beside the message, or the body of an after_post';
COMMENT ON COLUMN tidemark.alert.due_at IS 'When a pending alert is next tried';
COMMENT ON COLUMN tidemark.alert.error IS 'Why the last attempt failed';
