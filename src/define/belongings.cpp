#include "define/belongings.h"

#include "pg/printed_sql.h"
#include "pg/relation.h"
#include "pg/remote.h"
#include "pg/sql.h"

namespace strata {
namespace {

// In all of these $1 is the relation, and $2 its successor.

constexpr const char* kUncarriable = R"(
    WITH tables AS (SELECT $1 AS oid UNION SELECT relid FROM pg_partition_tree($1)),
    used AS (
        SELECT o.*, c.oid = $1 AS is_root FROM tables JOIN pg_class c USING (oid) JOIN pg_type t ON t.oid = c.reltype,
        LATERAL (VALUES (c.tableoid, c.oid), (t.tableoid, t.oid), (t.tableoid, t.typarray)) o(catalog, id))
    SELECT pg_describe_object(coalesce(r.tableoid, classid), coalesce(r.oid, objid), objsubid)
    FROM used JOIN pg_depend ON refclassid = catalog AND refobjid = id AND deptype <> 'i'
    LEFT JOIN pg_class r ON classid = 'pg_rewrite'::regclass
        AND r.oid = (SELECT ev_class FROM pg_rewrite WHERE oid = objid AND rulename = '_RETURN')
    WHERE NOT CASE classid
        WHEN 'pg_class'::regclass THEN objid IN (TABLE tables) OR EXISTS (
            SELECT FROM pg_index JOIN pg_class ON oid = indexrelid
            WHERE oid = objid AND indisvalid AND (indrelid = $1 OR relispartition))
        WHEN 'pg_constraint'::regclass THEN EXISTS (
            SELECT FROM pg_constraint WHERE oid = objid AND confrelid NOT IN (TABLE tables)
              AND conrelid IN (TABLE tables)
              AND (conrelid = $1 OR conparentid <> 0 OR coninhcount > 0 OR contype = 'n'))
        WHEN 'pg_trigger'::regclass THEN EXISTS (
            SELECT FROM pg_trigger WHERE oid = objid AND (tgrelid = $1 OR tgparentid <> 0 OR tgisinternal
              OR tgname IN ('strata_guard', 'strata_track_rows', 'strata_track_truncate')))
        WHEN 'pg_attrdef'::regclass THEN (SELECT adrelid FROM pg_attrdef WHERE oid = objid) IN (TABLE tables)
        WHEN 'pg_policy'::regclass THEN (SELECT polrelid FROM pg_policy WHERE oid = objid) = $1
        WHEN 'pg_rewrite'::regclass THEN is_root AND r.oid IS NOT NULL
        WHEN 'pg_statistic_ext'::regclass THEN is_root
        WHEN 'pg_publication_rel'::regclass THEN is_root
        ELSE false END
    UNION ALL
    SELECT format('%s column %I', CASE attidentity WHEN '' THEN 'generated' ELSE 'identity' END, attname)
    FROM pg_attribute WHERE attrelid = $1 AND NOT attisdropped AND (attidentity <> '' OR attgenerated <> '')
    UNION ALL
    SELECT format('the security label of %s', pg_describe_object(classoid, objoid, objsubid))
    FROM pg_seclabel WHERE classoid = 'pg_class'::regclass AND objoid IN (TABLE tables)
    UNION ALL
    SELECT format('its place in %s', pg_describe_object(refclassid, refobjid, 0)) FROM pg_depend
    WHERE classid = 'pg_class'::regclass AND objid = $1 AND objsubid = 0
      AND refclassid IN ('pg_class'::regclass, 'pg_extension'::regclass, 'pg_type'::regclass)
    UNION ALL
    SELECT 'its place in a subscription' FROM pg_subscription_rel WHERE srrelid IN (TABLE tables)
    UNION ALL
    SELECT format('foreign partition %s', oid::regclass) FROM tables JOIN pg_class USING (oid) WHERE relkind = 'f'
    UNION ALL
    SELECT format('access method %I', amname) FROM pg_class c JOIN pg_am a ON a.oid = relam
    WHERE c.oid = $1 AND amname <> 'heap'
    ORDER BY 1 LIMIT 1)";

// The columns that the two have in common.
constexpr const char* kSharedColumns = R"(
    WITH columns AS (
        SELECT a.*, format('column %I', attname) AS description, a.attlen = -1 AND b.attlen = -1 AS is_toastable,
               format('ALTER TABLE %s ALTER %I ', $1::regclass, attname) AS alteration
        FROM pg_attribute a JOIN pg_attribute b USING (attname)
        WHERE a.attrelid = $1 AND b.attrelid = $2 AND a.attnum > 0))";

