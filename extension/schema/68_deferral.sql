
-- Deferred indexes

CREATE TABLE tidemark.deferred_index (
    job_name text NOT NULL,
    target text,
    table_name text NOT NULL,
    name text NOT NULL,
    kind text NOT NULL CHECK (kind IN ('key', 'index', 'foreign key')),
    definition text NOT NULL,
    key text[],
    table_id text NOT NULL,
    PRIMARY KEY (job_name, table_name, kind, name)
);
SELECT pg_catalog.pg_extension_config_dump('tidemark.deferred_index', '');

COMMENT ON TABLE tidemark.deferred_index IS
    'Indexes and constraints that a first load has dropped, and is still to build; delete one to give it up';
COMMENT ON COLUMN tidemark.deferred_index.target IS 'The connection to the table; NULL for this database';
COMMENT ON COLUMN tidemark.deferred_index.kind IS 'key for an index that runs find rows by; else index or foreign key';
COMMENT ON COLUMN tidemark.deferred_index.definition IS 'The SQL that builds it';
COMMENT ON COLUMN tidemark.deferred_index.key IS 'Its columns, if it is the table''s key';
COMMENT ON COLUMN tidemark.deferred_index.table_id IS 'Internal: tells a table that was renamed from one that was dropped';

GRANT SELECT, DELETE ON tidemark.deferred_index TO PUBLIC;
ALTER TABLE tidemark.deferred_index ENABLE ROW LEVEL SECURITY;
CREATE POLICY read_own ON tidemark.deferred_index FOR SELECT USING (job_name IN (SELECT name FROM tidemark.sync_job));
CREATE POLICY delete_own ON tidemark.deferred_index FOR DELETE USING (job_name IN (SELECT name FROM tidemark.sync_job));
