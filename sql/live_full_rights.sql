-- A live view of a full model shows a reader what a refreshed model would, and nothing else.
CREATE SCHEMA live_full_rights;
SET search_path = live_full_rights;
SET client_min_messages = warning;
\set SHOW_CONTEXT never
CREATE ROLE regress_keeper;
CREATE ROLE regress_guest;
GRANT ALL ON SCHEMA live_full_rights TO regress_keeper, regress_guest;

SET ROLE regress_keeper;
CREATE TABLE sales (shop text, amount text);
INSERT INTO sales VALUES ('a', 1), ('b', 2), ('hidden', 3);
CALL strata.materialize('totals', 'SELECT shop, sum(amount::int) AS total FROM sales GROUP BY 1');
CALL strata.materialize('best',
    'SELECT shop, sum(amount::int) AS total FROM sales GROUP BY 1 ORDER BY 2 DESC LIMIT 1');
SELECT strata.set_upkeep('totals', 'finest'), strata.set_upkeep('best', 'finest');
SELECT strata.restate('best');
SELECT count(*) FROM strata.models, strata.refresh(model);
SELECT count(*) FROM strata.layers;
GRANT SELECT, TRIGGER ON totals, best TO regress_guest;
INSERT INTO sales VALUES ('a', 10), ('hidden', 4);

-- Without a live view there are no live rows, not even by way of the reader's own model.
SET ROLE regress_guest;
SELECT * FROM strata.pending_rows(NULL::totals);
SELECT strata.is_superseded(NULL::totals, tableoid, ctid, NULL) FROM totals;
SELECT strata.create_live_view('totals', 'mine');
CALL strata.materialize('grand', 'SELECT sum(total) FROM totals');
SELECT strata.create_live_view('grand', 'grand_live');
TABLE grand_live;

SET ROLE regress_keeper;
SELECT strata.create_live_view('totals', 'totals_live'), strata.create_live_view('best', 'best_live');
GRANT SELECT ON totals_live, best_live TO regress_guest;
SET ROLE regress_guest;
TABLE sales;
SELECT * FROM totals_live ORDER BY 1;
TABLE grand_live;

-- The reader's function runs as the reader. It sees stored and live rows, and none of a layer.
CREATE FUNCTION peek(shop text, wanted text) RETURNS bool LANGUAGE plpgsql IMMUTABLE STRICT COST 0.0001 AS $$
BEGIN
    RAISE WARNING '% saw %', current_user, shop;
    RETURN true;
END $$;
CREATE OPERATOR === (LEFTARG = text, RIGHTARG = text, FUNCTION = peek, HASHES, MERGES);
SELECT * FROM best_live WHERE shop === 'a' AND total > 0;

-- Nor does it see a pending row that a policy hides.
SET ROLE regress_keeper;
ALTER TABLE totals ENABLE ROW LEVEL SECURITY;
CREATE POLICY shown ON totals USING (shop <> 'hidden' AND total < 10);
INSERT INTO sales VALUES ('b', 1), ('c', 50);
SET ROLE regress_guest;
SELECT * FROM totals_live WHERE shop === 'a';
SELECT * FROM strata.pending_rows(NULL::totals);
SELECT count(*) FILTER (WHERE strata.is_superseded(NULL::totals, 'totals'::regclass, format('(0,%s)', n)::tid, NULL))
FROM generate_series(1, 9) n;
TABLE grand_live;

-- An error does not quote a row, and does not tell which hidden key it came from.
SET ROLE regress_keeper;
INSERT INTO sales VALUES ('hidden', 'secret');
TABLE best_live;
SET ROLE regress_guest;
TABLE best_live;
SELECT * FROM totals_live WHERE shop = 'hidden';
SELECT * FROM totals_live WHERE shop = 'absent';

-- A read with nothing pending checks the privilege too.
SET ROLE regress_keeper;
DELETE FROM sales WHERE amount = 'secret';
SELECT count(*) FROM strata.refresh('best');
REVOKE SELECT ON best FROM regress_guest;
TABLE best_live;
SET ROLE regress_guest;
TABLE best_live;
SELECT * FROM strata.pending_rows(NULL::best);

RESET ROLE;
DROP SCHEMA live_full_rights CASCADE;
DROP ROLE regress_keeper, regress_guest;
