-- A table is not the extension's just because it has the name of one.
\set home :DBNAME
CREATE DATABASE regress_dropped;
\c regress_dropped
SET client_min_messages = warning;
CREATE TABLE events (day date);
SELECT $$ CREATE EXTENSION pg_strata;
    SELECT FROM strata.create_model('daily', 'TABLE events', 'day', '1 day', '2025-01-01', track => true) $$
    AS install \gset

-- The write is logged at commit, by when the log is gone and another table has its name.
:install;
BEGIN;
INSERT INTO events VALUES ('2025-01-01');
DROP EXTENSION pg_strata CASCADE;
CREATE SCHEMA IF NOT EXISTS strata;
CREATE TABLE strata.catalog_changes (a text);
COMMIT;
SELECT (SELECT count(*) FROM events) AS events, (SELECT count(*) FROM strata.catalog_changes) AS logged;
DROP SCHEMA strata CASCADE;
DROP TABLE daily CASCADE;

-- The same with a table that has the log's very columns, and with a view.
:install;
BEGIN;
INSERT INTO events VALUES ('2025-01-02');
CREATE TABLE lookalike (LIKE strata.catalog_changes INCLUDING INDEXES);
DROP EXTENSION pg_strata CASCADE;
CREATE SCHEMA IF NOT EXISTS strata;
ALTER TABLE lookalike SET SCHEMA strata;
ALTER TABLE strata.lookalike RENAME TO catalog_changes;
COMMIT;
SELECT (SELECT count(*) FROM events) AS events, (SELECT count(*) FROM strata.catalog_changes) AS logged;
DROP SCHEMA strata CASCADE;
DROP TABLE daily CASCADE;

:install;
BEGIN;
INSERT INTO events VALUES ('2025-01-03');
DROP EXTENSION pg_strata CASCADE;
CREATE SCHEMA IF NOT EXISTS strata;
CREATE VIEW strata.catalog_changes AS SELECT 1 AS a;
COMMIT;
SELECT count(*) FROM events;

\c :home
DROP DATABASE regress_dropped;