constexpr const char* kConstraints = R"(
    SELECT format('constraint %I', conname),
           format('ALTER TABLE %s ADD CONSTRAINT %I %s', $2::regclass, conname, pg_get_constraintdef(oid))
    FROM pg_constraint WHERE conrelid = $1 AND conparentid = 0
      AND (contype IN ('c', 'f') OR (contype = 'n' AND conkey[1] IN (SELECT attnum FROM columns)))
    UNION ALL
    SELECT description, format('ALTER TABLE %s ALTER %I SET NOT NULL', $2::regclass, attname)
    FROM columns WHERE attnotnull
      AND NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = $1 AND contype = 'n' AND conkey[1] = attnum))";

// The command that makes an index is given as what goes before its name, and what goes after.
constexpr const char* kIndexes = R"(
    SELECT i.oid, i.relname,
        CASE WHEN k.oid IS NULL THEN made ELSE format('ALTER TABLE %s ADD CONSTRAINT ', $2::regclass) END,
        CASE WHEN k.oid IS NULL THEN format(' ON %s', $2::regclass) || substr(pg_get_indexdef(i.oid),
                 1 + length(format('%s%I ON %s%s', made, i.relname, CASE i.relkind WHEN 'I' THEN 'ONLY ' END, $1::regclass)))
             WHEN k.contype = 'x' OR i.reloptions IS NULL THEN ' ' || pg_get_constraintdef(k.oid)
             ELSE ' ' || regexp_replace(pg_get_constraintdef(k.oid), '( DEFERRABLE( INITIALLY DEFERRED)?)?$',
                 (SELECT format(' WITH (%s)\1', string_agg(format('%I = %L', option_name, option_value), ', '))
                  FROM pg_options_to_table(i.reloptions))) END
    FROM pg_index JOIN pg_class i ON i.oid = indexrelid
    LEFT JOIN pg_constraint k ON conindid = i.oid AND conrelid = $1 AND contype IN ('p', 'u', 'x'),
    LATERAL concat('CREATE ', CASE WHEN indisunique THEN 'UNIQUE ' END, 'INDEX ') made
    WHERE indrelid = $1 ORDER BY i.oid)";

