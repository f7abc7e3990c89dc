--
-- PostgreSQL database dump
--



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

--
-- Name: claim_lease(text, interval); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.claim_lease(claimant text, length interval) RETURNS boolean
    LANGUAGE plpgsql
    SET lock_timeout TO '1s'
    AS $$
BEGIN
    UPDATE lease SET holder = claimant, expires = clock_timestamp() + length
    WHERE expires <= clock_timestamp() OR holder = claimant;
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    -- No timeout of the server ends a write whose client froze while it was sending.
    PERFORM pg_terminate_backend(pid) FROM pg_locks
    WHERE relation = 'controller'::regclass AND mode = 'RowShareLock' AND pid != pg_backend_pid()
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database());
    UPDATE controller SET epoch = epoch + 1;
    RETURN true;
END $$;


--
-- Name: count_blobs(); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.count_blobs() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO blob_bytes SELECT uid, sum(length(data)) * TG_ARGV[0]::bigint FROM changed GROUP BY uid
    ON CONFLICT (uid) DO UPDATE SET bytes = blob_bytes.bytes + excluded.bytes;
    RETURN NULL;
END $$;


--
-- Name: instr(bytea, bytea); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.instr(whole bytea, part bytea) RETURNS integer
    LANGUAGE sql IMMUTABLE
    RETURN POSITION((part) IN (whole));


--
-- Name: instr(text, text); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.instr(whole text, part text) RETURNS integer
    LANGUAGE sql IMMUTABLE
    RETURN strpos(whole, part);


--
-- Name: json_each(text, jsonpath); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.json_each(record text, path jsonpath) RETURNS TABLE(value text)
    LANGUAGE sql STABLE
    AS $$ SELECT jsonb_array_elements_text(nullif(jsonb_path_query_first(record::jsonb, path), 'null')) $$;


