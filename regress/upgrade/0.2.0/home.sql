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
CREATE SCHEMA shop;
ALTER SCHEMA shop OWNER TO etl;
CREATE SCHEMA tidemark;
ALTER SCHEMA tidemark OWNER TO postgres;
COMMENT ON SCHEMA tidemark IS 'Jobs that keep tables in step, with their connections and history';
CREATE EXTENSION IF NOT EXISTS tidemark WITH SCHEMA tidemark;
COMMENT ON EXTENSION tidemark IS 'keeps tables in step between SQL Server and PostgreSQL, and works off queue tables';
CREATE FUNCTION public.handle(item jsonb) RETURNS void
    LANGUAGE sql
    AS $$ INSERT INTO inbox_out VALUES ((item ->> 'id')::int) $$;
ALTER FUNCTION public.handle(item jsonb) OWNER TO etl;
CREATE FUNCTION public.send(item jsonb) RETURNS void
    LANGUAGE sql
    AS $$ INSERT INTO outbox_out (id) VALUES ((item ->> 'id')::int) $$;
ALTER FUNCTION public.send(item jsonb) OWNER TO etl;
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
    port '17895'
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
    url 'http://127.0.0.1:42949/services/T0/B0/marker-webhook-secret'
);
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.bare_in (
    id integer NOT NULL,
    note text
);
ALTER TABLE public.bare_in OWNER TO etl;
CREATE TABLE public.bare_out (
    id integer NOT NULL,
    note text
);
ALTER TABLE public.bare_out OWNER TO etl;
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
CREATE TABLE public.outbox (
    id integer NOT NULL,
    status text DEFAULT 'NEW'::text,
    account integer DEFAULT 1
);
ALTER TABLE public.outbox OWNER TO etl;
CREATE TABLE public.outbox_out (
    n integer NOT NULL,
    id integer
);
ALTER TABLE public.outbox_out OWNER TO etl;
CREATE SEQUENCE public.outbox_out_n_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER TABLE public.outbox_out_n_seq OWNER TO etl;
ALTER SEQUENCE public.outbox_out_n_seq OWNED BY public.outbox_out.n;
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
CREATE TABLE public.polled_in (
    id integer NOT NULL,
    note text
);
ALTER TABLE public.polled_in OWNER TO etl;
CREATE TABLE public.polled_out (
    id integer NOT NULL,
    note text
);
ALTER TABLE public.polled_out OWNER TO etl;
CREATE TABLE shop.lines (
    id integer NOT NULL,
    order_id integer NOT NULL,
    amount integer
);
ALTER TABLE shop.lines OWNER TO etl;
CREATE TABLE shop.orders (
    id integer NOT NULL,
    user_id integer NOT NULL
);
ALTER TABLE shop.orders OWNER TO etl;
CREATE TABLE shop.users (
    id integer NOT NULL,
    email text
);
ALTER TABLE shop.users OWNER TO etl;
ALTER TABLE ONLY public.outbox_out ALTER COLUMN n SET DEFAULT nextval('public.outbox_out_n_seq'::regclass);
COPY public.bare_in (id, note) FROM stdin;
1	\N
2	\N
3	\N
4	\N
5	\N
6	\N
7	\N
\.
COPY public.bare_out (id, note) FROM stdin;
1	\N
2	\N
3	\N
4	\N
\.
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
1	\N	2026-12-31 16:41:16.661435+00	\N
2	\N	2026-12-31 16:41:16.661435+00	\N
3	\N	2026-12-31 16:41:16.661435+00	\N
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
COPY public.outbox (id, status, account) FROM stdin;
1	PROCESSED	1
2	PROCESSED	1
\.
COPY public.outbox_out (n, id) FROM stdin;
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
COPY public.polled_in (id, note) FROM stdin;
1	\N
2	\N
3	\N
\.
COPY public.polled_out (id, note) FROM stdin;
1	\N
2	\N
3	\N
\.
COPY shop.lines (id, order_id, amount) FROM stdin;
100	10	1
101	10	2
200	20	3
300	30	4
\.
COPY shop.orders (id, user_id) FROM stdin;
10	1
20	2
30	3
\.
COPY shop.users (id, email) FROM stdin;
1	A
2	B
3	C
\.
COPY tidemark.alert (id, job_name, event, connection, message, facts, state, created_at, due_at, attempts, error) FROM stdin;
1	orders	success	slack	tidemark job "orders" synced 2 rows (2 inserted, run 1), watermark 2020-01-02T00:00:00	{"job": "orders", "time": "2026-12-31T16:41:16.36194+00:00", "error": null, "event": "success", "run_id": 1, "database": "home", "sqlstate": null, "rows_read": 2, "watermark": "2020-01-02T00:00:00", "rows_deleted": 0, "rows_updated": 0, "rows_inserted": 2, "rows_rejected": 0}	sent	2026-12-31 16:41:16.361993+00	2026-12-31 16:41:17.386679+00	1	\N
\.
COPY tidemark.deferred_index (job_name, target, table_name, name, kind, definition, key, table_id) FROM stdin;
bare	\N	"public"."bare_out"	bare_out_pkey	key	SET LOCAL default_tablespace TO ''; CREATE UNIQUE INDEX bare_out_pkey ON public.bare_out USING btree (id); ALTER TABLE public.bare_out ADD CONSTRAINT bare_out_pkey PRIMARY KEY USING INDEX bare_out_pkey; SET LOCAL default_tablespace TO DEFAULT	{id}	16738
bare	\N	"public"."bare_out"	by_note	index	SET LOCAL default_tablespace TO ''; CREATE INDEX by_note ON public.bare_out USING btree (note); SET LOCAL default_tablespace TO DEFAULT	\N	16738
\.
COPY tidemark.queue_item (id, job_name, key, payload, state, attempts, error, claim_id, claimed_at, due_at, tried_at, finished_at, http_status, retry_after, file, reported, lane) FROM stdin;
1	inbox	{1}	{"id": 1, "status": "NEW"}	done	1	\N	2e612f92-2333-4fdc-9d25-9b54bdb28e2b	2026-12-31 16:41:16.674195+00	2020-01-01 00:00:00+00	2026-12-31 16:41:16.680141+00	2026-12-31 16:41:16.680843+00	\N	\N	\N	f	\N
2	inbox	{2}	{"id": 2, "status": "NEW"}	dead	1	new row for relation "inbox_out" violates check constraint "first": Failing row contains (2).	2e612f92-2333-4fdc-9d25-9b54bdb28e2b	2026-12-31 16:41:16.674195+00	2020-01-01 00:00:00+00	2026-12-31 16:41:16.680994+00	2026-12-31 16:41:16.681723+00	\N	\N	\N	t	\N
3	inbox	{3}	{"id": 3, "status": "NEW"}	waiting	1	new row for relation "inbox_out" violates check constraint "first": Failing row contains (3).	0f57b680-8b21-4d00-89cf-4011b4ec6bc2	2026-12-31 16:41:16.692139+00	2020-01-01 00:00:00+00	2026-12-31 16:41:16.699046+00	\N	\N	\N	\N	f	\N
5	outbox	{2}	{"id": 2, "status": "NEW", "account": 1}	held	0	\N	95da964a-0771-421e-ba94-5500a3ca9399	2026-12-31 16:41:16.932763+00	2026-12-31 16:41:16.932763+00	\N	\N	\N	\N	\N	f	-543240703465903367
4	outbox	{1}	{"id": 1, "status": "NEW", "account": 1}	dead	1	new row for relation "outbox_out" violates check constraint "later": Failing row contains (1, 1).	95da964a-0771-421e-ba94-5500a3ca9399	2026-12-31 16:41:16.932763+00	infinity	2026-12-31 16:41:16.940596+00	2026-12-31 16:41:16.941885+00	\N	\N	\N	t	-543240703465903367
\.
COPY tidemark.queue_state (job_name, polled_at, off_hours, claim_transaction, answered_at, pruned_at, timeline, lanes_by) FROM stdin;
inbox	2026-12-31 16:41:16.701138+00	f	\N	-infinity	2026-12-31 16:41:16.669327+00	1	\N
outbox	2026-12-31 16:41:16.942928+00	f	\N	-infinity	2026-12-31 16:41:16.926099+00	1	{account}
\.
COPY tidemark.rejected_row (job_name, key, payload, error, sqlstate, run_id, rejected_at, keyed_by, key_hash, version_hash, loaded_at) FROM stdin;
picky	id = 2	{"id": 2, "note": null}	new row for relation "picky_out" violates check constraint "odd": Failing row contains (2, null).	23514	7	2026-12-31 16:41:16.649006+00	id integer	8999988970738162428	0	\N
\.
COPY tidemark.sync_checkpoint (checkpoint_key, owner, watermark, tie_breakers, settled, watermark_time, held_by, held_since, assumption, generation, state, updated_at, gaps) FROM stdin;
orders	etl	2020-01-02T00:00:00	{2}	2020-01-02T00:00:00	2020-01-02 00:00:00+00	\N	\N	\N	2	{"home": "local", "owed": "nothing", "read": {"edge": "at_ties", "ties": ["2"], "watermark": "2020-01-02T00:00:00"}, "bound": "2020-01-02T00:00:00", "group": {"edge": "at_ties", "ties": ["2"], "watermark": "2020-01-02T00:00:00"}, "phase": "following", "cursor": {"edge": "at_ties", "ties": ["2"], "watermark": "2020-01-02T00:00:00"}, "floors": [{"kind": "unseen", "floor": "2020-01-01T23:59:55", "horizon": 729}], "future": {}, "source": {"fork": "00000001", "kind": "local_time", "ties": ["id"], "table": "public.orders", "makeup": "-", "counter": 26502224, "origins": ["orders"], "database": "7725509183405102646/16385", "watermark": "updated_at", "connection": "remote"}, "target": {"id": "16611", "mode": "append", "table": "orders", "schema": "public", "unique": ["updated_at", "id"], "columns": ["id", "amount", "updated_at"], "numbers": ["1", "2", "3"], "sources": ["id", "amount", "updated_at"], "database": "7725509181331097119/16385", "watermark": "updated_at"}, "capture": "watermark", "version": 2, "has_rows": 1, "unstamped": {}, "bound_seen": 8520504763419620, "group_hash": -748210693467483709, "group_count": 1, "load_ranges": []}	2026-12-31 16:41:16.355087+00	\N
halfway	etl	\N	\N	\N	\N	\N	\N	\N	2	{"home": "local", "owed": "nothing", "bound": "7", "group": {"edge": "at_ties", "ties": ["7"], "watermark": "7"}, "phase": "loading", "cursor": {"edge": "at_ties", "ties": ["7"], "watermark": "7"}, "floors": [], "future": {}, "source": {"fork": "00000001", "kind": "number", "ties": ["id"], "table": "public.halfway_in", "makeup": "-", "counter": 27177160, "origins": ["halfway_in"], "database": "7725509181331097119/16385", "watermark": "id"}, "target": {"id": "16622", "mode": "append", "table": "halfway_out", "schema": "public", "unique": ["id"], "columns": ["id", "note"], "numbers": ["1", "2"], "sources": ["id", "note"], "database": "7725509181331097119/16385", "watermark": "id"}, "capture": "watermark", "version": 2, "has_rows": 1, "load_key": ["id"], "unstamped": {}, "bound_seen": 8520504763724380, "group_hash": 2395950467218998777, "load_after": ["4"], "unfinished": 1, "group_count": 1, "load_ranges": [], "load_through": {"edge": "at_ties", "ties": ["7"], "watermark": "7"}}	2026-12-31 16:41:16.379793+00	\N
late_there	etl	3	{3}	1	\N	process 30295 (etl)	2026-12-31 16:41:16.374076+00	\N	5	{"home": "target", "owed": "nothing", "read": {"edge": "at_ties", "ties": ["3"], "watermark": "3"}, "bound": "3", "group": {"edge": "at_ties", "ties": ["3"], "watermark": "3"}, "phase": "following", "cursor": {"edge": "at_ties", "ties": ["3"], "watermark": "3"}, "floors": [{"id": "30295:7/7", "own": "1", "kind": "open", "name": "process 30295 (etl)", "floor": "1", "since": 8520504763740760, "horizon": 791, "session": 30295}], "future": {}, "source": {"fork": "00000001", "kind": "number", "ties": ["id"], "table": "public.late", "makeup": "-", "counter": 27218336, "origins": ["late"], "database": "7725509181331097119/16385", "watermark": "id"}, "target": {"id": "16391", "mode": "append", "table": "late_there_out", "schema": "public", "unique": ["id"], "columns": ["id"], "numbers": ["1"], "sources": ["id"], "database": "7725509183405102646/16385", "watermark": "id", "connection": "remote"}, "capture": "watermark", "version": 2, "has_rows": 1, "unstamped": {}, "bound_seen": 8520504765543810, "group_hash": -298365080340009445, "group_count": 1, "load_ranges": []}	2026-12-31 16:41:16.630544+00	\N
late_here	etl	3	{3}	1	\N	process 30295 (etl)	2026-12-31 16:41:16.37673+00	\N	4	{"home": "local", "owed": "nothing", "read": {"edge": "at_ties", "ties": ["3"], "watermark": "3"}, "bound": "3", "group": {"edge": "at_ties", "ties": ["3"], "watermark": "3"}, "phase": "following", "cursor": {"edge": "at_ties", "ties": ["3"], "watermark": "3"}, "floors": [{"id": "30295:7/7", "own": "1", "kind": "open", "name": "process 30295 (etl)", "floor": "1", "since": 8520504763767300, "horizon": 791, "session": 30295}], "future": {}, "source": {"fork": "00000001", "kind": "number", "ties": ["id"], "table": "public.late", "makeup": "-", "counter": 27213808, "origins": ["late"], "database": "7725509181331097119/16385", "watermark": "id"}, "target": {"id": "16635", "mode": "append", "table": "late_here_out", "schema": "public", "unique": ["id"], "columns": ["id"], "numbers": ["1"], "sources": ["id"], "database": "7725509181331097119/16385", "watermark": "id"}, "capture": "watermark", "version": 2, "has_rows": 1, "unstamped": {}, "bound_seen": 8520504764524770, "group_hash": -298365080340009445, "group_count": 1, "load_ranges": []}	2026-12-31 16:41:16.524685+00	\N
picky	etl	3	{3}	3	\N	\N	\N	\N	2	{"home": "local", "owed": "nothing", "read": {"edge": "at_ties", "ties": ["3"], "watermark": "3"}, "bound": "3", "group": {"edge": "at_ties", "ties": ["3"], "watermark": "3"}, "phase": "following", "cursor": {"edge": "at_ties", "ties": ["3"], "watermark": "3"}, "floors": [], "future": {}, "source": {"fork": "00000001", "kind": "number", "ties": ["id"], "table": "public.picky_in", "makeup": "-", "counter": 27255712, "origins": ["picky_in"], "database": "7725509181331097119/16385", "watermark": "id"}, "target": {"id": "16647", "mode": "upsert", "table": "picky_out", "schema": "public", "unique": ["id"], "columns": ["id", "note"], "numbers": ["1", "2"], "sources": ["id", "note"], "database": "7725509181331097119/16385", "watermark": "id"}, "capture": "watermark", "version": 2, "has_rows": 1, "unstamped": {}, "bound_seen": 8520504766444310, "group_hash": 4547182244491154232, "group_count": 1, "load_ranges": []}	2026-12-31 16:41:16.649623+00	\N
kept	etl	\N	\N	\N	\N	\N	\N	\N	2	{"home": "local", "owed": "nothing", "phase": "beginning", "source": {"fork": "00000001", "kind": "none", "table": "public.kept_in", "makeup": "-", "counter": 27292912, "database": "7725509181331097119/16385"}, "target": {"id": "16669", "mode": "history", "table": "kept_history", "schema": "public", "unique": ["id"], "columns": ["id", "note"], "numbers": ["1", "2"], "sources": ["id", "note"], "database": "7725509181331097119/16385"}, "capture": "full", "version": 2, "has_rows": 1, "loaded_by": 852050476653763, "load_ranges": []}	2026-12-31 16:41:16.662344+00	\N
moved	etl	2	{2}	\N	\N	\N	\N	\N	1	{"edit": "30282/852050476666141", "home": "local", "owed": "nothing", "phase": "set", "source": {"kind": "none"}, "target": {}, "capture": "full", "version": 2, "load_ranges": []}	2026-12-31 16:41:16.666186+00	\N
shop.shop.lines	etl	\N	\N	\N	\N	\N	\N	\N	5	{"home": "local", "owed": "nothing", "phase": "following", "ranges": "APB01pwzZUIAAAAAAAAAZAGoXrnaYzmlYxxHSuv63vRkggmEaXCzHQ==", "source": {"fork": "00000001", "kind": "none", "shape": -9221716073910591427, "table": "shop.lines", "makeup": "-", "counter": 26573640, "database": "7725509183405102646/16385", "connection": "remote"}, "target": {"id": "16704", "mode": "upsert", "table": "lines", "schema": "shop", "unique": ["id"], "columns": ["id", "order_id", "amount"], "numbers": ["1", "2", "3"], "sources": ["id", "order_id", "amount"], "database": "7725509181331097119/16385"}, "capture": "compare", "in_step": 1, "version": 2, "has_rows": 1, "load_ranges": []}	2026-12-31 16:41:16.885072+00	\N
polled	etl	3	{3}	3	\N	\N	\N	\N	2	{"home": "local", "owed": "nothing", "read": {"edge": "at_ties", "ties": ["3"], "watermark": "3"}, "bound": "3", "group": {"edge": "at_ties", "ties": ["3"], "watermark": "3"}, "phase": "following", "cursor": {"edge": "at_ties", "ties": ["3"], "watermark": "3"}, "floors": [], "future": {}, "source": {"fork": "00000001", "kind": "number", "ties": ["id"], "table": "public.polled_in", "makeup": "-", "counter": 27582424, "origins": ["polled_in"], "database": "7725509181331097119/16385", "watermark": "id"}, "target": {"id": "16770", "mode": "upsert", "table": "polled_out", "schema": "public", "unique": ["id"], "columns": ["id", "note"], "numbers": ["1", "2"], "sources": ["id", "note"], "database": "7725509181331097119/16385", "watermark": "id"}, "capture": "watermark", "version": 2, "has_rows": 1, "unstamped": {}, "bound_seen": 8520504769568830, "group_hash": 4547182244491154232, "group_count": 1, "load_ranges": []}	2026-12-31 16:41:16.960909+00	\N
shop.shop.orders	etl	30	{30}	\N	\N	\N	\N	\N	5	{"home": "local", "owed": "nothing", "read": {"edge": "at_ties", "ties": ["30"], "watermark": "30"}, "bound": "30", "group": {"edge": "at_ties", "ties": ["30"], "watermark": "30"}, "phase": "following", "cursor": {"edge": "at_ties", "ties": ["30"], "watermark": "30"}, "floors": [{"id": "snapshot:8520504768371740", "kind": "bounded", "since": 8520504768371740, "horizon": 747}], "future": {}, "source": {"fork": "00000001", "kind": "number", "ties": ["id"], "table": "shop.orders", "makeup": "-", "counter": 26573640, "origins": ["orders"], "database": "7725509183405102646/16385", "watermark": "id", "connection": "remote"}, "target": {"id": "16709", "mode": "upsert", "table": "orders", "schema": "shop", "unique": ["id"], "columns": ["id", "user_id"], "numbers": ["1", "2"], "sources": ["id", "user_id"], "database": "7725509181331097119/16385", "watermark": "id"}, "capture": "watermark", "in_step": 1, "version": 2, "has_rows": 1, "unstamped": {}, "bound_seen": 8520504768371740, "group_hash": 6520392589129594295, "group_count": 1, "load_ranges": []}	2026-12-31 16:41:16.885526+00	\N
shop.shop.users	etl	\N	\N	\N	\N	\N	\N	\N	5	{"home": "local", "owed": "nothing", "phase": "following", "chosen": 1, "source": {"fork": "00000001", "kind": "none", "shape": 2060644011396082573, "table": "shop.users", "makeup": "-", "counter": 26573640, "database": "7725509183405102646/16385", "connection": "remote"}, "target": {"id": "16714", "mode": "upsert", "table": "users", "schema": "shop", "unique": ["id"], "columns": ["id", "email"], "numbers": ["1", "2"], "sources": ["id", "( upper(email))"], "database": "7725509181331097119/16385", "withheld": ["email"], "withheld_numbers": ["2"]}, "capture": "xmin", "in_step": 1, "version": 2, "has_rows": 1, "next_xid": 747, "load_ranges": [], "server_started": "1798735276.134935 1798735275.765361"}	2026-12-31 16:41:16.885614+00	\N
bare	etl	\N	\N	\N	\N	\N	\N	\N	3	{"home": "local", "owed": "nothing", "phase": "loading", "source": {"fork": "00000001", "kind": "none", "shape": -8039738823215977314, "table": "public.bare_in", "makeup": "-", "counter": 27503104, "database": "7725509181331097119/16385"}, "target": {"id": "16738", "mode": "upsert", "table": "bare_out", "schema": "public", "unique": ["id"], "columns": ["id", "note"], "numbers": ["1", "2"], "sources": ["id", "note"], "database": "7725509181331097119/16385"}, "capture": "xmin", "version": 2, "has_rows": 1, "load_key": ["id"], "next_xid": 931, "load_after": ["4"], "unfinished": 1, "load_ranges": [], "server_started": "1798735275.643097 1798735275.259014"}	2026-12-31 16:41:16.921468+00	\N
\.
COPY tidemark.sync_job (name, kind, version, source, source_table, filter, source_query, target, target_table, mappings, mode, key, watermark, tie_breakers, initial_watermark, initial_tie_breakers, upper_bound_query, checkpoint_key, checkpoint_in, lookback, watermark_timezone, batch_size, parallelism, owner, search_path, schedule, enabled, after_job, retries, timeout, min_rows, max_rows, before_sql, after_sql, notify, notify_on, notify_format, stale_after, on_bad_row, max_rejects, strip_nul, on_new_column, on_delete, delete_check_interval, max_delete_share, order_by, status_column, pending_value, claimed_value, poll_query, claim_sql, handler, handler_connection, export_directory, max_attempts, retry_delay, concurrency, item_timeout, active_hours, capture, exclude_columns, computed_columns, synced_at_column, target_triggers, mirror, source_schemas, target_schema, include, exclude, watermarks, on_new_table, copy_schema, poll_interval, defer_indexes, after_post, after_post_body, ordered_within) FROM stdin;
orders	sync	2	remote	orders	\N	\N	\N	orders	\N	append	\N	updated_at	\N	\N	\N	\N	\N	target	\N	\N	10	1	etl	"$user", public	\N	t	\N	3	\N	\N	\N	\N	\N	slack	{success,failure,stale}	slack	\N	fail	1000	f	warn	ignore	\N	0.5	\N	status	NEW	PROCESSED	\N	\N	\N	\N	\N	5	\N	4	\N	\N	\N	\N	\N	\N	fire	\N	\N	\N	\N	\N	\N	add	t	\N	f	\N	\N	\N
halfway	sync	1	\N	halfway_in	\N	\N	\N	halfway_out	\N	append	\N	id	\N	\N	\N	\N	\N	target	\N	\N	2	1	etl	"$user", public	\N	t	\N	3	\N	\N	\N	\N	\N	\N	{success,failure,stale}	slack	\N	fail	1000	f	warn	ignore	\N	0.5	\N	status	NEW	PROCESSED	\N	\N	\N	\N	\N	5	\N	4	\N	\N	\N	\N	\N	\N	fire	\N	\N	\N	\N	\N	\N	add	t	\N	f	\N	\N	\N
late_here	sync	1	\N	late	\N	\N	\N	late_here_out	\N	append	\N	id	\N	\N	\N	\N	\N	target	\N	\N	\N	1	etl	"$user", public	\N	t	\N	3	\N	\N	\N	\N	\N	\N	{success,failure,stale}	slack	\N	fail	1000	f	warn	ignore	\N	0.5	\N	status	NEW	PROCESSED	\N	\N	\N	\N	\N	5	\N	4	\N	\N	\N	\N	\N	\N	fire	\N	\N	\N	\N	\N	\N	add	t	\N	f	\N	\N	\N
late_there	sync	1	\N	late	\N	\N	remote	late_there_out	\N	append	\N	id	\N	\N	\N	\N	\N	target	\N	\N	\N	1	etl	"$user", public	\N	t	\N	3	\N	\N	\N	\N	\N	\N	{success,failure,stale}	slack	\N	fail	1000	f	warn	ignore	\N	0.5	\N	status	NEW	PROCESSED	\N	\N	\N	\N	\N	5	\N	4	\N	\N	\N	\N	\N	\N	fire	\N	\N	\N	\N	\N	\N	add	t	\N	f	\N	\N	\N
picky	sync	1	\N	picky_in	\N	\N	\N	picky_out	\N	upsert	\N	id	\N	\N	\N	\N	\N	target	\N	\N	\N	1	etl	"$user", public	\N	t	\N	3	\N	\N	\N	\N	\N	\N	{success,failure,stale}	slack	\N	reject	1000	f	warn	ignore	\N	0.5	\N	status	NEW	PROCESSED	\N	\N	\N	\N	\N	5	\N	4	\N	\N	\N	\N	\N	\N	fire	\N	\N	\N	\N	\N	\N	add	t	\N	f	\N	\N	\N
kept	sync	1	\N	kept_in	\N	\N	\N	kept_history	\N	history	\N	\N	\N	\N	\N	\N	\N	target	\N	\N	\N	1	etl	"$user", public	\N	t	\N	3	\N	\N	\N	\N	\N	\N	{success,failure,stale}	slack	\N	fail	1000	f	warn	ignore	\N	0.5	\N	status	NEW	PROCESSED	\N	\N	\N	\N	\N	5	\N	4	\N	\N	\N	\N	\N	\N	fire	\N	\N	\N	\N	\N	\N	add	t	\N	f	\N	\N	\N
moved	sync	1	\N	moved_in	\N	\N	\N	moved_out	\N	upsert	\N	id	\N	\N	\N	\N	\N	target	\N	\N	\N	1	etl	"$user", public	\N	t	\N	3	\N	\N	\N	\N	\N	\N	{success,failure,stale}	slack	\N	fail	1000	f	warn	ignore	\N	0.5	\N	status	NEW	PROCESSED	\N	\N	\N	\N	\N	5	\N	4	\N	\N	\N	\N	\N	\N	fire	\N	\N	\N	\N	\N	\N	add	t	\N	f	\N	\N	\N
inbox	queue	2	\N	inbox	\N	\N	\N	\N	\N	upsert	\N	\N	\N	\N	\N	\N	\N	target	\N	\N	\N	1	etl	"$user", public	\N	t	\N	3	\N	\N	\N	\N	\N	\N	{success,failure,stale}	slack	\N	fail	1000	f	warn	ignore	\N	0.5	\N	status	NEW	PROCESSED	\N	\N	handle	\N	\N	2	01:00:00	4	\N	\N	\N	\N	\N	\N	fire	\N	\N	\N	\N	\N	\N	add	t	\N	f	\N	\N	\N
shop	mirror	1	remote	\N	\N	\N	\N	\N	\N	upsert	\N	\N	\N	\N	\N	\N	\N	target	\N	\N	\N	1	etl	"$user", public	\N	t	\N	3	\N	\N	\N	\N	\N	\N	{success,failure,stale}	slack	\N	fail	1000	f	add	delete	\N	0.5	\N	status	NEW	PROCESSED	\N	\N	\N	\N	\N	5	\N	4	\N	\N	auto	\N	{"email": "upper(email)"}	\N	fire	\N	{shop}	\N	\N	\N	\N	add	t	\N	t	\N	\N	\N
shop.shop.users	sync	1	remote	shop.users	\N	\N	\N	shop.users	\N	upsert	\N	\N	\N	\N	\N	\N	\N	target	\N	\N	\N	1	etl	"$user", public	\N	t	\N	3	\N	\N	\N	\N	\N	\N	{success,failure,stale}	slack	\N	fail	1000	f	add	delete	\N	0.5	\N	status	NEW	PROCESSED	\N	\N	\N	\N	\N	5	\N	4	\N	\N	auto	\N	\N	\N	fire	shop	\N	\N	\N	\N	\N	add	t	\N	t	\N	\N	\N
shop.shop.lines	sync	2	remote	shop.lines	\N	\N	\N	shop.lines	\N	upsert	\N	\N	\N	\N	\N	\N	\N	target	\N	\N	\N	1	etl	"$user", public	\N	t	\N	3	\N	\N	\N	\N	\N	\N	{success,failure,stale}	slack	\N	fail	1000	f	add	delete	\N	0.5	\N	status	NEW	PROCESSED	\N	\N	\N	\N	\N	5	\N	4	\N	\N	compare	\N	\N	\N	fire	shop	\N	\N	\N	\N	\N	add	t	\N	t	\N	\N	\N
shop.shop.orders	sync	2	remote	shop.orders	\N	\N	\N	shop.orders	\N	upsert	\N	id	\N	\N	\N	\N	\N	target	\N	\N	\N	1	etl	"$user", public	\N	t	\N	3	\N	\N	\N	\N	\N	\N	{success,failure,stale}	slack	\N	fail	1000	f	add	delete	\N	0.5	\N	status	NEW	PROCESSED	\N	\N	\N	\N	\N	5	\N	4	\N	\N	auto	\N	\N	\N	fire	shop	\N	\N	\N	\N	\N	add	t	\N	t	\N	\N	\N
bare	sync	1	\N	bare_in	\N	\N	\N	bare_out	\N	upsert	\N	\N	\N	\N	\N	\N	\N	target	\N	\N	2	1	etl	"$user", public	\N	t	\N	3	\N	\N	\N	\N	\N	\N	{success,failure,stale}	slack	\N	fail	1000	f	warn	ignore	\N	0.5	\N	status	NEW	PROCESSED	\N	\N	\N	\N	\N	5	\N	4	\N	\N	xmin	\N	\N	\N	fire	\N	\N	\N	\N	\N	\N	add	t	\N	t	\N	\N	\N
outbox	queue	1	\N	outbox	\N	\N	\N	\N	\N	upsert	\N	\N	\N	\N	\N	\N	\N	target	\N	\N	\N	1	etl	"$user", public	\N	t	\N	3	\N	\N	\N	\N	\N	\N	{success,failure,stale}	slack	\N	fail	1000	f	warn	ignore	\N	0.5	\N	status	NEW	PROCESSED	\N	\N	send	\N	\N	1	\N	4	\N	\N	\N	\N	\N	\N	fire	\N	\N	\N	\N	\N	\N	add	t	\N	f	\N	\N	{account}
polled	sync	1	\N	polled_in	\N	\N	\N	polled_out	\N	upsert	\N	id	\N	\N	\N	\N	\N	target	\N	\N	\N	1	etl	"$user", public	\N	f	\N	3	\N	\N	\N	\N	\N	\N	{success,failure,stale}	slack	\N	fail	1000	f	warn	ignore	\N	0.5	\N	status	NEW	PROCESSED	\N	\N	\N	\N	\N	5	\N	4	\N	\N	\N	\N	\N	\N	fire	\N	\N	\N	\N	\N	\N	add	t	00:00:00.01	f	\N	\N	\N
\.
COPY tidemark.sync_job_state (job_name, watched_since, succeeded_at, failures, followers_due, failure_reported_at, stale_reported_at, quiet_runs, cut_over_at, own_settings, caught_up_at, fingerprint, fingerprint_at, totals, counted_poll) FROM stdin;
shop	2026-12-31 16:41:16.747554+00	2026-12-31 16:41:16.892221+00	0	f	\N	\N	\N	\N	\N	2026-12-31 16:41:16.793635+00	1/-18536531372816848457/75840472385859323/1798735276.134935 1798735275.765361 remote partner 8274334205966051786 -197348507752032974176/1798735275.643097 1798735275.259014 home etl -40661388940376997921 175290452032297779597	2026-12-31 16:41:16.888092+00	{1,0,10,10,0,0,0}	\N
orders	2026-12-31 16:41:16.310324+00	2026-12-31 16:41:16.36084+00	0	f	\N	\N	\N	\N	\N	2026-12-31 16:41:16.312767+00	\N	\N	{1,0,2,2,0,0,0}	\N
halfway	2026-12-31 16:41:16.367275+00	\N	1	t	\N	\N	\N	\N	\N	\N	\N	\N	{1,1,4,4,0,0,0}	\N
bare	2026-12-31 16:41:16.898433+00	\N	1	t	\N	\N	\N	\N	\N	\N	\N	\N	{1,1,4,4,0,0,0}	\N
outbox	2026-12-31 16:41:16.925446+00	2026-12-31 16:41:16.947807+00	0	f	\N	\N	\N	\N	\N	2026-12-31 16:41:16.925679+00	\N	\N	{1,0,2,0,0,0,1}	\N
late_here	2026-12-31 16:41:16.382566+00	2026-12-31 16:41:16.525459+00	0	f	\N	\N	\N	\N	\N	2026-12-31 16:41:16.448174+00	\N	\N	{2,0,2,2,0,0,0}	\N
polled	2026-12-31 16:41:16.951061+00	2026-12-31 16:41:16.961737+00	0	f	\N	\N	\N	\N	\N	2026-12-31 16:41:16.95269+00	\N	\N	{1,0,3,3,0,0,0}	\N
late_there	2026-12-31 16:41:16.39564+00	2026-12-31 16:41:16.635257+00	0	f	\N	\N	\N	\N	\N	2026-12-31 16:41:16.526632+00	\N	\N	{2,0,2,2,0,0,0}	\N
picky	2026-12-31 16:41:16.639524+00	2026-12-31 16:41:16.649948+00	0	f	\N	\N	\N	\N	\N	2026-12-31 16:41:16.640148+00	\N	\N	{1,0,3,2,0,0,1}	\N
kept	2026-12-31 16:41:16.653547+00	2026-12-31 16:41:16.662668+00	0	f	\N	\N	\N	\N	\N	2026-12-31 16:41:16.653763+00	\N	\N	{1,0,3,3,0,0,0}	\N
moved	2026-12-31 16:41:16.665455+00	\N	0	f	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N
inbox	2026-12-31 16:41:16.66816+00	2026-12-31 16:41:16.705054+00	0	f	\N	\N	\N	\N	\N	2026-12-31 16:41:16.688149+00	\N	\N	{2,0,3,0,1,0,1}	\N
shop.shop.orders	2026-12-31 16:41:16.780611+00	\N	0	f	\N	\N	\N	\N	{}	\N	\N	\N	\N	\N
shop.shop.lines	2026-12-31 16:41:16.776238+00	\N	0	f	\N	\N	\N	\N	{capture}	\N	{"2","16704","\\"shop\\".\\"lines\\"","\\"shop\\".\\"lines\\"","4 -28292079300942355092","4 12528854540396538072"}	\N	\N	\N
shop.shop.users	2026-12-31 16:41:16.78475+00	\N	0	f	\N	\N	\N	\N	{}	\N	{"1","16714","\\"shop\\".\\"users\\"","\\"shop\\".\\"users\\"","3 -21219059475706766319","3 15224666846294998593"}	\N	\N	\N
\.
COPY tidemark.sync_job_version (job_name, version, changed_at, changed_by, definition) FROM stdin;
orders	1	2026-12-31 16:41:16.310469+00	etl	{"key": null, "kind": "sync", "mode": "upsert", "name": "orders", "owner": "etl", "filter": null, "mirror": null, "notify": "slack", "source": "remote", "target": null, "capture": null, "enabled": true, "exclude": null, "handler": null, "include": null, "retries": 3, "timeout": null, "lookback": null, "mappings": null, "max_rows": null, "min_rows": null, "order_by": null, "schedule": null, "after_job": null, "after_sql": null, "claim_sql": null, "notify_on": ["success", "failure", "stale"], "on_delete": "ignore", "strip_nul": false, "watermark": "updated_at", "after_post": null, "batch_size": null, "before_sql": null, "on_bad_row": "fail", "poll_query": null, "watermarks": null, "concurrency": 4, "copy_schema": true, "max_rejects": 1000, "parallelism": 1, "retry_delay": null, "search_path": "\\"$user\\", public", "stale_after": null, "active_hours": null, "item_timeout": null, "max_attempts": 5, "on_new_table": "add", "source_query": null, "source_table": "orders", "target_table": "orders", "tie_breakers": null, "checkpoint_in": "target", "claimed_value": "PROCESSED", "defer_indexes": false, "notify_format": "slack", "on_new_column": "warn", "pending_value": "NEW", "poll_interval": null, "status_column": "status", "target_schema": null, "checkpoint_key": null, "ordered_within": null, "source_schemas": null, "after_post_body": null, "exclude_columns": null, "target_triggers": "fire", "computed_columns": null, "export_directory": null, "max_delete_share": 0.5, "synced_at_column": null, "initial_watermark": null, "upper_bound_query": null, "handler_connection": null, "watermark_timezone": null, "initial_tie_breakers": null, "delete_check_interval": null}
orders	2	2026-12-31 16:41:16.3124+00	etl	{"key": null, "kind": "sync", "mode": "append", "name": "orders", "owner": "etl", "filter": null, "mirror": null, "notify": "slack", "source": "remote", "target": null, "capture": null, "enabled": true, "exclude": null, "handler": null, "include": null, "retries": 3, "timeout": null, "lookback": null, "mappings": null, "max_rows": null, "min_rows": null, "order_by": null, "schedule": null, "after_job": null, "after_sql": null, "claim_sql": null, "notify_on": ["success", "failure", "stale"], "on_delete": "ignore", "strip_nul": false, "watermark": "updated_at", "after_post": null, "batch_size": 10, "before_sql": null, "on_bad_row": "fail", "poll_query": null, "watermarks": null, "concurrency": 4, "copy_schema": true, "max_rejects": 1000, "parallelism": 1, "retry_delay": null, "search_path": "\\"$user\\", public", "stale_after": null, "active_hours": null, "item_timeout": null, "max_attempts": 5, "on_new_table": "add", "source_query": null, "source_table": "orders", "target_table": "orders", "tie_breakers": null, "checkpoint_in": "target", "claimed_value": "PROCESSED", "defer_indexes": false, "notify_format": "slack", "on_new_column": "warn", "pending_value": "NEW", "poll_interval": null, "status_column": "status", "target_schema": null, "checkpoint_key": null, "ordered_within": null, "source_schemas": null, "after_post_body": null, "exclude_columns": null, "target_triggers": "fire", "computed_columns": null, "export_directory": null, "max_delete_share": 0.5, "synced_at_column": null, "initial_watermark": null, "upper_bound_query": null, "handler_connection": null, "watermark_timezone": null, "initial_tie_breakers": null, "delete_check_interval": null}
halfway	1	2026-12-31 16:41:16.367295+00	etl	{"key": null, "kind": "sync", "mode": "append", "name": "halfway", "owner": "etl", "filter": null, "mirror": null, "notify": null, "source": null, "target": null, "capture": null, "enabled": true, "exclude": null, "handler": null, "include": null, "retries": 3, "timeout": null, "lookback": null, "mappings": null, "max_rows": null, "min_rows": null, "order_by": null, "schedule": null, "after_job": null, "after_sql": null, "claim_sql": null, "notify_on": ["success", "failure", "stale"], "on_delete": "ignore", "strip_nul": false, "watermark": "id", "after_post": null, "batch_size": 2, "before_sql": null, "on_bad_row": "fail", "poll_query": null, "watermarks": null, "concurrency": 4, "copy_schema": true, "max_rejects": 1000, "parallelism": 1, "retry_delay": null, "search_path": "\\"$user\\", public", "stale_after": null, "active_hours": null, "item_timeout": null, "max_attempts": 5, "on_new_table": "add", "source_query": null, "source_table": "halfway_in", "target_table": "halfway_out", "tie_breakers": null, "checkpoint_in": "target", "claimed_value": "PROCESSED", "defer_indexes": false, "notify_format": "slack", "on_new_column": "warn", "pending_value": "NEW", "poll_interval": null, "status_column": "status", "target_schema": null, "checkpoint_key": null, "ordered_within": null, "source_schemas": null, "after_post_body": null, "exclude_columns": null, "target_triggers": "fire", "computed_columns": null, "export_directory": null, "max_delete_share": 0.5, "synced_at_column": null, "initial_watermark": null, "upper_bound_query": null, "handler_connection": null, "watermark_timezone": null, "initial_tie_breakers": null, "delete_check_interval": null}
late_here	1	2026-12-31 16:41:16.382576+00	etl	{"key": null, "kind": "sync", "mode": "append", "name": "late_here", "owner": "etl", "filter": null, "mirror": null, "notify": null, "source": null, "target": null, "capture": null, "enabled": true, "exclude": null, "handler": null, "include": null, "retries": 3, "timeout": null, "lookback": null, "mappings": null, "max_rows": null, "min_rows": null, "order_by": null, "schedule": null, "after_job": null, "after_sql": null, "claim_sql": null, "notify_on": ["success", "failure", "stale"], "on_delete": "ignore", "strip_nul": false, "watermark": "id", "after_post": null, "batch_size": null, "before_sql": null, "on_bad_row": "fail", "poll_query": null, "watermarks": null, "concurrency": 4, "copy_schema": true, "max_rejects": 1000, "parallelism": 1, "retry_delay": null, "search_path": "\\"$user\\", public", "stale_after": null, "active_hours": null, "item_timeout": null, "max_attempts": 5, "on_new_table": "add", "source_query": null, "source_table": "late", "target_table": "late_here_out", "tie_breakers": null, "checkpoint_in": "target", "claimed_value": "PROCESSED", "defer_indexes": false, "notify_format": "slack", "on_new_column": "warn", "pending_value": "NEW", "poll_interval": null, "status_column": "status", "target_schema": null, "checkpoint_key": null, "ordered_within": null, "source_schemas": null, "after_post_body": null, "exclude_columns": null, "target_triggers": "fire", "computed_columns": null, "export_directory": null, "max_delete_share": 0.5, "synced_at_column": null, "initial_watermark": null, "upper_bound_query": null, "handler_connection": null, "watermark_timezone": null, "initial_tie_breakers": null, "delete_check_interval": null}
late_there	1	2026-12-31 16:41:16.395649+00	etl	{"key": null, "kind": "sync", "mode": "append", "name": "late_there", "owner": "etl", "filter": null, "mirror": null, "notify": null, "source": null, "target": "remote", "capture": null, "enabled": true, "exclude": null, "handler": null, "include": null, "retries": 3, "timeout": null, "lookback": null, "mappings": null, "max_rows": null, "min_rows": null, "order_by": null, "schedule": null, "after_job": null, "after_sql": null, "claim_sql": null, "notify_on": ["success", "failure", "stale"], "on_delete": "ignore", "strip_nul": false, "watermark": "id", "after_post": null, "batch_size": null, "before_sql": null, "on_bad_row": "fail", "poll_query": null, "watermarks": null, "concurrency": 4, "copy_schema": true, "max_rejects": 1000, "parallelism": 1, "retry_delay": null, "search_path": "\\"$user\\", public", "stale_after": null, "active_hours": null, "item_timeout": null, "max_attempts": 5, "on_new_table": "add", "source_query": null, "source_table": "late", "target_table": "late_there_out", "tie_breakers": null, "checkpoint_in": "target", "claimed_value": "PROCESSED", "defer_indexes": false, "notify_format": "slack", "on_new_column": "warn", "pending_value": "NEW", "poll_interval": null, "status_column": "status", "target_schema": null, "checkpoint_key": null, "ordered_within": null, "source_schemas": null, "after_post_body": null, "exclude_columns": null, "target_triggers": "fire", "computed_columns": null, "export_directory": null, "max_delete_share": 0.5, "synced_at_column": null, "initial_watermark": null, "upper_bound_query": null, "handler_connection": null, "watermark_timezone": null, "initial_tie_breakers": null, "delete_check_interval": null}
picky	1	2026-12-31 16:41:16.639537+00	etl	{"key": null, "kind": "sync", "mode": "upsert", "name": "picky", "owner": "etl", "filter": null, "mirror": null, "notify": null, "source": null, "target": null, "capture": null, "enabled": true, "exclude": null, "handler": null, "include": null, "retries": 3, "timeout": null, "lookback": null, "mappings": null, "max_rows": null, "min_rows": null, "order_by": null, "schedule": null, "after_job": null, "after_sql": null, "claim_sql": null, "notify_on": ["success", "failure", "stale"], "on_delete": "ignore", "strip_nul": false, "watermark": "id", "after_post": null, "batch_size": null, "before_sql": null, "on_bad_row": "reject", "poll_query": null, "watermarks": null, "concurrency": 4, "copy_schema": true, "max_rejects": 1000, "parallelism": 1, "retry_delay": null, "search_path": "\\"$user\\", public", "stale_after": null, "active_hours": null, "item_timeout": null, "max_attempts": 5, "on_new_table": "add", "source_query": null, "source_table": "picky_in", "target_table": "picky_out", "tie_breakers": null, "checkpoint_in": "target", "claimed_value": "PROCESSED", "defer_indexes": false, "notify_format": "slack", "on_new_column": "warn", "pending_value": "NEW", "poll_interval": null, "status_column": "status", "target_schema": null, "checkpoint_key": null, "ordered_within": null, "source_schemas": null, "after_post_body": null, "exclude_columns": null, "target_triggers": "fire", "computed_columns": null, "export_directory": null, "max_delete_share": 0.5, "synced_at_column": null, "initial_watermark": null, "upper_bound_query": null, "handler_connection": null, "watermark_timezone": null, "initial_tie_breakers": null, "delete_check_interval": null}
kept	1	2026-12-31 16:41:16.653557+00	etl	{"key": null, "kind": "sync", "mode": "history", "name": "kept", "owner": "etl", "filter": null, "mirror": null, "notify": null, "source": null, "target": null, "capture": null, "enabled": true, "exclude": null, "handler": null, "include": null, "retries": 3, "timeout": null, "lookback": null, "mappings": null, "max_rows": null, "min_rows": null, "order_by": null, "schedule": null, "after_job": null, "after_sql": null, "claim_sql": null, "notify_on": ["success", "failure", "stale"], "on_delete": "ignore", "strip_nul": false, "watermark": null, "after_post": null, "batch_size": null, "before_sql": null, "on_bad_row": "fail", "poll_query": null, "watermarks": null, "concurrency": 4, "copy_schema": true, "max_rejects": 1000, "parallelism": 1, "retry_delay": null, "search_path": "\\"$user\\", public", "stale_after": null, "active_hours": null, "item_timeout": null, "max_attempts": 5, "on_new_table": "add", "source_query": null, "source_table": "kept_in", "target_table": "kept_history", "tie_breakers": null, "checkpoint_in": "target", "claimed_value": "PROCESSED", "defer_indexes": false, "notify_format": "slack", "on_new_column": "warn", "pending_value": "NEW", "poll_interval": null, "status_column": "status", "target_schema": null, "checkpoint_key": null, "ordered_within": null, "source_schemas": null, "after_post_body": null, "exclude_columns": null, "target_triggers": "fire", "computed_columns": null, "export_directory": null, "max_delete_share": 0.5, "synced_at_column": null, "initial_watermark": null, "upper_bound_query": null, "handler_connection": null, "watermark_timezone": null, "initial_tie_breakers": null, "delete_check_interval": null}
moved	1	2026-12-31 16:41:16.665465+00	etl	{"key": null, "kind": "sync", "mode": "upsert", "name": "moved", "owner": "etl", "filter": null, "mirror": null, "notify": null, "source": null, "target": null, "capture": null, "enabled": true, "exclude": null, "handler": null, "include": null, "retries": 3, "timeout": null, "lookback": null, "mappings": null, "max_rows": null, "min_rows": null, "order_by": null, "schedule": null, "after_job": null, "after_sql": null, "claim_sql": null, "notify_on": ["success", "failure", "stale"], "on_delete": "ignore", "strip_nul": false, "watermark": "id", "after_post": null, "batch_size": null, "before_sql": null, "on_bad_row": "fail", "poll_query": null, "watermarks": null, "concurrency": 4, "copy_schema": true, "max_rejects": 1000, "parallelism": 1, "retry_delay": null, "search_path": "\\"$user\\", public", "stale_after": null, "active_hours": null, "item_timeout": null, "max_attempts": 5, "on_new_table": "add", "source_query": null, "source_table": "moved_in", "target_table": "moved_out", "tie_breakers": null, "checkpoint_in": "target", "claimed_value": "PROCESSED", "defer_indexes": false, "notify_format": "slack", "on_new_column": "warn", "pending_value": "NEW", "poll_interval": null, "status_column": "status", "target_schema": null, "checkpoint_key": null, "ordered_within": null, "source_schemas": null, "after_post_body": null, "exclude_columns": null, "target_triggers": "fire", "computed_columns": null, "export_directory": null, "max_delete_share": 0.5, "synced_at_column": null, "initial_watermark": null, "upper_bound_query": null, "handler_connection": null, "watermark_timezone": null, "initial_tie_breakers": null, "delete_check_interval": null}
inbox	1	2026-12-31 16:41:16.66817+00	etl	{"key": null, "kind": "queue", "mode": "upsert", "name": "inbox", "owner": "etl", "filter": null, "mirror": null, "notify": null, "source": null, "target": null, "capture": null, "enabled": true, "exclude": null, "handler": "handle", "include": null, "retries": 3, "timeout": null, "lookback": null, "mappings": null, "max_rows": null, "min_rows": null, "order_by": null, "schedule": null, "after_job": null, "after_sql": null, "claim_sql": null, "notify_on": ["success", "failure", "stale"], "on_delete": "ignore", "strip_nul": false, "watermark": null, "after_post": null, "batch_size": null, "before_sql": null, "on_bad_row": "fail", "poll_query": null, "watermarks": null, "concurrency": 4, "copy_schema": true, "max_rejects": 1000, "parallelism": 1, "retry_delay": null, "search_path": "\\"$user\\", public", "stale_after": null, "active_hours": null, "item_timeout": null, "max_attempts": 1, "on_new_table": "add", "source_query": null, "source_table": "inbox", "target_table": null, "tie_breakers": null, "checkpoint_in": "target", "claimed_value": "PROCESSED", "defer_indexes": false, "notify_format": "slack", "on_new_column": "warn", "pending_value": "NEW", "poll_interval": null, "status_column": "status", "target_schema": null, "checkpoint_key": null, "ordered_within": null, "source_schemas": null, "after_post_body": null, "exclude_columns": null, "target_triggers": "fire", "computed_columns": null, "export_directory": null, "max_delete_share": 0.5, "synced_at_column": null, "initial_watermark": null, "upper_bound_query": null, "handler_connection": null, "watermark_timezone": null, "initial_tie_breakers": null, "delete_check_interval": null}
inbox	2	2026-12-31 16:41:16.687951+00	etl	{"key": null, "kind": "queue", "mode": "upsert", "name": "inbox", "owner": "etl", "filter": null, "mirror": null, "notify": null, "source": null, "target": null, "capture": null, "enabled": true, "exclude": null, "handler": "handle", "include": null, "retries": 3, "timeout": null, "lookback": null, "mappings": null, "max_rows": null, "min_rows": null, "order_by": null, "schedule": null, "after_job": null, "after_sql": null, "claim_sql": null, "notify_on": ["success", "failure", "stale"], "on_delete": "ignore", "strip_nul": false, "watermark": null, "after_post": null, "batch_size": null, "before_sql": null, "on_bad_row": "fail", "poll_query": null, "watermarks": null, "concurrency": 4, "copy_schema": true, "max_rejects": 1000, "parallelism": 1, "retry_delay": "01:00:00", "search_path": "\\"$user\\", public", "stale_after": null, "active_hours": null, "item_timeout": null, "max_attempts": 2, "on_new_table": "add", "source_query": null, "source_table": "inbox", "target_table": null, "tie_breakers": null, "checkpoint_in": "target", "claimed_value": "PROCESSED", "defer_indexes": false, "notify_format": "slack", "on_new_column": "warn", "pending_value": "NEW", "poll_interval": null, "status_column": "status", "target_schema": null, "checkpoint_key": null, "ordered_within": null, "source_schemas": null, "after_post_body": null, "exclude_columns": null, "target_triggers": "fire", "computed_columns": null, "export_directory": null, "max_delete_share": 0.5, "synced_at_column": null, "initial_watermark": null, "upper_bound_query": null, "handler_connection": null, "watermark_timezone": null, "initial_tie_breakers": null, "delete_check_interval": null}
shop	1	2026-12-31 16:41:16.747593+00	etl	{"key": null, "kind": "mirror", "mode": "upsert", "name": "shop", "owner": "etl", "filter": null, "mirror": null, "notify": null, "source": "remote", "target": null, "capture": "auto", "enabled": true, "exclude": null, "handler": null, "include": null, "retries": 3, "timeout": null, "lookback": null, "mappings": null, "max_rows": null, "min_rows": null, "order_by": null, "schedule": null, "after_job": null, "after_sql": null, "claim_sql": null, "notify_on": ["success", "failure", "stale"], "on_delete": "delete", "strip_nul": false, "watermark": null, "after_post": null, "batch_size": null, "before_sql": null, "on_bad_row": "fail", "poll_query": null, "watermarks": null, "concurrency": 4, "copy_schema": true, "max_rejects": 1000, "parallelism": 1, "retry_delay": null, "search_path": "\\"$user\\", public", "stale_after": null, "active_hours": null, "item_timeout": null, "max_attempts": 5, "on_new_table": "add", "source_query": null, "source_table": null, "target_table": null, "tie_breakers": null, "checkpoint_in": "target", "claimed_value": "PROCESSED", "defer_indexes": true, "notify_format": "slack", "on_new_column": "add", "pending_value": "NEW", "poll_interval": null, "status_column": "status", "target_schema": null, "checkpoint_key": null, "ordered_within": null, "source_schemas": ["shop"], "after_post_body": null, "exclude_columns": null, "target_triggers": "fire", "computed_columns": {"email": "upper(email)"}, "export_directory": null, "max_delete_share": 0.5, "synced_at_column": null, "initial_watermark": null, "upper_bound_query": null, "handler_connection": null, "watermark_timezone": null, "initial_tie_breakers": null, "delete_check_interval": null}
shop.shop.lines	1	2026-12-31 16:41:16.776273+00	etl	{"key": null, "kind": "sync", "mode": "upsert", "name": "shop.shop.lines", "owner": "etl", "filter": null, "mirror": "shop", "notify": null, "source": "remote", "target": null, "capture": "auto", "enabled": true, "exclude": null, "handler": null, "include": null, "retries": 3, "timeout": null, "lookback": null, "mappings": null, "max_rows": null, "min_rows": null, "order_by": null, "schedule": null, "after_job": null, "after_sql": null, "claim_sql": null, "notify_on": ["success", "failure", "stale"], "on_delete": "delete", "strip_nul": false, "watermark": null, "after_post": null, "batch_size": null, "before_sql": null, "on_bad_row": "fail", "poll_query": null, "watermarks": null, "concurrency": 4, "copy_schema": true, "max_rejects": 1000, "parallelism": 1, "retry_delay": null, "search_path": "\\"$user\\", public", "stale_after": null, "active_hours": null, "item_timeout": null, "max_attempts": 5, "on_new_table": "add", "source_query": null, "source_table": "shop.lines", "target_table": "shop.lines", "tie_breakers": null, "checkpoint_in": "target", "claimed_value": "PROCESSED", "defer_indexes": true, "notify_format": "slack", "on_new_column": "add", "pending_value": "NEW", "poll_interval": null, "status_column": "status", "target_schema": null, "checkpoint_key": null, "ordered_within": null, "source_schemas": null, "after_post_body": null, "exclude_columns": null, "target_triggers": "fire", "computed_columns": null, "export_directory": null, "max_delete_share": 0.5, "synced_at_column": null, "initial_watermark": null, "upper_bound_query": null, "handler_connection": null, "watermark_timezone": null, "initial_tie_breakers": null, "delete_check_interval": null}
shop.shop.orders	1	2026-12-31 16:41:16.780633+00	etl	{"key": null, "kind": "sync", "mode": "upsert", "name": "shop.shop.orders", "owner": "etl", "filter": null, "mirror": "shop", "notify": null, "source": "remote", "target": null, "capture": "auto", "enabled": true, "exclude": null, "handler": null, "include": null, "retries": 3, "timeout": null, "lookback": null, "mappings": null, "max_rows": null, "min_rows": null, "order_by": null, "schedule": null, "after_job": null, "after_sql": null, "claim_sql": null, "notify_on": ["success", "failure", "stale"], "on_delete": "delete", "strip_nul": false, "watermark": null, "after_post": null, "batch_size": null, "before_sql": null, "on_bad_row": "fail", "poll_query": null, "watermarks": null, "concurrency": 4, "copy_schema": true, "max_rejects": 1000, "parallelism": 1, "retry_delay": null, "search_path": "\\"$user\\", public", "stale_after": null, "active_hours": null, "item_timeout": null, "max_attempts": 5, "on_new_table": "add", "source_query": null, "source_table": "shop.orders", "target_table": "shop.orders", "tie_breakers": null, "checkpoint_in": "target", "claimed_value": "PROCESSED", "defer_indexes": true, "notify_format": "slack", "on_new_column": "add", "pending_value": "NEW", "poll_interval": null, "status_column": "status", "target_schema": null, "checkpoint_key": null, "ordered_within": null, "source_schemas": null, "after_post_body": null, "exclude_columns": null, "target_triggers": "fire", "computed_columns": null, "export_directory": null, "max_delete_share": 0.5, "synced_at_column": null, "initial_watermark": null, "upper_bound_query": null, "handler_connection": null, "watermark_timezone": null, "initial_tie_breakers": null, "delete_check_interval": null}
shop.shop.users	1	2026-12-31 16:41:16.784764+00	etl	{"key": null, "kind": "sync", "mode": "upsert", "name": "shop.shop.users", "owner": "etl", "filter": null, "mirror": "shop", "notify": null, "source": "remote", "target": null, "capture": "auto", "enabled": true, "exclude": null, "handler": null, "include": null, "retries": 3, "timeout": null, "lookback": null, "mappings": null, "max_rows": null, "min_rows": null, "order_by": null, "schedule": null, "after_job": null, "after_sql": null, "claim_sql": null, "notify_on": ["success", "failure", "stale"], "on_delete": "delete", "strip_nul": false, "watermark": null, "after_post": null, "batch_size": null, "before_sql": null, "on_bad_row": "fail", "poll_query": null, "watermarks": null, "concurrency": 4, "copy_schema": true, "max_rejects": 1000, "parallelism": 1, "retry_delay": null, "search_path": "\\"$user\\", public", "stale_after": null, "active_hours": null, "item_timeout": null, "max_attempts": 5, "on_new_table": "add", "source_query": null, "source_table": "shop.users", "target_table": "shop.users", "tie_breakers": null, "checkpoint_in": "target", "claimed_value": "PROCESSED", "defer_indexes": true, "notify_format": "slack", "on_new_column": "add", "pending_value": "NEW", "poll_interval": null, "status_column": "status", "target_schema": null, "checkpoint_key": null, "ordered_within": null, "source_schemas": null, "after_post_body": null, "exclude_columns": null, "target_triggers": "fire", "computed_columns": null, "export_directory": null, "max_delete_share": 0.5, "synced_at_column": null, "initial_watermark": null, "upper_bound_query": null, "handler_connection": null, "watermark_timezone": null, "initial_tie_breakers": null, "delete_check_interval": null}
shop.shop.lines	2	2026-12-31 16:41:16.79198+00	etl	{"key": null, "kind": "sync", "mode": "upsert", "name": "shop.shop.lines", "owner": "etl", "filter": null, "mirror": "shop", "notify": null, "source": "remote", "target": null, "capture": "compare", "enabled": true, "exclude": null, "handler": null, "include": null, "retries": 3, "timeout": null, "lookback": null, "mappings": null, "max_rows": null, "min_rows": null, "order_by": null, "schedule": null, "after_job": null, "after_sql": null, "claim_sql": null, "notify_on": ["success", "failure", "stale"], "on_delete": "delete", "strip_nul": false, "watermark": null, "after_post": null, "batch_size": null, "before_sql": null, "on_bad_row": "fail", "poll_query": null, "watermarks": null, "concurrency": 4, "copy_schema": true, "max_rejects": 1000, "parallelism": 1, "retry_delay": null, "search_path": "\\"$user\\", public", "stale_after": null, "active_hours": null, "item_timeout": null, "max_attempts": 5, "on_new_table": "add", "source_query": null, "source_table": "shop.lines", "target_table": "shop.lines", "tie_breakers": null, "checkpoint_in": "target", "claimed_value": "PROCESSED", "defer_indexes": true, "notify_format": "slack", "on_new_column": "add", "pending_value": "NEW", "poll_interval": null, "status_column": "status", "target_schema": null, "checkpoint_key": null, "ordered_within": null, "source_schemas": null, "after_post_body": null, "exclude_columns": null, "target_triggers": "fire", "computed_columns": null, "export_directory": null, "max_delete_share": 0.5, "synced_at_column": null, "initial_watermark": null, "upper_bound_query": null, "handler_connection": null, "watermark_timezone": null, "initial_tie_breakers": null, "delete_check_interval": null}
shop.shop.orders	2	2026-12-31 16:41:16.792816+00	etl	{"key": null, "kind": "sync", "mode": "upsert", "name": "shop.shop.orders", "owner": "etl", "filter": null, "mirror": "shop", "notify": null, "source": "remote", "target": null, "capture": "auto", "enabled": true, "exclude": null, "handler": null, "include": null, "retries": 3, "timeout": null, "lookback": null, "mappings": null, "max_rows": null, "min_rows": null, "order_by": null, "schedule": null, "after_job": null, "after_sql": null, "claim_sql": null, "notify_on": ["success", "failure", "stale"], "on_delete": "delete", "strip_nul": false, "watermark": "id", "after_post": null, "batch_size": null, "before_sql": null, "on_bad_row": "fail", "poll_query": null, "watermarks": null, "concurrency": 4, "copy_schema": true, "max_rejects": 1000, "parallelism": 1, "retry_delay": null, "search_path": "\\"$user\\", public", "stale_after": null, "active_hours": null, "item_timeout": null, "max_attempts": 5, "on_new_table": "add", "source_query": null, "source_table": "shop.orders", "target_table": "shop.orders", "tie_breakers": null, "checkpoint_in": "target", "claimed_value": "PROCESSED", "defer_indexes": true, "notify_format": "slack", "on_new_column": "add", "pending_value": "NEW", "poll_interval": null, "status_column": "status", "target_schema": null, "checkpoint_key": null, "ordered_within": null, "source_schemas": null, "after_post_body": null, "exclude_columns": null, "target_triggers": "fire", "computed_columns": null, "export_directory": null, "max_delete_share": 0.5, "synced_at_column": null, "initial_watermark": null, "upper_bound_query": null, "handler_connection": null, "watermark_timezone": null, "initial_tie_breakers": null, "delete_check_interval": null}
bare	1	2026-12-31 16:41:16.898445+00	etl	{"key": null, "kind": "sync", "mode": "upsert", "name": "bare", "owner": "etl", "filter": null, "mirror": null, "notify": null, "source": null, "target": null, "capture": "xmin", "enabled": true, "exclude": null, "handler": null, "include": null, "retries": 3, "timeout": null, "lookback": null, "mappings": null, "max_rows": null, "min_rows": null, "order_by": null, "schedule": null, "after_job": null, "after_sql": null, "claim_sql": null, "notify_on": ["success", "failure", "stale"], "on_delete": "ignore", "strip_nul": false, "watermark": null, "after_post": null, "batch_size": 2, "before_sql": null, "on_bad_row": "fail", "poll_query": null, "watermarks": null, "concurrency": 4, "copy_schema": true, "max_rejects": 1000, "parallelism": 1, "retry_delay": null, "search_path": "\\"$user\\", public", "stale_after": null, "active_hours": null, "item_timeout": null, "max_attempts": 5, "on_new_table": "add", "source_query": null, "source_table": "bare_in", "target_table": "bare_out", "tie_breakers": null, "checkpoint_in": "target", "claimed_value": "PROCESSED", "defer_indexes": true, "notify_format": "slack", "on_new_column": "warn", "pending_value": "NEW", "poll_interval": null, "status_column": "status", "target_schema": null, "checkpoint_key": null, "ordered_within": null, "source_schemas": null, "after_post_body": null, "exclude_columns": null, "target_triggers": "fire", "computed_columns": null, "export_directory": null, "max_delete_share": 0.5, "synced_at_column": null, "initial_watermark": null, "upper_bound_query": null, "handler_connection": null, "watermark_timezone": null, "initial_tie_breakers": null, "delete_check_interval": null}
outbox	1	2026-12-31 16:41:16.925457+00	etl	{"key": null, "kind": "queue", "mode": "upsert", "name": "outbox", "owner": "etl", "filter": null, "mirror": null, "notify": null, "source": null, "target": null, "capture": null, "enabled": true, "exclude": null, "handler": "send", "include": null, "retries": 3, "timeout": null, "lookback": null, "mappings": null, "max_rows": null, "min_rows": null, "order_by": null, "schedule": null, "after_job": null, "after_sql": null, "claim_sql": null, "notify_on": ["success", "failure", "stale"], "on_delete": "ignore", "strip_nul": false, "watermark": null, "after_post": null, "batch_size": null, "before_sql": null, "on_bad_row": "fail", "poll_query": null, "watermarks": null, "concurrency": 4, "copy_schema": true, "max_rejects": 1000, "parallelism": 1, "retry_delay": null, "search_path": "\\"$user\\", public", "stale_after": null, "active_hours": null, "item_timeout": null, "max_attempts": 1, "on_new_table": "add", "source_query": null, "source_table": "outbox", "target_table": null, "tie_breakers": null, "checkpoint_in": "target", "claimed_value": "PROCESSED", "defer_indexes": false, "notify_format": "slack", "on_new_column": "warn", "pending_value": "NEW", "poll_interval": null, "status_column": "status", "target_schema": null, "checkpoint_key": null, "ordered_within": ["account"], "source_schemas": null, "after_post_body": null, "exclude_columns": null, "target_triggers": "fire", "computed_columns": null, "export_directory": null, "max_delete_share": 0.5, "synced_at_column": null, "initial_watermark": null, "upper_bound_query": null, "handler_connection": null, "watermark_timezone": null, "initial_tie_breakers": null, "delete_check_interval": null}
polled	1	2026-12-31 16:41:16.951071+00	etl	{"key": null, "kind": "sync", "mode": "upsert", "name": "polled", "owner": "etl", "filter": null, "mirror": null, "notify": null, "source": null, "target": null, "capture": null, "enabled": false, "exclude": null, "handler": null, "include": null, "retries": 3, "timeout": null, "lookback": null, "mappings": null, "max_rows": null, "min_rows": null, "order_by": null, "schedule": null, "after_job": null, "after_sql": null, "claim_sql": null, "notify_on": ["success", "failure", "stale"], "on_delete": "ignore", "strip_nul": false, "watermark": "id", "after_post": null, "batch_size": null, "before_sql": null, "on_bad_row": "fail", "poll_query": null, "watermarks": null, "concurrency": 4, "copy_schema": true, "max_rejects": 1000, "parallelism": 1, "retry_delay": null, "search_path": "\\"$user\\", public", "stale_after": null, "active_hours": null, "item_timeout": null, "max_attempts": 5, "on_new_table": "add", "source_query": null, "source_table": "polled_in", "target_table": "polled_out", "tie_breakers": null, "checkpoint_in": "target", "claimed_value": "PROCESSED", "defer_indexes": false, "notify_format": "slack", "on_new_column": "warn", "pending_value": "NEW", "poll_interval": "00:00:00.01", "status_column": "status", "target_schema": null, "checkpoint_key": null, "ordered_within": null, "source_schemas": null, "after_post_body": null, "exclude_columns": null, "target_triggers": "fire", "computed_columns": null, "export_directory": null, "max_delete_share": 0.5, "synced_at_column": null, "initial_watermark": null, "upper_bound_query": null, "handler_connection": null, "watermark_timezone": null, "initial_tie_breakers": null, "delete_check_interval": null}
\.
COPY tidemark.sync_run (id, job_name, job_version, status, rows_read, rows_inserted, rows_updated, rows_deleted, rows_rejected, nuls_stripped, rows_expected, watermark, started_by, forced, queued_at, started_at, finished_at, pid, attempts, retried_after, warnings, error, error_hint, sqlstate) FROM stdin;
1	orders	2	succeeded	2	2	0	0	0	0	\N	2020-01-02T00:00:00	run	f	2026-12-31 16:41:16.313377+00	2026-12-31 16:41:16.313377+00	2026-12-31 16:41:16.360024+00	30282	1	\N	{}	\N	\N	\N
2	halfway	1	failed	4	4	0	0	0	0	\N	\N	run	f	2026-12-31 16:41:16.36795+00	2026-12-31 16:41:16.36795+00	2026-12-31 16:41:16.380115+00	30282	1	\N	{}	the row with id = 5 cannot be loaded: new row for relation "halfway_out" violates check constraint "stop": Failing row contains (5, null).	Correct the row or the target, and run the job again. Or set on_bad_row to 'reject'.	23514
13	outbox	1	succeeded	2	0	0	0	1	0	\N	\N	run	f	2026-12-31 16:41:16.9258+00	2026-12-31 16:41:16.9258+00	2026-12-31 16:41:16.947409+00	30303	1	\N	{}	\N	\N	\N
3	late_here	1	succeeded	1	1	0	0	0	0	\N	1	run	f	2026-12-31 16:41:16.382949+00	2026-12-31 16:41:16.382949+00	2026-12-31 16:41:16.39387+00	30282	1	\N	{}	\N	\N	\N
4	late_there	1	succeeded	1	1	0	0	0	0	\N	1	run	f	2026-12-31 16:41:16.396098+00	2026-12-31 16:41:16.396098+00	2026-12-31 16:41:16.443151+00	30282	1	\N	{}	\N	\N	\N
5	late_here	1	succeeded	1	1	0	0	0	0	\N	3	run	f	2026-12-31 16:41:16.448329+00	2026-12-31 16:41:16.448329+00	2026-12-31 16:41:16.525094+00	30282	1	\N	{}	\N	\N	\N
14	polled	1	succeeded	3	3	0	0	0	0	\N	3	run	f	2026-12-31 16:41:16.952845+00	2026-12-31 16:41:16.952845+00	2026-12-31 16:41:16.961365+00	30303	1	\N	{}	\N	\N	\N
6	late_there	1	succeeded	1	1	0	0	0	0	\N	3	run	f	2026-12-31 16:41:16.5268+00	2026-12-31 16:41:16.5268+00	2026-12-31 16:41:16.634641+00	30282	1	\N	{}	\N	\N	\N
7	picky	1	succeeded	3	2	0	0	1	0	\N	3	run	f	2026-12-31 16:41:16.640209+00	2026-12-31 16:41:16.640209+00	2026-12-31 16:41:16.649805+00	30282	1	\N	{"1 row was rejected. See tidemark.rejected_row, and then call tidemark.retry_rejects('picky')."}	\N	\N	\N
8	kept	1	succeeded	3	3	0	0	0	0	\N	\N	run	f	2026-12-31 16:41:16.653821+00	2026-12-31 16:41:16.653821+00	2026-12-31 16:41:16.662525+00	30282	1	\N	{}	\N	\N	\N
9	inbox	1	succeeded	2	0	1	0	1	0	\N	\N	run	f	2026-12-31 16:41:16.66853+00	2026-12-31 16:41:16.66853+00	2026-12-31 16:41:16.686518+00	30282	1	\N	{}	\N	\N	\N
10	inbox	2	succeeded	1	0	0	0	0	0	\N	\N	run	f	2026-12-31 16:41:16.688211+00	2026-12-31 16:41:16.688211+00	2026-12-31 16:41:16.70484+00	30282	1	\N	{}	\N	\N	\N
11	shop	1	succeeded	10	10	0	0	0	0	\N	\N	run	f	2026-12-31 16:41:16.794269+00	2026-12-31 16:41:16.794269+00	2026-12-31 16:41:16.891338+00	30303	1	\N	{}	\N	\N	\N
12	bare	1	failed	4	4	0	0	0	0	\N	\N	run	f	2026-12-31 16:41:16.899348+00	2026-12-31 16:41:16.899348+00	2026-12-31 16:41:16.921793+00	30303	1	\N	{}	the row with id = 5 cannot be loaded: new row for relation "bare_out" violates check constraint "stop": Failing row contains (5, null).	Correct the row or the target, and run the job again. Or set on_bad_row to 'reject'.	23514
\.
SELECT pg_catalog.setval('public.outbox_out_n_seq', 1, true);
SELECT pg_catalog.setval('tidemark.alert_id_seq', 1, true);
SELECT pg_catalog.setval('tidemark.queue_item_id_seq', 5, true);
SELECT pg_catalog.setval('tidemark.sync_run_id_seq', 14, true);
ALTER TABLE ONLY public.bare_in
    ADD CONSTRAINT bare_in_pkey PRIMARY KEY (id);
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
ALTER TABLE ONLY public.outbox
    ADD CONSTRAINT outbox_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.picky_in
    ADD CONSTRAINT picky_in_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.picky_out
    ADD CONSTRAINT picky_out_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.polled_in
    ADD CONSTRAINT polled_in_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.polled_out
    ADD CONSTRAINT polled_out_pkey PRIMARY KEY (id);
ALTER TABLE ONLY shop.lines
    ADD CONSTRAINT lines_pkey PRIMARY KEY (id);
ALTER TABLE ONLY shop.orders
    ADD CONSTRAINT orders_pkey PRIMARY KEY (id);
ALTER TABLE ONLY shop.users
    ADD CONSTRAINT users_pkey PRIMARY KEY (id);
CREATE INDEX orders_updated_at_id_idx ON public.orders USING btree (updated_at, id);
ALTER TABLE ONLY shop.lines
    ADD CONSTRAINT lines_order_id_fkey FOREIGN KEY (order_id) REFERENCES shop.orders(id);
ALTER TABLE ONLY shop.orders
    ADD CONSTRAINT orders_user_id_fkey FOREIGN KEY (user_id) REFERENCES shop.users(id);
GRANT CREATE ON SCHEMA public TO etl;
GRANT USAGE ON SCHEMA tidemark TO etl;
GRANT ALL ON FOREIGN SERVER remote TO etl;
GRANT ALL ON FOREIGN SERVER slack TO etl;