constexpr const char* kOthers = R"(,
    relation AS (SELECT *, oid::regclass AS name FROM pg_class WHERE oid = $1),
    indexes AS (SELECT *, oid::regclass AS name FROM pg_index JOIN pg_class ON oid = indexrelid WHERE indrelid = $1),
    triggers AS (SELECT * FROM pg_trigger WHERE tgrelid = $1 AND NOT tgisinternal
                   AND tgname NOT IN ('strata_guard', 'strata_track_rows', 'strata_track_truncate')),
    commands(step, description, command) AS (
        SELECT 1, format('option %s of %s', option_name, name),
               format('ALTER TABLE %s SET (%s%I = %L)', name, prefix, option_name, option_value)
        FROM (SELECT name, '', reloptions FROM relation
              UNION ALL SELECT name, 'toast.', t.reloptions FROM relation r JOIN pg_class t ON t.oid = r.reltoastrelid
        ) o(name, prefix, options), pg_options_to_table(options)
        UNION ALL
        SELECT 1, format('index %s', name), format('ALTER INDEX %s SET TABLESPACE %I', name, spcname)
        FROM indexes JOIN pg_tablespace t ON t.oid = reltablespace
        UNION ALL
        SELECT 1, format('index %s', name), format('ALTER INDEX %s ALTER %s SET STATISTICS %s', name, attnum, attstattarget)
        FROM indexes JOIN pg_attribute ON attrelid = indexrelid WHERE attstattarget >= 0
        UNION ALL
        SELECT 1, format('the clustering on %s', name), format('ALTER TABLE %s CLUSTER ON %I', $1::regclass, relname)
        FROM indexes WHERE indisclustered
        UNION ALL
        SELECT 1, 'its replica identity', format('ALTER TABLE %s REPLICA IDENTITY %s', r.name,
               CASE WHEN indisreplident THEN format('USING INDEX %I', i.relname) ELSE 'DEFAULT' END)
        FROM relation r, indexes i WHERE indisreplident OR (indisprimary AND r.relreplident = 'd')
        UNION ALL
        SELECT 1, 'its replica identity', format('ALTER TABLE %s REPLICA IDENTITY NOTHING', name)
        FROM relation WHERE relreplident = 'n' AND relkind IN ('r', 'p')
        UNION ALL
        SELECT 1, 'row security', format('ALTER TABLE %s %s ROW LEVEL SECURITY', name, verb)
        FROM relation, LATERAL (VALUES ('ENABLE', relrowsecurity), ('FORCE', relforcerowsecurity)) v(verb, is_set)
        WHERE is_set
        UNION ALL
        SELECT 1, format('the default of %s', description), alteration || 'SET DEFAULT ' || pg_get_expr(adbin, adrelid)
        FROM columns JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
        UNION ALL
        SELECT 1, description, alteration || change FROM columns JOIN pg_type t ON t.oid = atttypid, LATERAL (
            SELECT 'SET STATISTICS ' || attstattarget::text WHERE attstattarget >= 0
            UNION ALL SELECT format('SET (%I = %L)', option_name, option_value) FROM pg_options_to_table(attoptions)
                WHERE option_name IN ('n_distinct', 'n_distinct_inherited')
            UNION ALL SELECT format('SET (n_distinct_inherited = %L)', option_value) FROM pg_options_to_table(attoptions)
                WHERE option_name = 'n_distinct' AND attoptions::text NOT LIKE '%inherited%'
                  AND (SELECT relkind FROM pg_class WHERE oid = $2) = 'p'
            UNION ALL SELECT 'SET STORAGE ' || CASE attstorage WHEN 'p' THEN 'PLAIN' WHEN 'e' THEN 'EXTERNAL'
                WHEN 'm' THEN 'MAIN' ELSE 'EXTENDED' END WHERE is_toastable AND attstorage <> typstorage) c(change)
        UNION ALL
        SELECT 1, description, format('ALTER TABLE %s ALTER %I SET COMPRESSION %s', leaf::regclass, attname,
               CASE attcompression WHEN 'l' THEN 'lz4' ELSE 'pglz' END)
        FROM columns, (SELECT $1 UNION SELECT inhrelid FROM pg_inherits WHERE inhparent = $2) t(leaf)
        WHERE is_toastable AND attcompression <> ''
        UNION ALL
        SELECT 1, format('policy %I', polname), format('CREATE POLICY %I ON %s AS %s FOR %s TO %s', polname, $1::regclass,
               CASE WHEN polpermissive THEN 'PERMISSIVE' ELSE 'RESTRICTIVE' END,
               CASE polcmd WHEN 'r' THEN 'SELECT' WHEN 'a' THEN 'INSERT' WHEN 'w' THEN 'UPDATE' WHEN 'd' THEN 'DELETE' ELSE 'ALL' END,
               (SELECT string_agg(CASE role WHEN 0 THEN 'PUBLIC' ELSE role::regrole::text END, ', ') FROM unnest(polroles) role))
            || concat(' USING (' || pg_get_expr(polqual, polrelid) || ')', ' WITH CHECK (' || pg_get_expr(polwithcheck, polrelid) || ')')
        FROM pg_policy WHERE polrelid = $1
        UNION ALL
        SELECT 1, format('trigger %I', tgname), pg_get_triggerdef(oid) FROM triggers
        UNION ALL
        SELECT 2, format('trigger %I', tgname), format('ALTER TABLE %s %s TRIGGER %I', $1::regclass,
               CASE tgenabled WHEN 'D' THEN 'DISABLE' WHEN 'R' THEN 'ENABLE REPLICA' ELSE 'ENABLE ALWAYS' END, tgname)
        FROM triggers WHERE tgenabled <> 'O'
        UNION ALL
        SELECT step, format('statistics object %s', name), command
        FROM pg_statistic_ext s, format('%s.%I', stxnamespace::regnamespace, stxname) name, LATERAL (
            SELECT 1, pg_get_statisticsobjdef(s.oid)
            UNION ALL SELECT 2, format('ALTER STATISTICS %s SET STATISTICS %s', name, stxstattarget) WHERE stxstattarget >= 0
            UNION ALL SELECT 4, format('ALTER STATISTICS %s OWNER TO %s', name, stxowner::regrole)) c(step, command)
        WHERE stxrelid = $1
        UNION ALL
        SELECT 3, format('the comment on %s', identity), format('COMMENT ON %s %s IS %L', kind, identity, d.description)
        FROM (SELECT 'pg_class'::regclass::oid, oid, 0, CASE relkind WHEN 'v' THEN 'VIEW' ELSE 'TABLE' END FROM relation
              UNION ALL SELECT 'pg_class'::regclass, attrelid, attnum, 'COLUMN' FROM columns
              UNION ALL SELECT 'pg_class'::regclass, oid, 0, 'INDEX' FROM indexes
              UNION ALL SELECT 'pg_trigger'::regclass, oid, 0, 'TRIGGER' FROM triggers
              UNION ALL SELECT tableoid, oid, 0, 'CONSTRAINT' FROM pg_constraint WHERE conrelid = $1
              UNION ALL SELECT tableoid, oid, 0, 'POLICY' FROM pg_policy WHERE polrelid = $1
              UNION ALL SELECT tableoid, oid, 0, 'STATISTICS' FROM pg_statistic_ext WHERE stxrelid = $1
        ) o(classoid, objoid, objsubid, kind) JOIN pg_description d USING (classoid, objoid, objsubid),
        pg_identify_object(classoid, objoid, objsubid))
    SELECT description, command FROM commands ORDER BY step, description)";