--
-- Name: json_extract(text, jsonpath); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.json_extract(record text, path jsonpath) RETURNS text
    LANGUAGE sql STABLE
    RETURN (jsonb_path_query_first((record)::jsonb, path) #>> '{}'::text[]);


--
-- Name: json_remove(text, text); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.json_remove(record text, path text) RETURNS text
    LANGUAGE sql STABLE
    RETURN (((record)::jsonb - substr(path, 3)))::text;


--
-- Name: json_set(text, text, bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.json_set(record text, path text, value bigint) RETURNS text
    LANGUAGE sql STABLE
    RETURN (jsonb_set((record)::jsonb, ARRAY[substr(path, 3)], to_jsonb(value)))::text;


--
-- Name: max(bigint, bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.max(a bigint, b bigint) RETURNS bigint
    LANGUAGE sql IMMUTABLE
    RETURN GREATEST(a, b);


--
-- Name: min(bigint, bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.min(a bigint, b bigint) RETURNS bigint
    LANGUAGE sql IMMUTABLE
    RETURN LEAST(a, b);


--
-- Name: require_lead(text, bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.require_lead(writer text, own_epoch bigint) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM FROM controller, lease WHERE epoch = own_epoch AND holder = writer FOR UPDATE OF controller;
    IF NOT FOUND THEN
        RAISE 'another controller has taken over the database' USING ERRCODE = 'TS001';
    END IF;
END $$;


--
-- Name: unixepoch(text); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.unixepoch(moment text) RETURNS bigint
    LANGUAGE sql STABLE
    RETURN EXTRACT(epoch FROM (regexp_replace(moment, '\.\d+'::text, ''::text))::timestamp with time zone);


SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: alerts; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.alerts (
    recipient text NOT NULL COLLATE pg_catalog."C",
    id bigint NOT NULL,
    record text NOT NULL
);


--
-- Name: aliases; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.aliases (
    alias bigint NOT NULL,
    number bigint NOT NULL,
    array_index bigint NOT NULL
);


--
-- Name: blob_bytes; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.blob_bytes (
    uid bigint NOT NULL,
    bytes bigint NOT NULL
);


--
-- Name: blobs; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.blobs (
    uid bigint NOT NULL,
    hash text NOT NULL COLLATE pg_catalog."C",
    last_used bigint NOT NULL,
    data bytea NOT NULL
);


--
-- Name: changes; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.changes (
    id bigint NOT NULL,
    at bigint NOT NULL,
    uid bigint NOT NULL,
    record text NOT NULL
);


--
-- Name: controller; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.controller (
    epoch bigint NOT NULL
);


--
-- Name: cpu_history; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.cpu_history (
    bucket bigint NOT NULL,
    job bigint NOT NULL,
    array_index bigint NOT NULL,
    attempt bigint NOT NULL,
    node text NOT NULL COLLATE pg_catalog."C",
    began bigint NOT NULL,
    ended bigint NOT NULL,
    seconds double precision NOT NULL
);


--
-- Name: holds; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.holds (
    job bigint NOT NULL,
    array_index bigint NOT NULL,
    attempt bigint NOT NULL,
    gpu text NOT NULL COLLATE pg_catalog."C",
    began bigint NOT NULL,
    ended bigint NOT NULL,
    long boolean NOT NULL,
    share double precision NOT NULL,
    kind text NOT NULL,
    "user" text NOT NULL,
    account text NOT NULL,
    queue text NOT NULL
);


--
-- Name: totals; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.totals (
    job bigint NOT NULL,
    array_index bigint NOT NULL,
    attempt bigint NOT NULL,
    gpu text NOT NULL COLLATE pg_catalog."C",
    sm_busy bigint NOT NULL,
    sm_known bigint NOT NULL,
    memory_busy bigint NOT NULL,
    memory_known bigint NOT NULL,
    peak bigint,
    energy double precision,
    estimated boolean NOT NULL,
    missing text NOT NULL COLLATE pg_catalog."C",
    cpu bigint
);


--
-- Name: device_usage; Type: VIEW; Schema: public; Owner: -
--

CREATE VIEW public.device_usage AS
 SELECT (holds.job ||
        CASE
            WHEN (holds.array_index < 0) THEN ''::text
            ELSE (('['::text || holds.array_index) || ']'::text)
        END) AS job,
    holds.attempt,
    holds.gpu AS gpu_uuid,
    holds.kind,
    holds.share,
    holds."user",
    NULLIF(holds.account, ''::text) AS account,
    holds.queue,
    ((holds.began)::double precision / (1000)::double precision) AS began_at,
    ((NULLIF(holds.ended, '4611686018427387904'::bigint))::double precision / (1000)::double precision) AS ended_at,
    ((holds.share * ((NULLIF(holds.ended, '4611686018427387904'::bigint) - holds.began))::double precision) / (1000)::double precision) AS gpu_s,
    (((100)::double precision * (totals.sm_busy)::double precision) / (NULLIF(totals.sm_known, 0))::double precision) AS sm_util_pct,
    (((100)::double precision * (totals.memory_busy)::double precision) / (NULLIF(totals.memory_known, 0))::double precision) AS mem_util_pct,
    totals.peak AS peak_memory_bytes,
    totals.energy AS energy_j,
    (totals.estimated)::integer AS energy_estimated
   FROM (public.holds
     LEFT JOIN public.totals USING (job, array_index, attempt, gpu));


--
-- Name: ended_jobs; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.ended_jobs (
    number bigint NOT NULL,
    uid bigint NOT NULL,
    ended bigint NOT NULL,
    name text NOT NULL,
    account text NOT NULL,
    folder text NOT NULL,
    nodes text NOT NULL,
    command text NOT NULL
);


--
-- Name: events; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.events (
    sequence bigint NOT NULL,
    at bigint NOT NULL,
    job bigint,
    record text NOT NULL
);


--
-- Name: events_sequence_seq; Type: SEQUENCE; Schema: public; Owner: -
--

ALTER TABLE public.events ALTER COLUMN sequence ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME public.events_sequence_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: history; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.history (
    bucket bigint NOT NULL,
    gpu text NOT NULL COLLATE pg_catalog."C",
    job bigint NOT NULL,
    array_index bigint NOT NULL,
    attempt bigint NOT NULL,
    began bigint NOT NULL,
    ended bigint NOT NULL,
    sm_busy bigint NOT NULL,
    sm_known bigint NOT NULL,
    busy double precision NOT NULL,
    sampled double precision NOT NULL,
    energy double precision,
    peak bigint,
    metered double precision NOT NULL
);


--
-- Name: host_holds; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.host_holds (
    job bigint NOT NULL,
    array_index bigint NOT NULL,
    attempt bigint NOT NULL,
    node text NOT NULL COLLATE pg_catalog."C",
    began bigint NOT NULL,
    ended bigint NOT NULL,
    long boolean NOT NULL,
    cpus double precision NOT NULL,
    licenses text NOT NULL,
    "user" text NOT NULL,
    account text NOT NULL,
    queue text NOT NULL
);


--
-- Name: job_ends; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.job_ends (
    long boolean NOT NULL,
    ended bigint NOT NULL,
    number bigint NOT NULL,
    array_index bigint NOT NULL,
    submitted bigint NOT NULL,
    uid bigint NOT NULL
);


--
-- Name: jobs; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.jobs (
    number bigint NOT NULL,
    array_index bigint NOT NULL,
    uid bigint NOT NULL,
    request_key text COLLATE pg_catalog."C",
    live boolean NOT NULL,
    record text NOT NULL
);


--
-- Name: job_list; Type: VIEW; Schema: public; Owner: -
--

CREATE VIEW public.job_list AS
 SELECT (parsed.r ->> 'id'::text) AS job,
    (parsed.r #>> '{request,name}'::text[]) AS name,
    (parsed.r #>> '{owner,name}'::text[]) AS "user",
    parsed.uid,
    (parsed.r #>> '{request,account}'::text[]) AS account,
    (parsed.r #>> '{request,queue}'::text[]) AS queue,
    (parsed.r ->> 'state'::text) AS state,
    (parsed.r #>> '{reason,code}'::text[]) AS reason,
    ((parsed.r #>> '{attempts,-1,exit,code}'::text[]))::bigint AS exit_code,
    public.unixepoch((parsed.r ->> 'submitted_at'::text)) AS submitted_at,
    public.unixepoch((parsed.r #>> '{attempts,-1,started_at}'::text[])) AS started_at,
    public.unixepoch((parsed.r ->> 'ended_at'::text)) AS ended_at
   FROM ( SELECT jobs.uid,
            (jobs.record)::jsonb AS r
           FROM public.jobs
         OFFSET 0) parsed;


--
-- Name: lease; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.lease (
    holder text NOT NULL,
    expires timestamp with time zone NOT NULL
);


--
-- Name: nodes; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.nodes (
    name text NOT NULL COLLATE pg_catalog."C",
    record text NOT NULL
);


--
-- Name: run_times; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.run_times (
    kind text NOT NULL COLLATE pg_catalog."C",
    record text NOT NULL
);


--
-- Name: site; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.site (
    record text NOT NULL
);


--
-- Name: spending; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.spending (
    "user" text NOT NULL COLLATE pg_catalog."C",
    account text NOT NULL COLLATE pg_catalog."C",
    month bigint NOT NULL,
    model text NOT NULL COLLATE pg_catalog."C",
    seconds double precision NOT NULL
);


--
-- Name: spools; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.spools (
    id text NOT NULL COLLATE pg_catalog."C",
    last bigint NOT NULL
);


--
-- Name: standings; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.standings (
    gpu text NOT NULL COLLATE pg_catalog."C",
    node text NOT NULL COLLATE pg_catalog."C",
    "position" bigint NOT NULL,
    model text NOT NULL,
    arch text NOT NULL,
    standing text NOT NULL,
    began bigint NOT NULL,
    ended bigint NOT NULL,
    long boolean NOT NULL,
    rowid bigint NOT NULL
);


--
-- Name: standings_rowid_seq; Type: SEQUENCE; Schema: public; Owner: -
--

ALTER TABLE public.standings ALTER COLUMN rowid ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.standings_rowid_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: steps; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.steps (
    job bigint NOT NULL,
    array_index bigint NOT NULL,
    attempt bigint NOT NULL,
    step bigint NOT NULL,
    ended boolean NOT NULL,
    record text NOT NULL
);


--
-- Name: sums; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.sums (
    ended bigint NOT NULL,
    began bigint NOT NULL,
    names bytea NOT NULL,
    entries bytea NOT NULL,
    pieces bytea NOT NULL
);


--
-- Name: tessel_format; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.tessel_format (
    version integer NOT NULL
);


--
-- Name: usage_history; Type: VIEW; Schema: public; Owner: -
--

CREATE VIEW public.usage_history AS
 SELECT history.gpu AS gpu_uuid,
    (NULLIF(history.job, 0) ||
        CASE
            WHEN (history.array_index < 0) THEN ''::text
            ELSE (('['::text || history.array_index) || ']'::text)
        END) AS job,
    NULLIF(history.attempt, 0) AS attempt,
    ((history.began)::double precision / (1000)::double precision) AS began_at,
    ((history.ended)::double precision / (1000)::double precision) AS ended_at,
    (((100)::double precision * (history.sm_busy)::double precision) / (NULLIF(history.sm_known, 0))::double precision) AS sm_util_pct,
    history.peak AS peak_memory_bytes,
    history.energy AS energy_j
   FROM public.history;


--
-- Name: uses; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.uses (
    "user" text NOT NULL COLLATE pg_catalog."C",
    account text NOT NULL COLLATE pg_catalog."C",
    amount double precision NOT NULL,
    at bigint NOT NULL
);


--
-- Data for Name: alerts; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.alerts (recipient, id, record) FROM stdin;
\.


--
-- Data for Name: aliases; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.aliases (alias, number, array_index) FROM stdin;
\.


--
-- Data for Name: blob_bytes; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.blob_bytes (uid, bytes) FROM stdin;
0	1979
\.


--
-- Data for Name: blobs; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.blobs (uid, hash, last_used, data) FROM stdin;
0	ef0d1a37c732449d6b8d9b30a16a3a7c9c5a4c54ec0f3f711824afcbf633c113	1798750063535	\\x7b2261726773223a5b227368222c222d63222c2274657373656c2065786563202d672031202d2d2074657373656c2073696d206275726e202d2d6d656d203147202d2d7574696c203530202d2d666f72203373225d2c22756d61736b223a31382c226c696d697473223a5b7b227265736f75726365223a372c22736f6674223a32303030307d2c7b227265736f75726365223a332c22736f6674223a383338383630387d2c7b227265736f75726365223a342c22736f6674223a307d5d7d
0	e5703e3a47d2da21d1ee6df2529f68393bfafd14872750901d2fd5d6b9762600	1798750063535	\\x504154483d2f746d702f74657373656c2d62696e333131383936373136313a2f7573722f62696e3a2f62696e0054455353454c5f4449523d2f746d702f74657373656c2d74657374313038323931333132342f7400
0	e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855	1798750063535	\\x
0	fa41dace851e706dcf7b01bb235f63f6a988afc5ca78bae13bf8d85349f87e7d	1798750066623	\\x7b2261726773223a5b227368222c222d63222c2274657373656c2073696d206275726e202d2d6d656d203147202d2d7574696c203530202d2d666f72203373225d2c22756d61736b223a31382c226c696d697473223a5b7b227265736f75726365223a372c22736f6674223a32303030307d2c7b227265736f75726365223a332c22736f6674223a383338383630387d2c7b227265736f75726365223a342c22736f6674223a307d5d7d
0	de1474a9b6840df742279c5afbdaf60a2d7e1c387e46543d487cb38a10f6fac3	1798750072698	\\x7b2261726773223a5b227368222c222d63222c22657869742037225d2c22756d61736b223a31382c226c696d697473223a5b7b227265736f75726365223a372c22736f6674223a32303030307d2c7b227265736f75726365223a332c22736f6674223a383338383630387d2c7b227265736f75726365223a342c22736f6674223a307d5d7d
0	0488dad5206e202acee9d5cfa3fdf726b889f2251e4c440755c7703916554dc0	1798750072752	\\x7b2261726773223a5b227368222c222d63222c2274657374202454455353454c5f41525241595f494e44455820213d2032225d2c22756d61736b223a31382c226c696d697473223a5b7b227265736f75726365223a372c22736f6674223a32303030307d2c7b227265736f75726365223a332c22736f6674223a383338383630387d2c7b227265736f75726365223a342c22736f6674223a307d5d7d
0	e6c7ed15f13d287a656d9cc08ede3c99533820f727317524a1f15ca0bf072e99	1798750072788	\\x7b2261726773223a5b227368222c222d63222c2274727565225d2c22756d61736b223a31382c226c696d697473223a5b7b227265736f75726365223a372c22736f6674223a32303030307d2c7b227265736f75726365223a332c22736f6674223a383338383630387d2c7b227265736f75726365223a342c22736f6674223a307d5d7d
0	bee5a041cb71866f191c5637c68307be79906dfebd1f9ccca548ef144f025e95	1798750072821	\\x7b2261726773223a5b227368222c222d63222c226563686f202450504944205c753030336573757065727669736f723b207768696c65205b2021202d6520656e64205d205c75303032365c7530303236205b202d64205c5c5c22245057445c5c5c22205d3b20646f20736c65657020302e30323b20646f6e653b20657869742039225d2c22756d61736b223a31382c226c696d697473223a5b7b227265736f75726365223a372c22736f6674223a32303030307d2c7b227265736f75726365223a332c22736f6674223a383338383630387d2c7b227265736f75726365223a342c22736f6674223a307d5d7d
0	9ad1ebf6dcfdf539a298b7f459275a8d8d01387bb08c3f851ba2ff2410734675	1798750072835	\\x7b2261726773223a5b226a6f622e7368222c22617267756d656e74225d2c22756d61736b223a31382c226c696d697473223a5b7b227265736f75726365223a372c22736f6674223a32303030307d2c7b227265736f75726365223a332c22736f6674223a383338383630387d2c7b227265736f75726365223a342c22736f6674223a307d5d7d
0	53a64613170e724d933a5eab6f29e0dcb4a8f344f42cca934b19157f863bb090	1798750072835	\\x504154483d2f746d702f74657373656c2d62696e333131383936373136313a2f7573722f62696e3a2f62696e0054455353454c5f4449523d2f746d702f74657373656c2d74657374313038323931333132342f7400534c55524d5f5355424d49545f4449523d2f746d702f74657373656c2d74657374313038323931333132342f776f726b00534c55524d5f5355424d49545f484f53543d766d004b4550543d7661726961626c6500
0	08411cdc3ead91f64892655d13bd8149be46bea3cdc605f3e912c0676f127eff	1798750072835	\\x23212f62696e2f73680a23534241544348202d2d677265733d6770753a31202d2d63686469723d2f0a746573742022243120244b45505422203d2027617267756d656e74207661726961626c65270a
0	369663fcefe60d9ecfe062e7d9154109701562971d757c0eeef7b8703ed94775	1798750072845	\\x7b2261726773223a5b226e6578742e7368225d2c22756d61736b223a31382c226c696d697473223a5b7b227265736f75726365223a372c22736f6674223a32303030307d2c7b227265736f75726365223a332c22736f6674223a383338383630387d2c7b227265736f75726365223a342c22736f6674223a307d5d7d
0	0abc7bec7b33d77233359c19f9356e0180e429d624d1ea0dac211371cd2e0bb0	1798750072845	\\x504154483d2f746d702f74657373656c2d62696e333131383936373136313a2f7573722f62696e3a2f62696e0054455353454c5f4449523d2f746d702f74657373656c2d74657374313038323931333132342f7400534c55524d5f5355424d49545f4449523d2f746d702f74657373656c2d74657374313038323931333132342f776f726b00534c55524d5f5355424d49545f484f53543d766d00
0	1dbe6a3f955f5ae5b0834ba23919abe922a1428848ef845ecfa1d68e456d40d1	1798750072845	\\x23212f62696e2f73680a23534241544348202d2d63686469723d2f0a
0	ca1df8d44175b38f163d1d04a4ec3ea55b2b22399e6dd7b2de34b12b6926441f	1798750072856	\\x7b2261726773223a5b227368222c222d63222c2274657374207b6c727d203d20302e7b696e6465787d225d2c22756d61736b223a31382c226c696d697473223a5b7b227265736f75726365223a372c22736f6674223a32303030307d2c7b227265736f75726365223a332c22736f6674223a383338383630387d2c7b227265736f75726365223a342c22736f6674223a307d5d7d
0	a986f838d2f0e596bf98d2f8cd34295c972caca9656a17dde4b49bc24ef2a860	1798750072856	\\x1f8b08000000000004ff000d00f2ff6c7220320a302e310a302e320a010000ffff319e7c7c0d000000
\.


--
-- Data for Name: changes; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.changes (id, at, uid, record) FROM stdin;
1	1798750072876	0	{"id":1,"at":"2026-12-31T20:47:52.876973719Z","by":{"uid":0,"gid":0,"name":"root"},"text":"set priority.age from 6000 to 1234","from":{"priority.age":""},"to":{"priority.age":"1234"}}
\.


--
-- Data for Name: controller; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.controller (epoch) FROM stdin;
1798750063409
\.


--
-- Data for Name: cpu_history; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.cpu_history (bucket, job, array_index, attempt, node, began, ended, seconds) FROM stdin;
1798747200000	1	-1	1	n	1798750066459	1798750066608	0.029073
1798747200000	2	-1	1	n	1798750069459	1798750069645	0.012267
1798747200000	3	-1	1	m	1798750072514	1798750072686	0.012972
1798747200000	4	-1	1	n	1798750072713	1798750072714	0.003968
1798747200000	4	-1	2	n	1798750072733	1798750072734	0.003441
1798747200000	5	1	1	m	1798750072764	1798750072765	0.005635
1798747200000	5	2	1	m	1798750072768	1798750072769	0.003707
1798747200000	5	3	1	m	1798750072777	1798750072778	0.003355
1798747200000	6	-1	1	m	1798750072806	1798750072807	0.003424
1798747200000	6	-1	1	n	1798750072810	1798750072811	0
\.


--
-- Data for Name: ended_jobs; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.ended_jobs (number, uid, ended, name, account, folder, nodes, command) FROM stdin;
1	0	1798750066	sh	lab	/tmp/tessel-test1082913124/work	,n,	ef0d1a37c732
2	0	1798750069	sh	studio	/tmp/tessel-test1082913124/work	,n,	fa41dace851e
3	0	1798750072	sh	lab	/tmp/tessel-test1082913124/work	,m,	fa41dace851e
4	0	1798750072	sh	lab	/tmp/tessel-test1082913124/work	,n,	de1474a9b684
5	0	1798750072	sh	lab	/tmp/tessel-test1082913124/work	*	0488dad5206e
6	0	1798750072	sh	lab	/tmp/tessel-test1082913124/work	,m,n,	e6c7ed15f13d
\.


--
-- Data for Name: events; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.events (sequence, at, job, record) FROM stdin;
1	1798750063464	\N	{"at":"2026-12-31T20:47:43.464254944Z","kind":"node_up","node":"n","text":"2 GPUs, hard fence"}
2	1798750063517	\N	{"at":"2026-12-31T20:47:43.51795299Z","kind":"node_up","node":"m","text":"1 GPU, hard fence"}
3	1798750063535	1	{"at":"2026-12-31T20:47:43.535107505Z","kind":"submitted","job":"1","by":{"uid":0,"gid":0,"name":"root"},"text":"sh","submission":{"owner":{"uid":0,"gid":0,"name":"root"},"key":"myc1cfqjPZTVQZLJSROJGBAFR2TT","request":{"name":"sh","queue":"devel","account":"lab","nodes":1,"gpus":3212537328000,"licenses":[{"name":"nuke","count":1}],"time":7200000000000,"models":["T4"],"grace":30000000000},"files":{"folder":"/tmp/tessel-test1082913124/work","stdout":"/dev/null"},"program":["ef0d1a37c732449d6b8d9b30a16a3a7c9c5a4c54ec0f3f711824afcbf633c113","e5703e3a47d2da21d1ee6df2529f68393bfafd14872750901d2fd5d6b9762600","e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"],"digest":"ff647d52b4994266"}}
4	1798750063539	1	{"at":"2026-12-31T20:47:43.539453441Z","kind":"assigned","job":"1","node":"n","text":"n:0","parts":[{"node":"n","cpus":4000,"memory":17179869184,"devices":[{"kind":"gpu","gpu":"GPU-35f20e23-4d80-5607-922b-8147f82fbad8","index":0,"model":"T4","share":3212537328000,"memory":16106127360,"limit":"hard"}]}]}
5	1798750063556	1	{"at":"2026-12-31T20:47:43.556022857Z","kind":"started","job":"1","node":"n","port":21306}
6	1798750066607	1	{"at":"2026-12-31T20:47:46.607129729Z","kind":"ended","job":"1","node":"n","text":"exited with status 0","reason":{"code":"exit","text":"exited with status 0"},"code":0}
7	1798750066623	2	{"at":"2026-12-31T20:47:46.623066127Z","kind":"submitted","job":"2","by":{"uid":0,"gid":0,"name":"root"},"text":"sh","submission":{"owner":{"uid":0,"gid":0,"name":"root"},"key":"myc1ci4eIJA3ECVL6W2K3EWITKEI","request":{"name":"sh","queue":"default","routed":true,"account":"studio","nodes":1,"gpus":803134332000,"models":["T4"],"grace":30000000000},"files":{"folder":"/tmp/tessel-test1082913124/work","stdout":"/dev/null"},"program":["fa41dace851e706dcf7b01bb235f63f6a988afc5ca78bae13bf8d85349f87e7d","e5703e3a47d2da21d1ee6df2529f68393bfafd14872750901d2fd5d6b9762600","e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"],"digest":"1dc794017867103b"}}
8	1798750066624	2	{"at":"2026-12-31T20:47:46.624198332Z","kind":"assigned","job":"2","node":"n","text":"n:0","parts":[{"node":"n","cpus":1000,"memory":4294967296,"devices":[{"kind":"shard","gpu":"GPU-35f20e23-4d80-5607-922b-8147f82fbad8","index":0,"model":"T4","share":803134332000,"memory":4026531840,"limit":"watched"}]}]}
9	1798750066629	2	{"at":"2026-12-31T20:47:46.629076106Z","kind":"started","job":"2","node":"n","port":10721}
10	1798750069644	2	{"at":"2026-12-31T20:47:49.644162667Z","kind":"ended","job":"2","node":"n","text":"exited with status 0","reason":{"code":"exit","text":"exited with status 0"},"code":0}
11	1798750069657	3	{"at":"2026-12-31T20:47:49.657598012Z","kind":"submitted","job":"3","by":{"uid":0,"gid":0,"name":"root"},"text":"sh","submission":{"owner":{"uid":0,"gid":0,"name":"root"},"key":"myc1ckgoMJFPB752FWUBAFEV7TWH","request":{"name":"sh","queue":"default","routed":true,"account":"lab","nodes":1,"mig":"1g.10gb","grace":30000000000},"files":{"folder":"/tmp/tessel-test1082913124/work","stdout":"/dev/null"},"program":["fa41dace851e706dcf7b01bb235f63f6a988afc5ca78bae13bf8d85349f87e7d","e5703e3a47d2da21d1ee6df2529f68393bfafd14872750901d2fd5d6b9762600","e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"],"digest":"0364215877fb695c"}}
12	1798750069659	3	{"at":"2026-12-31T20:47:49.659242498Z","kind":"assigned","job":"3","node":"m","text":"m:0/1g.10gb","parts":[{"node":"m","cpus":571,"memory":2454267026,"devices":[{"kind":"mig","gpu":"GPU-d86a5970-cb9c-56f7-80a4-b8653469ddf4","index":0,"model":"H100","share":458933904000,"memory":10468982784,"limit":"hard","profile":"1g.10gb","positions":64}]}]}
13	1798750069673	3	{"at":"2026-12-31T20:47:49.673372296Z","kind":"started","job":"3","node":"m","grant":{"instance":"MIG-5f9a87ea-b06b-43b6-a93e-624982a43265"},"port":27636}
14	1798750072685	3	{"at":"2026-12-31T20:47:52.685998229Z","kind":"ended","job":"3","node":"m","text":"exited with status 0","reason":{"code":"exit","text":"exited with status 0"},"code":0}
15	1798750072698	4	{"at":"2026-12-31T20:47:52.698758717Z","kind":"submitted","job":"4","by":{"uid":0,"gid":0,"name":"root"},"text":"sh","submission":{"owner":{"uid":0,"gid":0,"name":"root"},"key":"myc1cmt5ZG5KWKWBIKNDUNLT5777","request":{"name":"sh","queue":"default","routed":true,"account":"lab","nodes":1,"gpus":3212537328000,"models":["T4"],"grace":30000000000,"retries":1},"files":{"folder":"/tmp/tessel-test1082913124/work","stdout":"/dev/null"},"program":["de1474a9b6840df742279c5afbdaf60a2d7e1c387e46543d487cb38a10f6fac3","e5703e3a47d2da21d1ee6df2529f68393bfafd14872750901d2fd5d6b9762600","e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"],"digest":"0e4dd4518829bf6b"}}
16	1798750072699	4	{"at":"2026-12-31T20:47:52.699922001Z","kind":"assigned","job":"4","node":"n","text":"n:0","parts":[{"node":"n","cpus":4000,"memory":17179869184,"devices":[{"kind":"gpu","gpu":"GPU-35f20e23-4d80-5607-922b-8147f82fbad8","index":0,"model":"T4","share":3212537328000,"memory":16106127360,"limit":"hard"}]}]}
17	1798750072708	4	{"at":"2026-12-31T20:47:52.708387859Z","kind":"started","job":"4","node":"n","port":12659}
18	1798750072713	4	{"at":"2026-12-31T20:47:52.713557861Z","kind":"requeued","job":"4","node":"n","text":"exited with status 7; retry 1 of 1","reason":{"code":"exit","text":"exited with status 7"},"code":7,"retry":true}
19	1798750072724	4	{"at":"2026-12-31T20:47:52.724271859Z","kind":"assigned","job":"4","node":"n","text":"n:0","parts":[{"node":"n","cpus":4000,"memory":17179869184,"devices":[{"kind":"gpu","gpu":"GPU-35f20e23-4d80-5607-922b-8147f82fbad8","index":0,"model":"T4","share":3212537328000,"memory":16106127360,"limit":"hard"}]}]}
20	1798750072729	4	{"at":"2026-12-31T20:47:52.729685038Z","kind":"started","job":"4","node":"n","port":32031}
21	1798750072733	4	{"at":"2026-12-31T20:47:52.733328966Z","kind":"ended","job":"4","node":"n","text":"exited with status 7","reason":{"code":"exit","text":"exited with status 7"},"code":7}
22	1798750072752	5	{"at":"2026-12-31T20:47:52.752633246Z","kind":"submitted","job":"5","by":{"uid":0,"gid":0,"name":"root"},"text":"sh","submission":{"owner":{"uid":0,"gid":0,"name":"root"},"key":"myc1cmun2RIZJEJZHWZKL5YWWVAL","request":{"name":"sh","queue":"default","routed":true,"account":"lab","nodes":1,"grace":30000000000,"array":{"ranges":[{"first":1,"last":3,"step":1}],"throttle":2}},"files":{"folder":"/tmp/tessel-test1082913124/work","stdout":"/dev/null"},"program":["0488dad5206e202acee9d5cfa3fdf726b889f2251e4c440755c7703916554dc0","e5703e3a47d2da21d1ee6df2529f68393bfafd14872750901d2fd5d6b9762600","e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"],"digest":"aef2817e96a8878b"}}
23	1798750072753	5	{"at":"2026-12-31T20:47:52.753762946Z","kind":"assigned","job":"5[1]","node":"m","text":"m","parts":[{"node":"m","cpus":1000,"memory":0}]}
24	1798750072753	5	{"at":"2026-12-31T20:47:52.753762946Z","kind":"assigned","job":"5[2]","node":"m","text":"m","parts":[{"node":"m","cpus":1000,"memory":0}]}
25	1798750072756	5	{"at":"2026-12-31T20:47:52.756962691Z","kind":"started","job":"5[1]","node":"m","port":64876}
26	1798750072764	5	{"at":"2026-12-31T20:47:52.764867666Z","kind":"ended","job":"5[1]","node":"m","text":"exited with status 0","reason":{"code":"exit","text":"exited with status 0"},"code":0}
27	1798750072760	5	{"at":"2026-12-31T20:47:52.760289624Z","kind":"started","job":"5[2]","node":"m","port":27399}
28	1798750072769	5	{"at":"2026-12-31T20:47:52.769458271Z","kind":"assigned","job":"5[3]","node":"m","text":"m","parts":[{"node":"m","cpus":1000,"memory":0}]}
29	1798750072768	5	{"at":"2026-12-31T20:47:52.768790568Z","kind":"ended","job":"5[2]","node":"m","text":"exited with status 1","reason":{"code":"exit","text":"exited with status 1"},"code":1}
30	1798750072774	5	{"at":"2026-12-31T20:47:52.774202735Z","kind":"started","job":"5[3]","node":"m","port":18313}
31	1798750072777	5	{"at":"2026-12-31T20:47:52.777802772Z","kind":"ended","job":"5[3]","node":"m","text":"exited with status 0","reason":{"code":"exit","text":"exited with status 0"},"code":0}
32	1798750072777	5	{"at":"2026-12-31T20:47:52.777802772Z","kind":"ended","job":"5","text":"2 succeeded, 1 failed","reason":{"code":"exit","text":"2 succeeded, 1 failed"}}
33	1798750072788	6	{"at":"2026-12-31T20:47:52.788647444Z","kind":"submitted","job":"6","by":{"uid":0,"gid":0,"name":"root"},"text":"sh","submission":{"owner":{"uid":0,"gid":0,"name":"root"},"key":"myc1cmvnTUR2MSA72AA5G77XEKZP","request":{"name":"sh","queue":"default","routed":true,"account":"lab","nodes":2,"grace":30000000000},"files":{"folder":"/tmp/tessel-test1082913124/work","stdout":"/dev/null"},"program":["e6c7ed15f13d287a656d9cc08ede3c99533820f727317524a1f15ca0bf072e99","e5703e3a47d2da21d1ee6df2529f68393bfafd14872750901d2fd5d6b9762600","e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"],"digest":"dbacad7d807a9482"}}
34	1798750072789	6	{"at":"2026-12-31T20:47:52.789993811Z","kind":"assigned","job":"6","node":"m","text":"m and n","parts":[{"node":"m","cpus":1000,"memory":0},{"node":"n","cpus":1000,"memory":0}]}
35	1798750072801	6	{"at":"2026-12-31T20:47:52.801008793Z","kind":"ready","job":"6","text":"on all 2 nodes","grants":[{},{}],"rendezvous":{"address":"127.0.0.1","port":17844}}
36	1798750072802	6	{"at":"2026-12-31T20:47:52.802763717Z","kind":"started","job":"6","node":"m","port":17844}
37	1798750072806	6	{"at":"2026-12-31T20:47:52.806974199Z","kind":"part_ended","job":"6","node":"m","text":"on node m","reason":{"code":"exit","text":"exited with status 0"},"code":0}
38	1798750072808	6	{"at":"2026-12-31T20:47:52.808336886Z","kind":"stopping","job":"6","node":"m","text":"exited with status 0","reason":{"code":"exit","text":"exited with status 0"}}
39	1798750072810	6	{"at":"2026-12-31T20:47:52.810382906Z","kind":"part_ended","job":"6","node":"n","text":"on node n","reason":{"code":"exit","text":"exited with status 0"}}
40	1798750072810	6	{"at":"2026-12-31T20:47:52.810382906Z","kind":"ended","job":"6","text":"exited with status 0","reason":{"code":"exit","text":"exited with status 0"},"code":0}
41	1798750072821	7	{"at":"2026-12-31T20:47:52.821115068Z","kind":"submitted","job":"7","by":{"uid":0,"gid":0,"name":"root"},"text":"sh","submission":{"owner":{"uid":0,"gid":0,"name":"root"},"key":"myc1cmwkQ4AJ6P24GSQ6Q23SOVQA","request":{"name":"sh","queue":"default","routed":true,"account":"lab","nodes":1,"gpus":3212537328000,"models":["T4"],"grace":30000000000},"files":{"folder":"/tmp/tessel-test1082913124/work","stdout":"/dev/null"},"program":["bee5a041cb71866f191c5637c68307be79906dfebd1f9ccca548ef144f025e95","e5703e3a47d2da21d1ee6df2529f68393bfafd14872750901d2fd5d6b9762600","e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"],"digest":"a023d1043ff3aba8"}}
42	1798750072822	7	{"at":"2026-12-31T20:47:52.82247509Z","kind":"assigned","job":"7","node":"n","text":"n:0","parts":[{"node":"n","cpus":4000,"memory":17179869184,"devices":[{"kind":"gpu","gpu":"GPU-35f20e23-4d80-5607-922b-8147f82fbad8","index":0,"model":"T4","share":3212537328000,"memory":16106127360,"limit":"hard"}]}]}
43	1798750072827	7	{"at":"2026-12-31T20:47:52.827043223Z","kind":"started","job":"7","node":"n","port":62111}
44	1798750072835	8	{"at":"2026-12-31T20:47:52.835531243Z","kind":"submitted","job":"8","by":{"uid":0,"gid":0,"name":"root"},"text":"job.sh","submission":{"owner":{"uid":0,"gid":0,"name":"root"},"key":"myc1cmwxOAW7Z2ML6CGJMVF2HX4O","request":{"name":"job.sh","queue":"default","routed":true,"account":"lab","nodes":1,"gpus":3212537328000,"grace":30000000000,"origin":{"dialects":["slurm"]}},"files":{"folder":"/","stdout":"/dev/null","source":"/tmp/tessel-test1082913124/work/job.sh","source_hash":"08411cdc3ead91f64892655d13bd8149be46bea3cdc605f3e912c0676f127eff"},"program":["9ad1ebf6dcfdf539a298b7f459275a8d8d01387bb08c3f851ba2ff2410734675","53a64613170e724d933a5eab6f29e0dcb4a8f344f42cca934b19157f863bb090","08411cdc3ead91f64892655d13bd8149be46bea3cdc605f3e912c0676f127eff"],"digest":"269e559c24912f32"}}
45	1798750072835	8	{"at":"2026-12-31T20:47:52.835531243Z","kind":"held","job":"8","by":{"uid":0,"gid":0,"name":"root"}}
46	1798750072845	9	{"at":"2026-12-31T20:47:52.845305887Z","kind":"submitted","job":"9","by":{"uid":0,"gid":0,"name":"root"},"text":"next.sh","submission":{"owner":{"uid":0,"gid":0,"name":"root"},"key":"myc1cmx8PKXVSIS6VZKPGGPSB7IC","request":{"name":"next.sh","queue":"default","routed":true,"account":"lab","nodes":1,"grace":30000000000,"after":[{"job":"8","on":"success"}],"origin":{"dialects":["slurm"]}},"files":{"folder":"/","stdout":"/dev/null","source":"/tmp/tessel-test1082913124/work/next.sh","source_hash":"1dbe6a3f955f5ae5b0834ba23919abe922a1428848ef845ecfa1d68e456d40d1"},"program":["369663fcefe60d9ecfe062e7d9154109701562971d757c0eeef7b8703ed94775","0abc7bec7b33d77233359c19f9356e0180e429d624d1ea0dac211371cd2e0bb0","1dbe6a3f955f5ae5b0834ba23919abe922a1428848ef845ecfa1d68e456d40d1"],"digest":"9e203b7c12549184"},"awaits":[{"job":"8","on":"success"}]}
47	1798750072856	10	{"at":"2026-12-31T20:47:52.856336048Z","kind":"submitted","job":"10","by":{"uid":0,"gid":0,"name":"root"},"text":"sh","submission":{"owner":{"uid":0,"gid":0,"name":"root"},"key":"myc1cmxi4TKRCKXNVYODSQWY2K24","request":{"name":"sh","queue":"default","routed":true,"account":"lab","nodes":1,"gpus":6425074656000,"sizes":[{"gpus":6425074656000},{"gpus":3212537328000}],"licenses":[{"name":"nuke","count":1}],"time":3600000000000,"grace":30000000000,"timeout_requeues":20,"array":{"ranges":[{"first":1,"last":2,"step":1}]}},"files":{"folder":"/","stdout":"/dev/null"},"program":["ca1df8d44175b38f163d1d04a4ec3ea55b2b22399e6dd7b2de34b12b6926441f","e5703e3a47d2da21d1ee6df2529f68393bfafd14872750901d2fd5d6b9762600","e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"],"sweep":"a986f838d2f0e596bf98d2f8cd34295c972caca9656a17dde4b49bc24ef2a860","digest":"3d966379e1e52285"}}
48	1798750072856	10	{"at":"2026-12-31T20:47:52.856336048Z","kind":"held","job":"10","by":{"uid":0,"gid":0,"name":"root"}}
49	1798750072866	\N	{"at":"2026-12-31T20:47:52.866094492Z","kind":"drained","node":"n","by":{"uid":0,"gid":0,"name":"root"},"text":"n:1: a noisy fan"}
50	1798750072876	\N	{"at":"2026-12-31T20:47:52.876973719Z","kind":"tuned","by":{"uid":0,"gid":0,"name":"root"},"text":"change 1 set priority.age from 6000 to 1234"}
51	1798750072885	\N	{"at":"2026-12-31T20:47:52.885291389Z","kind":"reserved","by":{"uid":0,"gid":0,"name":"root"},"text":"reservation 1, for account lab, lasts 1h"}
52	1798750072904	\N	{"at":"2026-12-31T20:47:52.904343515Z","kind":"node_silent","node":"m","text":"its jobs keep what they hold"}
53	1798750072909	\N	{"at":"2026-12-31T20:47:52.909287874Z","kind":"node_silent","node":"n","text":"its jobs keep what they hold"}
\.


--
-- Data for Name: history; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.history (bucket, gpu, job, array_index, attempt, began, ended, sm_busy, sm_known, busy, sampled, energy, peak, metered) FROM stdin;
1798750020000	GPU-35f20e23-4d80-5607-922b-8147f82fbad8	0	-1	0	1798750063448	1798750072734	2460417349	9285678966	0	0	267.79699999999997	1073741824	9.286
1798750020000	GPU-35f20e23-4d80-5607-922b-8147f82fbad8	1	-1	1	1798750063548	1798750066608	1449747608	3059746556	1.4497476085	3.0597465560000003	124.031	1073741824	3.06
1798750020000	GPU-35f20e23-4d80-5607-922b-8147f82fbad8	2	-1	1	1798750066626	1798750069645	1010669741	3019121333	1.0106697415	0.75478033325	24.7175	1073741824	3.019
1798750020000	GPU-35f20e23-4d80-5607-922b-8147f82fbad8	4	-1	1	1798750072705	1798750072714	0	9080432	0	0.009080432	0.126	0	0.009
1798750020000	GPU-35f20e23-4d80-5607-922b-8147f82fbad8	4	-1	2	1798750072728	1798750072734	0	6341852	0	0.006341852	0.088	0	0.006
1798750020000	GPU-d86a5970-cb9c-56f7-80a4-b8653469ddf4	0	-1	0	1798750063499	1798750072687	0	0	0	0	1399.803	1073741824	9.188
1798750020000	GPU-d86a5970-cb9c-56f7-80a4-b8653469ddf4	3	-1	1	1798750069662	1798750072687	499892114	1186676335	0.07141315914285713	0.16952519071428568	76.70742857142855	1073741824	3.025
\.


--
-- Data for Name: holds; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.holds (job, array_index, attempt, gpu, began, ended, long, share, kind, "user", account, queue) FROM stdin;
1	-1	1	GPU-35f20e23-4d80-5607-922b-8147f82fbad8	1798750063539	1798750066607	f	1	gpu	root	lab	devel
2	-1	1	GPU-35f20e23-4d80-5607-922b-8147f82fbad8	1798750066624	1798750069644	f	0.25	shard	root	studio	default
3	-1	1	GPU-d86a5970-cb9c-56f7-80a4-b8653469ddf4	1798750069659	1798750072685	f	0.14285714285714285	mig	root	lab	default
4	-1	1	GPU-35f20e23-4d80-5607-922b-8147f82fbad8	1798750072699	1798750072713	f	1	gpu	root	lab	default
4	-1	2	GPU-35f20e23-4d80-5607-922b-8147f82fbad8	1798750072724	1798750072733	f	1	gpu	root	lab	default
7	-1	1	GPU-35f20e23-4d80-5607-922b-8147f82fbad8	1798750072822	4611686018427387904	t	1	gpu	root	lab	default
\.


--
-- Data for Name: host_holds; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.host_holds (job, array_index, attempt, node, began, ended, long, cpus, licenses, "user", account, queue) FROM stdin;
1	-1	1	n	1798750063539	1798750066607	f	4	nuke	root	lab	devel
2	-1	1	n	1798750066624	1798750069644	f	1		root	studio	default
3	-1	1	m	1798750069659	1798750072685	f	0.571		root	lab	default
4	-1	1	n	1798750072699	1798750072713	f	4		root	lab	default
4	-1	2	n	1798750072724	1798750072733	f	4		root	lab	default
5	1	1	m	1798750072753	1798750072764	f	1		root	lab	default
5	2	1	m	1798750072753	1798750072768	f	1		root	lab	default
5	3	1	m	1798750072769	1798750072777	f	1		root	lab	default
6	-1	1	m	1798750072789	1798750072806	f	1		root	lab	default
6	-1	1	n	1798750072789	1798750072810	f	1		root	lab	default
7	-1	1	n	1798750072822	4611686018427387904	t	4		root	lab	default
\.


--
-- Data for Name: job_ends; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.job_ends (long, ended, number, array_index, submitted, uid) FROM stdin;
f	1798750066	1	-1	1798750063	0
f	1798750069	2	-1	1798750066	0
f	1798750072	3	-1	1798750069	0
f	1798750072	4	-1	1798750072	0
f	1798750072	5	-1	1798750072	0
f	1798750072	5	1	1798750072	0
f	1798750072	5	2	1798750072	0
f	1798750072	5	3	1798750072	0
f	1798750072	6	-1	1798750072	0
\.


--
-- Data for Name: jobs; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.jobs (number, array_index, uid, request_key, live, record) FROM stdin;
1	-1	0	myc1cfqjPZTVQZLJSROJGBAFR2TT	f	{"id":"1","owner":{"uid":0,"gid":0,"name":"root"},"key":"myc1cfqjPZTVQZLJSROJGBAFR2TT","request":{"name":"sh","queue":"devel","account":"lab","nodes":1,"gpus":3212537328000,"licenses":[{"name":"nuke","count":1}],"time":7200000000000,"models":["T4"],"grace":30000000000},"files":{"folder":"/tmp/tessel-test1082913124/work","stdout":"/dev/null"},"program":["ef0d1a37c732449d6b8d9b30a16a3a7c9c5a4c54ec0f3f711824afcbf633c113","e5703e3a47d2da21d1ee6df2529f68393bfafd14872750901d2fd5d6b9762600","e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"],"digest":"ff647d52b4994266","state":"succeeded","reason":{"code":"exit","text":"exited with status 0"},"submitted_at":"2026-12-31T20:47:43.535107505Z","ended_at":"2026-12-31T20:47:46.607129729Z","attempts":[{"number":1,"parts":[{"node":"n","cpus":4000,"memory":17179869184,"devices":[{"kind":"gpu","gpu":"GPU-35f20e23-4d80-5607-922b-8147f82fbad8","index":0,"model":"T4","share":3212537328000,"memory":16106127360,"limit":"hard"}]}],"assigned_at":"2026-12-31T20:47:43.539453441Z","started_at":"2026-12-31T20:47:43.556022857Z","exit":{"at":"2026-12-31T20:47:46.607129729Z","code":0,"reason":{"code":"exit","text":"exited with status 0"}},"port":21306}]}
2	-1	0	myc1ci4eIJA3ECVL6W2K3EWITKEI	f	{"id":"2","owner":{"uid":0,"gid":0,"name":"root"},"key":"myc1ci4eIJA3ECVL6W2K3EWITKEI","request":{"name":"sh","queue":"default","routed":true,"account":"studio","nodes":1,"gpus":803134332000,"models":["T4"],"grace":30000000000},"files":{"folder":"/tmp/tessel-test1082913124/work","stdout":"/dev/null"},"program":["fa41dace851e706dcf7b01bb235f63f6a988afc5ca78bae13bf8d85349f87e7d","e5703e3a47d2da21d1ee6df2529f68393bfafd14872750901d2fd5d6b9762600","e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"],"digest":"1dc794017867103b","state":"succeeded","reason":{"code":"exit","text":"exited with status 0"},"submitted_at":"2026-12-31T20:47:46.623066127Z","ended_at":"2026-12-31T20:47:49.644162667Z","attempts":[{"number":1,"parts":[{"node":"n","cpus":1000,"memory":4294967296,"devices":[{"kind":"shard","gpu":"GPU-35f20e23-4d80-5607-922b-8147f82fbad8","index":0,"model":"T4","share":803134332000,"memory":4026531840,"limit":"watched"}]}],"assigned_at":"2026-12-31T20:47:46.624198332Z","started_at":"2026-12-31T20:47:46.629076106Z","exit":{"at":"2026-12-31T20:47:49.644162667Z","code":0,"reason":{"code":"exit","text":"exited with status 0"}},"port":10721}]}
3	-1	0	myc1ckgoMJFPB752FWUBAFEV7TWH	f	{"id":"3","owner":{"uid":0,"gid":0,"name":"root"},"key":"myc1ckgoMJFPB752FWUBAFEV7TWH","request":{"name":"sh","queue":"default","routed":true,"account":"lab","nodes":1,"mig":"1g.10gb","grace":30000000000},"files":{"folder":"/tmp/tessel-test1082913124/work","stdout":"/dev/null"},"program":["fa41dace851e706dcf7b01bb235f63f6a988afc5ca78bae13bf8d85349f87e7d","e5703e3a47d2da21d1ee6df2529f68393bfafd14872750901d2fd5d6b9762600","e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"],"digest":"0364215877fb695c","state":"succeeded","reason":{"code":"exit","text":"exited with status 0"},"submitted_at":"2026-12-31T20:47:49.657598012Z","ended_at":"2026-12-31T20:47:52.685998229Z","attempts":[{"number":1,"parts":[{"node":"m","cpus":571,"memory":2454267026,"devices":[{"kind":"mig","gpu":"GPU-d86a5970-cb9c-56f7-80a4-b8653469ddf4","index":0,"model":"H100","share":458933904000,"memory":10468982784,"limit":"hard","profile":"1g.10gb","positions":64,"instance":"MIG-5f9a87ea-b06b-43b6-a93e-624982a43265"}]}],"assigned_at":"2026-12-31T20:47:49.659242498Z","started_at":"2026-12-31T20:47:49.673372296Z","exit":{"at":"2026-12-31T20:47:52.685998229Z","code":0,"reason":{"code":"exit","text":"exited with status 0"}},"port":27636}]}
4	-1	0	myc1cmt5ZG5KWKWBIKNDUNLT5777	f	{"id":"4","owner":{"uid":0,"gid":0,"name":"root"},"key":"myc1cmt5ZG5KWKWBIKNDUNLT5777","request":{"name":"sh","queue":"default","routed":true,"account":"lab","nodes":1,"gpus":3212537328000,"models":["T4"],"grace":30000000000,"retries":1},"files":{"folder":"/tmp/tessel-test1082913124/work","stdout":"/dev/null"},"program":["de1474a9b6840df742279c5afbdaf60a2d7e1c387e46543d487cb38a10f6fac3","e5703e3a47d2da21d1ee6df2529f68393bfafd14872750901d2fd5d6b9762600","e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"],"digest":"0e4dd4518829bf6b","state":"failed","reason":{"code":"exit","text":"exited with status 7"},"submitted_at":"2026-12-31T20:47:52.698758717Z","ended_at":"2026-12-31T20:47:52.733328966Z","attempts":[{"number":1,"parts":[{"node":"n","cpus":4000,"memory":17179869184,"devices":[{"kind":"gpu","gpu":"GPU-35f20e23-4d80-5607-922b-8147f82fbad8","index":0,"model":"T4","share":3212537328000,"memory":16106127360,"limit":"hard"}]}],"assigned_at":"2026-12-31T20:47:52.699922001Z","started_at":"2026-12-31T20:47:52.708387859Z","exit":{"at":"2026-12-31T20:47:52.713557861Z","code":7,"reason":{"code":"exit","text":"exited with status 7"}},"port":12659},{"number":2,"parts":[{"node":"n","cpus":4000,"memory":17179869184,"devices":[{"kind":"gpu","gpu":"GPU-35f20e23-4d80-5607-922b-8147f82fbad8","index":0,"model":"T4","share":3212537328000,"memory":16106127360,"limit":"hard"}]}],"assigned_at":"2026-12-31T20:47:52.724271859Z","started_at":"2026-12-31T20:47:52.729685038Z","exit":{"at":"2026-12-31T20:47:52.733328966Z","code":7,"reason":{"code":"exit","text":"exited with status 7"}},"port":32031}],"retried":1}
5	-1	0	myc1cmun2RIZJEJZHWZKL5YWWVAL	f	{"id":"5","owner":{"uid":0,"gid":0,"name":"root"},"key":"myc1cmun2RIZJEJZHWZKL5YWWVAL","request":{"name":"sh","queue":"default","routed":true,"account":"lab","nodes":1,"grace":30000000000,"array":{"ranges":[{"first":1,"last":3,"step":1}],"throttle":2}},"files":{"folder":"/tmp/tessel-test1082913124/work","stdout":"/dev/null"},"program":["0488dad5206e202acee9d5cfa3fdf726b889f2251e4c440755c7703916554dc0","e5703e3a47d2da21d1ee6df2529f68393bfafd14872750901d2fd5d6b9762600","e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"],"digest":"aef2817e96a8878b","state":"failed","reason":{"code":"exit","text":"2 succeeded, 1 failed"},"submitted_at":"2026-12-31T20:47:52.752633246Z","ended_at":"2026-12-31T20:47:52.777802772Z","members":{"succeeded":2,"failed":1,"started_at":"2026-12-31T20:47:52.756962691Z","assigned_at":"2026-12-31T20:47:52.769458271Z"}}
5	1	0	\N	f	{"id":"5[1]","owner":{"uid":0,"gid":0,"name":"root"},"request":{"name":"sh","queue":"default","routed":true,"account":"lab","nodes":1,"grace":30000000000},"files":{"folder":"/tmp/tessel-test1082913124/work","stdout":"/dev/null"},"program":["0488dad5206e202acee9d5cfa3fdf726b889f2251e4c440755c7703916554dc0","e5703e3a47d2da21d1ee6df2529f68393bfafd14872750901d2fd5d6b9762600","e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"],"state":"succeeded","reason":{"code":"exit","text":"exited with status 0"},"submitted_at":"2026-12-31T20:47:52.752633246Z","ended_at":"2026-12-31T20:47:52.764867666Z","attempts":[{"number":1,"parts":[{"node":"m","cpus":1000,"memory":0}],"assigned_at":"2026-12-31T20:47:52.753762946Z","started_at":"2026-12-31T20:47:52.756962691Z","exit":{"at":"2026-12-31T20:47:52.764867666Z","code":0,"reason":{"code":"exit","text":"exited with status 0"}},"port":64876}],"covers":{"first":1,"last":1,"step":1}}
5	2	0	\N	f	{"id":"5[2]","owner":{"uid":0,"gid":0,"name":"root"},"request":{"name":"sh","queue":"default","routed":true,"account":"lab","nodes":1,"grace":30000000000},"files":{"folder":"/tmp/tessel-test1082913124/work","stdout":"/dev/null"},"program":["0488dad5206e202acee9d5cfa3fdf726b889f2251e4c440755c7703916554dc0","e5703e3a47d2da21d1ee6df2529f68393bfafd14872750901d2fd5d6b9762600","e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"],"state":"failed","reason":{"code":"exit","text":"exited with status 1"},"submitted_at":"2026-12-31T20:47:52.752633246Z","ended_at":"2026-12-31T20:47:52.768790568Z","attempts":[{"number":1,"parts":[{"node":"m","cpus":1000,"memory":0}],"assigned_at":"2026-12-31T20:47:52.753762946Z","started_at":"2026-12-31T20:47:52.760289624Z","exit":{"at":"2026-12-31T20:47:52.768790568Z","code":1,"reason":{"code":"exit","text":"exited with status 1"}},"port":27399}],"covers":{"first":2,"last":2,"step":1}}
5	3	0	\N	f	{"id":"5[3]","owner":{"uid":0,"gid":0,"name":"root"},"request":{"name":"sh","queue":"default","routed":true,"account":"lab","nodes":1,"grace":30000000000},"files":{"folder":"/tmp/tessel-test1082913124/work","stdout":"/dev/null"},"program":["0488dad5206e202acee9d5cfa3fdf726b889f2251e4c440755c7703916554dc0","e5703e3a47d2da21d1ee6df2529f68393bfafd14872750901d2fd5d6b9762600","e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"],"state":"succeeded","reason":{"code":"exit","text":"exited with status 0"},"submitted_at":"2026-12-31T20:47:52.752633246Z","ended_at":"2026-12-31T20:47:52.777802772Z","attempts":[{"number":1,"parts":[{"node":"m","cpus":1000,"memory":0}],"assigned_at":"2026-12-31T20:47:52.769458271Z","started_at":"2026-12-31T20:47:52.774202735Z","exit":{"at":"2026-12-31T20:47:52.777802772Z","code":0,"reason":{"code":"exit","text":"exited with status 0"}},"port":18313}],"covers":{"first":3,"last":3,"step":1}}
6	-1	0	myc1cmvnTUR2MSA72AA5G77XEKZP	f	{"id":"6","owner":{"uid":0,"gid":0,"name":"root"},"key":"myc1cmvnTUR2MSA72AA5G77XEKZP","request":{"name":"sh","queue":"default","routed":true,"account":"lab","nodes":2,"grace":30000000000},"files":{"folder":"/tmp/tessel-test1082913124/work","stdout":"/dev/null"},"program":["e6c7ed15f13d287a656d9cc08ede3c99533820f727317524a1f15ca0bf072e99","e5703e3a47d2da21d1ee6df2529f68393bfafd14872750901d2fd5d6b9762600","e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"],"digest":"dbacad7d807a9482","state":"succeeded","reason":{"code":"exit","text":"exited with status 0"},"submitted_at":"2026-12-31T20:47:52.788647444Z","ended_at":"2026-12-31T20:47:52.810382906Z","attempts":[{"number":1,"parts":[{"node":"m","cpus":1000,"memory":0},{"node":"n","cpus":1000,"memory":0}],"assigned_at":"2026-12-31T20:47:52.789993811Z","started_at":"2026-12-31T20:47:52.802763717Z","stopping_at":"2026-12-31T20:47:52.808336886Z","exit":{"at":"2026-12-31T20:47:52.810382906Z","code":0,"reason":{"code":"exit","text":"exited with status 0"}},"port":17844,"rendezvous":{"address":"127.0.0.1","port":17844},"ends":[{"node":"m","at":"2026-12-31T20:47:52.806974199Z","code":0,"reason":{"code":"exit","text":"exited with status 0"}},{"node":"n","at":"2026-12-31T20:47:52.810382906Z","reason":{"code":"exit","text":"exited with status 0"}}]}]}
7	-1	0	myc1cmwkQ4AJ6P24GSQ6Q23SOVQA	t	{"id":"7","owner":{"uid":0,"gid":0,"name":"root"},"key":"myc1cmwkQ4AJ6P24GSQ6Q23SOVQA","request":{"name":"sh","queue":"default","routed":true,"account":"lab","nodes":1,"gpus":3212537328000,"models":["T4"],"grace":30000000000},"files":{"folder":"/tmp/tessel-test1082913124/work","stdout":"/dev/null"},"program":["bee5a041cb71866f191c5637c68307be79906dfebd1f9ccca548ef144f025e95","e5703e3a47d2da21d1ee6df2529f68393bfafd14872750901d2fd5d6b9762600","e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"],"digest":"a023d1043ff3aba8","state":"running","submitted_at":"2026-12-31T20:47:52.821115068Z","attempts":[{"number":1,"parts":[{"node":"n","cpus":4000,"memory":17179869184,"devices":[{"kind":"gpu","gpu":"GPU-35f20e23-4d80-5607-922b-8147f82fbad8","index":0,"model":"T4","share":3212537328000,"memory":16106127360,"limit":"hard"}]}],"assigned_at":"2026-12-31T20:47:52.82247509Z","started_at":"2026-12-31T20:47:52.827043223Z","port":62111}]}
8	-1	0	myc1cmwxOAW7Z2ML6CGJMVF2HX4O	t	{"id":"8","owner":{"uid":0,"gid":0,"name":"root"},"key":"myc1cmwxOAW7Z2ML6CGJMVF2HX4O","request":{"name":"job.sh","queue":"default","routed":true,"account":"lab","nodes":1,"gpus":3212537328000,"grace":30000000000,"origin":{"dialects":["slurm"]}},"files":{"folder":"/","stdout":"/dev/null","source":"/tmp/tessel-test1082913124/work/job.sh","source_hash":"08411cdc3ead91f64892655d13bd8149be46bea3cdc605f3e912c0676f127eff"},"program":["9ad1ebf6dcfdf539a298b7f459275a8d8d01387bb08c3f851ba2ff2410734675","53a64613170e724d933a5eab6f29e0dcb4a8f344f42cca934b19157f863bb090","08411cdc3ead91f64892655d13bd8149be46bea3cdc605f3e912c0676f127eff"],"digest":"269e559c24912f32","state":"held","reason":{"code":"held","text":"held by root"},"submitted_at":"2026-12-31T20:47:52.835531243Z","held_at":"2026-12-31T20:47:52.835531243Z"}
9	-1	0	myc1cmx8PKXVSIS6VZKPGGPSB7IC	t	{"id":"9","owner":{"uid":0,"gid":0,"name":"root"},"key":"myc1cmx8PKXVSIS6VZKPGGPSB7IC","request":{"name":"next.sh","queue":"default","routed":true,"account":"lab","nodes":1,"grace":30000000000,"after":[{"job":"8","on":"success"}],"origin":{"dialects":["slurm"]}},"files":{"folder":"/","stdout":"/dev/null","source":"/tmp/tessel-test1082913124/work/next.sh","source_hash":"1dbe6a3f955f5ae5b0834ba23919abe922a1428848ef845ecfa1d68e456d40d1"},"program":["369663fcefe60d9ecfe062e7d9154109701562971d757c0eeef7b8703ed94775","0abc7bec7b33d77233359c19f9356e0180e429d624d1ea0dac211371cd2e0bb0","1dbe6a3f955f5ae5b0834ba23919abe922a1428848ef845ecfa1d68e456d40d1"],"digest":"9e203b7c12549184","state":"queued","submitted_at":"2026-12-31T20:47:52.845305887Z","awaits":[{"job":"8","on":"success"}]}
10	-1	0	myc1cmxi4TKRCKXNVYODSQWY2K24	t	{"id":"10","owner":{"uid":0,"gid":0,"name":"root"},"key":"myc1cmxi4TKRCKXNVYODSQWY2K24","request":{"name":"sh","queue":"default","routed":true,"account":"lab","nodes":1,"gpus":6425074656000,"sizes":[{"gpus":6425074656000},{"gpus":3212537328000}],"licenses":[{"name":"nuke","count":1}],"time":3600000000000,"grace":30000000000,"timeout_requeues":20,"array":{"ranges":[{"first":1,"last":2,"step":1}]}},"files":{"folder":"/","stdout":"/dev/null"},"program":["ca1df8d44175b38f163d1d04a4ec3ea55b2b22399e6dd7b2de34b12b6926441f","e5703e3a47d2da21d1ee6df2529f68393bfafd14872750901d2fd5d6b9762600","e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"],"sweep":"a986f838d2f0e596bf98d2f8cd34295c972caca9656a17dde4b49bc24ef2a860","digest":"3d966379e1e52285","state":"held","reason":{"code":"held","text":"held by root"},"submitted_at":"2026-12-31T20:47:52.856336048Z","held_at":"2026-12-31T20:47:52.856336048Z","members":{"waiting":2,"unstarted":[0,2]}}
\.


--
-- Data for Name: lease; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.lease (holder, expires) FROM stdin;
	-infinity
\.


--
-- Data for Name: nodes; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.nodes (name, record) FROM stdin;
n	{"name":"n","incarnation":"550a930d-0d81-47d0-b01c-7ab7fc7070aa/f0b7b97a-cb28-4bb7-8622-ce5553a1d8ce/P5GWBCMGELRCRAG4SIRRFC2JEM","hardware":{"cpus":16000,"memory":137438953472,"gpus":[{"uuid":"GPU-35f20e23-4d80-5607-922b-8147f82fbad8","index":0,"product":"Tesla T4","model":"T4","arch":"turing","memory":16106127360,"device_path":"/tmp/tessel-test1082913124/t/sim/n/dev/nvidia1","closeness":[0,50]},{"uuid":"GPU-b30f7ed6-b2bd-58e3-86fd-716fe728db2e","index":1,"product":"Tesla T4","model":"T4","arch":"turing","memory":16106127360,"device_path":"/tmp/tessel-test1082913124/t/sim/n/dev/nvidia0","closeness":[50,0]}]},"fence":"hard","address":"127.0.0.1","driver":"580.00","simulated":true,"drains":[{"gpu":"GPU-b30f7ed6-b2bd-58e3-86fd-716fe728db2e","text":"it was drained by root: a noisy fan"}]}
m	{"name":"m","incarnation":"550a930d-0d81-47d0-b01c-7ab7fc7070aa/b069f79c-210b-4cb6-b277-7f88bb43bff6/JYHQWAGOBQ2WGFXYHPRTEOQWWQ","hardware":{"cpus":8000,"memory":68719476736,"gpus":[{"uuid":"GPU-d86a5970-cb9c-56f7-80a4-b8653469ddf4","index":0,"product":"NVIDIA H100 80GB HBM3","model":"H100","arch":"hopper","memory":84943044608,"device_path":"/tmp/tessel-test1082913124/t/sim/m/dev/nvidia256","closeness":[0],"mig":{"enabled":true,"dynamic":true,"switchable":true,"slices":7,"profiles":[{"name":"1g.10gb","compute":1,"memory":10468982784,"places":[1,2,4,8,16,32,64]},{"name":"1g.10gb+me","compute":1,"memory":10468982784,"places":[16385,16386,16388,16392,16400,16416,16448]},{"name":"1g.20gb","compute":1,"memory":21072183296,"places":[3,12,48,192]},{"name":"2g.20gb","compute":2,"memory":21072183296,"places":[3,12,48]},{"name":"3g.40gb","compute":3,"memory":42412802048,"places":[15,240]},{"name":"4g.40gb","compute":4,"memory":42412802048,"places":[15]},{"name":"7g.80gb","compute":7,"memory":85094039552,"places":[255]}],"instances":[{"uuid":"MIG-5f9a87ea-b06b-43b6-a93e-624982a43265","profile":"1g.10gb","positions":64,"compute":1,"memory":10468982784,"cap_paths":["/tmp/tessel-test1082913124/t/sim/m/dev/nvidia-caps/nvidia-cap4386","/tmp/tessel-test1082913124/t/sim/m/dev/nvidia-caps/nvidia-cap4387"]}]}}]},"fence":"hard","address":"127.0.0.1","driver":"580.00","simulated":true}
\.


--
-- Data for Name: run_times; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.run_times (kind, record) FROM stdin;
1ab72eca920c672bc4a82821716b720d	{"kind":{"user":"root","name":"sh","array":5,"nodes":1},"runs":[{"ended_at":"2026-12-31T20:47:52.764867666Z","length":7904975,"waited":1129700},{"ended_at":"2026-12-31T20:47:52.768790568Z","length":8500944,"waited":1129700},{"ended_at":"2026-12-31T20:47:52.777802772Z","length":3600037,"waited":16825025}]}
70a180b9d2312cff900c9f9ca90d75ec	{"kind":{"user":"root","name":"sh","nodes":1,"mig":"1g.10gb"},"runs":[{"ended_at":"2026-12-31T20:47:52.685998229Z","length":3012625933,"waited":1644486}]}
b0c5df13d898883cf38ed25781ba89d8	{"kind":{"user":"root","name":"sh","nodes":1,"gpus":803134332000,"models":["T4"]},"runs":[{"ended_at":"2026-12-31T20:47:49.644162667Z","length":3015086561,"waited":1132205}]}
bcc5067c5e720fa3f46673702956a649	{"kind":{"user":"root","name":"sh","nodes":1,"gpus":3212537328000,"models":["T4"]},"runs":[{"ended_at":"2026-12-31T20:47:52.713557861Z","length":5170002,"waited":1163284},{"ended_at":"2026-12-31T20:47:52.733328966Z","length":3643928,"waited":25513142}]}
d0b0cb00b189eef8ad780d917ca24986	{"kind":{"user":"root","name":"sh","nodes":1,"gpus":3212537328000,"models":["T4"],"time":7200000000000},"runs":[{"ended_at":"2026-12-31T20:47:46.607129729Z","length":3051106872,"waited":4345936}]}
e26c974796c0c5c7ea1492cc329d7fbd	{"kind":{"user":"root","name":"sh","nodes":2},"runs":[{"ended_at":"2026-12-31T20:47:52.810382906Z","length":7619189,"waited":1346367}]}
\.


--
-- Data for Name: site; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.site (record) FROM stdin;
{"overrides":{"priority.age":"1234"},"last_change":1,"set_asides":[{"id":1,"from":"2035-03-19T20:47:52.884264683Z","to":"2035-03-19T21:47:52.884264683Z","accounts":["lab"],"parts":[{"node":"n","cpus":0,"memory":0,"devices":[{"kind":"gpu","gpu":"GPU-35f20e23-4d80-5607-922b-8147f82fbad8","index":0,"model":"T4","share":3212537328000,"memory":16106127360,"limit":"hard"}]}],"by":"root"}],"last_set_aside":1,"prices":[{"from":"2026-12-31T20:47:43.408Z","prices":{"T4":0.5}}]}
\.


--
-- Data for Name: spending; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.spending ("user", account, month, model, seconds) FROM stdin;
root	lab	24323	H100	0.43239367585714283
root	lab	24323	T4	3.0903692549999997
root	studio	24323	T4	0.75499108375
\.


--
-- Data for Name: spools; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.spools (id, last) FROM stdin;
EVEY73BUOSUENEROCZQC2QUMMH	1798750063426735
VTDFMKDKVYGVF2GGTWWMYIZTQT	1798750063475152
\.


--
-- Data for Name: standings; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.standings (gpu, node, "position", model, arch, standing, began, ended, long, rowid) FROM stdin;
GPU-35f20e23-4d80-5607-922b-8147f82fbad8	n	0	T4	turing	idle	1798750063464	1798750072909	f	1
GPU-b30f7ed6-b2bd-58e3-86fd-716fe728db2e	n	1	T4	turing	idle	1798750063464	1798750072866	f	2
GPU-d86a5970-cb9c-56f7-80a4-b8653469ddf4	m	0	H100	hopper	idle	1798750063517	1798750072904	f	3
GPU-b30f7ed6-b2bd-58e3-86fd-716fe728db2e	n	1	T4	turing	down	1798750072866	4611686018427387904	t	4
GPU-d86a5970-cb9c-56f7-80a4-b8653469ddf4	m	0	H100	hopper	down	1798750072904	4611686018427387904	t	5
GPU-35f20e23-4d80-5607-922b-8147f82fbad8	n	0	T4	turing	down	1798750072909	4611686018427387904	t	6
\.


--
-- Data for Name: steps; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.steps (job, array_index, attempt, step, ended, record) FROM stdin;
1	-1	1	0	t	{"attempt":1,"id":0,"name":"tessel","nodes":["n"],"tasks":1,"gpus":1,"started_at":"2026-12-31T20:47:43.588220454Z","ended_at":"2026-12-31T20:47:46.604534468Z","code":0,"cpu_time":11707000}
\.


--
-- Data for Name: sums; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.sums (ended, began, names, entries, pieces) FROM stdin;
\.


--
-- Data for Name: tessel_format; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.tessel_format (version) FROM stdin;
6
\.


--
-- Data for Name: totals; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.totals (job, array_index, attempt, gpu, sm_busy, sm_known, memory_busy, memory_known, peak, energy, estimated, missing, cpu) FROM stdin;
1	-1	1	GPU-35f20e23-4d80-5607-922b-8147f82fbad8	1449747608	3059746556	724873803	3059746556	1073741824	124.031	f		\N
1	-1	1	host n	0	0	0	0	102158336	\N	f		29073000
2	-1	1	GPU-35f20e23-4d80-5607-922b-8147f82fbad8	1010669741	3019121333	505334870	3019121333	1073741824	24.7175	t		\N
2	-1	1	host n	0	0	0	0	51253248	\N	f		12267000
3	-1	1	GPU-d86a5970-cb9c-56f7-80a4-b8653469ddf4	499892114	1186676335	249946057	1186676335	1073741824	76.70742857142855	t		\N
3	-1	1	host m	0	0	0	0	51146752	\N	f		12972000
4	-1	1	GPU-35f20e23-4d80-5607-922b-8147f82fbad8	0	9080432	0	9080432	0	0.126	f		\N
4	-1	1	host n	0	0	0	0	\N	\N	f		3968000
4	-1	2	GPU-35f20e23-4d80-5607-922b-8147f82fbad8	0	6341852	0	6341852	0	0.088	f		\N
4	-1	2	host n	0	0	0	0	\N	\N	f		3441000
5	1	1	host m	0	0	0	0	\N	\N	f		5635000
5	2	1	host m	0	0	0	0	\N	\N	f		3707000
5	3	1	host m	0	0	0	0	\N	\N	f		3355000
6	-1	1	host m	0	0	0	0	\N	\N	f		3424000
6	-1	1	host n	0	0	0	0	\N	\N	f		0
\.


--
-- Data for Name: uses; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.uses ("user", account, amount, at) FROM stdin;
root	lab	3.5227352259551137	1798750072733
root	studio	0.7549897771990656	1798750069644
\.


--
-- Name: events_sequence_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.events_sequence_seq', 54, false);


--
-- Name: standings_rowid_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.standings_rowid_seq', 6, true);


--
-- Name: alerts alerts_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.alerts
    ADD CONSTRAINT alerts_pkey PRIMARY KEY (recipient, id);


--
-- Name: aliases aliases_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.aliases
    ADD CONSTRAINT aliases_pkey PRIMARY KEY (alias);


--
-- Name: blob_bytes blob_bytes_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.blob_bytes
    ADD CONSTRAINT blob_bytes_pkey PRIMARY KEY (uid);


--
-- Name: blobs blobs_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.blobs
    ADD CONSTRAINT blobs_pkey PRIMARY KEY (uid, hash);


--
-- Name: changes changes_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.changes
    ADD CONSTRAINT changes_pkey PRIMARY KEY (id);


--
-- Name: cpu_history cpu_history_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.cpu_history
    ADD CONSTRAINT cpu_history_pkey PRIMARY KEY (bucket, job, array_index, attempt, node);


--
-- Name: ended_jobs ended_jobs_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.ended_jobs
    ADD CONSTRAINT ended_jobs_pkey PRIMARY KEY (number);


--
-- Name: events events_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.events
    ADD CONSTRAINT events_pkey PRIMARY KEY (sequence);


--
-- Name: history history_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.history
    ADD CONSTRAINT history_pkey PRIMARY KEY (bucket, gpu, job, array_index, attempt);


--
-- Name: holds holds_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.holds
    ADD CONSTRAINT holds_pkey PRIMARY KEY (job, array_index, attempt, gpu);


--
-- Name: host_holds host_holds_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.host_holds
    ADD CONSTRAINT host_holds_pkey PRIMARY KEY (job, array_index, attempt, node);


--
-- Name: job_ends job_ends_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.job_ends
    ADD CONSTRAINT job_ends_pkey PRIMARY KEY (long, ended, number, array_index);


--
-- Name: jobs jobs_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT jobs_pkey PRIMARY KEY (number, array_index);


--
-- Name: nodes nodes_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.nodes
    ADD CONSTRAINT nodes_pkey PRIMARY KEY (name);


--
-- Name: run_times run_times_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.run_times
    ADD CONSTRAINT run_times_pkey PRIMARY KEY (kind);


--
-- Name: spending spending_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.spending
    ADD CONSTRAINT spending_pkey PRIMARY KEY ("user", account, month, model);


--
-- Name: spools spools_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.spools
    ADD CONSTRAINT spools_pkey PRIMARY KEY (id);


--
-- Name: standings standings_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.standings
    ADD CONSTRAINT standings_pkey PRIMARY KEY (rowid);


--
-- Name: steps steps_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.steps
    ADD CONSTRAINT steps_pkey PRIMARY KEY (job, array_index, attempt, step);


--
-- Name: sums sums_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.sums
    ADD CONSTRAINT sums_pkey PRIMARY KEY (ended, began);


--
-- Name: totals totals_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.totals
    ADD CONSTRAINT totals_pkey PRIMARY KEY (job, array_index, attempt, gpu);


--
-- Name: uses uses_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.uses
    ADD CONSTRAINT uses_pkey PRIMARY KEY ("user", account);


--
-- Name: changes_by_user; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX changes_by_user ON public.changes USING btree (uid, id);


--
-- Name: history_by_job; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX history_by_job ON public.history USING btree (job, array_index) WHERE (job > 0);


--
-- Name: holds_by_end; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX holds_by_end ON public.holds USING btree (long, ended, began);


--
-- Name: host_holds_by_end; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX host_holds_by_end ON public.host_holds USING btree (long, ended, began);


--
-- Name: job_events; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX job_events ON public.events USING btree (job, sequence) WHERE (job IS NOT NULL);


--
-- Name: listed_jobs; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX listed_jobs ON public.jobs USING btree (number) WHERE (array_index < 0);


--
-- Name: live_jobs; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX live_jobs ON public.jobs USING btree (number, array_index) WHERE live;


--
-- Name: open_standings; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX open_standings ON public.standings USING btree (node) WHERE (ended = '4611686018427387904'::bigint);


--
-- Name: request_keys; Type: INDEX; Schema: public; Owner: -
--

CREATE UNIQUE INDEX request_keys ON public.jobs USING btree (uid, request_key) WHERE (request_key IS NOT NULL);


--
-- Name: standings_by_end; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX standings_by_end ON public.standings USING btree (long, ended);


--
-- Name: blobs blob_added; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER blob_added AFTER INSERT ON public.blobs REFERENCING NEW TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION public.count_blobs('1');


--
-- Name: blobs blob_dropped; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER blob_dropped AFTER DELETE ON public.blobs REFERENCING OLD TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION public.count_blobs('-1');


--
-- PostgreSQL database dump complete
--


