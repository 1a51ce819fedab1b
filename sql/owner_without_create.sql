-- An owner needs no right to the schema to refresh, though that makes partitions there.
SET client_min_messages = warning;
CREATE SCHEMA locked;
CREATE ROLE regress_strata_tenant;
CREATE TABLE locked.raw AS SELECT date '2025-01-01' + n AS day, n FROM generate_series(0, 2) n;
SELECT strata.create_model('locked.daily', 'TABLE locked.raw', 'day', '1 day', '2025-01-01',
                           partition_width => '1 day', track => false);
ALTER TABLE locked.daily ALTER n SET NOT NULL, ADD CONSTRAINT small CHECK (n < 2), ADD UNIQUE (day),
    OWNER TO regress_strata_tenant;
GRANT USAGE ON SCHEMA locked TO regress_strata_tenant;
GRANT SELECT ON locked.raw TO regress_strata_tenant;

SET ROLE regress_strata_tenant;
SELECT has_schema_privilege('locked', 'CREATE');
SELECT method, rows FROM strata.refresh('locked.daily', '2025-01-03');
SELECT relname, relowner::regrole, relacl FROM pg_class
WHERE relnamespace = 'locked'::regnamespace AND relispartition ORDER BY 1;

-- They have the model's constraints.
\set VERBOSITY terse
SELECT method, rows FROM strata.refresh('locked.daily', '2025-01-04');
RESET ROLE;

DROP SCHEMA locked CASCADE;
DROP ROLE regress_strata_tenant;