constexpr const char* kPublications = R"(
    SELECT format('its place in publication %I', pubname),
        format('ALTER PUBLICATION %I ADD TABLE %s', pubname, $1::regclass) || concat(
            (SELECT ' (' || string_agg(quote_ident(attname), ', ') || ')' FROM pg_attribute
             WHERE attrelid = $1 AND attnum = ANY (prattrs::int2[])),
            ' WHERE (' || pg_get_expr(prqual, prrelid) || ')')
    FROM pg_publication_rel JOIN pg_publication p ON p.oid = prpubid WHERE prrelid = $1 ORDER BY 1)";

// Subscribers know the table by its name, and would be sent rows under those of its partitions.
constexpr const char* kPublishesPartitions = R"(
    SELECT format('its place in publication %I', pubname)
    FROM pg_publication JOIN pg_publication_tables USING (pubname), pg_class a, pg_class b
    WHERE a.oid = $1 AND b.oid = $2 AND NOT pubviaroot AND 'p' IN (a.relkind, b.relkind)
      AND (a.relkind <> b.relkind OR NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = $1 AND tgname = 'strata_guard'))
      AND (schemaname, tablename) IN (
          SELECT nspname, relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
          WHERE c.oid = $1 OR c.oid IN (SELECT relid FROM pg_partition_tree($1))))";

// PostgreSQL allows no DELETE from a table that is published with a column list and whose replica
// identity is FULL. A model's partitions have that identity, and so has a model without a key.
constexpr const char* kPublishesColumns = R"(
    SELECT format('its place in publication %I', pubname)
    FROM pg_publication_rel JOIN pg_publication p ON p.oid = prpubid, pg_class a, pg_class b
    WHERE prrelid = $1 AND a.oid = $1 AND b.oid = $2 AND prattrs IS NOT NULL AND pubdelete
      AND (b.relkind = 'p' OR NOT EXISTS (
          SELECT FROM pg_index WHERE indrelid = $1 AND (indisreplident OR (indisprimary AND a.relreplident = 'd')))))";

std::vector<pg::TextRow> ask_about(const std::string& text, Oid relid, Oid successor) {
    std::vector<pg::TextRow> rows;
    pg::with_settings(pg::settings_for_printed_sql(), [&] {
        rows = pg::select_rows({.text = text, .args = {{OIDOID, relid}, {OIDOID, successor}}});
    });
    return rows;
}

