name: pg_strata
config-version: 2
require-dbt-version: ">=1.8.0"
macro-paths: [macros]
