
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

CREATE SCHEMA "Ware house";

CREATE SCHEMA bank;

CREATE EXTENSION IF NOT EXISTS pg_strata WITH SCHEMA pg_catalog;

COMMENT ON EXTENSION pg_strata IS 'tables kept up to date from a query, one time interval at a time';

SET default_tablespace = '';

CREATE TABLE "Ware house".monthly (
    month date,
    total numeric,
    groups bigint
)
PARTITION BY RANGE (month);

ALTER TABLE ONLY "Ware house".monthly REPLICA IDENTITY FULL;

SET default_table_access_method = heap;

CREATE TABLE "Ware house".monthly_p20240101 (
    month date,
    total numeric,
    groups bigint
);

ALTER TABLE ONLY "Ware house".monthly_p20240101 REPLICA IDENTITY FULL;

CREATE TABLE "Ware house".monthly_strata_history (
    version bigint NOT NULL,
    diff bigint NOT NULL,
    c1 date,
    c2 numeric,
    c3 bigint
);

ALTER TABLE ONLY "Ware house".monthly_strata_history REPLICA IDENTITY FULL;

CREATE TABLE public.daily (
    day timestamp with time zone,
    region text,
    total bigint
)
PARTITION BY RANGE (day);

ALTER TABLE ONLY public.daily REPLICA IDENTITY FULL;

CREATE VIEW "Ware house".monthly_strata_query WITH (security_invoker='true') AS
 SELECT (date_trunc('month'::text, daily.day))::date AS month,
    sum(daily.total) AS total,
    count(*) AS groups
   FROM public.daily
  GROUP BY ((date_trunc('month'::text, daily.day))::date);

CREATE TABLE bank.accounts (
    id integer NOT NULL,
    owner text NOT NULL
);

CREATE TABLE bank.balances (
    day timestamp with time zone,
    balance numeric
)
PARTITION BY RANGE (day);

ALTER TABLE ONLY bank.balances REPLICA IDENTITY FULL;

CREATE TABLE bank.balances_p20240101 (
    day timestamp with time zone,
    balance numeric
);

ALTER TABLE ONLY bank.balances_p20240101 REPLICA IDENTITY FULL;

CREATE TABLE bank.payments (
    at timestamp with time zone NOT NULL,
    epoch bigint,
    account integer,
    amount integer
);

CREATE VIEW bank.balances_strata_query WITH (security_invoker='true') AS
 SELECT strata.range_start(NULL::timestamp with time zone) AS day,
    sum(x.amount) AS balance
   FROM ( SELECT p.balance
           FROM strata.previous_rows() p(balance numeric)
        UNION ALL
         SELECT payments.amount
           FROM bank.payments
          WHERE ((payments.at >= strata.range_start(NULL::timestamp with time zone)) AND (payments.at < strata.range_end(NULL::timestamp with time zone)))) x(amount);

CREATE TABLE bank.billed (
    day timestamp with time zone,
    total bigint
)
PARTITION BY RANGE (day);

ALTER TABLE ONLY bank.billed REPLICA IDENTITY FULL;

CREATE TABLE bank.billed_p20240101 (
    day timestamp with time zone,
    total bigint
);

ALTER TABLE ONLY bank.billed_p20240101 REPLICA IDENTITY FULL;

CREATE VIEW bank.billed_strata_query WITH (security_invoker='true') AS
 SELECT date_trunc('day'::text, to_timestamp((payments.epoch)::double precision)) AS day,
    sum(payments.amount) AS total
   FROM bank.payments
  GROUP BY (date_trunc('day'::text, to_timestamp((payments.epoch)::double precision)));

CREATE TABLE bank.doubled (
    id integer
);

ALTER TABLE ONLY bank.doubled REPLICA IDENTITY FULL;

CREATE MATERIALIZED VIEW bank.rates AS
 SELECT 2 AS rate
  WITH NO DATA;

CREATE VIEW bank.doubled_strata_query WITH (security_invoker='true') AS
 SELECT (accounts.id * rates.rate) AS id
   FROM bank.accounts,
    bank.rates;

CREATE TABLE bank.owners (
    owner text,
    accounts bigint
);

ALTER TABLE ONLY bank.owners REPLICA IDENTITY FULL;

CREATE VIEW bank.owners_strata_query WITH (security_invoker='true') AS
 SELECT accounts.owner,
    count(*) AS accounts
   FROM bank.accounts
  GROUP BY accounts.owner;

CREATE TABLE bank.totals (
    account integer,
    n bigint,
    total bigint
);

ALTER TABLE ONLY bank.totals REPLICA IDENTITY FULL;

CREATE VIEW bank.totals_strata_query WITH (security_invoker='true') AS
 SELECT payments.account,
    count(*) AS n,
    sum(payments.amount) AS total
   FROM bank.payments
  GROUP BY payments.account;

CREATE TABLE public.by_region (
    region text,
    total numeric
);

ALTER TABLE ONLY public.by_region REPLICA IDENTITY FULL;

CREATE VIEW public.by_region_strata_query WITH (security_invoker='true') AS
 SELECT daily.region,
    sum(daily.total) AS total
   FROM public.daily
  GROUP BY daily.region;

CREATE VIEW public.daily_live WITH (security_invoker='true') AS
 SELECT daily.day,
    daily.region,
    daily.total
   FROM public.daily
  WHERE (NOT (( SELECT strata.stale_times(NULL::public.daily, NULL::tstzmultirange) AS stale_times) @> daily.day))
UNION ALL
 SELECT live_rows.day,
    live_rows.region,
    live_rows.total
   FROM strata.live_rows(NULL::public.daily) live_rows(day, region, total);

CREATE TABLE public.daily_p20231225 (
    day timestamp with time zone,
    region text,
    total bigint
);

ALTER TABLE ONLY public.daily_p20231225 REPLICA IDENTITY FULL;

CREATE TABLE public.daily_p20240101 (
    day timestamp with time zone,
    region text,
    total bigint
);

ALTER TABLE ONLY public.daily_p20240101 REPLICA IDENTITY FULL;

CREATE TABLE public.daily_p20240108 (
    day timestamp with time zone,
    region text,
    total bigint
);

ALTER TABLE ONLY public.daily_p20240108 REPLICA IDENTITY FULL;

