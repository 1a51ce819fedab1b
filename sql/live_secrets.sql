-- What stands between a model's query and its readers also holds for its live view.
CREATE SCHEMA live_secrets;
SET search_path = live_secrets;
SET client_min_messages = warning;
\set SHOW_CONTEXT never
CREATE ROLE regress_viewer;
GRANT USAGE ON SCHEMA live_secrets TO regress_viewer;

--
-- A trigger that masks a column. Models downstream read what it has stored.
--
CREATE TABLE users AS SELECT date '2024-01-01' AS day, 'a@example.org' AS email;
CREATE FUNCTION mask() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.email := '***'; RETURN NEW; END $$;
SELECT strata.alter_model(strata.create_full_model('masked', 'TABLE users'), track => true);
SELECT strata.create_full_model('copied', 'TABLE masked');
SELECT strata.create_model(name, query, 'day', '1 day', '2024-01-01', stop => '2024-01-02')
FROM (VALUES ('masked_days', 'TABLE users'), ('copied_days', 'TABLE masked_days')) v (name, query);
CREATE TRIGGER mask BEFORE INSERT ON masked FOR EACH ROW EXECUTE FUNCTION mask();
CREATE TRIGGER mask BEFORE INSERT ON masked_days FOR EACH ROW EXECUTE FUNCTION mask();
SELECT count(strata.create_live_view(model, model || '_live')) FROM strata.models;
SELECT count(*) > 0 FROM strata.models, strata.refresh(model);
INSERT INTO users VALUES ('2024-01-01', 'b@example.org');
GRANT SELECT ON masked, masked_live, copied, copied_live, masked_days, masked_days_live, copied_days,
    copied_days_live TO regress_viewer;
SET ROLE regress_viewer;
SELECT email FROM masked_live;
SELECT email FROM masked_days_live;
SELECT email FROM strata.live_rows(NULL::masked_days);
SELECT email FROM copied_live UNION ALL SELECT email FROM copied_days_live;
RESET ROLE;
SELECT email FROM masked_live ORDER BY 1;
DROP TABLE copied, copied_days, masked, masked_days CASCADE;

--
-- What the query's functions say goes to the owner alone.
--
CREATE TABLE sales AS SELECT n % 10 AS tenant, date '2024-01-01' AS day, 1 AS amount FROM generate_series(1, 100) n;
CREATE FUNCTION checked(amount int) RETURNS int LANGUAGE plpgsql AS $$
BEGIN
    IF amount = 777 THEN
        RAISE WARNING 'large payment of %', amount;
        RAISE INFO 'of %', amount;
    END IF;
    RETURN amount;
END $$;
CALL strata.materialize('totals', 'SELECT tenant, sum(checked(amount)) AS total FROM sales GROUP BY 1');
SELECT strata.create_model('daily', 'SELECT day, tenant, sum(amount) AS total FROM sales GROUP BY 1, 2',
    'day', '1 day', '2024-01-01', stop => '2024-01-03');
SELECT count(*) FROM strata.refresh('daily');
SELECT strata.create_live_view('totals', 'totals_live'), strata.create_live_view('daily', 'daily_live');
GRANT SELECT ON totals, totals_live, daily, daily_live TO regress_viewer;
BEGIN;
INSERT INTO sales VALUES (2, '2024-01-01', 777);
SELECT total FROM totals_live WHERE tenant = 2;
SET LOCAL ROLE regress_viewer;
SELECT total, checked(777) FROM totals_live WHERE tenant = 2;
ROLLBACK;

--
-- A setting that changes while the statement runs, in a condition and in a policy
--
INSERT INTO sales VALUES (1, '2024-01-01', 100), (2, '2024-01-01', 200), (3, '2024-01-02', 300);
SET app.tenant = 1;
CREATE VIEW tenants AS SELECT t, set_config('app.tenant', t::text, true) AS is_set FROM generate_series(1, 3) t OFFSET 0;
GRANT SELECT ON tenants TO regress_viewer;
SELECT t, (SELECT total FROM totals_live WHERE tenant = current_setting('app.tenant')::int AND is_set IS NOT NULL),
       (SELECT sum(total) FROM daily_live
        WHERE day = date '2023-12-31' + current_setting('app.tenant')::int AND is_set IS NOT NULL) AS of_day
FROM tenants;
ALTER TABLE totals ENABLE ROW LEVEL SECURITY;
ALTER TABLE daily ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON totals USING (tenant = current_setting('app.tenant')::int);
CREATE POLICY own ON daily USING (to_jsonb(daily) ->> 'tenant' = current_setting('app.tenant'));
CREATE POLICY listed ON daily AS RESTRICTIVE USING (tenant IN (SELECT generate_series(2, 3)));
SET ROLE regress_viewer;
SELECT t, (SELECT string_agg(tenant || ':' || total, ' ') FROM totals_live WHERE is_set IS NOT NULL) AS totals,
       (SELECT string_agg(tenant || ':' || total, ' ' ORDER BY day) FROM daily_live WHERE is_set IS NOT NULL) AS daily
FROM tenants;
RESET ROLE;

-- Another role's policies, by way of its view, do not become the reader's.
CREATE ROLE regress_auditor;
CREATE POLICY every ON totals TO regress_auditor USING (tenant >= 0);
GRANT SELECT ON totals TO regress_auditor;
CREATE VIEW audited AS SELECT tenant, 0::bigint AS total, tableoid AS t, ctid AS c FROM totals;
ALTER VIEW audited OWNER TO regress_auditor;
GRANT SELECT ON audited TO regress_viewer;
SET ROLE regress_viewer;
SET app.tenant = 0;
SELECT max(total) FROM (TABLE audited UNION ALL SELECT *, NULL, NULL FROM strata.pending_rows(NULL::totals)) u
WHERE c IS NULL OR NOT strata.is_superseded(NULL::totals, t, c, NULL::date);
RESET ROLE;

--
-- A function reads a model as stored, and then so does the rest of the query.
--
CALL strata.materialize('sums', 'SELECT tenant, sum(amount) AS total FROM sales GROUP BY 1');
CREATE FUNCTION total_of(int) RETURNS bigint LANGUAGE plpgsql STABLE AS
    'BEGIN RETURN (SELECT total FROM live_secrets.sums WHERE tenant = $1); END';
CALL strata.materialize('twice', 'SELECT tenant, total, total_of(tenant) FROM sums');
SELECT strata.create_live_view('twice', 'twice_live');
INSERT INTO sales VALUES (5, '2024-01-01', 1000);
SELECT * FROM twice_live WHERE tenant = 5;
SELECT count(*) FROM strata.refresh('sums');
SELECT * FROM twice_live WHERE tenant = 5;

DROP SCHEMA live_secrets CASCADE;
DROP ROLE regress_viewer, regress_auditor;
