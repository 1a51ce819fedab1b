-- Run after features.sql, this fills each catalog table that 0.2.0 adds and a dump holds.
SET TimeZone = 'UTC';
SET client_min_messages = error;
CREATE SCHEMA bank;

CREATE TABLE bank.accounts (id integer PRIMARY KEY, owner text NOT NULL);
INSERT INTO bank.accounts SELECT n, 'owner ' || n % 2 FROM generate_series(1, 4) n;
CREATE TABLE bank.payments (at timestamptz NOT NULL, epoch bigint, account integer, amount integer);
INSERT INTO bank.payments
    SELECT at, extract(epoch FROM at), n % 4 + 1, n
    FROM generate_series(0, 19) n, CAST(timestamptz '2024-01-01' + n * interval '6 hours' AS timestamptz) at;

-- By key, and then with a column more.
CALL strata.materialize('bank.totals', 'SELECT account, sum(amount) AS total FROM bank.payments GROUP BY 1');
SELECT strata.reshape('bank.totals',
    'SELECT account, count(*) AS n, sum(amount) AS total FROM bank.payments GROUP BY 1');
SELECT strata.set_upkeep('bank.totals', 'finest');

-- Once a materialized view, and now kept by the worker.
CREATE MATERIALIZED VIEW bank.owners AS SELECT owner, count(*) AS accounts FROM bank.accounts GROUP BY 1;
CALL strata.adopt('bank.owners');
SELECT strata.set_lag('bank.owners', '0');

-- On a materialized view, which a restore makes after it has filled the catalog.
CREATE MATERIALIZED VIEW bank.rates AS SELECT 2 AS rate;
SELECT strata.create_full_model('bank.doubled', 'SELECT id * rate AS id FROM bank.accounts, bank.rates');

SELECT strata.create_model('bank.balances', $$
    SELECT $1 AS day, sum(amount) AS balance
    FROM (SELECT * FROM strata.previous_rows() AS p(balance numeric)
          UNION ALL
          SELECT amount FROM bank.payments WHERE at >= $1 AND at < $2) x(amount) $$,
    'day', '1 day', '2024-01-01', stop => '2024-01-06', track => true);

-- Timed by epoch seconds, and sealed up to January 3.
SELECT strata.create_model('bank.billed', $$
    SELECT date_trunc('day', to_timestamp(epoch)) AS day, sum(amount) AS total
    FROM bank.payments GROUP BY 1 $$,
    'day', '1 day', '2024-01-01', stop => '2024-01-06', track => true);
SELECT strata.seal_after('bank.billed', '3 days');

CALL strata.run('bank.totals');
CALL strata.run('bank.doubled');
CALL strata.run('bank.balances', until => '2024-01-06 12:00');
CALL strata.run('bank.billed', until => '2024-01-06 12:00');

-- These are owed, and a dump has their marks without their captured rows.
INSERT INTO bank.payments VALUES ('2024-01-02 12:00', 1704196800, 1, 1000), ('2024-01-05 12:00', 1704456000, 2, 2000);