CREATE VIEW public.daily_strata_audit WITH (security_invoker='true') AS
 WITH new_rows AS (
         SELECT batch.day,
            batch.region,
            batch.total
           FROM strata.audited_rows(true) batch(day timestamp with time zone, region text, total bigint)
        ), old_rows AS (
         SELECT batch.day,
            batch.region,
            batch.total
           FROM strata.audited_rows(false) batch(day timestamp with time zone, region text, total bigint)
        )
 SELECT (row_to_json(offender.*))::text AS sample
   FROM ( SELECT new_rows.day,
            new_rows.region,
            new_rows.total
           FROM new_rows
          WHERE (new_rows.total < 0)) offender;

CREATE VIEW public.daily_strata_audit1 WITH (security_invoker='true') AS
 WITH new_rows AS (
         SELECT batch.day,
            batch.region,
            batch.total
           FROM strata.audited_rows(true) batch(day timestamp with time zone, region text, total bigint)
        ), old_rows AS (
         SELECT batch.day,
            batch.region,
            batch.total
           FROM strata.audited_rows(false) batch(day timestamp with time zone, region text, total bigint)
        )
 SELECT (row_to_json(offender.*))::text AS sample
   FROM ( SELECT new_rows.day,
            new_rows.region,
            new_rows.total
           FROM new_rows
          WHERE (new_rows.total > 9000)) offender;

CREATE TABLE public.orders (
    id bigint NOT NULL,
    at timestamp with time zone NOT NULL,
    region integer NOT NULL,
    amount integer NOT NULL
)
PARTITION BY RANGE (at);

CREATE TABLE public.regions (
    id integer NOT NULL,
    name text NOT NULL
);

CREATE VIEW public.named_orders AS
 SELECT o.at,
    r.name AS region,
    o.amount
   FROM (public.orders o
     JOIN public.regions r ON ((r.id = o.region)));

CREATE VIEW public.daily_strata_query WITH (security_invoker='true') AS
 SELECT date_trunc('day'::text, named_orders.at) AS day,
    named_orders.region,
    sum(named_orders.amount) AS total
   FROM public.named_orders
  WHERE ((named_orders.at >= strata.range_start(NULL::timestamp with time zone)) AND (named_orders.at < strata.range_end(NULL::timestamp with time zone)))
  GROUP BY (date_trunc('day'::text, named_orders.at)), named_orders.region;

CREATE TABLE public.frozen (
    regions bigint
);

ALTER TABLE ONLY public.frozen REPLICA IDENTITY FULL;

CREATE VIEW public.frozen_strata_query WITH (security_invoker='true') AS
 SELECT count(*) AS regions
   FROM public.regions;

CREATE TABLE public.latest_stock (
    item text,
    quantity integer,
    updated_at timestamp with time zone
);

ALTER TABLE ONLY public.latest_stock REPLICA IDENTITY FULL;

CREATE TABLE public.latest_stock_strata_history (
    version bigint NOT NULL,
    diff bigint NOT NULL,
    c1 text,
    c2 integer,
    c3 timestamp with time zone
);

ALTER TABLE ONLY public.latest_stock_strata_history REPLICA IDENTITY FULL;

CREATE TABLE public.stock (
    item text NOT NULL,
    quantity integer,
    updated_at timestamp with time zone NOT NULL
);

CREATE VIEW public.latest_stock_strata_query WITH (security_invoker='true') AS
 SELECT stock.item,
    stock.quantity,
    stock.updated_at
   FROM public.stock;

CREATE TABLE public.order_log (
    id bigint,
    at timestamp with time zone
);

ALTER TABLE ONLY public.order_log REPLICA IDENTITY FULL;

CREATE VIEW public.order_log_strata_query WITH (security_invoker='true') AS
 SELECT orders.id,
    orders.at
   FROM public.orders;

CREATE TABLE public.orders_2024 (
    id bigint NOT NULL,
    at timestamp with time zone NOT NULL,
    region integer NOT NULL,
    amount integer NOT NULL
);

ALTER TABLE public.orders ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME public.orders_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE public.rolling (
    day date,
    total bigint
)
PARTITION BY RANGE (day);

ALTER TABLE ONLY public.rolling REPLICA IDENTITY FULL;

CREATE TABLE public.rolling_p20240101 (
    day date,
    total bigint
);

ALTER TABLE ONLY public.rolling_p20240101 REPLICA IDENTITY FULL;

CREATE TABLE public.rolling_p20240108 (
    day date,
    total bigint
);

ALTER TABLE ONLY public.rolling_p20240108 REPLICA IDENTITY FULL;

CREATE VIEW public.rolling_strata_query WITH (security_invoker='true') AS
 SELECT strata.range_start(NULL::date) AS day,
    sum(orders.amount) AS total
   FROM public.orders
  WHERE ((orders.at >= (strata.range_start(NULL::date) - 2)) AND (orders.at < strata.range_end(NULL::date)));

ALTER TABLE ONLY "Ware house".monthly ATTACH PARTITION "Ware house".monthly_p20240101 FOR VALUES FROM ('2024-01-01') TO ('2025-01-01');

ALTER TABLE ONLY bank.balances ATTACH PARTITION bank.balances_p20240101 FOR VALUES FROM ('2024-01-01 00:00:00+00') TO ('2025-01-01 00:00:00+00');

ALTER TABLE ONLY bank.billed ATTACH PARTITION bank.billed_p20240101 FOR VALUES FROM ('2024-01-01 00:00:00+00') TO ('2025-01-01 00:00:00+00');

ALTER TABLE ONLY public.daily ATTACH PARTITION public.daily_p20231225 FOR VALUES FROM ('2023-12-25 00:00:00+00') TO ('2024-01-01 00:00:00+00');

ALTER TABLE ONLY public.daily ATTACH PARTITION public.daily_p20240101 FOR VALUES FROM ('2024-01-01 00:00:00+00') TO ('2024-01-08 00:00:00+00');

ALTER TABLE ONLY public.daily ATTACH PARTITION public.daily_p20240108 FOR VALUES FROM ('2024-01-08 00:00:00+00') TO ('2024-01-15 00:00:00+00');

ALTER TABLE ONLY public.orders ATTACH PARTITION public.orders_2024 FOR VALUES FROM ('2024-01-01 00:00:00+00') TO ('2025-01-01 00:00:00+00');

ALTER TABLE ONLY public.rolling ATTACH PARTITION public.rolling_p20240101 FOR VALUES FROM ('2024-01-01') TO ('2024-01-08');

