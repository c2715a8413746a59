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
COPY public.late_there_out (id) FROM stdin;
1
3
\.
COPY public.orders (id, amount, updated_at) FROM stdin;
1	100	2020-01-01 00:00:00
2	200	2020-01-02 00:00:00
\.
COPY public.tidemark_checkpoint (checkpoint_key, target_table, generation, watermark, state) FROM stdin;
late_there	late_there_out	5	3	{"source":{"table":"public.late","origins":["late"],"watermark":"id","kind":1,"ties":["id"],"database":"7723266491584195063/16385","fork":"00000001","counter":27043880},"target":{"connection":"remote","database":"7723266494168562190/16385","schema":"public","table":"late_there_out","watermark":"id","columns":["id"]},"mirror":1,"started":1,"has_rows":1,"read":{"watermark":"3","edge":1,"ties":["3"]},"cursor":{"watermark":"3","edge":1,"ties":["3"]},"bound":"3","bound_seen":8515283098468550,"floors":[{"id":"18990:7/7","name":"process 18990 (etl)","session":18990,"horizon":792,"floor":"1","own":"1","since":8515283096709320}],"load_ranges":[],"group":{"watermark":"3","edge":1,"ties":["3"]},"group_count":1,"group_hash":-298365080340009445,"unstamped":{},"future":{}}
\.
ALTER TABLE ONLY public.late_there_out
    ADD CONSTRAINT late_there_out_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.orders
    ADD CONSTRAINT orders_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.tidemark_checkpoint
    ADD CONSTRAINT tidemark_checkpoint_pkey PRIMARY KEY (checkpoint_key, target_table);
GRANT CREATE ON SCHEMA public TO partner;
