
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

CREATE SCHEMA shop;

CREATE EXTENSION IF NOT EXISTS pg_strata WITH SCHEMA pg_catalog;

COMMENT ON EXTENSION pg_strata IS 'tables that are kept equal to their queries, incrementally';

CREATE FUNCTION shop.gross(net bigint) RETURNS bigint
    LANGUAGE plpgsql STABLE
    AS $$BEGIN RETURN net * (SELECT 100 + percent FROM shop.taxes) / 100; END$$;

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
 SELECT live.day,
    live.region,
    live.total
   FROM ( SELECT daily.day,
            daily.region,
            daily.total,
            daily.tableoid AS "strata table",
            daily.ctid AS "strata address"
           FROM public.daily
        UNION ALL
         SELECT pending_rows.day,
            pending_rows.region,
            pending_rows.total,
            NULL::oid,
            NULL::tid
           FROM strata.pending_rows(NULL::public.daily) pending_rows(day, region, total)) live
  WHERE ((live."strata address" IS NULL) OR (NOT strata.is_superseded(NULL::public.daily, live."strata table", live."strata address", live.day)));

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

CREATE TABLE shop.best (
    product integer,
    total bigint
);

ALTER TABLE ONLY shop.best REPLICA IDENTITY FULL;

CREATE VIEW shop.best_live WITH (security_invoker='true') AS
 SELECT live.product,
    live.total
   FROM ( SELECT best.product,
            best.total,
            best.tableoid AS "strata table",
            best.ctid AS "strata address"
           FROM ONLY shop.best
        UNION ALL
         SELECT pending_rows.product,
            pending_rows.total,
            NULL::oid,
            NULL::tid
           FROM strata.pending_rows(NULL::shop.best) pending_rows(product, total)) live
  WHERE ((live."strata address" IS NULL) OR (NOT strata.is_superseded(NULL::shop.best, live."strata table", live."strata address", NULL::date)));

CREATE TABLE shop.sales (
    at timestamp with time zone NOT NULL,
    product integer NOT NULL,
    amount integer NOT NULL
);

CREATE VIEW shop.best_strata_query WITH (security_invoker='true') AS
 SELECT sales.product,
    sum(sales.amount) AS total
   FROM shop.sales
  GROUP BY sales.product
  ORDER BY (sum(sales.amount)) DESC
 LIMIT 2;

CREATE TABLE shop.daily (
    day timestamp with time zone,
    n bigint
)
PARTITION BY RANGE (day);

ALTER TABLE ONLY shop.daily REPLICA IDENTITY FULL;

CREATE TABLE shop.daily_p20240101 (
    day timestamp with time zone,
    n bigint
);

ALTER TABLE ONLY shop.daily_p20240101 REPLICA IDENTITY FULL;

CREATE VIEW shop.daily_strata_query WITH (security_invoker='true') AS
 SELECT date_trunc('day'::text, sales.at) AS day,
    count(*) AS n
   FROM shop.sales
  GROUP BY (date_trunc('day'::text, sales.at));

CREATE TABLE shop.recent (
    product integer,
    n bigint
);

ALTER TABLE ONLY shop.recent REPLICA IDENTITY FULL;

CREATE VIEW shop.recent_strata_query WITH (security_invoker='true') AS
 SELECT sales.product,
    count(*) AS n
   FROM shop.sales
  WHERE (sales.at > (now() - '2 days'::interval))
  GROUP BY sales.product;

CREATE TABLE shop.takings (
    product integer,
    gross bigint
);

ALTER TABLE ONLY shop.takings REPLICA IDENTITY FULL;

CREATE VIEW shop.takings_strata_query WITH (security_invoker='true') AS
 SELECT sales.product,
    shop.gross(sum(sales.amount)) AS gross
   FROM shop.sales
  GROUP BY sales.product;

CREATE TABLE shop.taxes (
    percent integer
);

ALTER TABLE ONLY "Ware house".monthly ATTACH PARTITION "Ware house".monthly_p20240101 FOR VALUES FROM ('2024-01-01') TO ('2025-01-01');

ALTER TABLE ONLY bank.balances ATTACH PARTITION bank.balances_p20240101 FOR VALUES FROM ('2024-01-01 00:00:00+00') TO ('2025-01-01 00:00:00+00');

ALTER TABLE ONLY bank.billed ATTACH PARTITION bank.billed_p20240101 FOR VALUES FROM ('2024-01-01 00:00:00+00') TO ('2025-01-01 00:00:00+00');

ALTER TABLE ONLY public.daily ATTACH PARTITION public.daily_p20231225 FOR VALUES FROM ('2023-12-25 00:00:00+00') TO ('2024-01-01 00:00:00+00');

ALTER TABLE ONLY public.daily ATTACH PARTITION public.daily_p20240101 FOR VALUES FROM ('2024-01-01 00:00:00+00') TO ('2024-01-08 00:00:00+00');

ALTER TABLE ONLY public.daily ATTACH PARTITION public.daily_p20240108 FOR VALUES FROM ('2024-01-08 00:00:00+00') TO ('2024-01-15 00:00:00+00');

ALTER TABLE ONLY public.orders ATTACH PARTITION public.orders_2024 FOR VALUES FROM ('2024-01-01 00:00:00+00') TO ('2025-01-01 00:00:00+00');

ALTER TABLE ONLY public.rolling ATTACH PARTITION public.rolling_p20240101 FOR VALUES FROM ('2024-01-01') TO ('2024-01-08');

ALTER TABLE ONLY public.rolling ATTACH PARTITION public.rolling_p20240108 FOR VALUES FROM ('2024-01-08') TO ('2024-01-15');

ALTER TABLE ONLY shop.daily ATTACH PARTITION shop.daily_p20240101 FOR VALUES FROM ('2024-01-01 00:00:00+00') TO ('2025-01-01 00:00:00+00');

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

COPY shop.best (product, total) FROM stdin;
4	378
3	366
\.

COPY shop.daily_p20240101 (day, n) FROM stdin;
2024-01-01 00:00:00+00	12
2024-01-02 00:00:00+00	12
2024-01-03 00:00:00+00	12
2024-01-04 00:00:00+00	12
2024-01-05 00:00:00+00	12
\.

COPY shop.recent (product, n) FROM stdin;
0	4
1	4
3	5
4	5
2	5
\.

