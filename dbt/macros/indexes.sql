{#-
  dbt gives an index a new name at every run, since it makes a new table each time. A model stays,
  so its indexes are named after what they are, and each run makes and drops only the difference.
-#}
{% macro wanted_indexes(relation) %}
  {%- set commands = {} -%}
  {% for entry in config.get('indexes') or [] %}
    {%- set index = adapter.parse_index(entry) -%}
    {%- set unique = 'UNIQUE' if index.unique else '' -%}
    {%- set body = 'ON ' ~ relation.include(database=false) ~ ' USING ' ~ (index.type or 'btree')
                   ~ ' (' ~ index.columns | join(', ') ~ ')' -%}
    {%- set name = 'dbt_strata_' ~ local_md5(unique ~ body) -%}
    {% do commands.update({name: 'CREATE ' ~ unique ~ ' INDEX ' ~ name ~ ' ' ~ body}) %}
  {% endfor %}
  {{ return(commands) }}
{% endmacro %}


{% macro existing_indexes(model_name) %}
  {% call statement('indexes', fetch_result=true) %}
    SELECT relname::text FROM pg_index JOIN pg_class c ON c.oid = indexrelid
    WHERE indrelid = to_regclass({{ model_name }}) AND starts_with(relname, 'dbt_strata_')
  {% endcall %}
  {{ return(load_result('indexes').data | map('first') | list) }}
{% endmacro %}


{% macro drop_unwanted_indexes(relation, model_name) %}
  {%- set wanted = pg_strata.wanted_indexes(relation) -%}
  {% for name in pg_strata.existing_indexes(model_name) if name not in wanted %}
    {% call statement('drop_index') %}
      DROP INDEX {{ adapter.quote(relation.schema) }}.{{ name }}
    {% endcall %}
  {% endfor %}
{% endmacro %}


{% macro create_wanted_indexes(relation, model_name) %}
  {%- set existing = pg_strata.existing_indexes(model_name) -%}
  {% for name, command in pg_strata.wanted_indexes(relation).items() if name not in existing %}
    {% call statement('create_index') %}
      {{ command }}
    {% endcall %}
  {% endfor %}
{% endmacro %}
