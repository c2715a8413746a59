SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA tidemark;
ALTER SCHEMA tidemark OWNER TO postgres;
COMMENT ON SCHEMA tidemark IS 'Jobs that keep tables in step, with their connections and history';
CREATE EXTENSION IF NOT EXISTS tidemark WITH SCHEMA tidemark;
COMMENT ON EXTENSION tidemark IS 'keeps tables in step between SQL Server and PostgreSQL, and works off queue tables';
CREATE FUNCTION public.handle(item jsonb) RETURNS void
    LANGUAGE sql
    AS $$ INSERT INTO inbox_out VALUES ((item ->> 'id')::int) $$;
ALTER FUNCTION public.handle(item jsonb) OWNER TO etl;
CREATE SERVER erp FOREIGN DATA WRAPPER tidemark OPTIONS (
    dbname 'sales',
    driver 'sqlserver',
    host 'erp.invalid'
);
ALTER SERVER erp OWNER TO postgres;
CREATE USER MAPPING FOR public SERVER erp OPTIONS (
    password 'test-Secret-7',
    "user" 'partner'
);
CREATE SERVER remote FOREIGN DATA WRAPPER tidemark OPTIONS (
    dbname 'remote',
    driver 'postgresql',
    host '127.0.0.1',
    port '26129'
);
ALTER SERVER remote OWNER TO postgres;
CREATE USER MAPPING FOR public SERVER remote OPTIONS (
    password 'test-Secret-7',
    server_identity 'true',
    "user" 'partner'
);
CREATE SERVER slack FOREIGN DATA WRAPPER tidemark OPTIONS (
    driver 'http'
);
ALTER SERVER slack OWNER TO postgres;
CREATE USER MAPPING FOR public SERVER slack OPTIONS (
    url 'http://127.0.0.1:43217/services/T0/B0/marker-webhook-secret'
);
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.halfway_in (
    id integer NOT NULL,
    note text
);
ALTER TABLE public.halfway_in OWNER TO etl;
CREATE TABLE public.halfway_out (
    id integer NOT NULL,
    note text
);
ALTER TABLE public.halfway_out OWNER TO etl;
CREATE TABLE public.inbox (
    id integer NOT NULL,
    status text DEFAULT 'NEW'::text
);
ALTER TABLE public.inbox OWNER TO etl;
CREATE TABLE public.inbox_out (
    id integer
);
ALTER TABLE public.inbox_out OWNER TO etl;
CREATE TABLE public.kept_history (
    id integer NOT NULL,
    note text,
    valid_from timestamp with time zone NOT NULL,
    valid_to timestamp with time zone
);
ALTER TABLE public.kept_history OWNER TO etl;
CREATE TABLE public.kept_in (
    id integer NOT NULL,
    note text
);
ALTER TABLE public.kept_in OWNER TO etl;
CREATE TABLE public.kept_out (
    id integer NOT NULL,
    note text
);
ALTER TABLE public.kept_out OWNER TO etl;
CREATE TABLE public.late (
    id integer NOT NULL
);
ALTER TABLE public.late OWNER TO etl;
CREATE TABLE public.late_here_out (
    id integer NOT NULL
);
ALTER TABLE public.late_here_out OWNER TO etl;
CREATE TABLE public.moved_in (
    id integer NOT NULL,
    note text
);
ALTER TABLE public.moved_in OWNER TO etl;
CREATE TABLE public.moved_out (
    id integer NOT NULL,
    note text
);
ALTER TABLE public.moved_out OWNER TO etl;
CREATE TABLE public.orders (
    id integer,
    amount integer,
    updated_at timestamp without time zone
);
ALTER TABLE public.orders OWNER TO etl;
CREATE TABLE public.picky_in (
    id integer NOT NULL,
    note text
);
ALTER TABLE public.picky_in OWNER TO etl;
CREATE TABLE public.picky_out (
    id integer NOT NULL,
    note text,
    CONSTRAINT odd CHECK ((id <> 2))
);
ALTER TABLE public.picky_out OWNER TO etl;
COPY public.halfway_in (id, note) FROM stdin;
1	\N
2	\N
3	\N
4	\N
5	\N
6	\N
7	\N
\.
COPY public.halfway_out (id, note) FROM stdin;
1	\N
2	\N
3	\N
4	\N
\.
COPY public.inbox (id, status) FROM stdin;
1	PROCESSED
2	PROCESSED
3	PROCESSED
\.
COPY public.inbox_out (id) FROM stdin;
1
\.
COPY public.kept_history (id, note, valid_from, valid_to) FROM stdin;
1	\N	2026-12-25 15:38:29.97327+00	\N
2	\N	2026-12-25 15:38:29.97327+00	\N
3	\N	2026-12-25 15:38:29.97327+00	\N
\.
COPY public.kept_in (id, note) FROM stdin;
1	\N
2	\N
3	\N
\.
COPY public.kept_out (id, note) FROM stdin;
\.
COPY public.late (id) FROM stdin;
1
2
3
\.
COPY public.late_here_out (id) FROM stdin;
1
3
\.
COPY public.moved_in (id, note) FROM stdin;
1	\N
2	\N
3	\N
\.
COPY public.moved_out (id, note) FROM stdin;
\.
COPY public.orders (id, amount, updated_at) FROM stdin;
1	100	2020-01-01 00:00:00
2	200	2020-01-02 00:00:00
\.
COPY public.picky_in (id, note) FROM stdin;
1	\N
2	\N
3	\N
\.
COPY public.picky_out (id, note) FROM stdin;
1	\N
3	\N
\.
COPY tidemark.alert (id, job_name, event, connection, message, facts, state, created_at, due_at, attempts, error) FROM stdin;
1	orders	success	slack	tidemark job "orders" synced 2 rows (2 inserted, run 1), watermark 2020-01-02T00:00:00	{"job": "orders", "time": "2026-12-25T15:38:29.69969+00:00", "error": null, "event": "success", "run_id": 1, "database": "home", "sqlstate": null, "rows_read": 2, "watermark": "2020-01-02T00:00:00", "rows_deleted": 0, "rows_updated": 0, "rows_inserted": 2, "rows_rejected": 0}	sent	2026-12-25 15:38:29.699739+00	2026-12-25 15:38:30.714866+00	1	\N
\.
COPY tidemark.queue_item (id, job_name, key, payload, state, attempts, error, claim_id, claimed_at, due_at, tried_at, finished_at, http_status, retry_after, file, reported) FROM stdin;
1	inbox	{1}	{"id": 1, "status": "NEW"}	done	1	\N	7273a07b-3c1f-441d-ac73-55c94671e1c7	2026-12-25 15:38:29.984056+00	2020-01-01 00:00:00+00	2026-12-25 15:38:29.989415+00	2026-12-25 15:38:29.99015+00	\N	\N	\N	f
2	inbox	{2}	{"id": 2, "status": "NEW"}	dead	1	new row for relation "inbox_out" violates check constraint "first": Failing row contains (2).	7273a07b-3c1f-441d-ac73-55c94671e1c7	2026-12-25 15:38:29.984056+00	2020-01-01 00:00:00+00	2026-12-25 15:38:29.990299+00	2026-12-25 15:38:29.991428+00	\N	\N	\N	t
3	inbox	{3}	{"id": 3, "status": "NEW"}	waiting	1	new row for relation "inbox_out" violates check constraint "first": Failing row contains (3).	f1bb56e5-bc49-4b69-b8f3-ee4c657d73b6	2026-12-25 15:38:30.001143+00	2020-01-01 00:00:00+00	2026-12-25 15:38:30.007823+00	\N	\N	\N	\N	f
\.
COPY tidemark.queue_state (job_name, polled_at, off_hours, claim_transaction, answered_at, pruned_at) FROM stdin;
inbox	2026-12-25 15:38:30.010396+00	f	\N	-infinity	2026-12-25 15:38:29.97995+00
\.
COPY tidemark.rejected_row (job_name, key, payload, error, sqlstate, run_id, rejected_at, keyed_by, key_hash, version_hash) FROM stdin;
picky	id = 2	{"id": 2, "note": null}	new row for relation "picky_out" violates check constraint "odd": Failing row contains (2, null).	23514	7	2026-12-25 15:38:29.962711+00	id integer	8999988970738162428	0
\.
COPY tidemark.sync_checkpoint (checkpoint_key, owner, watermark, tie_breakers, settled, watermark_time, held_by, held_since, assumption, generation, state, updated_at) FROM stdin;
orders	etl	2020-01-02T00:00:00	{2}	2020-01-02T00:00:00	2020-01-02 00:00:00+00	\N	\N	\N	2	{"read": {"edge": 1, "ties": ["2"], "watermark": "2020-01-02T00:00:00"}, "bound": "2020-01-02T00:00:00", "group": {"edge": 1, "ties": ["2"], "watermark": "2020-01-02T00:00:00"}, "cursor": {"edge": 1, "ties": ["2"], "watermark": "2020-01-02T00:00:00"}, "floors": [{"kind": 4, "floor": "2020-01-01T23:59:55", "horizon": 729}], "future": {}, "source": {"fork": "00000001", "kind": 4, "ties": ["id"], "table": "public.orders", "counter": 26502224, "origins": ["orders"], "database": "7723266494168562190/16385", "watermark": "updated_at", "connection": "remote"}, "target": {"table": "orders", "schema": "public", "columns": ["id", "amount", "updated_at"], "database": "7723266491584195063/16385", "watermark": "updated_at"}, "started": 1, "has_rows": 1, "unstamped": {}, "bound_seen": 8515283096813240, "group_hash": -748210693467483709, "group_count": 1, "load_ranges": []}	2026-12-25 15:38:29.696727+00
halfway	etl	\N	\N	\N	\N	\N	\N	\N	2	{"bound": "7", "group": {"edge": 1, "ties": ["7"], "watermark": "7"}, "cursor": {"edge": 1, "ties": ["7"], "watermark": "7"}, "floors": [], "future": {}, "source": {"fork": "00000001", "kind": 1, "ties": ["id"], "table": "public.halfway_in", "counter": 27007648, "origins": ["halfway_in"], "database": "7723266491584195063/16385", "watermark": "id"}, "target": {"table": "halfway_out", "schema": "public", "columns": ["id", "note"], "database": "7723266491584195063/16385", "watermark": "id"}, "loading": 1, "started": 1, "has_rows": 1, "load_key": ["id"], "unstamped": {}, "bound_seen": 8515283097078490, "group_hash": 2395950467218998777, "load_after": ["4"], "unfinished": 1, "group_count": 1, "load_ranges": [], "load_through": {"edge": 1, "ties": ["7"], "watermark": "7"}}	2026-12-25 15:38:29.714163+00
late_here	etl	3	{3}	1	\N	process 18990 (etl)	2026-12-25 15:38:29.694874+00	\N	4	{"read": {"edge": 1, "ties": ["3"], "watermark": "3"}, "bound": "3", "group": {"edge": 1, "ties": ["3"], "watermark": "3"}, "cursor": {"edge": 1, "ties": ["3"], "watermark": "3"}, "floors": [{"id": "18990:7/7", "own": "1", "name": "process 18990 (etl)", "floor": "1", "since": 8515283096948740, "horizon": 792, "session": 18990}], "future": {}, "source": {"fork": "00000001", "kind": 1, "ties": ["id"], "table": "public.late", "counter": 27040192, "origins": ["late"], "database": "7723266491584195063/16385", "watermark": "id"}, "target": {"table": "late_here_out", "schema": "public", "columns": ["id"], "database": "7723266491584195063/16385", "watermark": "id"}, "started": 1, "has_rows": 1, "unstamped": {}, "bound_seen": 8515283097701900, "group_hash": -298365080340009445, "group_count": 1, "load_ranges": []}	2026-12-25 15:38:29.843616+00
moved	etl	2	{2}	\N	\N	\N	\N	\N	1	{"edit": "18977/851528309977440", "floors": [], "future": {}, "source": {}, "target": {}, "unstamped": {}, "load_ranges": []}	2026-12-25 15:38:29.977484+00
late_there	etl	3	{3}	1	\N	process 18990 (etl)	2026-12-25 15:38:29.670932+00	\N	5	{"read": {"edge": 1, "ties": ["3"], "watermark": "3"}, "bound": "3", "group": {"edge": 1, "ties": ["3"], "watermark": "3"}, "cursor": {"edge": 1, "ties": ["3"], "watermark": "3"}, "floors": [{"id": "18990:7/7", "own": "1", "name": "process 18990 (etl)", "floor": "1", "since": 8515283096709320, "horizon": 792, "session": 18990}], "future": {}, "mirror": 1, "source": {"fork": "00000001", "kind": 1, "ties": ["id"], "table": "public.late", "counter": 27043880, "origins": ["late"], "database": "7723266491584195063/16385", "watermark": "id"}, "target": {"table": "late_there_out", "schema": "public", "columns": ["id"], "database": "7723266494168562190/16385", "watermark": "id", "connection": "remote"}, "started": 1, "has_rows": 1, "unstamped": {}, "bound_seen": 8515283098468550, "group_hash": -298365080340009445, "group_count": 1, "load_ranges": []}	2026-12-25 15:38:29.946225+00
picky	etl	3	{3}	3	\N	\N	\N	\N	2	{"read": {"edge": 1, "ties": ["3"], "watermark": "3"}, "bound": "3", "group": {"edge": 1, "ties": ["3"], "watermark": "3"}, "cursor": {"edge": 1, "ties": ["3"], "watermark": "3"}, "floors": [], "future": {}, "source": {"fork": "00000001", "kind": 1, "ties": ["id"], "table": "public.picky_in", "counter": 27080144, "origins": ["picky_in"], "database": "7723266491584195063/16385", "watermark": "id"}, "target": {"table": "picky_out", "schema": "public", "columns": ["id", "note"], "database": "7723266491584195063/16385", "watermark": "id"}, "started": 1, "has_rows": 1, "unstamped": {}, "bound_seen": 8515283099579800, "group_hash": 4547182244491154232, "group_count": 1, "load_ranges": []}	2026-12-25 15:38:29.963248+00
kept	etl	\N	\N	\N	\N	\N	\N	\N	2	{"floors": [], "future": {}, "source": {"fork": "00000001", "table": "public.kept_in", "counter": 27115744, "database": "7723266491584195063/16385"}, "target": {"table": "kept_history", "schema": "public", "columns": ["id", "note"], "database": "7723266491584195063/16385"}, "has_rows": 1, "loaded_by": 851528309966755, "unstamped": {}, "load_ranges": []}	2026-12-25 15:38:29.973982+00
\.
COPY tidemark.sync_job (name, kind, version, source, source_table, filter, source_query, target, target_table, mappings, mode, key, watermark, tie_breakers, initial_watermark, initial_tie_breakers, upper_bound_query, checkpoint_key, checkpoint_in, lookback, watermark_timezone, batch_size, parallelism, owner, search_path, schedule, enabled, after_job, retries, timeout, min_rows, max_rows, before_sql, after_sql, notify, notify_on, notify_format, stale_after, on_bad_row, max_rejects, strip_nul, on_new_column, on_delete, delete_check_interval, max_delete_share, order_by, status_column, pending_value, claimed_value, poll_query, claim_sql, handler, handler_connection, export_directory, max_attempts, retry_delay, concurrency, item_timeout, active_hours) FROM stdin;
orders	sync	2	remote	orders	\N	\N	\N	orders	\N	append	\N	updated_at	\N	\N	\N	\N	\N	target	\N	\N	10	1	etl	"$user", public	\N	t	\N	3	\N	\N	\N	\N	\N	slack	{success,failure,stale}	slack	\N	fail	1000	f	warn	ignore	\N	0.5	\N	status	NEW	PROCESSED	\N	\N	\N	\N	\N	5	\N	4	\N	\N
halfway	sync	1	\N	halfway_in	\N	\N	\N	halfway_out	\N	append	\N	id	\N	\N	\N	\N	\N	target	\N	\N	2	1	etl	"$user", public	\N	t	\N	3	\N	\N	\N	\N	\N	\N	{success,failure,stale}	slack	\N	fail	1000	f	warn	ignore	\N	0.5	\N	status	NEW	PROCESSED	\N	\N	\N	\N	\N	5	\N	4	\N	\N
late_here	sync	1	\N	late	\N	\N	\N	late_here_out	\N	append	\N	id	\N	\N	\N	\N	\N	target	\N	\N	\N	1	etl	"$user", public	\N	t	\N	3	\N	\N	\N	\N	\N	\N	{success,failure,stale}	slack	\N	fail	1000	f	warn	ignore	\N	0.5	\N	status	NEW	PROCESSED	\N	\N	\N	\N	\N	5	\N	4	\N	\N
late_there	sync	1	\N	late	\N	\N	remote	late_there_out	\N	append	\N	id	\N	\N	\N	\N	\N	target	\N	\N	\N	1	etl	"$user", public	\N	t	\N	3	\N	\N	\N	\N	\N	\N	{success,failure,stale}	slack	\N	fail	1000	f	warn	ignore	\N	0.5	\N	status	NEW	PROCESSED	\N	\N	\N	\N	\N	5	\N	4	\N	\N
picky	sync	1	\N	picky_in	\N	\N	\N	picky_out	\N	upsert	\N	id	\N	\N	\N	\N	\N	target	\N	\N	\N	1	etl	"$user", public	\N	t	\N	3	\N	\N	\N	\N	\N	\N	{success,failure,stale}	slack	\N	reject	1000	f	warn	ignore	\N	0.5	\N	status	NEW	PROCESSED	\N	\N	\N	\N	\N	5	\N	4	\N	\N
kept	sync	1	\N	kept_in	\N	\N	\N	kept_history	\N	history	\N	\N	\N	\N	\N	\N	\N	target	\N	\N	\N	1	etl	"$user", public	\N	t	\N	3	\N	\N	\N	\N	\N	\N	{success,failure,stale}	slack	\N	fail	1000	f	warn	ignore	\N	0.5	\N	status	NEW	PROCESSED	\N	\N	\N	\N	\N	5	\N	4	\N	\N
moved	sync	1	\N	moved_in	\N	\N	\N	moved_out	\N	upsert	\N	id	\N	\N	\N	\N	\N	target	\N	\N	\N	1	etl	"$user", public	\N	t	\N	3	\N	\N	\N	\N	\N	\N	{success,failure,stale}	slack	\N	fail	1000	f	warn	ignore	\N	0.5	\N	status	NEW	PROCESSED	\N	\N	\N	\N	\N	5	\N	4	\N	\N
inbox	queue	2	\N	inbox	\N	\N	\N	\N	\N	upsert	\N	\N	\N	\N	\N	\N	\N	target	\N	\N	\N	1	etl	"$user", public	\N	t	\N	3	\N	\N	\N	\N	\N	\N	{success,failure,stale}	slack	\N	fail	1000	f	warn	ignore	\N	0.5	\N	status	NEW	PROCESSED	\N	\N	handle	\N	\N	2	01:00:00	4	\N	\N
\.
COPY tidemark.sync_job_state (job_name, watched_since, succeeded_at, failures, followers_due, failure_reported_at, stale_reported_at) FROM stdin;
orders	2026-12-25 15:38:29.649893+00	2026-12-25 15:38:29.698734+00	0	f	\N	\N
halfway	2026-12-25 15:38:29.70498+00	\N	1	t	\N	\N
late_here	2026-12-25 15:38:29.716464+00	2026-12-25 15:38:29.843997+00	0	f	\N	\N
late_there	2026-12-25 15:38:29.726295+00	2026-12-25 15:38:29.950078+00	0	f	\N	\N
picky	2026-12-25 15:38:29.955177+00	2026-12-25 15:38:29.963478+00	0	f	\N	\N
kept	2026-12-25 15:38:29.966417+00	2026-12-25 15:38:29.974155+00	0	f	\N	\N
moved	2026-12-25 15:38:29.976872+00	\N	0	f	\N	\N
inbox	2026-12-25 15:38:29.979466+00	2026-12-25 15:38:30.014317+00	0	f	\N	\N
\.
COPY tidemark.sync_job_version (job_name, version, changed_at, changed_by, definition) FROM stdin;
orders	1	2026-12-25 15:38:29.650046+00	etl	{"key": null, "kind": "sync", "mode": "upsert", "name": "orders", "owner": "etl", "filter": null, "notify": "slack", "source": "remote", "target": null, "enabled": true, "handler": null, "retries": 3, "timeout": null, "lookback": null, "mappings": null, "max_rows": null, "min_rows": null, "order_by": null, "schedule": null, "after_job": null, "after_sql": null, "claim_sql": null, "notify_on": ["success", "failure", "stale"], "on_delete": "ignore", "strip_nul": false, "watermark": "updated_at", "batch_size": null, "before_sql": null, "on_bad_row": "fail", "poll_query": null, "concurrency": 4, "max_rejects": 1000, "parallelism": 1, "retry_delay": null, "search_path": "\\"$user\\", public", "stale_after": null, "active_hours": null, "item_timeout": null, "max_attempts": 5, "source_query": null, "source_table": "orders", "target_table": "orders", "tie_breakers": null, "checkpoint_in": "target", "claimed_value": "PROCESSED", "notify_format": "slack", "on_new_column": "warn", "pending_value": "NEW", "status_column": "status", "checkpoint_key": null, "export_directory": null, "max_delete_share": 0.5, "initial_watermark": null, "upper_bound_query": null, "handler_connection": null, "watermark_timezone": null, "initial_tie_breakers": null, "delete_check_interval": null}
orders	2	2026-12-25 15:38:29.651115+00	etl	{"key": null, "kind": "sync", "mode": "append", "name": "orders", "owner": "etl", "filter": null, "notify": "slack", "source": "remote", "target": null, "enabled": true, "handler": null, "retries": 3, "timeout": null, "lookback": null, "mappings": null, "max_rows": null, "min_rows": null, "order_by": null, "schedule": null, "after_job": null, "after_sql": null, "claim_sql": null, "notify_on": ["success", "failure", "stale"], "on_delete": "ignore", "strip_nul": false, "watermark": "updated_at", "batch_size": 10, "before_sql": null, "on_bad_row": "fail", "poll_query": null, "concurrency": 4, "max_rejects": 1000, "parallelism": 1, "retry_delay": null, "search_path": "\\"$user\\", public", "stale_after": null, "active_hours": null, "item_timeout": null, "max_attempts": 5, "source_query": null, "source_table": "orders", "target_table": "orders", "tie_breakers": null, "checkpoint_in": "target", "claimed_value": "PROCESSED", "notify_format": "slack", "on_new_column": "warn", "pending_value": "NEW", "status_column": "status", "checkpoint_key": null, "export_directory": null, "max_delete_share": 0.5, "initial_watermark": null, "upper_bound_query": null, "handler_connection": null, "watermark_timezone": null, "initial_tie_breakers": null, "delete_check_interval": null}
halfway	1	2026-12-25 15:38:29.704994+00	etl	{"key": null, "kind": "sync", "mode": "append", "name": "halfway", "owner": "etl", "filter": null, "notify": null, "source": null, "target": null, "enabled": true, "handler": null, "retries": 3, "timeout": null, "lookback": null, "mappings": null, "max_rows": null, "min_rows": null, "order_by": null, "schedule": null, "after_job": null, "after_sql": null, "claim_sql": null, "notify_on": ["success", "failure", "stale"], "on_delete": "ignore", "strip_nul": false, "watermark": "id", "batch_size": 2, "before_sql": null, "on_bad_row": "fail", "poll_query": null, "concurrency": 4, "max_rejects": 1000, "parallelism": 1, "retry_delay": null, "search_path": "\\"$user\\", public", "stale_after": null, "active_hours": null, "item_timeout": null, "max_attempts": 5, "source_query": null, "source_table": "halfway_in", "target_table": "halfway_out", "tie_breakers": null, "checkpoint_in": "target", "claimed_value": "PROCESSED", "notify_format": "slack", "on_new_column": "warn", "pending_value": "NEW", "status_column": "status", "checkpoint_key": null, "export_directory": null, "max_delete_share": 0.5, "initial_watermark": null, "upper_bound_query": null, "handler_connection": null, "watermark_timezone": null, "initial_tie_breakers": null, "delete_check_interval": null}
late_here	1	2026-12-25 15:38:29.716477+00	etl	{"key": null, "kind": "sync", "mode": "append", "name": "late_here", "owner": "etl", "filter": null, "notify": null, "source": null, "target": null, "enabled": true, "handler": null, "retries": 3, "timeout": null, "lookback": null, "mappings": null, "max_rows": null, "min_rows": null, "order_by": null, "schedule": null, "after_job": null, "after_sql": null, "claim_sql": null, "notify_on": ["success", "failure", "stale"], "on_delete": "ignore", "strip_nul": false, "watermark": "id", "batch_size": null, "before_sql": null, "on_bad_row": "fail", "poll_query": null, "concurrency": 4, "max_rejects": 1000, "parallelism": 1, "retry_delay": null, "search_path": "\\"$user\\", public", "stale_after": null, "active_hours": null, "item_timeout": null, "max_attempts": 5, "source_query": null, "source_table": "late", "target_table": "late_here_out", "tie_breakers": null, "checkpoint_in": "target", "claimed_value": "PROCESSED", "notify_format": "slack", "on_new_column": "warn", "pending_value": "NEW", "status_column": "status", "checkpoint_key": null, "export_directory": null, "max_delete_share": 0.5, "initial_watermark": null, "upper_bound_query": null, "handler_connection": null, "watermark_timezone": null, "initial_tie_breakers": null, "delete_check_interval": null}
late_there	1	2026-12-25 15:38:29.726308+00	etl	{"key": null, "kind": "sync", "mode": "append", "name": "late_there", "owner": "etl", "filter": null, "notify": null, "source": null, "target": "remote", "enabled": true, "handler": null, "retries": 3, "timeout": null, "lookback": null, "mappings": null, "max_rows": null, "min_rows": null, "order_by": null, "schedule": null, "after_job": null, "after_sql": null, "claim_sql": null, "notify_on": ["success", "failure", "stale"], "on_delete": "ignore", "strip_nul": false, "watermark": "id", "batch_size": null, "before_sql": null, "on_bad_row": "fail", "poll_query": null, "concurrency": 4, "max_rejects": 1000, "parallelism": 1, "retry_delay": null, "search_path": "\\"$user\\", public", "stale_after": null, "active_hours": null, "item_timeout": null, "max_attempts": 5, "source_query": null, "source_table": "late", "target_table": "late_there_out", "tie_breakers": null, "checkpoint_in": "target", "claimed_value": "PROCESSED", "notify_format": "slack", "on_new_column": "warn", "pending_value": "NEW", "status_column": "status", "checkpoint_key": null, "export_directory": null, "max_delete_share": 0.5, "initial_watermark": null, "upper_bound_query": null, "handler_connection": null, "watermark_timezone": null, "initial_tie_breakers": null, "delete_check_interval": null}
picky	1	2026-12-25 15:38:29.955191+00	etl	{"key": null, "kind": "sync", "mode": "upsert", "name": "picky", "owner": "etl", "filter": null, "notify": null, "source": null, "target": null, "enabled": true, "handler": null, "retries": 3, "timeout": null, "lookback": null, "mappings": null, "max_rows": null, "min_rows": null, "order_by": null, "schedule": null, "after_job": null, "after_sql": null, "claim_sql": null, "notify_on": ["success", "failure", "stale"], "on_delete": "ignore", "strip_nul": false, "watermark": "id", "batch_size": null, "before_sql": null, "on_bad_row": "reject", "poll_query": null, "concurrency": 4, "max_rejects": 1000, "parallelism": 1, "retry_delay": null, "search_path": "\\"$user\\", public", "stale_after": null, "active_hours": null, "item_timeout": null, "max_attempts": 5, "source_query": null, "source_table": "picky_in", "target_table": "picky_out", "tie_breakers": null, "checkpoint_in": "target", "claimed_value": "PROCESSED", "notify_format": "slack", "on_new_column": "warn", "pending_value": "NEW", "status_column": "status", "checkpoint_key": null, "export_directory": null, "max_delete_share": 0.5, "initial_watermark": null, "upper_bound_query": null, "handler_connection": null, "watermark_timezone": null, "initial_tie_breakers": null, "delete_check_interval": null}
kept	1	2026-12-25 15:38:29.966427+00	etl	{"key": null, "kind": "sync", "mode": "history", "name": "kept", "owner": "etl", "filter": null, "notify": null, "source": null, "target": null, "enabled": true, "handler": null, "retries": 3, "timeout": null, "lookback": null, "mappings": null, "max_rows": null, "min_rows": null, "order_by": null, "schedule": null, "after_job": null, "after_sql": null, "claim_sql": null, "notify_on": ["success", "failure", "stale"], "on_delete": "ignore", "strip_nul": false, "watermark": null, "batch_size": null, "before_sql": null, "on_bad_row": "fail", "poll_query": null, "concurrency": 4, "max_rejects": 1000, "parallelism": 1, "retry_delay": null, "search_path": "\\"$user\\", public", "stale_after": null, "active_hours": null, "item_timeout": null, "max_attempts": 5, "source_query": null, "source_table": "kept_in", "target_table": "kept_history", "tie_breakers": null, "checkpoint_in": "target", "claimed_value": "PROCESSED", "notify_format": "slack", "on_new_column": "warn", "pending_value": "NEW", "status_column": "status", "checkpoint_key": null, "export_directory": null, "max_delete_share": 0.5, "initial_watermark": null, "upper_bound_query": null, "handler_connection": null, "watermark_timezone": null, "initial_tie_breakers": null, "delete_check_interval": null}
moved	1	2026-12-25 15:38:29.976883+00	etl	{"key": null, "kind": "sync", "mode": "upsert", "name": "moved", "owner": "etl", "filter": null, "notify": null, "source": null, "target": null, "enabled": true, "handler": null, "retries": 3, "timeout": null, "lookback": null, "mappings": null, "max_rows": null, "min_rows": null, "order_by": null, "schedule": null, "after_job": null, "after_sql": null, "claim_sql": null, "notify_on": ["success", "failure", "stale"], "on_delete": "ignore", "strip_nul": false, "watermark": "id", "batch_size": null, "before_sql": null, "on_bad_row": "fail", "poll_query": null, "concurrency": 4, "max_rejects": 1000, "parallelism": 1, "retry_delay": null, "search_path": "\\"$user\\", public", "stale_after": null, "active_hours": null, "item_timeout": null, "max_attempts": 5, "source_query": null, "source_table": "moved_in", "target_table": "moved_out", "tie_breakers": null, "checkpoint_in": "target", "claimed_value": "PROCESSED", "notify_format": "slack", "on_new_column": "warn", "pending_value": "NEW", "status_column": "status", "checkpoint_key": null, "export_directory": null, "max_delete_share": 0.5, "initial_watermark": null, "upper_bound_query": null, "handler_connection": null, "watermark_timezone": null, "initial_tie_breakers": null, "delete_check_interval": null}
inbox	1	2026-12-25 15:38:29.979477+00	etl	{"key": null, "kind": "queue", "mode": "upsert", "name": "inbox", "owner": "etl", "filter": null, "notify": null, "source": null, "target": null, "enabled": true, "handler": "handle", "retries": 3, "timeout": null, "lookback": null, "mappings": null, "max_rows": null, "min_rows": null, "order_by": null, "schedule": null, "after_job": null, "after_sql": null, "claim_sql": null, "notify_on": ["success", "failure", "stale"], "on_delete": "ignore", "strip_nul": false, "watermark": null, "batch_size": null, "before_sql": null, "on_bad_row": "fail", "poll_query": null, "concurrency": 4, "max_rejects": 1000, "parallelism": 1, "retry_delay": null, "search_path": "\\"$user\\", public", "stale_after": null, "active_hours": null, "item_timeout": null, "max_attempts": 1, "source_query": null, "source_table": "inbox", "target_table": null, "tie_breakers": null, "checkpoint_in": "target", "claimed_value": "PROCESSED", "notify_format": "slack", "on_new_column": "warn", "pending_value": "NEW", "status_column": "status", "checkpoint_key": null, "export_directory": null, "max_delete_share": 0.5, "initial_watermark": null, "upper_bound_query": null, "handler_connection": null, "watermark_timezone": null, "initial_tie_breakers": null, "delete_check_interval": null}
inbox	2	2026-12-25 15:38:29.997293+00	etl	{"key": null, "kind": "queue", "mode": "upsert", "name": "inbox", "owner": "etl", "filter": null, "notify": null, "source": null, "target": null, "enabled": true, "handler": "handle", "retries": 3, "timeout": null, "lookback": null, "mappings": null, "max_rows": null, "min_rows": null, "order_by": null, "schedule": null, "after_job": null, "after_sql": null, "claim_sql": null, "notify_on": ["success", "failure", "stale"], "on_delete": "ignore", "strip_nul": false, "watermark": null, "batch_size": null, "before_sql": null, "on_bad_row": "fail", "poll_query": null, "concurrency": 4, "max_rejects": 1000, "parallelism": 1, "retry_delay": "01:00:00", "search_path": "\\"$user\\", public", "stale_after": null, "active_hours": null, "item_timeout": null, "max_attempts": 2, "source_query": null, "source_table": "inbox", "target_table": null, "tie_breakers": null, "checkpoint_in": "target", "claimed_value": "PROCESSED", "notify_format": "slack", "on_new_column": "warn", "pending_value": "NEW", "status_column": "status", "checkpoint_key": null, "export_directory": null, "max_delete_share": 0.5, "initial_watermark": null, "upper_bound_query": null, "handler_connection": null, "watermark_timezone": null, "initial_tie_breakers": null, "delete_check_interval": null}
\.
COPY tidemark.sync_run (id, job_name, job_version, status, rows_read, rows_inserted, rows_updated, rows_deleted, rows_rejected, nuls_stripped, rows_expected, watermark, started_by, forced, queued_at, started_at, finished_at, pid, attempts, retried_after, warnings, error, error_hint, sqlstate) FROM stdin;
1	orders	2	succeeded	2	2	0	0	0	0	\N	2020-01-02T00:00:00	run	f	2026-12-25 15:38:29.652214+00	2026-12-25 15:38:29.652214+00	2026-12-25 15:38:29.698481+00	18977	1	\N	{}	\N	\N	\N
2	halfway	1	failed	4	4	0	0	0	0	\N	\N	run	f	2026-12-25 15:38:29.705597+00	2026-12-25 15:38:29.705597+00	2026-12-25 15:38:29.714514+00	18977	1	\N	{}	the row with id = 5 cannot be loaded: new row for relation "halfway_out" violates check constraint "stop": Failing row contains (5, null).	Correct the row or the target, and run the job again. Or set on_bad_row to 'reject'.	23514
3	late_here	1	succeeded	1	1	0	0	0	0	\N	1	run	f	2026-12-25 15:38:29.716827+00	2026-12-25 15:38:29.716827+00	2026-12-25 15:38:29.725005+00	18977	1	\N	{}	\N	\N	\N
4	late_there	1	succeeded	1	1	0	0	0	0	\N	1	run	f	2026-12-25 15:38:29.726644+00	2026-12-25 15:38:29.726644+00	2026-12-25 15:38:29.763915+00	18977	1	\N	{}	\N	\N	\N
5	late_here	1	succeeded	1	1	0	0	0	0	\N	3	run	f	2026-12-25 15:38:29.768071+00	2026-12-25 15:38:29.768071+00	2026-12-25 15:38:29.843882+00	18977	1	\N	{}	\N	\N	\N
6	late_there	1	succeeded	1	1	0	0	0	0	\N	3	run	f	2026-12-25 15:38:29.844866+00	2026-12-25 15:38:29.844866+00	2026-12-25 15:38:29.949925+00	18977	1	\N	{}	\N	\N	\N
7	picky	1	succeeded	3	2	0	0	1	0	\N	3	run	f	2026-12-25 15:38:29.955699+00	2026-12-25 15:38:29.955699+00	2026-12-25 15:38:29.963404+00	18977	1	\N	{"1 row was rejected. See tidemark.rejected_row, and then call tidemark.retry_rejects('picky')."}	\N	\N	\N
8	kept	1	succeeded	3	3	0	0	0	0	\N	\N	run	f	2026-12-25 15:38:29.966824+00	2026-12-25 15:38:29.966824+00	2026-12-25 15:38:29.974088+00	18977	1	\N	{}	\N	\N	\N
9	inbox	1	succeeded	2	0	1	0	1	0	\N	\N	run	f	2026-12-25 15:38:29.979723+00	2026-12-25 15:38:29.979723+00	2026-12-25 15:38:29.99614+00	18977	1	\N	{}	\N	\N	\N
10	inbox	2	succeeded	1	0	0	0	0	0	\N	\N	run	f	2026-12-25 15:38:29.997637+00	2026-12-25 15:38:29.997637+00	2026-12-25 15:38:30.014149+00	18977	1	\N	{}	\N	\N	\N
\.
SELECT pg_catalog.setval('tidemark.alert_id_seq', 1, true);
SELECT pg_catalog.setval('tidemark.queue_item_id_seq', 3, true);
SELECT pg_catalog.setval('tidemark.sync_run_id_seq', 10, true);
ALTER TABLE ONLY public.halfway_in
    ADD CONSTRAINT halfway_in_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.halfway_out
    ADD CONSTRAINT halfway_out_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.inbox
    ADD CONSTRAINT inbox_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.kept_history
    ADD CONSTRAINT kept_history_pkey PRIMARY KEY (id, valid_from);
ALTER TABLE ONLY public.kept_in
    ADD CONSTRAINT kept_in_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.kept_out
    ADD CONSTRAINT kept_out_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.late_here_out
    ADD CONSTRAINT late_here_out_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.late
    ADD CONSTRAINT late_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.moved_in
    ADD CONSTRAINT moved_in_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.moved_out
    ADD CONSTRAINT moved_out_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.picky_in
    ADD CONSTRAINT picky_in_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.picky_out
    ADD CONSTRAINT picky_out_pkey PRIMARY KEY (id);
CREATE INDEX orders_updated_at_id_idx ON public.orders USING btree (updated_at, id);
GRANT CREATE ON SCHEMA public TO etl;
GRANT USAGE ON SCHEMA tidemark TO etl;
GRANT ALL ON FOREIGN SERVER remote TO etl;
GRANT ALL ON FOREIGN SERVER slack TO etl;