COPY shop.sales (at, product, amount) FROM stdin;
2024-01-01 02:00:00+00	1	1
2024-01-01 04:00:00+00	2	2
2024-01-01 06:00:00+00	3	3
2024-01-01 08:00:00+00	4	4
2024-01-01 10:00:00+00	0	5
2024-01-01 12:00:00+00	1	6
2024-01-01 14:00:00+00	2	7
2024-01-01 16:00:00+00	3	8
2024-01-01 18:00:00+00	4	9
2024-01-01 20:00:00+00	0	10
2024-01-01 22:00:00+00	1	11
2024-01-02 00:00:00+00	2	12
2024-01-02 02:00:00+00	3	13
2024-01-02 04:00:00+00	4	14
2024-01-02 06:00:00+00	0	15
2024-01-02 08:00:00+00	1	16
2024-01-02 10:00:00+00	2	17
2024-01-02 12:00:00+00	3	18
2024-01-02 14:00:00+00	4	19
2024-01-02 16:00:00+00	0	20
2024-01-02 18:00:00+00	1	21
2024-01-02 20:00:00+00	2	22
2024-01-02 22:00:00+00	3	23
2024-01-03 00:00:00+00	4	24
2024-01-03 02:00:00+00	0	25
2024-01-03 04:00:00+00	1	26
2024-01-03 06:00:00+00	2	27
2024-01-03 08:00:00+00	3	28
2024-01-03 10:00:00+00	4	29
2024-01-03 12:00:00+00	0	30
2024-01-03 14:00:00+00	1	31
2024-01-03 16:00:00+00	2	32
2024-01-03 18:00:00+00	3	33
2024-01-03 20:00:00+00	4	34
2024-01-03 22:00:00+00	0	35
2024-01-04 00:00:00+00	1	36
2024-01-04 02:00:00+00	2	37
2024-01-04 04:00:00+00	3	38
2024-01-04 06:00:00+00	4	39
2024-01-04 08:00:00+00	0	40
2024-01-04 10:00:00+00	1	41
2024-01-04 12:00:00+00	2	42
2024-01-04 14:00:00+00	3	43
2024-01-04 16:00:00+00	4	44
2024-01-04 18:00:00+00	0	45
2024-01-04 20:00:00+00	1	46
2024-01-04 22:00:00+00	2	47
2024-01-05 00:00:00+00	3	48
2024-01-05 02:00:00+00	4	49
2024-01-05 04:00:00+00	0	50
2024-01-05 06:00:00+00	1	51
2024-01-05 08:00:00+00	2	52
2024-01-05 10:00:00+00	3	53
2024-01-05 12:00:00+00	4	54
2024-01-05 14:00:00+00	0	55
2024-01-05 16:00:00+00	1	56
2024-01-05 18:00:00+00	2	57
2024-01-05 20:00:00+00	3	58
2024-01-05 22:00:00+00	4	59
2024-01-01 00:00:00+00	0	1
2024-01-05 13:00:00+00	0	1000
\.

COPY shop.takings (product, gross) FROM stdin;
0	396
1	410
3	439
2	424
4	453
\.

COPY shop.taxes (percent) FROM stdin;
20
\.

COPY strata.catalog_audits (model, name, query, stored_query, blocking) FROM stdin;
public.daily	positive	SELECT * FROM new_rows WHERE total < 0	public.daily_strata_audit	t
public.daily	modest	SELECT * FROM new_rows WHERE total > 9000	public.daily_strata_audit1	f
\.

COPY strata.catalog_change_times (model, id, first_interval, end_interval, changed_at) FROM stdin;
\.

COPY strata.catalog_changes (model, id, first_interval, end_interval, capture, input_oid, removes, changed_at, bytes, doubt) FROM stdin;
public.daily	1801760694729	8369	8400	1801760694728	0	t	2026-12-31 22:40:44.243634+00	0	t
bank.totals	1845226555845	-1152921504606846976	1152921504606846976	1845226555844	0	t	2026-12-31 22:40:44.310065+00	0	t
bank.billed	1911660420235	8404	8405	1911660420234	16952	f	2026-12-31 22:40:44.368411+00	39	f
bank.totals	1911660420236	-1152921504606846976	1152921504606846976	0	16952	f	2026-12-31 22:40:44.368518+00	0	f
bank.balances	1911660420237	8401	8402	0	16952	f	2026-12-31 22:40:44.368523+00	0	f
bank.balances	1911660420238	8404	8405	0	16952	f	2026-12-31 22:40:44.368523+00	0	f
bank.billed	1911660420239	8401	8402	0	16952	f	2026-12-31 22:40:44.368528+00	0	f
shop.takings	1976000934329	0	1	1976000934328	17036	f	2026-12-31 22:40:44.417794+00	72	f
shop.best	1997364982133	0	1	1997364982132	17036	f	2026-12-31 22:40:44.42151+00	52	f
shop.recent	1997364982135	0	1	1997364982132	17036	f	2026-12-31 22:40:44.421526+00	52	f
shop.takings	1997364982137	0	1	1997364982132	17036	f	2026-12-31 22:40:44.421528+00	52	f
shop.daily	1997364982139	8404	8405	1997364982132	17036	f	2026-12-31 22:40:44.421531+00	52	f
\.

COPY strata.catalog_default_rows (source, end_key) FROM stdin;
\.

COPY strata.catalog_dumped_rows (model, first_interval, end_interval) FROM stdin;
public.frozen	-1152921504606846976	1152921504606846976
"Ware house".monthly	276	288
public.order_log	-1152921504606846976	1152921504606846976
public.latest_stock	-1152921504606846976	1152921504606846976
public.by_region	-1152921504606846976	1152921504606846976
public.rolling	8400	8407
public.rolling	8407	8414
public.daily	8393	8400
public.daily	8400	8407
public.daily	8407	8414
bank.totals	-1152921504606846976	1152921504606846976
bank.owners	-1152921504606846976	1152921504606846976
bank.doubled	-1152921504606846976	1152921504606846976
bank.balances	8400	8766
bank.billed	8400	8766
shop.recent	-1152921504606846976	1152921504606846976
shop.takings	-1152921504606846976	1152921504606846976
shop.daily	8400	8766
shop.best	-1152921504606846976	1152921504606846976
\.

COPY strata.catalog_fingerprints (model, query_version, built, seen, outdated_since, renamed_query, before_renames, lost_relations) FROM stdin;
public.daily	1	{7725594631012927637,4871061782622586970,1559207946549126122,-2726884544471100861}	{7725594631012927637,4871061782622586970,1559207946549126122,-2726884544471100861}	\N	\N	{}	{}
"Ware house".monthly	2	{7725594631012927666,2435530891311293485,-4214293387616257105,8428927924912780774}	{7725594631012927666,2435530891311293485,-4214293387616257105,8428927924912780774}	\N	\N	{}	{}
public.order_log	1	{7725594631012927689,2435530891311293485,6399709742028144870,5419583236726256896}	{7725594631012927689,2435530891311293485,6399709742028144870,5419583236726256896}	\N	\N	{}	{}
public.latest_stock	1	{7725594631012927700,2435530891311293485,-5821940052012305387,6525318360218674773}	{7725594631012927700,2435530891311293485,-5821940052012305387,6525318360218674773}	\N	\N	{}	{}
public.frozen	1	{7725594631012927726,2435530891311293485,3631377045180918060,5495445240787680041}	{7725594631012927726,2435530891311293485,3631377045180918060,5495445240787680041}	\N	\N	{}	{}
public.rolling	1	{7725594631012927681,2435530891311293485,-4154100210431676692,1504778479520408164}	{7725594631012927681,2435530891311293485,-4154100210431676692,1504778479520408164}	\N	\N	{}	{}
public.by_region	1	{7725594631012927718,2435530891311293485,1059457026723341634,-3677375366807201998}	{7725594631012927718,2435530891311293485,1059457026723341634,-3677375366807201998}	\N	\N	{}	{}
shop.best	1	{7725594631012927893,2435530891311293485,-695628775737755327,5787442304042862439}	{7725594631012927893,2435530891311293485,-695628775737755327,5787442304042862439}	\N	\N	{}	{}
bank.billed	1	{7725594631012927868,2435530891311293485,-6026010566059609538,7126635916363183012}	{7725594631012927868,2435530891311293485,-6026010566059609538,7126635916363183012}	\N	\N	{}	{}
bank.totals	2	{7725594631012927817,2435530891311293485,-6617158801896275759,8683685814806692618}	{7725594631012927817,2435530891311293485,-6617158801896275759,8683685814806692618}	\N	\N	{}	{}
bank.owners	1	{7725594631012927837,2435530891311293485,477076756860767557,-8865716735886287424}	{7725594631012927837,2435530891311293485,477076756860767557,-8865716735886287424}	\N	\N	{}	{}
bank.doubled	1	{7725594631012927852,5593480039930061405,625494343750479863,-5204409939833059604}	{7725594631012927852,5593480039930061405,625494343750479863,-5204409939833059604}	\N	\N	{}	{}
bank.balances	1	{7725594631012927860,2435530891311293485,4288185956134255153,-6568061329862251473}	{7725594631012927860,2435530891311293485,4288185956134255153,-6568061329862251473}	\N	\N	{}	{}
shop.recent	1	{7725594631012927908,2435530891311293485,-1665273047180934318,-2017385137396733208}	{7725594631012927908,2435530891311293485,-1665273047180934318,-2017385137396733208}	\N	\N	{}	{}
shop.takings	1	{7725594631012927918,-5344065489977332897,-344816802617898112,-3244103669005903354}	{7725594631012927918,-5344065489977332897,-344816802617898112,-3244103669005903354}	\N	\N	{}	{}
shop.daily	1	{7725594631012927929,2435530891311293485,7335522781858785124,6557365461999341864}	{7725594631012927929,2435530891311293485,7335522781858785124,6557365461999341864}	\N	\N	{}	{}
\.

