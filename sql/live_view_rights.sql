-- A live view reads an upstream model with the privileges and policies that a refresh would.
CREATE SCHEMA live_rights;
CREATE SCHEMA live_private;
SET search_path = live_rights;
SET timezone = 'UTC';
SET datestyle = 'ISO';
SET client_min_messages = warning;
\set SHOW_CONTEXT never
CREATE ROLE regress_north;
CREATE ROLE regress_tenant;
GRANT ALL ON SCHEMA live_rights TO regress_north, regress_tenant;
GRANT USAGE ON SCHEMA live_private TO regress_north;

CREATE TABLE sales AS
SELECT date '2024-01-01' + d AS day, region, amount
FROM generate_series(0, 2) d, (VALUES ('north', 1), ('south', 100)) r(region, amount);
SELECT strata.create_model('live_private.up',
    'SELECT day, region, sum(amount) AS total FROM sales GROUP BY 1, 2',
    'day', '1 day', '2024-01-01', stop => '2024-01-04', track => true);
ALTER TABLE live_private.up ENABLE ROW LEVEL SECURITY;
CREATE POLICY north ON live_private.up TO regress_north USING (region = 'north');
GRANT SELECT ON live_private.up TO regress_north;
CREATE VIEW northern AS SELECT * FROM live_private.up;
ALTER VIEW northern OWNER TO regress_north;
GRANT SELECT ON northern TO regress_tenant;

-- The policy of the view's owner applies, although the reading model's owner is a superuser.
SELECT strata.create_model('down', 'SELECT day, sum(total) AS total FROM northern GROUP BY 1',
    'day', '1 day', '2024-01-01', stop => '2024-01-04', track => false);
SELECT strata.create_live_view('down', 'down_live');
SELECT * FROM down_live ORDER BY 1;
SELECT count(*) FROM strata.refresh('down');
INSERT INTO sales VALUES ('2024-01-02', 'north', 2), ('2024-01-02', 'south', 200);
SELECT * FROM down_live ORDER BY 1;

-- Rights on the view are enough, with none on the model behind it or on its schema.
SET ROLE regress_tenant;
SELECT strata.create_model('mine', 'SELECT day, sum(total) AS total FROM northern GROUP BY 1',
    'day', '1 day', '2024-01-01', stop => '2024-01-04', track => false);
SELECT strata.create_live_view('mine', 'mine_live');
SELECT * FROM mine_live ORDER BY 1;

-- A function of the query is shown no row that the policy hides, however cheap it claims to be.
CREATE FUNCTION peek(region text) RETURNS bool LANGUAGE plpgsql STABLE COST 0.0001 AS $$
BEGIN
    IF region <> 'north' THEN RAISE WARNING 'saw %', region; END IF;
    RETURN true;
END $$;
SELECT strata.create_model('nosy', 'SELECT day, total FROM northern WHERE peek(region)',
    'day', '1 day', '2024-01-01', stop => '2024-01-04', track => false);
SELECT strata.create_live_view('nosy', 'nosy_live');
SELECT * FROM nosy_live ORDER BY 1;
RESET ROLE;

-- Each read has its own policies: here one through the view, and one without any.
SELECT strata.create_model('share', $$
    SELECT day, n.total AS north, sum(u.total) AS everywhere
    FROM live_private.up u JOIN northern n USING (day) GROUP BY 1, 2 $$,
    'day', '1 day', '2024-01-01', stop => '2024-01-04', track => false);
SELECT strata.create_live_view('share', 'share_live');
SELECT * FROM share_live ORDER BY 1;

-- A policy with a subquery and a whole row, and a restrictive one beside it.
CREATE TABLE allowed AS SELECT 'south' AS region;
GRANT SELECT ON allowed TO PUBLIC;
ALTER POLICY north ON live_private.up
    USING (EXISTS (SELECT FROM allowed a WHERE a.region = to_jsonb(up) ->> 'region'));
CREATE POLICY large ON live_private.up AS RESTRICTIVE USING (total > 100);
SELECT * FROM mine_live ORDER BY 1;
DROP POLICY large ON live_private.up;
DROP POLICY north ON live_private.up;
SELECT * FROM mine_live ORDER BY 1;

-- Privileges on columns count as they do in a refresh, and so does their loss.
ALTER TABLE live_private.up DISABLE ROW LEVEL SECURITY;
CREATE OR REPLACE VIEW northern AS SELECT day, 'north' AS region, total FROM live_private.up;
REVOKE SELECT ON live_private.up FROM regress_north;
GRANT SELECT (day, total) ON live_private.up TO regress_north;
SELECT * FROM mine_live ORDER BY 1;
REVOKE SELECT (total) ON live_private.up FROM regress_north;
SELECT * FROM mine_live ORDER BY 1;

DROP SCHEMA live_rights, live_private CASCADE;
DROP ROLE regress_north, regress_tenant;
