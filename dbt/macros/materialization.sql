{#-
  Keeps a dbt model as a pg_strata model. See docs/guides/application.md.

  The definition is committed before the model is filled, since putting triggers on a source holds
  off that source's writers until the commit.
-#}
{% materialization strata, adapter='postgres' %}
  {%- set target_relation = this.incorporate(type='table') -%}
  {%- set model_name = pg_strata.literal(target_relation.include(database=false).render()) -%}
  {%- set is_time_range = config.get('time_column') is not none or config.get('grain') is not none -%}

  {{ run_hooks(pre_hooks, inside_transaction=false) }}
  {{ run_hooks(pre_hooks, inside_transaction=true) }}

  {% set is_kept = pg_strata.make_room(target_relation, model_name, is_time_range) %}
  {% do pg_strata.drop_unwanted_indexes(target_relation, model_name) %}
  {% call statement('define') %}
    {{ pg_strata.definition(model_name, sql, is_time_range) }}
  {% endcall %}
  {{ adapter.commit() }}

  {% call statement('main') %}
    {% if is_kept and should_full_refresh() %}
      SELECT strata.restate({{ model_name }}, discard => true) WHERE EXISTS (
        SELECT FROM strata.intervals WHERE model = {{ model_name }}::regclass AND state <> 'sealed');
    {% endif %}
    {% if is_time_range %}
      SELECT strata.set_lag({{ model_name }}, {{ pg_strata.literal(config.get('lag')) }});
      SELECT FROM strata.refresh({{ model_name }});
    {% else %}
      CALL strata.materialize({{ model_name }}, {{ pg_strata.literal(sql) }},
        lag => {{ pg_strata.literal(config.get('lag')) }}, or_replace => true);
    {% endif %}
  {% endcall %}

  {% do pg_strata.create_wanted_indexes(target_relation, model_name) %}
  {{ run_hooks(post_hooks, inside_transaction=true) }}
  {% do apply_grants(target_relation, config.get('grants'), should_revoke=true) %}
  {% do persist_docs(target_relation, model) %}
  {{ adapter.commit() }}
  {{ run_hooks(post_hooks, inside_transaction=false) }}

  {{ return({'relations': [target_relation]}) }}
{% endmaterialization %}