COPY strata.catalog_frontiers (source, since, upper) FROM stdin;
public.stock	2024-01-01 00:00:00+00	2024-06-01 00:00:00+00
\.

COPY strata.catalog_holdings (model, "position", input, name, since, lowest_bound, time_column, column_number, times, rows, oldest_needed, suspect, drop_excused) FROM stdin;
public.daily	1	public.orders	public.orders	2023-12-01 00:00:00+00	('2023-12-01 00:00:00+00')	at	3	{757058400000000,757101600000000,757144800000000,757188000000000,757231200000000,757274400000000,757317600000000,757360800000000,757404000000000,757447200000000,757490400000000,757576800000000,757663200000000,757749600000000,757836000000000,757922400000000,758052000000000,758181600000000,758311200000000}	{1,2,3,4,5,6,7,8,9,10,11,13,15,17,19,21,24,27,30}	\N	{}	f
public.daily	2	public.regions	public.regions	-infinity			0	{}	{}	\N	{}	f
"Ware house".monthly	1	public.daily	public.daily	2023-12-28 00:00:00+00			0	{}	{}	\N	{}	f
public.rolling	1	public.orders	public.orders	2023-12-01 00:00:00+00	('2023-12-01 01:00:00+01')	at	3	{757058400000000,757101600000000,757144800000000,757188000000000,757231200000000,757274400000000,757317600000000,757360800000000,757404000000000,757447200000000,757490400000000,757576800000000,757663200000000,757749600000000,757836000000000,757922400000000,758052000000000,758181600000000,758311200000000}	{1,2,3,4,5,6,7,8,9,10,11,13,15,17,19,21,24,27,30}	\N	{}	f
bank.balances	1	bank.payments	bank.payments	-infinity		at	1	{757382400000000,757404000000000,757425600000000,757447200000000,757468800000000,757490400000000,757512000000000,757533600000000,757555200000000,757576800000000,757598400000000,757641600000000,757684800000000,757728000000000,757771200000000,757792800000000}	{1,2,3,4,5,6,7,8,9,10,11,13,15,17,19,20}	\N	{}	f
bank.billed	1	bank.payments	bank.payments	-infinity		epoch	2	{757382400000000,757404000000000,757425600000000,757447200000000,757468800000000,757490400000000,757512000000000,757533600000000,757555200000000,757576800000000,757598400000000,757641600000000,757684800000000,757728000000000,757771200000000,757792800000000}	{1,2,3,4,5,6,7,8,9,10,11,13,15,17,19,20}	\N	{}	f
shop.daily	1	shop.sales	shop.sales	-infinity		at	1	{757382400000000,757389600000000,757396800000000,757404000000000,757411200000000,757418400000000,757425600000000,757432800000000,757440000000000,757447200000000,757454400000000,757461600000000,757476000000000,757490400000000,757504800000000,757519200000000,757533600000000,757555200000000,757576800000000,757598400000000,757627200000000,757656000000000,757684800000000,757720800000000,757756800000000,757800000000000,757807200000000}	{1,2,3,4,5,6,7,8,9,10,11,12,14,16,18,20,22,25,28,31,35,39,43,48,53,59,60}	\N	{}	f
\.

COPY strata.catalog_input_columns (model, input, read, captured) FROM stdin;
"Ware house".monthly	public.daily	{day,total}	{day,total}
public.by_region	public.daily	{region,total}	{region,total}
bank.totals	bank.payments	{account,amount}	{account,amount}
bank.owners	bank.accounts	{owner}	{owner}
bank.balances	bank.payments	{amount,at}	\N
bank.billed	bank.payments	{amount,epoch}	{amount,epoch}
shop.recent	shop.sales	{at,product}	{at,product}
shop.takings	shop.sales	{amount,product}	{amount,product}
shop.takings	shop.taxes	{percent}	\N
shop.daily	shop.sales	{at}	{at}
shop.best	shop.sales	{amount,product}	{amount,product}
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
shop.best	shop.sales	shop.sales	\N	00:00:00	00:00:00	\N	-infinity	infinity
shop.recent	shop.sales	shop.sales	\N	00:00:00	00:00:00	\N	-infinity	infinity
shop.takings	shop.sales	shop.sales	\N	00:00:00	00:00:00	\N	-infinity	infinity
shop.takings	shop.taxes	shop.taxes	\N	00:00:00	00:00:00	\N	-infinity	infinity
shop.daily	shop.sales	shop.sales	\N	00:00:00	00:00:00	\N	-infinity	infinity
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
shop.best	shop.sales	\N	\N	00:00:00	00:00:00	f	\N	t
shop.recent	shop.sales	\N	\N	00:00:00	00:00:00	f	\N	t
shop.takings	shop.sales	\N	\N	00:00:00	00:00:00	f	\N	t
shop.takings	shop.taxes	\N	\N	00:00:00	00:00:00	f	\N	t
shop.daily	shop.sales	at	\N	00:00:00	00:00:00	f	\N	t
\.

COPY strata.catalog_intervals (model, mark, value, first_interval, end_interval, message) FROM stdin;
\.

