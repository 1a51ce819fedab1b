-- A model's deferrable constraints are checked during the refresh, as its owner.
\set VERBOSITY terse
SET client_min_messages = warning;
SET timezone = 'UTC';
CREATE ROLE regress_deferrer;
CREATE SCHEMA deferring AUTHORIZATION regress_deferrer;
SET search_path = deferring;
SET ROLE regress_deferrer;
CREATE TABLE shops (id int PRIMARY KEY);
INSERT INTO shops VALUES (1), (2), (3);
CREATE TABLE sales AS SELECT n AS id, date '2025-01-01' + n % 2 AS day, n AS shop FROM generate_series(1, 3) n;
SELECT strata.create_model('ranged', 'TABLE sales', 'day', '1 day', '2025-01-01', stop => '2025-01-03',
           partition_width => '1 day', track => true),
       strata.create_full_model('whole', 'TABLE sales'),
       strata.create_cursor_model('appended', 'TABLE sales', 'id');
ALTER TABLE ranged ADD FOREIGN KEY (shop) REFERENCES shops INITIALLY DEFERRED;
ALTER TABLE whole ADD FOREIGN KEY (shop) REFERENCES shops INITIALLY DEFERRED;
ALTER TABLE appended ADD FOREIGN KEY (shop) REFERENCES shops DEFERRABLE;
RESET ROLE;

BEGIN;
SET CONSTRAINTS ALL DEFERRED;
SELECT model, sum(rows) FROM unnest('{ranged,whole,appended}'::regclass[]) m, strata.refresh(m) GROUP BY 1 ORDER BY 1;
COMMIT;

-- A violation fails the refresh.
BEGIN;
INSERT INTO sales VALUES (4, '2025-01-01', 99);
SAVEPOINT before;
SELECT count(*) FROM strata.refresh('ranged');
ROLLBACK TO before;
SELECT count(*) FROM strata.refresh('whole');
ROLLBACK;

-- What the caller has deferred stays deferred, before the refresh and after it.
ALTER TABLE appended DROP CONSTRAINT appended_shop_fkey;
BEGIN;
DELETE FROM shops WHERE id = 3;
UPDATE sales SET shop = 1 WHERE shop = 3;
SELECT model, sum(rows) FROM unnest('{ranged,whole}'::regclass[]) m, strata.refresh(m) GROUP BY 1 ORDER BY 1;
DELETE FROM shops WHERE id = 2;
INSERT INTO shops VALUES (2);
ROLLBACK;

-- A deferred unique constraint, and a constraint trigger on insertions and deletions.
ALTER TABLE whole ADD UNIQUE (shop) INITIALLY DEFERRED;
UPDATE sales SET shop = 1 WHERE id = 2;
SELECT count(*) FROM strata.refresh('whole');
CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql AS
    $$ BEGIN RAISE WARNING '% as %', TG_OP, current_user; RETURN NULL; END $$;
CREATE CONSTRAINT TRIGGER tell AFTER INSERT OR DELETE ON ranged INITIALLY DEFERRED
    FOR EACH ROW EXECUTE FUNCTION tell();
CALL strata.run('ranged');
SELECT id, shop FROM ranged ORDER BY 1;

DROP TABLE ranged, whole, appended;
DROP SCHEMA deferring CASCADE;
DROP ROLE regress_deferrer;
