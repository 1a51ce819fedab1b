-- Full models, as one connection sees them.
CREATE SCHEMA full_models;
SET search_path = full_models;
\set SHOW_CONTEXT never

CREATE TABLE prices (item text, price numeric, doc json);
INSERT INTO prices VALUES ('a', 1, '{}'), ('a', 1, '{}'), ('b', 2, NULL);
SELECT strata.create_full_model('shares', 'SELECT item, 10 / price AS share, doc FROM prices');
SELECT * FROM strata.plan('shares');
SELECT * FROM strata.refresh('shares');

-- An untracked input is looked at every time, which writes only what differs.
SELECT * FROM strata.refresh('shares');
SELECT state, owed, version FROM strata.status WHERE model = 'shares'::regclass;
DELETE FROM prices WHERE ctid = (SELECT min(ctid) FROM prices WHERE item = 'a');
INSERT INTO prices VALUES ('c', 5, '[]');
SELECT * FROM strata.refresh('shares');
SELECT item, round(share), doc FROM shares ORDER BY 1;

-- A failure, of the query or of an audit, keeps the old rows.
INSERT INTO prices VALUES ('d', 0);
SELECT * FROM strata.refresh('shares');
UPDATE prices SET price = -10 WHERE item = 'd';
SELECT strata.add_audit('shares', 'positive', 'SELECT item FROM new_rows WHERE share < 0');
SELECT * FROM strata.refresh('shares');
SELECT count(*) FROM shares;
SELECT * FROM strata.verify('shares');
SELECT strata.drop_audit('shares', 'positive');

-- It holds nothing that its query does not give, so restating needs no leave.
SELECT strata.restate('shares');
SELECT * FROM strata.refresh('shares');
SELECT strata.alter_model('shares', 'SELECT item, 10 / price AS share, doc, price FROM prices', publish => 'swap');
SELECT * FROM strata.refresh('shares');
SELECT item, price FROM shares ORDER BY 1;

-- One that reads only models is refreshed when they change, and may become empty.
SELECT strata.create_full_model('dear', 'SELECT item FROM shares WHERE price > 4');
SELECT * FROM strata.refresh('dear');
SELECT * FROM strata.refresh('dear');
DELETE FROM prices WHERE item = 'c';
SELECT * FROM strata.refresh('dear');
TABLE dear;

SELECT strata.create_full_model('bad', 'SELECT * FROM prices WHERE price > $1');
SELECT strata.alter_model('shares', overlap => '1');
SELECT strata.alter_model('shares', batch_size => 1);
SELECT strata.restate('shares', '2020-01-01');

SET client_min_messages = warning;
DROP SCHEMA full_models CASCADE;