COPY strata.catalog_ledgers (model, intact, chained, needs_reshape, may_lose_past, open_start, earliest_mark, sequence_file, empty_since, looked_at, oldest_running, undated, undated_since, clock, clock_due) FROM stdin;
public.daily	t	f	f	f	f	\N	\N	\N	-infinity	-infinity	{}	{}	\N	infinity
"Ware house".monthly	t	f	f	f	f	275	\N	2026-12-31 22:40:44.156057+00	-infinity	-infinity	{}	{}	\N	infinity
public.order_log	t	f	f	f	f	\N	71975061963126	\N	-infinity	-infinity	{}	{}	\N	infinity
public.latest_stock	t	f	f	f	f	\N	\N	\N	-infinity	-infinity	{}	{}	\N	infinity
public.by_region	t	f	f	f	f	\N	\N	\N	-infinity	-infinity	{}	{}	\N	infinity
public.frozen	t	f	f	f	f	\N	\N	\N	-infinity	-infinity	{}	{}	\N	infinity
public.rolling	t	f	f	f	f	\N	\N	\N	2026-12-31 22:40:44.217365+00	2026-12-31 22:40:44.217365+00	{}	{}	\N	infinity
bank.totals	t	f	f	f	f	\N	\N	\N	-infinity	-infinity	{}	{}	\N	infinity
bank.owners	t	f	f	f	f	\N	\N	\N	-infinity	-infinity	{}	{}	\N	infinity
bank.doubled	t	f	f	f	f	\N	\N	\N	-infinity	-infinity	{}	{}	\N	infinity
bank.balances	t	t	f	f	f	\N	\N	\N	-infinity	-infinity	{}	{}	\N	infinity
bank.billed	t	f	f	f	f	\N	\N	\N	-infinity	-infinity	{}	{}	\N	infinity
shop.best	t	f	f	f	f	\N	\N	\N	-infinity	-infinity	{}	{}	\N	infinity
shop.recent	t	f	f	f	f	\N	\N	\N	-infinity	-infinity	{}	{}	2024-01-06 00:00:00+00	2024-01-06 02:00:00+00
shop.takings	t	f	f	f	f	\N	\N	\N	-infinity	-infinity	{}	{}	\N	infinity
shop.daily	t	f	f	f	f	\N	\N	\N	-infinity	-infinity	{}	{}	\N	infinity
\.

COPY strata.catalog_live_views (model, view) FROM stdin;
public.daily	public.daily_live
shop.best	shop.best_live
\.

COPY strata.catalog_models (model, kind, query, stored_query, query_version, self_contained, time_zone, search_path, time_column, grain, origin, start, stop, lookback, delay, allow_partial, batch_size, partition_width, publish, retention, track, history, history_table, cursor_column, unique_key, overlap, paused) FROM stdin;
public.daily	time_range	\n    SELECT date_trunc('day', at) AS day, region, sum(amount) AS total\n    FROM named_orders WHERE at >= $1 AND at < $2 GROUP BY 1, 2 	public.daily_strata_query	1	t	UTC	pg_catalog, public, pg_temp	1	1 day	\N	2023-12-28 00:00:00+00	2024-02-01 00:00:00+00	0	00:00:00	f	\N	7 days	swap	\N	t	\N	\N	\N	{}	\N	f
"Ware house".monthly	time_range	\n    SELECT date_trunc('month', day)::date AS month, sum(total) AS total, count(*) AS groups\n    FROM daily GROUP BY 1 	"Ware house".monthly_strata_query	2	t	UTC	pg_catalog, public, pg_temp	1	1 mon	\N	2023-12-01 00:00:00+00	2024-02-01 00:00:00+00	0	00:00:00	t	\N	\N	auto	\N	t	1000 years	"Ware house".monthly_strata_history	\N	{}	\N	f
public.order_log	cursor	SELECT id, at FROM orders	public.order_log_strata_query	1	t	UTC	pg_catalog, public, pg_temp	\N	\N	\N	\N	\N	0	00:00:00	f	\N	\N	auto	\N	f	\N	\N	1	{}	\N	f
public.latest_stock	cursor	SELECT * FROM stock	public.latest_stock_strata_query	1	t	UTC	pg_catalog, public, pg_temp	\N	\N	\N	\N	\N	0	00:00:00	f	\N	\N	auto	\N	f	1000 years	public.latest_stock_strata_history	3	{1}	5 minutes	f
public.frozen	full	SELECT count(*) AS regions FROM regions	public.frozen_strata_query	1	t	UTC	pg_catalog, public, pg_temp	\N	\N	\N	\N	\N	0	00:00:00	f	\N	\N	auto	\N	f	\N	\N	\N	{}	\N	t
public.rolling	time_range	\n    SELECT $1::date AS day, sum(amount) AS total FROM orders WHERE at >= $1 - 2 AND at < $2 	public.rolling_strata_query	1	t	Europe/Vienna	pg_catalog, public, pg_temp	1	1 day	\N	2023-12-31 23:00:00+00	2024-01-31 23:00:00+00	2	01:00:00	f	3	\N	auto	9 days	f	\N	\N	\N	{}	\N	f
public.by_region	full	SELECT region, sum(total) AS total FROM daily GROUP BY 1	public.by_region_strata_query	1	t	UTC	pg_catalog, public, pg_temp	\N	\N	\N	\N	\N	0	00:00:00	f	\N	\N	swap	\N	f	\N	\N	\N	{}	\N	f
shop.best	full	SELECT product, sum(amount) AS total FROM shop.sales GROUP BY 1 ORDER BY 2 DESC LIMIT 2	shop.best_strata_query	1	t	UTC	pg_catalog, public, pg_temp	\N	\N	\N	\N	\N	0	00:00:00	f	\N	\N	auto	\N	t	\N	\N	\N	{}	\N	f
bank.billed	time_range	\n    SELECT date_trunc('day', to_timestamp(epoch)) AS day, sum(amount) AS total\n    FROM bank.payments GROUP BY 1 	bank.billed_strata_query	1	t	UTC	pg_catalog, public, pg_temp	1	1 day	\N	2024-01-01 00:00:00+00	2024-01-06 00:00:00+00	0	00:00:00	f	\N	\N	auto	\N	t	\N	\N	\N	{}	\N	f
bank.totals	full	SELECT account, count(*) AS n, sum(amount) AS total FROM bank.payments GROUP BY 1	bank.totals_strata_query	2	t	UTC	pg_catalog, public, pg_temp	\N	\N	\N	\N	\N	0	00:00:00	f	\N	\N	auto	\N	t	\N	\N	\N	{}	\N	f
bank.owners	full	 SELECT accounts.owner,\n    count(*) AS accounts\n   FROM bank.accounts\n  GROUP BY accounts.owner;	bank.owners_strata_query	1	t	UTC	pg_catalog, public, pg_temp	\N	\N	\N	\N	\N	0	00:00:00	f	\N	\N	auto	\N	t	\N	\N	\N	{}	\N	f
bank.doubled	full	SELECT id * rate AS id FROM bank.accounts, bank.rates	bank.doubled_strata_query	1	t	UTC	pg_catalog, public, pg_temp	\N	\N	\N	\N	\N	0	00:00:00	f	\N	\N	auto	\N	f	\N	\N	\N	{}	\N	f
bank.balances	time_range	\n    SELECT $1 AS day, sum(amount) AS balance\n    FROM (SELECT * FROM strata.previous_rows() AS p(balance numeric)\n          UNION ALL\n          SELECT amount FROM bank.payments WHERE at >= $1 AND at < $2) x(amount) 	bank.balances_strata_query	1	t	UTC	pg_catalog, public, pg_temp	1	1 day	\N	2024-01-01 00:00:00+00	2024-01-06 00:00:00+00	0	00:00:00	f	\N	\N	auto	\N	t	\N	\N	\N	{}	\N	f
shop.recent	full	 SELECT product, count(*) AS n FROM shop.sales WHERE at > now() - interval '2 days' GROUP BY 1 	shop.recent_strata_query	1	t	UTC	pg_catalog, public, pg_temp	\N	\N	\N	\N	\N	0	00:00:00	f	\N	\N	auto	\N	t	\N	\N	\N	{}	\N	f
shop.takings	full	SELECT product, shop.gross(sum(amount)) FROM shop.sales GROUP BY 1	shop.takings_strata_query	1	t	UTC	pg_catalog, public, pg_temp	\N	\N	\N	\N	\N	0	00:00:00	f	\N	\N	auto	\N	t	\N	\N	\N	{}	\N	f
shop.daily	time_range	 SELECT date_trunc('day', at) AS day, count(*) AS n FROM shop.sales GROUP BY 1 	shop.daily_strata_query	1	t	UTC	pg_catalog, public, pg_temp	1	1 day	\N	2024-01-01 00:00:00+00	2024-01-06 00:00:00+00	0	00:00:00	f	\N	\N	auto	\N	t	\N	\N	\N	{}	\N	f
\.

