-- A model's own triggers can make it store other rows than its query gave. The models that read it,
-- and its history, follow what it stores.
CREATE SCHEMA model_triggers;
SET search_path = model_triggers;
\i sql/support/built.sql

CREATE TABLE sales (shop int, amount int);
INSERT INTO sales VALUES (1, 10), (2, 20), (3, 30);
SELECT fresh('totals', 'SELECT shop, sum(amount) AS total FROM sales GROUP BY 1'),
       fresh('merged', 'SELECT count(*), sum(total) FROM totals'),
       fresh('keyed', 'SELECT shop, sum(DISTINCT total) FROM totals GROUP BY 1');
SELECT strata.alter_model('totals', history => '1 day');
SELECT version AS first FROM strata.status WHERE model = 'totals'::regclass \gset
CREATE FUNCTION sell(shop int, amount int, OUT merged text, OUT keyed text) LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO sales VALUES (shop, amount);
    PERFORM strata.refresh('totals');
    merged := built('merged');
    keyed := built('keyed');
END $$;
SELECT * FROM sell(1, 1);

-- A BEFORE trigger caps a value, moves a row to another key, and skips a row.
CREATE FUNCTION tidy() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.total := least(NEW.total, 100);
    NEW.shop := NEW.shop % 10;
    RETURN CASE WHEN NEW.total >= 0 THEN NEW END;
END $$;
CREATE TRIGGER tidy BEFORE INSERT ON totals FOR EACH ROW EXECUTE FUNCTION tidy();
SELECT * FROM sell(1, 500);
SELECT * FROM sell(12, 5);
SELECT * FROM sell(3, -50);
TABLE totals ORDER BY 1, 2;
TABLE merged;
DROP TRIGGER tidy ON totals;
SELECT * FROM sell(1, -500);

-- A BEFORE trigger keeps a row that was to be deleted.
CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
CREATE TRIGGER keep BEFORE DELETE ON totals FOR EACH ROW EXECUTE FUNCTION keep();
SELECT * FROM sell(2, 1);
TABLE merged;
DROP TRIGGER keep ON totals;
SELECT * FROM sell(2, 1);
SELECT * FROM strata.as_of(NULL::totals, :first) ORDER BY 1;

-- A trigger writes to the model by a statement of its own. Nothing is then merged into its rows.
CREATE FUNCTION double_it() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE totals SET total = 2 * total WHERE shop = NEW.shop;
    RETURN NULL;
END $$;
CREATE TRIGGER double_it AFTER INSERT ON totals FOR EACH ROW EXECUTE FUNCTION double_it();
SELECT * FROM sell(1, 1);
SELECT * FROM sell(1, 1);
TABLE totals ORDER BY 1;
SELECT * FROM strata.as_of(NULL::totals, :first);
DROP TRIGGER double_it ON totals;
SELECT * FROM sell(2, 1);
SELECT built('totals');

-- One that only looks on costs nothing.
CREATE TRIGGER watch AFTER INSERT ON totals FOR EACH ROW EXECUTE FUNCTION keep();
SELECT * FROM sell(2, 1);
SELECT * FROM sell(2, 1);

DROP SCHEMA model_triggers CASCADE;