ALTER TABLE ONLY public.rolling ATTACH PARTITION public.rolling_p20240108 FOR VALUES FROM ('2024-01-08') TO ('2024-01-15');

COPY "Ware house".monthly_p20240101 (month, total, groups) FROM stdin;
2024-01-01	629	22
\.

COPY "Ware house".monthly_strata_history (version, diff, c1, c2, c3) FROM stdin;
1	1	2024-01-01	217	\N
2	-1	2024-01-01	217	\N
2	1	2024-01-01	629	22
\.

COPY bank.accounts (id, owner) FROM stdin;
1	owner 1
2	owner 0
3	owner 1
4	owner 0
\.

COPY bank.balances_p20240101 (day, balance) FROM stdin;
2024-01-01 00:00:00+00	6
2024-01-02 00:00:00+00	28
2024-01-03 00:00:00+00	66
2024-01-04 00:00:00+00	120
2024-01-05 00:00:00+00	190
\.

COPY bank.billed_p20240101 (day, total) FROM stdin;
2024-01-01 00:00:00+00	6
2024-01-02 00:00:00+00	22
2024-01-03 00:00:00+00	38
2024-01-04 00:00:00+00	54
2024-01-05 00:00:00+00	70
\.

COPY bank.doubled (id) FROM stdin;
2
4
6
8
\.

COPY bank.owners (owner, accounts) FROM stdin;
owner 1	2
owner 0	2
\.

COPY bank.payments (at, epoch, account, amount) FROM stdin;
2024-01-01 00:00:00+00	1704067200	1	0
2024-01-01 06:00:00+00	1704088800	2	1
2024-01-01 12:00:00+00	1704110400	3	2
2024-01-01 18:00:00+00	1704132000	4	3
2024-01-02 00:00:00+00	1704153600	1	4
2024-01-02 06:00:00+00	1704175200	2	5
2024-01-02 12:00:00+00	1704196800	3	6
2024-01-02 18:00:00+00	1704218400	4	7
2024-01-03 00:00:00+00	1704240000	1	8
2024-01-03 06:00:00+00	1704261600	2	9
2024-01-03 12:00:00+00	1704283200	3	10
2024-01-03 18:00:00+00	1704304800	4	11
2024-01-04 00:00:00+00	1704326400	1	12
2024-01-04 06:00:00+00	1704348000	2	13
2024-01-04 12:00:00+00	1704369600	3	14
2024-01-04 18:00:00+00	1704391200	4	15
2024-01-05 00:00:00+00	1704412800	1	16
2024-01-05 06:00:00+00	1704434400	2	17
2024-01-05 12:00:00+00	1704456000	3	18
2024-01-05 18:00:00+00	1704477600	4	19
2024-01-02 12:00:00+00	1704196800	1	1000
2024-01-05 12:00:00+00	1704456000	2	2000
\.

COPY bank.totals (account, n, total) FROM stdin;
3	5	50
4	5	55
2	5	45
1	5	40
\.

COPY public.by_region (region, total) FROM stdin;
south	340
north	325
\.

COPY public.daily_p20231225 (day, region, total) FROM stdin;
2023-12-28 00:00:00+00	north	1
2023-12-28 00:00:00+00	south	2
2023-12-29 00:00:00+00	north	3
2023-12-29 00:00:00+00	south	4
2023-12-30 00:00:00+00	north	5
2023-12-30 00:00:00+00	south	6
2023-12-31 00:00:00+00	north	7
2023-12-31 00:00:00+00	south	8
\.

COPY public.daily_p20240101 (day, region, total) FROM stdin;
2024-01-01 00:00:00+00	north	9
2024-01-01 00:00:00+00	south	10
2024-01-02 00:00:00+00	north	11
2024-01-02 00:00:00+00	south	12
2024-01-04 00:00:00+00	north	15
2024-01-04 00:00:00+00	south	16
2024-01-05 00:00:00+00	north	17
2024-01-05 00:00:00+00	south	18
2024-01-06 00:00:00+00	north	19
2024-01-06 00:00:00+00	south	20
2024-01-07 00:00:00+00	north	21
2024-01-07 00:00:00+00	south	22
2024-01-03 00:00:00+00	north	113
2024-01-03 00:00:00+00	south	114
\.

COPY public.daily_p20240108 (day, region, total) FROM stdin;
2024-01-08 00:00:00+00	north	23
2024-01-08 00:00:00+00	south	24
2024-01-09 00:00:00+00	north	25
2024-01-09 00:00:00+00	south	26
2024-01-10 00:00:00+00	north	27
2024-01-10 00:00:00+00	south	28
2024-01-11 00:00:00+00	north	29
2024-01-11 00:00:00+00	south	30
\.

COPY public.frozen (regions) FROM stdin;
2
\.

COPY public.latest_stock (item, quantity, updated_at) FROM stdin;
nut	7	2024-01-03 00:00:00+00
bolt	6	2024-01-09 00:00:00+00
\.

COPY public.latest_stock_strata_history (version, diff, c1, c2, c3) FROM stdin;
1	1	bolt	5	2024-01-02 00:00:00+00
1	1	nut	7	2024-01-03 00:00:00+00
2	-1	bolt	5	2024-01-02 00:00:00+00
2	1	bolt	6	2024-01-09 00:00:00+00
\.

COPY public.order_log (id, at) FROM stdin;
1	2023-12-28 06:00:00+00
2	2023-12-28 18:00:00+00
3	2023-12-29 06:00:00+00
4	2023-12-29 18:00:00+00
5	2023-12-30 06:00:00+00
6	2023-12-30 18:00:00+00
7	2023-12-31 06:00:00+00
8	2023-12-31 18:00:00+00
9	2024-01-01 06:00:00+00
10	2024-01-01 18:00:00+00
11	2024-01-02 06:00:00+00
12	2024-01-02 18:00:00+00
13	2024-01-03 06:00:00+00
14	2024-01-03 18:00:00+00
15	2024-01-04 06:00:00+00
16	2024-01-04 18:00:00+00
17	2024-01-05 06:00:00+00
18	2024-01-05 18:00:00+00
19	2024-01-06 06:00:00+00
20	2024-01-06 18:00:00+00
21	2024-01-07 06:00:00+00
22	2024-01-07 18:00:00+00
23	2024-01-08 06:00:00+00
24	2024-01-08 18:00:00+00
25	2024-01-09 06:00:00+00
26	2024-01-09 18:00:00+00
27	2024-01-10 06:00:00+00
28	2024-01-10 18:00:00+00
29	2024-01-11 06:00:00+00
30	2024-01-11 18:00:00+00
\.