COPY strata.catalog_options (model, upkeep, lag, seal_after, key) FROM stdin;
public.daily	auto	\N	\N	{}
"Ware house".monthly	auto	\N	\N	{1}
public.order_log	auto	\N	\N	{}
public.latest_stock	auto	\N	\N	{}
public.frozen	auto	\N	\N	{}
public.rolling	auto	\N	\N	{}
public.by_region	auto	\N	\N	{1}
shop.best	finest	\N	\N	{}
bank.billed	auto	\N	3 days	{1}
bank.totals	finest	\N	\N	{1}
bank.owners	auto	00:00:00	\N	{1}
bank.doubled	auto	\N	\N	{}
bank.balances	auto	\N	\N	{}
shop.recent	auto	\N	\N	{1}
shop.takings	auto	\N	\N	{1}
shop.daily	auto	\N	\N	{1}
\.

COPY strata.catalog_postponed (catalog, content, relation, restored_by) FROM stdin;
catalog_input_names	(bank.doubled,bank.rates,bank.rates,,00:00:00,00:00:00,,-infinity,infinity)	bank.rates	\N
catalog_inputs	(bank.doubled,bank.rates,,,00:00:00,00:00:00,f,,f)	bank.rates	\N
\.

COPY strata.catalog_progress (model, version, since, last_success, served_until, failures, failing_since, retry_at, last_error, floor, next_floor, resume_at) FROM stdin;
public.daily	3	-infinity	2026-12-31 22:40:44.225011+00	2024-01-12 06:00:00+00	1	2026-12-31 22:40:44.245703+00	\N	audit "positive" of model "daily" failed	\N	\N	\N
"Ware house".monthly	2	-infinity	2026-12-31 22:40:44.22862+00	2024-01-12 06:00:00+00	0	\N	\N	\N	\N	\N	\N
public.order_log	1	2023-12-01 00:00:00+00	2026-12-31 22:40:44.235839+00	2024-01-12 06:00:00+00	0	\N	\N	\N	30	\N	\N
public.latest_stock	2	-infinity	2026-12-31 22:40:44.238077+00	2024-01-12 06:00:00+00	0	\N	\N	\N	2024-01-09 00:00:00+00	\N	\N
public.frozen	1	-infinity	2026-12-31 22:40:44.213099+00	2024-01-08 00:00:00+00	0	\N	\N	\N	\N	\N	\N
public.rolling	6	2024-01-02 23:00:00+00	2026-12-31 22:40:44.233607+00	2024-01-12 06:00:00+00	0	\N	\N	\N	\N	\N	\N
public.by_region	2	2023-12-28 00:00:00+00	2026-12-31 22:40:44.242082+00	2024-01-12 06:00:00+00	0	\N	\N	\N	\N	\N	\N
shop.best	1	-infinity	2026-12-31 22:40:44.421158+00	2026-12-31 22:40:44.417966+00	0	\N	\N	\N	\N	\N	\N
bank.billed	1	-infinity	2026-12-31 22:40:44.368031+00	2024-01-06 12:00:00+00	0	\N	\N	\N	\N	\N	\N
bank.totals	3	-infinity	2026-12-31 22:40:44.287787+00	2026-12-31 22:40:44.273483+00	0	\N	\N	\N	\N	\N	\N
bank.owners	0	-infinity	2026-12-31 22:40:44.346693+00	2026-12-31 22:40:44.345406+00	0	\N	\N	\N	\N	\N	\N
bank.doubled	1	-infinity	2026-12-31 22:40:44.361365+00	2026-12-31 22:40:44.360075+00	0	\N	\N	\N	\N	\N	\N
bank.balances	1	-infinity	2026-12-31 22:40:44.365114+00	2024-01-06 12:00:00+00	0	\N	\N	\N	\N	\N	\N
shop.recent	1	-infinity	2026-12-31 22:40:44.398775+00	2026-12-31 22:40:44.393819+00	0	\N	\N	\N	\N	\N	\N
shop.takings	1	-infinity	2026-12-31 22:40:44.410764+00	2026-12-31 22:40:44.407626+00	0	\N	\N	\N	\N	\N	\N
shop.daily	1	-infinity	2026-12-31 22:40:44.417346+00	2026-12-31 22:40:44.414313+00	0	\N	\N	\N	\N	\N	\N
\.

COPY strata.catalog_ranges (model, first_interval, end_interval, built, changed, restated, discardable, sealed, closed, starts_chain, query_version, exact_under, built_at_horizon, changed_at, written_by, removed_by, awaiting, attempts, last_error) FROM stdin;
public.order_log	0	1	t	f	f	f	f	f	f	1	\N	\N	\N	{}	{}	{}	\N	\N
public.latest_stock	0	1	t	f	f	f	f	f	f	1	\N	\N	\N	{}	{}	{}	\N	\N
public.frozen	0	1	t	f	f	f	f	f	f	1	\N	\N	\N	{}	{}	{}	\N	\N
"Ware house".monthly	276	277	f	f	f	f	f	f	f	2	1678562640365580853	\N	\N	{}	{}	{}	\N	\N
public.rolling	8409	8411	t	f	f	f	f	f	f	1	\N	8411	\N	{}	{}	{}	\N	\N
public.by_region	0	1	t	f	f	f	f	f	f	1	8809218176164857702	\N	\N	{}	{}	{}	\N	\N
public.rolling	8402	8409	t	f	f	f	f	f	f	1	\N	\N	\N	{}	{}	{}	\N	\N
public.daily	8396	8401	t	f	f	f	f	f	f	1	7717240177581961814	\N	\N	{}	{}	{}	\N	\N
public.daily	8401	8402	t	t	f	f	f	f	f	1	\N	\N	2026-12-31 22:40:44.244844+00	{16759}	{16759}	{}	1	audit "positive" of model "daily" failed
public.daily	8402	8404	t	f	f	f	f	f	f	1	7717240177581961814	\N	\N	{}	{}	{}	\N	\N
public.daily	8404	8405	t	t	f	f	f	f	f	1	\N	\N	2026-12-31 22:40:44.247746+00	{16759}	{}	{}	\N	\N
public.daily	8405	8406	t	f	f	f	f	f	f	1	7717240177581961814	\N	\N	{}	{}	{}	\N	\N
public.daily	8406	8407	t	f	t	f	f	f	f	1	7717240177581961814	\N	2026-12-31 22:40:44.247786+00	{}	{}	{}	\N	\N
public.daily	8407	8411	t	f	f	f	f	f	f	1	7717240177581961814	\N	\N	{}	{}	{}	\N	\N
bank.totals	0	1	t	f	f	f	f	f	f	2	\N	\N	\N	{}	{}	{}	\N	\N
bank.owners	0	1	t	f	f	f	f	f	f	1	7316578069073296824	\N	\N	{}	{}	{}	\N	\N
bank.doubled	0	1	t	f	f	f	f	f	f	1	\N	\N	\N	{}	{}	{}	\N	\N
bank.balances	8400	8401	t	f	f	f	f	f	t	1	\N	\N	\N	{}	{}	{}	\N	\N
bank.balances	8401	8405	t	f	f	f	f	f	f	1	\N	\N	\N	{}	{}	{}	\N	\N
bank.billed	8400	8402	t	f	f	f	f	t	f	1	\N	\N	\N	{}	{}	{}	\N	\N
bank.billed	8402	8405	t	f	f	f	f	f	f	1	-8291132889627219119	\N	\N	{}	{}	{}	\N	\N
shop.recent	0	1	t	f	f	f	f	f	f	1	-5528332622889517891	\N	\N	{}	{}	{}	\N	\N
shop.takings	0	1	t	f	f	f	f	f	f	1	8346159136699238515	\N	\N	{}	{}	{}	\N	\N
shop.daily	8400	8405	t	f	f	f	f	f	f	1	8294646869855792487	\N	\N	{}	{}	{}	\N	\N
shop.best	0	1	t	f	f	f	f	f	f	1	-4300487416926495806	\N	\N	{}	{}	{}	\N	\N
\.

