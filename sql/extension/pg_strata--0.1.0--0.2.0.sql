\echo Use "ALTER EXTENSION pg_strata UPDATE" to load this file. \quit

-- CREATE EXTENSION runs 0.1.0's script and then this one, so a fresh database and an updated one
-- are made by the same statements. What 0.1.0 released keeps its signature and its columns: this
-- script only adds.
