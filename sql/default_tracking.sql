-- A time-range model tracks its sources unless it is told otherwise, and misses nothing when it starts to.
CREATE SCHEMA default_tracking;
SET search_path = default_tracking;
SET timezone = 'UTC';
SET datestyle = 'ISO';
CREATE TABLE src AS SELECT date '2025-01-01' + n % 4 AS day, n AS v FROM generate_series(1, 8) n;
\set query 'SELECT day, sum(v) FROM src GROUP BY 1'
\set days '''day'', ''1 day'', ''2025-01-01'', stop => ''2025-01-05'''
CREATE VIEW tracked AS SELECT model::text, track, input, tracked
    FROM strata.models JOIN strata.inputs USING (model) ORDER BY 1, input::text;

SELECT strata.create_model('plain', :'query', :days);
SELECT strata.create_model('looks_back', :'query', :days, lookback => 1);
SELECT strata.create_model('declines', :'query', :days, track => false);
SELECT strata.create_model('both_ways', :'query', :days, lookback => 1, track => true);
TABLE tracked;
SELECT count(*) FROM strata.models, strata.refresh(model);
UPDATE src SET v = 100 WHERE v = 1;
SELECT lower(period)::date, reason FROM strata.refresh('plain');
SELECT count(*) AS wrong FROM ((:query) EXCEPT TABLE plain) q;

-- Under or_replace it keeps its value, whatever the lookback.
SELECT strata.create_model('plain', :'query', :days, lookback => 1, or_replace => true);
SELECT strata.create_model('looks_back', :'query', :days, or_replace => true);
SELECT strata.create_model('declines', :'query', :days, or_replace => true);
SELECT strata.create_model('both_ways', :'query', :days, lookback => 1, or_replace => true);
TABLE tracked;

-- The start of tracking makes the unsealed intervals owed, unless forward_only.
SELECT strata.alter_model('declines', start => '2025-01-02');
SELECT strata.alter_model('declines', track => true);
SELECT lower(period)::date, reason, method FROM strata.refresh('declines');
SELECT count(*) AS wrong FROM ((:query) EXCEPT TABLE declines) q;
SELECT strata.alter_model('looks_back', track => true, forward_only => true);
SELECT count(*) FROM strata.refresh('looks_back');
SELECT strata.alter_model('looks_back', track => false, forward_only => true);

-- So does tracking one input again.
SELECT strata.set_input('plain', 'src', track => false);
UPDATE src SET v = 200 WHERE v = 2;
SELECT strata.set_input('plain', 'src', track => true);
SELECT count(*) FROM strata.refresh('plain');
SELECT count(*) AS wrong FROM ((:query) EXCEPT TABLE plain) q;
DROP TABLE plain, looks_back, declines, both_ways;

-- A source that cannot be tracked, or that the owner may not track, gets a notice.
CREATE UNLOGGED TABLE frozen AS TABLE src;
SELECT strata.create_model('of_frozen', 'TABLE frozen', :days);
CREATE ROLE regress_default_analyst;
GRANT USAGE, CREATE ON SCHEMA default_tracking TO regress_default_analyst;
GRANT SELECT ON src, tracked TO regress_default_analyst;
SET ROLE regress_default_analyst;
SELECT strata.create_model('mine', :'query', :days);
SELECT strata.create_model('mine', :'query', :days, or_replace => true);
SELECT strata.create_model('mine', :'query', :days, track => true, or_replace => true);
SET client_min_messages = warning;
SELECT strata.alter_model('mine', 'SELECT day, sum(v + 1) FROM src GROUP BY 1');
SELECT strata.reshape('mine', 'SELECT day, count(*) FROM src GROUP BY 1');
RESET client_min_messages;
TABLE tracked;
RESET ROLE;
GRANT TRIGGER ON src TO regress_default_analyst;
SET ROLE regress_default_analyst;
SELECT strata.set_input('mine', 'src', track => true);
TABLE tracked;
RESET ROLE;

SET client_min_messages = warning;
DROP TABLE mine, of_frozen;
DROP SCHEMA default_tracking CASCADE;
DROP ROLE regress_default_analyst;
