{#- A value of the config, as an untyped SQL literal. -#}
{% macro literal(value) %}
  {% if value is none %}
    {{ return('NULL') }}
  {% endif %}
  {{ return("E'" ~ (value | string).replace("\\", "\\\\").replace("'", "''") ~ "'") }}
{% endmacro %}


{#- The calls that make the model, or change it to what the config says. -#}
{% macro definition(model_name, query, is_time_range) %}
  {%- set time_range_options = [
    'time_column', 'grain', 'start', 'stop', 'origin', 'lookback', 'delay', 'allow_partial',
    'batch_size', 'partition_width', 'publish', 'retention', 'track'] -%}
  {%- set arguments = [model_name, pg_strata.literal(query), 'or_replace => true'] -%}

  {#- dbt has a lookback of its own, whose default is 1. So only a written one counts. -#}
  {% for option in time_range_options + ['time_zone', 'history'] %}
    {% if config.get(option) is not none and (option != 'lookback' or option in model.unrendered_config) %}
      {% if option in time_range_options and not is_time_range %}
        {{ exceptions.raise_compiler_error(option ~ ' is for a time-range model. Give time_column, grain and start too.') }}
      {% endif %}
      {% do arguments.append(option ~ ' => ' ~ pg_strata.literal(config.get(option))) %}
    {% elif is_time_range and option in ['time_column', 'grain', 'start'] %}
      {{ exceptions.raise_compiler_error('A time-range model needs time_column, grain and start. Give ' ~ option ~ ' too.') }}
    {% endif %}
  {% endfor %}

  {% if is_time_range %}
    SELECT strata.create_model({{ arguments | join(', ') }});
  {% else %}
    SELECT strata.create_full_model({{ arguments | join(', ') }});
    SELECT strata.alter_model({{ model_name }}, track => true);
  {% endif %}
{% endmacro %}


{#-
  Drops whatever has the model's name and cannot become the model. Returns whether the model is
  there already. A table may hold rows that no query gives again, so it goes only on --full-refresh.
-#}
{% macro make_room(relation, model_name, is_time_range) %}
  {%- set existing = load_cached_relation(relation) -%}
  {% if existing is none %}
    {{ return(false) }}
  {% endif %}

  {#- The table of a model has this trigger, also where only the schema was restored. -#}
  {% call statement('existing', fetch_result=true) %}
    SELECT relkind = 'p' FROM pg_class c JOIN pg_trigger ON tgrelid = c.oid
    WHERE c.oid = to_regclass({{ model_name }}) AND tgname = 'strata_guard'
  {% endcall %}
  {% if load_result('existing').data == [(is_time_range,)] %}
    {{ return(true) }}
  {% endif %}

  {% if existing.is_table and not should_full_refresh() %}
    {{ exceptions.raise_compiler_error(relation ~ ' is a plain table, or a model of another kind. '
       ~ 'To replace it, run with --full-refresh. To keep the rows of a table, first call strata.adopt().') }}
  {% endif %}
  {% do adapter.drop_relation(existing) %}
  {{ return(false) }}
{% endmacro %}