COPY strata.catalog_refined_marks (model, id, first_interval, end_interval, input, capture, bytes, changed_at) FROM stdin;
\.

COPY strata.catalog_schedules (model, "position", every, anchor, served) FROM stdin;
"Ware house".monthly	1	1 day	2024-01-01 03:00:00+00	f
public.frozen	1	\N	2024-01-01 00:00:00+00	t
\.

COPY strata.catalog_settings (model, name, value) FROM stdin;
public.daily	DateStyle	ISO, MDY
public.daily	IntervalStyle	postgres
public.daily	array_nulls	on
public.daily	bytea_output	hex
public.daily	default_text_search_config	pg_catalog.english
public.daily	lc_monetary	C
public.daily	lc_numeric	C
public.daily	lc_time	C
public.daily	quote_all_identifiers	off
public.daily	standard_conforming_strings	on
public.daily	timezone_abbreviations	Default
public.daily	transform_null_equals	off
public.daily	xmlbinary	base64
public.daily	xmloption	content
"Ware house".monthly	DateStyle	ISO, MDY
"Ware house".monthly	IntervalStyle	postgres
"Ware house".monthly	array_nulls	on
"Ware house".monthly	bytea_output	hex
"Ware house".monthly	default_text_search_config	pg_catalog.english
"Ware house".monthly	lc_monetary	C
"Ware house".monthly	lc_numeric	C
"Ware house".monthly	lc_time	C
"Ware house".monthly	quote_all_identifiers	off
"Ware house".monthly	standard_conforming_strings	on
"Ware house".monthly	timezone_abbreviations	Default
"Ware house".monthly	transform_null_equals	off
"Ware house".monthly	xmlbinary	base64
"Ware house".monthly	xmloption	content
public.rolling	DateStyle	ISO, MDY
public.rolling	IntervalStyle	postgres
public.rolling	array_nulls	on
public.rolling	bytea_output	hex
public.rolling	default_text_search_config	pg_catalog.english
public.rolling	lc_monetary	C
public.rolling	lc_numeric	C
public.rolling	lc_time	C
public.rolling	quote_all_identifiers	off
public.rolling	standard_conforming_strings	on
public.rolling	timezone_abbreviations	Default
public.rolling	transform_null_equals	off
public.rolling	xmlbinary	base64
public.rolling	xmloption	content
public.order_log	DateStyle	ISO, MDY
public.order_log	IntervalStyle	postgres
public.order_log	array_nulls	on
public.order_log	bytea_output	hex
public.order_log	default_text_search_config	pg_catalog.english
public.order_log	lc_monetary	C
public.order_log	lc_numeric	C
public.order_log	lc_time	C
public.order_log	quote_all_identifiers	off
public.order_log	standard_conforming_strings	on
public.order_log	timezone_abbreviations	Default
public.order_log	transform_null_equals	off
public.order_log	xmlbinary	base64
public.order_log	xmloption	content
public.latest_stock	DateStyle	ISO, MDY
public.latest_stock	IntervalStyle	postgres
public.latest_stock	array_nulls	on
public.latest_stock	bytea_output	hex
public.latest_stock	default_text_search_config	pg_catalog.english
public.latest_stock	lc_monetary	C
public.latest_stock	lc_numeric	C
public.latest_stock	lc_time	C
public.latest_stock	quote_all_identifiers	off
public.latest_stock	standard_conforming_strings	on
public.latest_stock	timezone_abbreviations	Default
public.latest_stock	transform_null_equals	off
public.latest_stock	xmlbinary	base64
public.latest_stock	xmloption	content
public.by_region	DateStyle	ISO, MDY
public.by_region	IntervalStyle	postgres
public.by_region	array_nulls	on
public.by_region	bytea_output	hex
public.by_region	default_text_search_config	pg_catalog.english
public.by_region	lc_monetary	C
public.by_region	lc_numeric	C
public.by_region	lc_time	C
public.by_region	quote_all_identifiers	off
public.by_region	standard_conforming_strings	on
public.by_region	timezone_abbreviations	Default
public.by_region	transform_null_equals	off
public.by_region	xmlbinary	base64
public.by_region	xmloption	content
public.frozen	DateStyle	ISO, MDY
public.frozen	IntervalStyle	postgres
public.frozen	array_nulls	on
public.frozen	bytea_output	hex
public.frozen	default_text_search_config	pg_catalog.english
public.frozen	lc_monetary	C
public.frozen	lc_numeric	C
public.frozen	lc_time	C
public.frozen	quote_all_identifiers	off
public.frozen	standard_conforming_strings	on
public.frozen	timezone_abbreviations	Default
public.frozen	transform_null_equals	off
public.frozen	xmlbinary	base64
public.frozen	xmloption	content
bank.totals	DateStyle	ISO, MDY
bank.totals	IntervalStyle	postgres
bank.totals	array_nulls	on
bank.totals	bytea_output	hex
bank.totals	default_text_search_config	pg_catalog.english
bank.totals	lc_monetary	C
bank.totals	lc_numeric	C
bank.totals	lc_time	C
bank.totals	quote_all_identifiers	off
bank.totals	standard_conforming_strings	on
bank.totals	timezone_abbreviations	Default
bank.totals	transform_null_equals	off
bank.totals	xmlbinary	base64
bank.totals	xmloption	content
bank.owners	DateStyle	ISO, MDY
bank.owners	IntervalStyle	postgres
bank.owners	array_nulls	on
bank.owners	bytea_output	hex
bank.owners	default_text_search_config	pg_catalog.english
bank.owners	lc_monetary	C
bank.owners	lc_numeric	C
bank.owners	lc_time	C
bank.owners	quote_all_identifiers	off
bank.owners	standard_conforming_strings	on
bank.owners	timezone_abbreviations	Default
bank.owners	transform_null_equals	off
bank.owners	xmlbinary	base64
bank.owners	xmloption	content
bank.doubled	DateStyle	ISO, MDY
bank.doubled	IntervalStyle	postgres
bank.doubled	array_nulls	on
bank.doubled	bytea_output	hex
bank.doubled	default_text_search_config	pg_catalog.english
bank.doubled	lc_monetary	C
bank.doubled	lc_numeric	C
bank.doubled	lc_time	C
bank.doubled	quote_all_identifiers	off
bank.doubled	standard_conforming_strings	on
bank.doubled	timezone_abbreviations	Default
bank.doubled	transform_null_equals	off
bank.doubled	xmlbinary	base64
bank.doubled	xmloption	content
bank.balances	DateStyle	ISO, MDY
bank.balances	IntervalStyle	postgres
bank.balances	array_nulls	on
bank.balances	bytea_output	hex
bank.balances	default_text_search_config	pg_catalog.english
bank.balances	lc_monetary	C
bank.balances	lc_numeric	C
bank.balances	lc_time	C
bank.balances	quote_all_identifiers	off
bank.balances	standard_conforming_strings	on
bank.balances	timezone_abbreviations	Default
bank.balances	transform_null_equals	off
bank.balances	xmlbinary	base64
bank.balances	xmloption	content
bank.billed	DateStyle	ISO, MDY
bank.billed	IntervalStyle	postgres
bank.billed	array_nulls	on
bank.billed	bytea_output	hex
bank.billed	default_text_search_config	pg_catalog.english
bank.billed	lc_monetary	C
bank.billed	lc_numeric	C
bank.billed	lc_time	C
bank.billed	quote_all_identifiers	off
bank.billed	standard_conforming_strings	on
bank.billed	timezone_abbreviations	Default
bank.billed	transform_null_equals	off
bank.billed	xmlbinary	base64
bank.billed	xmloption	content
shop.best	DateStyle	ISO, MDY
shop.best	IntervalStyle	postgres
shop.best	array_nulls	on
shop.best	bytea_output	hex
shop.best	default_text_search_config	pg_catalog.english
shop.best	lc_monetary	C
shop.best	lc_numeric	C
shop.best	lc_time	C
shop.best	quote_all_identifiers	off
shop.best	standard_conforming_strings	on
shop.best	timezone_abbreviations	Default
shop.best	transform_null_equals	off
shop.best	xmlbinary	base64
shop.best	xmloption	content
shop.recent	DateStyle	ISO, MDY
shop.recent	IntervalStyle	postgres
shop.recent	array_nulls	on
shop.recent	bytea_output	hex
shop.recent	default_text_search_config	pg_catalog.english
shop.recent	lc_monetary	C
shop.recent	lc_numeric	C
shop.recent	lc_time	C
shop.recent	quote_all_identifiers	off
shop.recent	standard_conforming_strings	on
shop.recent	timezone_abbreviations	Default
shop.recent	transform_null_equals	off
shop.recent	xmlbinary	base64
shop.recent	xmloption	content
shop.takings	DateStyle	ISO, MDY
shop.takings	IntervalStyle	postgres
shop.takings	array_nulls	on
shop.takings	bytea_output	hex
shop.takings	default_text_search_config	pg_catalog.english
shop.takings	lc_monetary	C
shop.takings	lc_numeric	C
shop.takings	lc_time	C
shop.takings	quote_all_identifiers	off
shop.takings	standard_conforming_strings	on
shop.takings	timezone_abbreviations	Default
shop.takings	transform_null_equals	off
shop.takings	xmlbinary	base64
shop.takings	xmloption	content
shop.daily	DateStyle	ISO, MDY
shop.daily	IntervalStyle	postgres
shop.daily	array_nulls	on
shop.daily	bytea_output	hex
shop.daily	default_text_search_config	pg_catalog.english
shop.daily	lc_monetary	C
shop.daily	lc_numeric	C
shop.daily	lc_time	C
shop.daily	quote_all_identifiers	off
shop.daily	standard_conforming_strings	on
shop.daily	timezone_abbreviations	Default
shop.daily	transform_null_equals	off
shop.daily	xmlbinary	base64
shop.daily	xmloption	content
\.