COPY public.orders_2024 (id, at, region, amount) FROM stdin;
9	2024-01-01 06:00:00+00	1	9
10	2024-01-01 18:00:00+00	2	10
11	2024-01-02 06:00:00+00	1	11
12	2024-01-02 18:00:00+00	2	12
15	2024-01-04 06:00:00+00	1	15
16	2024-01-04 18:00:00+00	2	16
19	2024-01-06 06:00:00+00	1	19
20	2024-01-06 18:00:00+00	2	20
21	2024-01-07 06:00:00+00	1	21
22	2024-01-07 18:00:00+00	2	22
23	2024-01-08 06:00:00+00	1	23
24	2024-01-08 18:00:00+00	2	24
25	2024-01-09 06:00:00+00	1	25
26	2024-01-09 18:00:00+00	2	26
27	2024-01-10 06:00:00+00	1	27
28	2024-01-10 18:00:00+00	2	28
29	2024-01-11 06:00:00+00	1	29
30	2024-01-11 18:00:00+00	2	30
13	2024-01-03 06:00:00+00	1	113
14	2024-01-03 18:00:00+00	2	114
17	2024-01-05 06:00:00+00	1	117
18	2024-01-05 18:00:00+00	2	118
\.

COPY public.regions (id, name) FROM stdin;
1	north
2	south
\.

COPY public.rolling_p20240101 (day, total) FROM stdin;
2024-01-03	69
2024-01-04	81
2024-01-05	93
2024-01-06	105
2024-01-07	117
\.

COPY public.rolling_p20240108 (day, total) FROM stdin;
2024-01-08	129
2024-01-09	141
2024-01-10	153
2024-01-11	165
\.

COPY public.stock (item, quantity, updated_at) FROM stdin;
nut	7	2024-01-03 00:00:00+00
bolt	6	2024-01-09 00:00:00+00
\.

COPY strata.catalog_audits (model, name, query, stored_query, blocking) FROM stdin;
public.daily	positive	SELECT * FROM new_rows WHERE total < 0	public.daily_strata_audit	t
public.daily	modest	SELECT * FROM new_rows WHERE total > 9000	public.daily_strata_audit1	f
\.

COPY strata.catalog_change_times (model, id, first_interval, end_interval, changed_at) FROM stdin;
bank.totals	1864628142080	-1152921504606846976	1152921504606846976	2026-12-26 10:12:21.968033+00
bank.balances	1864628191232	8401	8402	2026-12-26 10:12:21.968081+00
bank.balances	1864628207616	8404	8405	2026-12-26 10:12:21.968081+00
bank.billed	1864628240384	8401	8402	2026-12-26 10:12:21.968111+00
\.

COPY strata.catalog_changes (model, id, first_interval, end_interval) FROM stdin;
bank.totals	1864628126672	-1152921504606846976	1152921504606846976
bank.balances	1864628159440	8401	8402
bank.balances	1864628175824	8404	8405
bank.billed	1864628224976	8401	8402
\.

COPY strata.catalog_frontiers (source, since, upper) FROM stdin;
public.stock	2024-01-01 00:00:00+00	2024-06-01 00:00:00+00
\.

COPY strata.catalog_input_columns (model, input, read, captured) FROM stdin;
"Ware house".monthly	public.daily	{day,total}	{day,total}
bank.totals	bank.payments	{account,amount}	{account,amount}
bank.owners	bank.accounts	{owner}	{owner}
bank.balances	bank.payments	{amount,at}	\N
bank.billed	bank.payments	{amount,epoch}	{amount,epoch}
\.

COPY strata.catalog_input_names (model, name, input, time_column, before, after, track, since, upper) FROM stdin;
public.daily	public.orders	public.orders	\N	00:00:00	00:00:00	\N	-infinity	infinity
public.daily	public.regions	public.regions	\N	00:00:00	00:00:00	\N	-infinity	infinity
"Ware house".monthly	public.daily	public.daily	\N	00:00:00	00:00:00	\N	-infinity	infinity
public.rolling	public.orders	public.orders	\N	00:00:00	00:00:00	\N	-infinity	infinity
public.order_log	public.orders	public.orders	\N	00:00:00	00:00:00	\N	-infinity	infinity
public.latest_stock	public.stock	public.stock	\N	00:00:00	00:00:00	\N	-infinity	infinity
public.by_region	public.daily	public.daily	\N	00:00:00	00:00:00	\N	-infinity	infinity
public.frozen	public.regions	public.regions	\N	00:00:00	00:00:00	\N	-infinity	infinity
bank.totals	bank.payments	bank.payments	\N	00:00:00	00:00:00	\N	-infinity	infinity
bank.owners	bank.accounts	bank.accounts	\N	00:00:00	00:00:00	\N	-infinity	infinity
bank.doubled	bank.accounts	bank.accounts	\N	00:00:00	00:00:00	\N	-infinity	infinity
bank.balances	bank.payments	bank.payments	\N	00:00:00	00:00:00	\N	-infinity	infinity
bank.billed	bank.payments	bank.payments	\N	00:00:00	00:00:00	\N	-infinity	infinity
\.

COPY strata.catalog_input_units (model, input, unit) FROM stdin;
bank.billed	bank.payments	00:00:01
\.

COPY strata.catalog_inputs (model, input, time_column, time_zone, before, after, declared, track, tracked) FROM stdin;
public.daily	public.orders	at	\N	00:00:00	00:00:00	f	\N	t
public.daily	public.regions	\N	\N	00:00:00	00:00:00	f	\N	t
"Ware house".monthly	public.daily	day	\N	00:00:00	00:00:00	f	\N	t
public.rolling	public.orders	at	\N	2 days	00:00:00	t	\N	f
public.order_log	public.orders	\N	\N	00:00:00	00:00:00	f	\N	f
public.latest_stock	public.stock	\N	\N	00:00:00	00:00:00	f	\N	f
public.by_region	public.daily	\N	\N	00:00:00	00:00:00	f	\N	t
public.frozen	public.regions	\N	\N	00:00:00	00:00:00	f	\N	f
bank.totals	bank.payments	\N	\N	00:00:00	00:00:00	f	\N	t
bank.owners	bank.accounts	\N	\N	00:00:00	00:00:00	f	\N	t
bank.doubled	bank.accounts	\N	\N	00:00:00	00:00:00	f	\N	f
bank.balances	bank.payments	at	\N	00:00:00	00:00:00	f	\N	t
bank.billed	bank.payments	epoch	\N	00:00:00	00:00:00	f	\N	t
\.

