# While a transaction has locked the extension's tables, DDL waits only if it may concern a model.

setup
{
    SET client_min_messages = warning;
    CREATE SCHEMA unrelated;
    SET search_path = unrelated;
    CREATE TABLE other (id int PRIMARY KEY, x int);
    CREATE FUNCTION spare() RETURNS int RETURN 1;
    CREATE TABLE src AS SELECT 1 AS k, 1 AS v;
    CREATE FUNCTION tax(v int) RETURNS int IMMUTABLE RETURN v;
    CALL strata.materialize('m', 'SELECT k, sum(tax(v)) FROM src GROUP BY 1');
}

teardown { DROP SCHEMA unrelated CASCADE; }

session locker
step lock
{
    BEGIN;
    DO $$ BEGIN
        EXECUTE (SELECT 'LOCK ' || string_agg(oid::regclass::text, ', ') FROM pg_class
                 WHERE relnamespace = 'strata'::regnamespace AND relkind = 'r');
    END $$;
}
step unlock { COMMIT; }

session migration
setup { SET search_path = unrelated; SET client_min_messages = warning; }
step unrelated
{
    CREATE TABLE child (id serial PRIMARY KEY, other int REFERENCES other) PARTITION BY RANGE (id);
    CREATE TABLE child_1 PARTITION OF child DEFAULT;
    CREATE INDEX ON child (other);
    COMMENT ON TABLE child IS 'new';
    GRANT SELECT ON child TO PUBLIC;
    ALTER TABLE other ADD y int, ALTER x TYPE bigint;
    ALTER TABLE other RENAME y TO z;
    CREATE VIEW seen AS TABLE other;
    CREATE OR REPLACE VIEW seen AS TABLE other;
    CREATE OR REPLACE FUNCTION spare() RETURNS int RETURN 2;
    CREATE TEMP TABLE scratch (n int);
    DROP TABLE scratch;
    DROP TABLE child, other CASCADE;
}
step replace_tax { CREATE OR REPLACE FUNCTION tax(v int) RETURNS int IMMUTABLE RETURN 2 * v; }
step refer_to_model { CREATE TABLE child (k int REFERENCES m (k)); }
step read { SELECT FROM strata.refresh('m'); TABLE m; }

permutation lock unrelated unlock
permutation lock replace_tax unlock read
permutation lock refer_to_model unlock