std::vector<Belonging> list_belongings(const std::string& text, Oid relid, Oid successor) {
    std::vector<Belonging> found;
    for (const pg::TextRow& row : ask_about(text, relid, successor)) {
        found.push_back({*row[0], *row[1]});
    }
    return found;
}

} // namespace

void refuse_to_carry(const std::string& description, const std::string& reason) {
    pg::raise(
        {.code = ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST,
         .message = fmt("cannot carry over {}", description),
         .detail = fmt("It does not fit the new table: {}.", reason),
         .hint =
             "Nothing has changed. Remove it first, and define it again afterwards if need be."});
}

void raise_if_transient(const pg::Report& error) {
    const int category = ERRCODE_TO_CATEGORY(error.code);
    if (category == ERRCODE_TRANSACTION_ROLLBACK || category == ERRCODE_INSUFFICIENT_RESOURCES ||
        error.code == ERRCODE_LOCK_NOT_AVAILABLE) {
        pg::raise(error);
    }
}

void require_carriable(Oid relid) {
    if (pg::is_distributed(relid)) {
        pg::raise(
            {.code = ERRCODE_FEATURE_NOT_SUPPORTED,
             .message = fmt("cannot carry over the distribution of \"{}\"", pg::name_of(relid)),
             .detail = "The table that would take its place is built on this server.",
             .hint = "Create a model under another name, and call strata.distribute() on it."});
    }
    for (const pg::TextRow& row : ask_about(kUncarriable, relid, InvalidOid)) {
        pg::raise(
            {.code = ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST,
             .message = fmt("cannot carry over {}", *row[0]),
             .detail = fmt("A new table takes the place of \"{}\".", pg::name_of(relid)),
             .hint =
                 "Nothing has changed. Remove it first, and define it again afterwards if need be."});
    }
}

std::vector<Belonging> indexes_and_constraints(Oid relid, Oid successor, Oid left_out,
                                               std::vector<Belonging>& renames) {
    std::vector<Belonging> found =
        list_belongings(std::string(kSharedColumns) + kConstraints, relid, successor);
    for (const pg::TextRow& row : ask_about(kIndexes, relid, successor)) {
        if (*row[0] == std::to_string(left_out)) {
            continue;
        }
        // The OID keeps long names apart once they are cut to fit.
        const std::string interim = pg::unused_name(successor, *row[0]);
        const std::string description = "index " + pg::quoted(*row[1]);
        found.push_back({description, *row[2] + pg::quoted(interim) + *row[3]});
        renames.push_back(
            {description, fmt("ALTER INDEX {} RENAME TO {}",
                              pg::sql_name(pg::schema_of(relid), interim), pg::quoted(*row[1]))});
    }
    return found;
}

std::vector<Belonging> other_belongings(Oid relid, Oid successor) {
    return list_belongings(std::string(kSharedColumns) + kOthers, relid, successor);
}

std::vector<Belonging> memberships_of_publications(Oid relid, Oid successor) {
    for (const pg::TextRow& row : ask_about(kPublishesPartitions, relid, successor)) {
        pg::raise(
            {.code = ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST,
             .message = fmt("cannot carry over {}", *row[0]),
             .detail =
                 "It publishes partitions under their own names, which subscribers would not know.",
             .hint = "Set publish_via_partition_root = true on the publication."});
    }
    for (const pg::TextRow& row : ask_about(kPublishesColumns, relid, successor)) {
        pg::raise(
            {.code = ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST,
             .message = fmt("cannot carry over {}", *row[0]),
             .detail =
                 "It lists columns, so no refresh could delete a row: the model's replica identity is FULL.",
             .hint = "Publish the table without a column list."});
    }
    return list_belongings(kPublications, relid, successor);
}

void carry(const std::vector<Belonging>& belongings, Oid role) {
    for (const Belonging& belonging : belongings) {
        const std::optional<pg::Report> error = pg::attempt([&] {
            pg::as_role(role, pg::settings_for_printed_sql(),
                        [&] { pg::execute_ddl(belonging.command); });
        });
        if (error && ERRCODE_TO_CATEGORY(error->code) == ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION) {
            refuse_to_carry(belonging.description, "the new rows violate it");
        } else if (error) {
            raise_if_transient(*error);
            refuse_to_carry(belonging.description, error->message);
        }
    }
}

} // namespace strata