COPY strata.catalog_intervals (model, mark, value, first_interval, end_interval, message) FROM stdin;
public.daily	intact	0	0	0	\N
"Ware house".monthly	empty_since	851595139596904	0	0	\N
"Ware house".monthly	intact	0	0	0	\N
public.rolling	intact	0	0	0	\N
public.order_log	intact	0	0	0	\N
public.latest_stock	intact	0	0	0	\N
public.by_region	intact	0	0	0	\N
public.frozen	intact	0	0	0	\N
bank.billed	closed	0	8400	8402	\N
bank.billed	exact	7689185451110018618	8402	8405	\N
public.order_log	built	0	0	1	\N
public.order_log	query_version	1	0	1	\N
public.latest_stock	built	0	0	1	\N
public.latest_stock	query_version	1	0	1	\N
public.by_region	built	0	0	1	\N
public.by_region	query_version	1	0	1	\N
public.frozen	built	0	0	1	\N
public.frozen	query_version	1	0	1	\N
public.daily	built	0	8396	8411	\N
public.daily	query_version	1	8396	8411	\N
"Ware house".monthly	exact	-3258030766659711164	276	277	\N
"Ware house".monthly	query_version	2	276	277	\N
public.rolling	last_look	851595140622277	851595140622277	0	\N
public.rolling	provisional	8411	8409	8411	\N
public.by_region	exact	7360495175339765244	0	1	\N
public.rolling	built	0	8402	8411	\N
public.rolling	query_version	1	8402	8411	\N
public.daily	exact	-8015924674886778429	8396	8401	\N
public.daily	caused_by	592	8401	8402	\N
public.daily	changed	0	8401	8402	\N
public.daily	changed_at	851595141081810	8401	8402	\N
public.daily	failed	1	8401	8402	audit "positive" of model "daily" failed
public.daily	exact	-8015924674886778429	8402	8404	\N
public.daily	caused_by	592	8404	8405	\N
public.daily	caused_by	593	8401	8402	\N
public.daily	changed	0	8404	8405	\N
public.daily	changed_at	851595141185977	8404	8405	\N
public.daily	exact	-8015924674886778429	8405	8411	\N
public.daily	changed_at	851595141187081	8406	8407	\N
public.daily	restated	0	8406	8407	\N
bank.totals	intact	0	0	0	\N
bank.totals	built	0	0	1	\N
bank.totals	query_version	2	0	1	\N
bank.owners	intact	0	0	0	\N
bank.owners	built	0	0	1	\N
bank.owners	exact	-707843814819969174	0	1	\N
bank.owners	query_version	1	0	1	\N
bank.doubled	intact	0	0	0	\N
bank.balances	intact	0	0	0	\N
bank.balances	chained	0	0	0	\N
bank.billed	intact	0	0	0	\N
bank.doubled	built	0	0	1	\N
bank.doubled	query_version	1	0	1	\N
bank.balances	built	0	8400	8405	\N
bank.balances	chain_start	0	8400	8401	\N
bank.balances	query_version	1	8400	8405	\N
bank.billed	built	0	8400	8405	\N
bank.billed	query_version	1	8400	8405	\N
\.

COPY strata.catalog_live_views (model, view) FROM stdin;
public.daily	public.daily_live
\.

COPY strata.catalog_models (model, kind, query, stored_query, query_version, self_contained, time_zone, search_path, time_column, grain, origin, start, stop, lookback, delay, allow_partial, batch_size, partition_width, publish, retention, track, history, history_table, cursor_column, unique_key, overlap, paused) FROM stdin;
"Ware house".monthly	time_range	\n    SELECT date_trunc('month', day)::date AS month, sum(total) AS total, count(*) AS groups\n    FROM daily GROUP BY 1 	"Ware house".monthly_strata_query	2	t	UTC	pg_catalog, public, pg_temp	1	1 mon	\N	2023-12-01 00:00:00+00	2024-02-01 00:00:00+00	0	00:00:00	t	\N	\N	auto	\N	f	1000 years	"Ware house".monthly_strata_history	\N	{}	\N	f
public.rolling	time_range	\n    SELECT $1::date AS day, sum(amount) AS total FROM orders WHERE at >= $1 - 2 AND at < $2 	public.rolling_strata_query	1	t	Europe/Vienna	pg_catalog, public, pg_temp	1	1 day	\N	2023-12-31 23:00:00+00	2024-01-31 23:00:00+00	2	01:00:00	f	3	\N	auto	9 days	f	\N	\N	\N	{}	\N	f
public.order_log	cursor	SELECT id, at FROM orders	public.order_log_strata_query	1	t	UTC	pg_catalog, public, pg_temp	\N	\N	\N	\N	\N	0	00:00:00	f	\N	\N	auto	\N	f	\N	\N	1	{}	\N	f
public.daily	time_range	\n    SELECT date_trunc('day', at) AS day, region, sum(amount) AS total\n    FROM named_orders WHERE at >= $1 AND at < $2 GROUP BY 1, 2 	public.daily_strata_query	1	t	UTC	pg_catalog, public, pg_temp	1	1 day	\N	2023-12-28 00:00:00+00	2024-02-01 00:00:00+00	0	00:00:00	f	\N	7 days	swap	\N	t	\N	\N	\N	{}	\N	f
public.latest_stock	cursor	SELECT * FROM stock	public.latest_stock_strata_query	1	t	UTC	pg_catalog, public, pg_temp	\N	\N	\N	\N	\N	0	00:00:00	f	\N	\N	auto	\N	f	1000 years	public.latest_stock_strata_history	3	{1}	5 minutes	f
public.frozen	full	SELECT count(*) AS regions FROM regions	public.frozen_strata_query	1	t	UTC	pg_catalog, public, pg_temp	\N	\N	\N	\N	\N	0	00:00:00	f	\N	\N	auto	\N	f	\N	\N	\N	{}	\N	t
public.by_region	full	SELECT region, sum(total) AS total FROM daily GROUP BY 1	public.by_region_strata_query	1	t	UTC	pg_catalog, public, pg_temp	\N	\N	\N	\N	\N	0	00:00:00	f	\N	\N	swap	\N	f	\N	\N	\N	{}	\N	f
bank.totals	full	SELECT account, count(*) AS n, sum(amount) AS total FROM bank.payments GROUP BY 1	bank.totals_strata_query	2	t	UTC	pg_catalog, public, pg_temp	\N	\N	\N	\N	\N	0	00:00:00	f	\N	\N	auto	\N	t	\N	\N	\N	{}	\N	f
bank.owners	full	 SELECT accounts.owner,\n    count(*) AS accounts\n   FROM bank.accounts\n  GROUP BY accounts.owner;	bank.owners_strata_query	1	t	UTC	pg_catalog, public, pg_temp	\N	\N	\N	\N	\N	0	00:00:00	f	\N	\N	auto	\N	t	\N	\N	\N	{}	\N	f
bank.doubled	full	SELECT id * rate AS id FROM bank.accounts, bank.rates	bank.doubled_strata_query	1	t	UTC	pg_catalog, public, pg_temp	\N	\N	\N	\N	\N	0	00:00:00	f	\N	\N	auto	\N	f	\N	\N	\N	{}	\N	f
bank.balances	time_range	\n    SELECT $1 AS day, sum(amount) AS balance\n    FROM (SELECT * FROM strata.previous_rows() AS p(balance numeric)\n          UNION ALL\n          SELECT amount FROM bank.payments WHERE at >= $1 AND at < $2) x(amount) 	bank.balances_strata_query	1	t	UTC	pg_catalog, public, pg_temp	1	1 day	\N	2024-01-01 00:00:00+00	2024-01-06 00:00:00+00	0	00:00:00	f	\N	\N	auto	\N	t	\N	\N	\N	{}	\N	f
bank.billed	time_range	\n    SELECT date_trunc('day', to_timestamp(epoch)) AS day, sum(amount) AS total\n    FROM bank.payments GROUP BY 1 	bank.billed_strata_query	1	t	UTC	pg_catalog, public, pg_temp	1	1 day	\N	2024-01-01 00:00:00+00	2024-01-06 00:00:00+00	0	00:00:00	f	\N	\N	auto	\N	t	\N	\N	\N	{}	\N	f
\.

