-- run() works in subtransactions, which are not to be taken for a transaction block of the caller's.
SET client_min_messages = warning;
CREATE TABLE numbers AS SELECT n, 0 AS value FROM generate_series(1, 5000) n;
SELECT strata.create_full_model('all_numbers', 'TABLE numbers');
CALL strata.run('all_numbers');

-- So the default method swaps when everything has changed, as it does not within a block.
UPDATE numbers SET value = 1;
CALL strata.run('all_numbers');
UPDATE numbers SET value = 2;
BEGIN;
SELECT method FROM strata.refresh('all_numbers');
COMMIT;
SELECT method, rows FROM strata.log WHERE model = 'all_numbers'::regclass;

-- And a cursor model's next read begins at the newest row, with no transaction to wait for.
SELECT strata.create_cursor_model('new_numbers', 'TABLE numbers', 'n');
CALL strata.run('new_numbers');
SELECT count(*) FROM strata.explain('new_numbers') line WHERE line LIKE '%n >= 5000%';

DROP TABLE all_numbers, new_numbers;
DROP TABLE numbers;