COPY strata.catalog_versions (model, version, published_at) FROM stdin;
"Ware house".monthly	0	2026-12-31 22:40:44.159897+00
public.latest_stock	0	2026-12-31 22:40:44.17379+00
"Ware house".monthly	1	2026-12-31 22:40:44.196286+00
public.latest_stock	1	2026-12-31 22:40:44.207924+00
"Ware house".monthly	2	2026-12-31 22:40:44.22827+00
public.latest_stock	2	2026-12-31 22:40:44.237771+00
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

CREATE INDEX recent_product_idx ON shop.recent USING btree (product);

CREATE INDEX takings_product_idx ON shop.takings USING btree (product);

ALTER INDEX public.daily_day_region_idx ATTACH PARTITION public.daily_p20231225_day_region_idx;

ALTER INDEX public.daily_day_region_idx ATTACH PARTITION public.daily_p20240101_day_region_idx;

ALTER INDEX public.daily_day_region_idx ATTACH PARTITION public.daily_p20240108_day_region_idx;

CREATE TRIGGER strata_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON "Ware house".monthly FOR EACH STATEMENT EXECUTE FUNCTION strata.guard_writes();

ALTER TABLE "Ware house".monthly ENABLE ALWAYS TRIGGER strata_guard;

CREATE TRIGGER strata_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON "Ware house".monthly_p20240101 FOR EACH STATEMENT EXECUTE FUNCTION strata.guard_writes();

ALTER TABLE "Ware house".monthly_p20240101 ENABLE ALWAYS TRIGGER strata_guard;

CREATE TRIGGER strata_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON "Ware house".monthly_strata_history FOR EACH STATEMENT EXECUTE FUNCTION strata.guard_writes();

ALTER TABLE "Ware house".monthly_strata_history ENABLE ALWAYS TRIGGER strata_guard;

CREATE TRIGGER strata_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON bank.balances FOR EACH STATEMENT EXECUTE FUNCTION strata.guard_writes();

ALTER TABLE bank.balances ENABLE ALWAYS TRIGGER strata_guard;

CREATE TRIGGER strata_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON bank.balances_p20240101 FOR EACH STATEMENT EXECUTE FUNCTION strata.guard_writes();

ALTER TABLE bank.balances_p20240101 ENABLE ALWAYS TRIGGER strata_guard;

CREATE TRIGGER strata_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON bank.billed FOR EACH STATEMENT EXECUTE FUNCTION strata.guard_writes();

ALTER TABLE bank.billed ENABLE ALWAYS TRIGGER strata_guard;

CREATE TRIGGER strata_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON bank.billed_p20240101 FOR EACH STATEMENT EXECUTE FUNCTION strata.guard_writes();

ALTER TABLE bank.billed_p20240101 ENABLE ALWAYS TRIGGER strata_guard;

CREATE TRIGGER strata_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON bank.doubled FOR EACH STATEMENT EXECUTE FUNCTION strata.guard_writes();

ALTER TABLE bank.doubled ENABLE ALWAYS TRIGGER strata_guard;

CREATE TRIGGER strata_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON bank.owners FOR EACH STATEMENT EXECUTE FUNCTION strata.guard_writes();

ALTER TABLE bank.owners ENABLE ALWAYS TRIGGER strata_guard;

CREATE TRIGGER strata_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON bank.totals FOR EACH STATEMENT EXECUTE FUNCTION strata.guard_writes();

ALTER TABLE bank.totals ENABLE ALWAYS TRIGGER strata_guard;

CREATE TRIGGER strata_track_rows AFTER INSERT OR DELETE OR UPDATE ON bank.accounts FOR EACH ROW EXECUTE FUNCTION strata.track_writes();

ALTER TABLE bank.accounts ENABLE ALWAYS TRIGGER strata_track_rows;

CREATE TRIGGER strata_track_rows AFTER INSERT OR DELETE OR UPDATE ON bank.payments FOR EACH ROW EXECUTE FUNCTION strata.track_writes();

ALTER TABLE bank.payments ENABLE ALWAYS TRIGGER strata_track_rows;