COPY strata.catalog_options (model, upkeep, lag, seal_after, key) FROM stdin;
public.daily	auto	\N	\N	{}
"Ware house".monthly	auto	\N	\N	{1}
public.rolling	auto	\N	\N	{}
public.order_log	auto	\N	\N	{}
public.latest_stock	auto	\N	\N	{}
public.by_region	auto	\N	\N	{}
public.frozen	auto	\N	\N	{}
bank.totals	finest	\N	\N	{1}
bank.owners	auto	00:00:00	\N	{1}
bank.doubled	auto	\N	\N	{}
bank.balances	auto	\N	\N	{}
bank.billed	auto	\N	3 days	{1}
\.

COPY strata.catalog_postponed (catalog, content, relation, restored_by) FROM stdin;
catalog_inputs	(bank.doubled,bank.rates,,,00:00:00,00:00:00,f,,f)	bank.rates	\N
catalog_input_names	(bank.doubled,bank.rates,bank.rates,,00:00:00,00:00:00,,-infinity,infinity)	bank.rates	\N
\.

COPY strata.catalog_progress (model, version, since, last_success, served_until, failures, failing_since, retry_at, last_error, floor, next_floor, resume_at) FROM stdin;
"Ware house".monthly	2	-infinity	2026-12-26 10:12:20.80318+00	2024-01-12 06:00:00+00	0	\N	\N	\N	\N	\N	\N
public.rolling	6	2024-01-02 23:00:00+00	2026-12-26 10:12:20.862581+00	2024-01-12 06:00:00+00	0	\N	\N	\N	\N	\N	\N
public.order_log	1	2023-12-01 00:00:00+00	2026-12-26 10:12:20.928967+00	2024-01-12 06:00:00+00	0	\N	\N	\N	30	\N	\N
public.daily	3	-infinity	2026-12-26 10:12:20.732427+00	2024-01-12 06:00:00+00	1	2026-12-26 10:12:21.111658+00	\N	audit "positive" of model "daily" failed	\N	\N	\N
public.latest_stock	2	-infinity	2026-12-26 10:12:20.967699+00	2024-01-12 06:00:00+00	0	\N	\N	\N	2024-01-09 00:00:00+00	\N	\N
public.frozen	1	-infinity	2026-12-26 10:12:20.538486+00	2024-01-08 00:00:00+00	0	\N	\N	\N	\N	\N	\N
public.by_region	2	2023-12-28 00:00:00+00	2026-12-26 10:12:21.008109+00	2024-01-12 06:00:00+00	0	\N	\N	\N	\N	\N	\N
bank.totals	3	-infinity	2026-12-26 10:12:21.460752+00	2026-12-26 10:12:21.391351+00	0	\N	\N	\N	\N	\N	\N
bank.owners	0	-infinity	2026-12-26 10:12:21.741073+00	2026-12-26 10:12:21.73911+00	0	\N	\N	\N	\N	\N	\N
bank.doubled	1	-infinity	2026-12-26 10:12:21.853495+00	2026-12-26 10:12:21.845829+00	0	\N	\N	\N	\N	\N	\N
bank.balances	1	-infinity	2026-12-26 10:12:21.898618+00	2024-01-06 12:00:00+00	0	\N	\N	\N	\N	\N	\N
bank.billed	1	-infinity	2026-12-26 10:12:21.938293+00	2024-01-06 12:00:00+00	0	\N	\N	\N	\N	\N	\N
\.

COPY strata.catalog_refined_marks (model, id, first_interval, end_interval, input, capture, bytes, changed_at) FROM stdin;
public.daily	1767586955267	8369	8400	\N	0	0	2026-12-26 10:12:21.057564+00
bank.totals	1808444850179	-1152921504606846976	1152921504606846976	\N	0	0	2026-12-26 10:12:21.574509+00
bank.billed	1864628110288	8404	8405	bank.payments	5019137986637905778	49	2026-12-26 10:12:21.950818+00
\.

COPY strata.catalog_schedules (model, "position", every, anchor, served) FROM stdin;
"Ware house".monthly	1	1 day	2024-01-01 03:00:00+00	f
public.frozen	1	\N	2024-01-01 00:00:00+00	t
\.

