\echo Use "ALTER EXTENSION pg_strata UPDATE" to load this file. \quit

-- CREATE EXTENSION runs 0.1.0's script and then this one, so a fresh database and an updated one
-- are made by the same statements. What 0.1.0 released keeps its signature and its columns: this
-- script only adds.

--
-- The catalog. src/catalog/records.h has a struct for each table.
--

-- The settings that a model's query always runs under, as they were when it was defined.
CREATE TABLE strata.catalog_settings (
    model regclass,
    name text,
    value text NOT NULL,
    PRIMARY KEY (model, name)
);

-- For an input whose time column counts from 1970, as epoch seconds do: what one stands for.
CREATE TABLE strata.catalog_input_units (
    model regclass,
    input regclass,
    unit interval NOT NULL,
    PRIMARY KEY (model, input)
);

-- Catalog rows from a dump that name a materialized view. See src/ddl/restore.cpp.
CREATE TABLE strata.catalog_postponed (
    catalog text,
    content text,            -- the row, as a literal of that table's type
    relation text NOT NULL,  -- the view that it waits for
    restored_by bigint,      -- the OID of the role that inserted it
    PRIMARY KEY (catalog, content)
);

--
-- Who may use the new objects, and what a dump holds of them. The rules are those of 0.1.0's script.
--

DO $$
DECLARE
    catalog regclass;
    grantee text;
BEGIN
    FOREACH catalog IN ARRAY '{strata.catalog_postponed, strata.catalog_settings, strata.catalog_input_units}'::regclass[] LOOP
        -- Default privileges may have given something away.
        FOR grantee IN
            SELECT DISTINCT CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END
            FROM pg_class c, aclexplode(c.relacl) a WHERE c.oid = catalog AND a.grantee <> c.relowner
        LOOP
            EXECUTE format('REVOKE ALL ON %s FROM %s', catalog, grantee);
        END LOOP;

        EXECUTE format('CREATE TRIGGER check_restored_row BEFORE INSERT ON %s
            FOR EACH ROW EXECUTE FUNCTION strata.check_restored_row()', catalog);
        EXECUTE format('CREATE TRIGGER guard_catalog BEFORE UPDATE OR DELETE OR TRUNCATE ON %s
            EXECUTE FUNCTION strata.guard_catalog()', catalog);
        EXECUTE format('GRANT SELECT, INSERT ON %s TO pg_database_owner', catalog);
        PERFORM pg_extension_config_dump(catalog,
            'WHERE model::oid IN (SELECT oid FROM pg_catalog.pg_class)');
    END LOOP;
END
$$;

-- pg_dump may create a materialized view after it has loaded all tables, and one unknown regclass
-- fails the load of a whole table. So rows that name one are dumped as rows of catalog_postponed.
DO $$
DECLARE
    views constant text := $q$(SELECT oid FROM pg_catalog.pg_class WHERE relkind = 'm')$q$;
    postponed text := 'WHERE false';
    catalog text;
    owner text;
    relation text;
    is_live text;
BEGIN
    FOR catalog, owner, relation IN VALUES ('catalog_inputs', 'model', 'input'),
        ('catalog_input_names', 'model', 'input'), ('catalog_input_units', 'model', 'input'),
        ('catalog_frontiers', 'source', 'source')
    LOOP
        is_live := format('%I::oid IN (SELECT oid FROM pg_catalog.pg_class)', owner);
        PERFORM pg_extension_config_dump(format('strata.%I', catalog)::regclass,
            format('WHERE %s AND (%I::oid IN %s) IS NOT TRUE', is_live, relation, views));
        postponed := postponed || format(
            ' UNION ALL SELECT %L, c::text, %I::text, NULL FROM strata.%I c WHERE %s AND %I::oid IN %s',
            catalog, relation, catalog, is_live, relation, views);
    END LOOP;
    PERFORM pg_extension_config_dump('strata.catalog_postponed', postponed);
END
$$;