CREATE TRIGGER strata_track_truncate BEFORE TRUNCATE ON bank.accounts FOR EACH STATEMENT EXECUTE FUNCTION strata.track_writes();

ALTER TABLE bank.accounts ENABLE ALWAYS TRIGGER strata_track_truncate;

CREATE TRIGGER strata_track_truncate BEFORE TRUNCATE ON bank.payments FOR EACH STATEMENT EXECUTE FUNCTION strata.track_writes();

ALTER TABLE bank.payments ENABLE ALWAYS TRIGGER strata_track_truncate;

CREATE TRIGGER strata_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.by_region FOR EACH STATEMENT EXECUTE FUNCTION strata.guard_writes();

ALTER TABLE public.by_region ENABLE ALWAYS TRIGGER strata_guard;

CREATE TRIGGER strata_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.daily FOR EACH STATEMENT EXECUTE FUNCTION strata.guard_writes();

ALTER TABLE public.daily ENABLE ALWAYS TRIGGER strata_guard;

CREATE TRIGGER strata_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.daily_p20231225 FOR EACH STATEMENT EXECUTE FUNCTION strata.guard_writes();

ALTER TABLE public.daily_p20231225 ENABLE ALWAYS TRIGGER strata_guard;

CREATE TRIGGER strata_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.daily_p20240101 FOR EACH STATEMENT EXECUTE FUNCTION strata.guard_writes();

ALTER TABLE public.daily_p20240101 ENABLE ALWAYS TRIGGER strata_guard;

CREATE TRIGGER strata_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.daily_p20240108 FOR EACH STATEMENT EXECUTE FUNCTION strata.guard_writes();

ALTER TABLE public.daily_p20240108 ENABLE ALWAYS TRIGGER strata_guard;

CREATE TRIGGER strata_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.frozen FOR EACH STATEMENT EXECUTE FUNCTION strata.guard_writes();

ALTER TABLE public.frozen ENABLE ALWAYS TRIGGER strata_guard;

CREATE TRIGGER strata_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.latest_stock FOR EACH STATEMENT EXECUTE FUNCTION strata.guard_writes();

ALTER TABLE public.latest_stock ENABLE ALWAYS TRIGGER strata_guard;

CREATE TRIGGER strata_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.latest_stock_strata_history FOR EACH STATEMENT EXECUTE FUNCTION strata.guard_writes();

ALTER TABLE public.latest_stock_strata_history ENABLE ALWAYS TRIGGER strata_guard;

CREATE TRIGGER strata_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.order_log FOR EACH STATEMENT EXECUTE FUNCTION strata.guard_writes();

ALTER TABLE public.order_log ENABLE ALWAYS TRIGGER strata_guard;

CREATE TRIGGER strata_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.rolling FOR EACH STATEMENT EXECUTE FUNCTION strata.guard_writes();

ALTER TABLE public.rolling ENABLE ALWAYS TRIGGER strata_guard;

CREATE TRIGGER strata_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.rolling_p20240101 FOR EACH STATEMENT EXECUTE FUNCTION strata.guard_writes();

ALTER TABLE public.rolling_p20240101 ENABLE ALWAYS TRIGGER strata_guard;

CREATE TRIGGER strata_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.rolling_p20240108 FOR EACH STATEMENT EXECUTE FUNCTION strata.guard_writes();

ALTER TABLE public.rolling_p20240108 ENABLE ALWAYS TRIGGER strata_guard;

CREATE TRIGGER strata_track_rows AFTER INSERT OR DELETE OR UPDATE ON public.orders_2024 FOR EACH ROW EXECUTE FUNCTION strata.track_writes();

ALTER TABLE public.orders_2024 ENABLE ALWAYS TRIGGER strata_track_rows;

CREATE TRIGGER strata_track_rows AFTER INSERT OR DELETE OR UPDATE ON public.regions FOR EACH ROW EXECUTE FUNCTION strata.track_writes();

ALTER TABLE public.regions ENABLE ALWAYS TRIGGER strata_track_rows;

CREATE TRIGGER strata_track_truncate BEFORE TRUNCATE ON public.orders_2024 FOR EACH STATEMENT EXECUTE FUNCTION strata.track_writes();

ALTER TABLE public.orders_2024 ENABLE ALWAYS TRIGGER strata_track_truncate;

CREATE TRIGGER strata_track_truncate BEFORE TRUNCATE ON public.regions FOR EACH STATEMENT EXECUTE FUNCTION strata.track_writes();

ALTER TABLE public.regions ENABLE ALWAYS TRIGGER strata_track_truncate;

CREATE TRIGGER strata_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON shop.best FOR EACH STATEMENT EXECUTE FUNCTION strata.guard_writes();

ALTER TABLE shop.best ENABLE ALWAYS TRIGGER strata_guard;

CREATE TRIGGER strata_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON shop.daily FOR EACH STATEMENT EXECUTE FUNCTION strata.guard_writes();

ALTER TABLE shop.daily ENABLE ALWAYS TRIGGER strata_guard;

CREATE TRIGGER strata_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON shop.daily_p20240101 FOR EACH STATEMENT EXECUTE FUNCTION strata.guard_writes();

ALTER TABLE shop.daily_p20240101 ENABLE ALWAYS TRIGGER strata_guard;

CREATE TRIGGER strata_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON shop.recent FOR EACH STATEMENT EXECUTE FUNCTION strata.guard_writes();

ALTER TABLE shop.recent ENABLE ALWAYS TRIGGER strata_guard;

CREATE TRIGGER strata_guard BEFORE INSERT OR DELETE OR UPDATE OR TRUNCATE ON shop.takings FOR EACH STATEMENT EXECUTE FUNCTION strata.guard_writes();

ALTER TABLE shop.takings ENABLE ALWAYS TRIGGER strata_guard;

CREATE TRIGGER strata_track_rows AFTER INSERT OR DELETE OR UPDATE ON shop.sales FOR EACH ROW EXECUTE FUNCTION strata.track_writes();

ALTER TABLE shop.sales ENABLE ALWAYS TRIGGER strata_track_rows;

CREATE TRIGGER strata_track_rows AFTER INSERT OR DELETE OR UPDATE ON shop.taxes FOR EACH ROW EXECUTE FUNCTION strata.track_writes();

ALTER TABLE shop.taxes ENABLE ALWAYS TRIGGER strata_track_rows;

CREATE TRIGGER strata_track_truncate BEFORE TRUNCATE ON shop.sales FOR EACH STATEMENT EXECUTE FUNCTION strata.track_writes();

ALTER TABLE shop.sales ENABLE ALWAYS TRIGGER strata_track_truncate;

CREATE TRIGGER strata_track_truncate BEFORE TRUNCATE ON shop.taxes FOR EACH STATEMENT EXECUTE FUNCTION strata.track_writes();

ALTER TABLE shop.taxes ENABLE ALWAYS TRIGGER strata_track_truncate;

ALTER TABLE public.daily ENABLE ROW LEVEL SECURITY;

ALTER TABLE public.daily_p20231225 ENABLE ROW LEVEL SECURITY;

ALTER TABLE public.daily_p20240101 ENABLE ROW LEVEL SECURITY;

ALTER TABLE public.daily_p20240108 ENABLE ROW LEVEL SECURITY;

CREATE POLICY northern ON public.daily USING ((region = 'north'::text));

GRANT SELECT ON TABLE public.daily TO PUBLIC;

GRANT SELECT ON TABLE public.daily_live TO PUBLIC;

REFRESH MATERIALIZED VIEW bank.rates;