COPY strata.catalog_settings (model, name, value) FROM stdin;
public.daily	array_nulls	on
public.daily	default_text_search_config	pg_catalog.english
public.daily	lc_monetary	C
public.daily	lc_numeric	C
public.daily	lc_time	C
public.daily	quote_all_identifiers	off
public.daily	timezone_abbreviations	Default
public.daily	xmlbinary	base64
public.daily	xmloption	content
"Ware house".monthly	array_nulls	on
"Ware house".monthly	default_text_search_config	pg_catalog.english
"Ware house".monthly	lc_monetary	C
"Ware house".monthly	lc_numeric	C
"Ware house".monthly	lc_time	C
"Ware house".monthly	quote_all_identifiers	off
"Ware house".monthly	timezone_abbreviations	Default
"Ware house".monthly	xmlbinary	base64
"Ware house".monthly	xmloption	content
public.rolling	array_nulls	on
public.rolling	default_text_search_config	pg_catalog.english
public.rolling	lc_monetary	C
public.rolling	lc_numeric	C
public.rolling	lc_time	C
public.rolling	quote_all_identifiers	off
public.rolling	timezone_abbreviations	Default
public.rolling	xmlbinary	base64
public.rolling	xmloption	content
public.order_log	array_nulls	on
public.order_log	default_text_search_config	pg_catalog.english
public.order_log	lc_monetary	C
public.order_log	lc_numeric	C
public.order_log	lc_time	C
public.order_log	quote_all_identifiers	off
public.order_log	timezone_abbreviations	Default
public.order_log	xmlbinary	base64
public.order_log	xmloption	content
public.latest_stock	array_nulls	on
public.latest_stock	default_text_search_config	pg_catalog.english
public.latest_stock	lc_monetary	C
public.latest_stock	lc_numeric	C
public.latest_stock	lc_time	C
public.latest_stock	quote_all_identifiers	off
public.latest_stock	timezone_abbreviations	Default
public.latest_stock	xmlbinary	base64
public.latest_stock	xmloption	content
public.by_region	array_nulls	on
public.by_region	default_text_search_config	pg_catalog.english
public.by_region	lc_monetary	C
public.by_region	lc_numeric	C
public.by_region	lc_time	C
public.by_region	quote_all_identifiers	off
public.by_region	timezone_abbreviations	Default
public.by_region	xmlbinary	base64
public.by_region	xmloption	content
public.frozen	array_nulls	on
public.frozen	default_text_search_config	pg_catalog.english
public.frozen	lc_monetary	C
public.frozen	lc_numeric	C
public.frozen	lc_time	C
public.frozen	quote_all_identifiers	off
public.frozen	timezone_abbreviations	Default
public.frozen	xmlbinary	base64
public.frozen	xmloption	content
bank.totals	array_nulls	on
bank.totals	default_text_search_config	pg_catalog.english
bank.totals	lc_monetary	C
bank.totals	lc_numeric	C
bank.totals	lc_time	C
bank.totals	quote_all_identifiers	off
bank.totals	timezone_abbreviations	Default
bank.totals	xmlbinary	base64
bank.totals	xmloption	content
bank.owners	array_nulls	on
bank.owners	default_text_search_config	pg_catalog.english
bank.owners	lc_monetary	C
bank.owners	lc_numeric	C
bank.owners	lc_time	C
bank.owners	quote_all_identifiers	off
bank.owners	timezone_abbreviations	Default
bank.owners	xmlbinary	base64
bank.owners	xmloption	content
bank.doubled	array_nulls	on
bank.doubled	default_text_search_config	pg_catalog.english
bank.doubled	lc_monetary	C
bank.doubled	lc_numeric	C
bank.doubled	lc_time	C
bank.doubled	quote_all_identifiers	off
bank.doubled	timezone_abbreviations	Default
bank.doubled	xmlbinary	base64
bank.doubled	xmloption	content
bank.balances	array_nulls	on
bank.balances	default_text_search_config	pg_catalog.english
bank.balances	lc_monetary	C
bank.balances	lc_numeric	C
bank.balances	lc_time	C
bank.balances	quote_all_identifiers	off
bank.balances	timezone_abbreviations	Default
bank.balances	xmlbinary	base64
bank.balances	xmloption	content
bank.billed	array_nulls	on
bank.billed	default_text_search_config	pg_catalog.english
bank.billed	lc_monetary	C
bank.billed	lc_numeric	C
bank.billed	lc_time	C
bank.billed	quote_all_identifiers	off
bank.billed	timezone_abbreviations	Default
bank.billed	xmlbinary	base64
bank.billed	xmloption	content
\.

COPY strata.catalog_versions (model, version, published_at) FROM stdin;
"Ware house".monthly	0	2026-12-26 10:12:19.636644+00
public.latest_stock	0	2026-12-26 10:12:19.841874+00
"Ware house".monthly	1	2026-12-26 10:12:20.210201+00
public.latest_stock	1	2026-12-26 10:12:20.438556+00
"Ware house".monthly	2	2026-12-26 10:12:20.774501+00
public.latest_stock	2	2026-12-26 10:12:20.961932+00
\.

SELECT pg_catalog.setval('public.orders_id_seq', 31, true);

ALTER TABLE ONLY bank.accounts
    ADD CONSTRAINT accounts_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.regions
    ADD CONSTRAINT regions_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.stock
    ADD CONSTRAINT stock_pkey PRIMARY KEY (item);

CREATE INDEX monthly_strata_history_version_idx ON "Ware house".monthly_strata_history USING btree (version);

CREATE INDEX owners_owner_idx ON bank.owners USING btree (owner);

CREATE INDEX totals_account_idx ON bank.totals USING btree (account);

CREATE UNIQUE INDEX daily_day_region_idx ON ONLY public.daily USING btree (day, region);

CREATE UNIQUE INDEX daily_p20231225_day_region_idx ON public.daily_p20231225 USING btree (day, region);

CREATE UNIQUE INDEX daily_p20240101_day_region_idx ON public.daily_p20240101 USING btree (day, region);

CREATE UNIQUE INDEX daily_p20240108_day_region_idx ON public.daily_p20240108 USING btree (day, region);

CREATE UNIQUE INDEX latest_stock_item_idx ON public.latest_stock USING btree (item) NULLS NOT DISTINCT;

CREATE INDEX latest_stock_strata_history_version_idx ON public.latest_stock_strata_history USING btree (version);

CREATE INDEX order_log_id_idx ON public.order_log USING btree (id);

