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
ALTER SCHEMA shop OWNER TO partner;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.late_there_out (
    id integer NOT NULL
);
ALTER TABLE public.late_there_out OWNER TO partner;
CREATE TABLE public.orders (
    id integer NOT NULL,
    amount integer,
    updated_at timestamp without time zone
);
ALTER TABLE public.orders OWNER TO partner;
CREATE TABLE public.tidemark_checkpoint (
    checkpoint_key text NOT NULL,
    target_table text NOT NULL,
    generation bigint NOT NULL,
    watermark text,
    state text
);
ALTER TABLE public.tidemark_checkpoint OWNER TO partner;
CREATE TABLE shop.lines (
    id integer NOT NULL,
    order_id integer NOT NULL,
    amount integer
);
ALTER TABLE shop.lines OWNER TO partner;
CREATE TABLE shop.orders (
    id integer NOT NULL,
    user_id integer NOT NULL
);
ALTER TABLE shop.orders OWNER TO partner;
CREATE TABLE shop.users (
    id integer NOT NULL,
    email character varying(40) NOT NULL
);
ALTER TABLE shop.users OWNER TO partner;
COPY public.late_there_out (id) FROM stdin;
1
3
\.
COPY public.orders (id, amount, updated_at) FROM stdin;
1	100	2020-01-01 00:00:00
2	200	2020-01-02 00:00:00
\.
COPY public.tidemark_checkpoint (checkpoint_key, target_table, generation, watermark, state) FROM stdin;
late_there	late_there_out	5	3	{"started":1e19,"version":2,"home":"target","target":{"connection":"remote","database":"7725509183405102646/16385","schema":"public","table":"late_there_out","watermark":"id","columns":["id"],"mode":"append","unique":["id"],"id":"16391","numbers":["1"],"sources":["id"]},"has_rows":1,"owed":"nothing","capture":"watermark","phase":"following","source":{"table":"public.late","origins":["late"],"watermark":"id","kind":"number","ties":["id"],"makeup":"-","database":"7725509181331097119/16385","fork":"00000001","counter":27218336},"load_ranges":[],"read":{"watermark":"3","edge":"at_ties","ties":["3"]},"cursor":{"watermark":"3","edge":"at_ties","ties":["3"]},"bound":"3","bound_seen":8520504765543810,"floors":[{"kind":"open","id":"30295:7/7","name":"process 30295 (etl)","session":30295,"horizon":791,"floor":"1","own":"1","since":8520504763740760}],"group":{"watermark":"3","edge":"at_ties","ties":["3"]},"group_count":1,"group_hash":-298365080340009445,"unstamped":{},"future":{}}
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
1	a
2	b
3	c
\.
ALTER TABLE ONLY public.late_there_out
    ADD CONSTRAINT late_there_out_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.orders
    ADD CONSTRAINT orders_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.tidemark_checkpoint
    ADD CONSTRAINT tidemark_checkpoint_pkey PRIMARY KEY (checkpoint_key, target_table);
ALTER TABLE ONLY shop.lines
    ADD CONSTRAINT lines_pkey PRIMARY KEY (id);
ALTER TABLE ONLY shop.orders
    ADD CONSTRAINT orders_pkey PRIMARY KEY (id);
ALTER TABLE ONLY shop.users
    ADD CONSTRAINT users_email_key UNIQUE (email);
ALTER TABLE ONLY shop.users
    ADD CONSTRAINT users_pkey PRIMARY KEY (id);
ALTER TABLE ONLY shop.lines
    ADD CONSTRAINT lines_order_id_fkey FOREIGN KEY (order_id) REFERENCES shop.orders(id);
ALTER TABLE ONLY shop.orders
    ADD CONSTRAINT orders_user_id_fkey FOREIGN KEY (user_id) REFERENCES shop.users(id);
GRANT CREATE ON SCHEMA public TO partner;