ALTER INDEX public.daily_day_region_idx ATTACH PARTITION public.daily_p20231225_day_region_idx;

ALTER INDEX public.daily_day_region_idx ATTACH PARTITION public.daily_p20240101_day_region_idx;

ALTER INDEX public.daily_day_region_idx ATTACH PARTITION public.daily_p20240108_day_region_idx;

CREATE TRIGGER strata_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON "Ware house".monthly FOR EACH STATEMENT EXECUTE FUNCTION strata.guard_writes();

CREATE TRIGGER strata_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON "Ware house".monthly_p20240101 FOR EACH STATEMENT EXECUTE FUNCTION strata.guard_writes();

CREATE TRIGGER strata_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON "Ware house".monthly_strata_history FOR EACH STATEMENT EXECUTE FUNCTION strata.guard_writes();

CREATE TRIGGER strata_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON bank.balances FOR EACH STATEMENT EXECUTE FUNCTION strata.guard_writes();

CREATE TRIGGER strata_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON bank.balances_p20240101 FOR EACH STATEMENT EXECUTE FUNCTION strata.guard_writes();

CREATE TRIGGER strata_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON bank.billed FOR EACH STATEMENT EXECUTE FUNCTION strata.guard_writes();

CREATE TRIGGER strata_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON bank.billed_p20240101 FOR EACH STATEMENT EXECUTE FUNCTION strata.guard_writes();

CREATE TRIGGER strata_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON bank.doubled FOR EACH STATEMENT EXECUTE FUNCTION strata.guard_writes();

CREATE TRIGGER strata_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON bank.owners FOR EACH STATEMENT EXECUTE FUNCTION strata.guard_writes();

CREATE TRIGGER strata_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON bank.totals FOR EACH STATEMENT EXECUTE FUNCTION strata.guard_writes();

CREATE TRIGGER strata_track_rows AFTER INSERT OR DELETE OR UPDATE ON bank.accounts FOR EACH ROW EXECUTE FUNCTION strata.track_writes();

ALTER TABLE bank.accounts ENABLE ALWAYS TRIGGER strata_track_rows;

CREATE TRIGGER strata_track_rows AFTER INSERT OR DELETE OR UPDATE ON bank.payments FOR EACH ROW EXECUTE FUNCTION strata.track_writes();

ALTER TABLE bank.payments ENABLE ALWAYS TRIGGER strata_track_rows;

CREATE TRIGGER strata_track_truncate BEFORE TRUNCATE ON bank.accounts FOR EACH STATEMENT EXECUTE FUNCTION strata.track_writes();

ALTER TABLE bank.accounts ENABLE ALWAYS TRIGGER strata_track_truncate;

CREATE TRIGGER strata_track_truncate BEFORE TRUNCATE ON bank.payments FOR EACH STATEMENT EXECUTE FUNCTION strata.track_writes();

ALTER TABLE bank.payments ENABLE ALWAYS TRIGGER strata_track_truncate;

CREATE TRIGGER strata_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.by_region FOR EACH STATEMENT EXECUTE FUNCTION strata.guard_writes();

CREATE TRIGGER strata_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.daily FOR EACH STATEMENT EXECUTE FUNCTION strata.guard_writes();

CREATE TRIGGER strata_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.daily_p20231225 FOR EACH STATEMENT EXECUTE FUNCTION strata.guard_writes();

CREATE TRIGGER strata_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.daily_p20240101 FOR EACH STATEMENT EXECUTE FUNCTION strata.guard_writes();

CREATE TRIGGER strata_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.daily_p20240108 FOR EACH STATEMENT EXECUTE FUNCTION strata.guard_writes();

CREATE TRIGGER strata_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.frozen FOR EACH STATEMENT EXECUTE FUNCTION strata.guard_writes();

CREATE TRIGGER strata_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.latest_stock FOR EACH STATEMENT EXECUTE FUNCTION strata.guard_writes();

CREATE TRIGGER strata_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.latest_stock_strata_history FOR EACH STATEMENT EXECUTE FUNCTION strata.guard_writes();

CREATE TRIGGER strata_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.order_log FOR EACH STATEMENT EXECUTE FUNCTION strata.guard_writes();

CREATE TRIGGER strata_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.rolling FOR EACH STATEMENT EXECUTE FUNCTION strata.guard_writes();

CREATE TRIGGER strata_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.rolling_p20240101 FOR EACH STATEMENT EXECUTE FUNCTION strata.guard_writes();

CREATE TRIGGER strata_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.rolling_p20240108 FOR EACH STATEMENT EXECUTE FUNCTION strata.guard_writes();

CREATE TRIGGER strata_track_rows AFTER INSERT OR DELETE OR UPDATE ON public.orders_2024 FOR EACH ROW EXECUTE FUNCTION strata.track_writes();

ALTER TABLE public.orders_2024 ENABLE ALWAYS TRIGGER strata_track_rows;

CREATE TRIGGER strata_track_rows AFTER INSERT OR DELETE OR UPDATE ON public.regions FOR EACH ROW EXECUTE FUNCTION strata.track_writes();

ALTER TABLE public.regions ENABLE ALWAYS TRIGGER strata_track_rows;

CREATE TRIGGER strata_track_truncate BEFORE TRUNCATE ON public.orders_2024 FOR EACH STATEMENT EXECUTE FUNCTION strata.track_writes();

ALTER TABLE public.orders_2024 ENABLE ALWAYS TRIGGER strata_track_truncate;

CREATE TRIGGER strata_track_truncate BEFORE TRUNCATE ON public.regions FOR EACH STATEMENT EXECUTE FUNCTION strata.track_writes();

ALTER TABLE public.regions ENABLE ALWAYS TRIGGER strata_track_truncate;

ALTER TABLE public.daily ENABLE ROW LEVEL SECURITY;

ALTER TABLE public.daily_p20231225 ENABLE ROW LEVEL SECURITY;

ALTER TABLE public.daily_p20240101 ENABLE ROW LEVEL SECURITY;

ALTER TABLE public.daily_p20240108 ENABLE ROW LEVEL SECURITY;

CREATE POLICY northern ON public.daily USING ((region = 'north'::text));

GRANT SELECT ON TABLE public.daily TO PUBLIC;

GRANT SELECT ON TABLE public.daily_live TO PUBLIC;

REFRESH MATERIALIZED VIEW bank.rates;

