#include "query/fingerprint.h"

#include "catalog/fingerprints.h"
#include "model/access.h"
#include "pg/columns.h"
#include "pg/dependencies.h"
#include "pg/printed_sql.h"
#include "pg/relation.h"
#include "pg/server_settings.h"
#include "pg/sql.h"
#include "query/function_bodies.h"

extern "C" {
#include <access/transam.h>
#include <catalog/pg_aggregate.h>
#include <catalog/pg_cast.h>
#include <catalog/pg_proc.h>
#include <common/hashfn.h>
#include <utils/syscache.h>
#include <utils/typcache.h>
}

namespace strata {
namespace {

using shape::Influence;

std::uint64_t hash_of(const std::string& text) {
    return hash_bytes_extended(reinterpret_cast<const unsigned char*>(text.data()),
                               static_cast<int>(text.size()), 0);
}

std::string catalog_texts(int cache, Oid id, std::initializer_list<int> columns) {
    std::string text;
    for (const int column : columns) {
        text += pg::catalog_text(cache, id, column) + '\n';
    }
    return text;
}

std::string select_text(const char* query, Oid argument) {
    return pg::select_value({.text = query, .args = {{OIDOID, argument}}}).value_or("");
}

// Each digest is a sum over the objects, so their order does not matter.
class Fingerprinter {
public:
    explicit Fingerprinter(Printing printing) : printing_(printing) {}

    Fingerprint take(const Description& query) {
        const shape::Dependencies& dependencies = query.dependencies();
        std::set<Oid> roles{GetUserId()};
        for (const Oid view : dependencies.views) {
            roles.insert(pg::owner_of(view));
            add_view(view);
        }
        for (const Oid table : dependencies.tables) {
            add("table", table, "", "SELECT $1::regclass");
        }
        for (const auto& [table, columns] : dependencies.tables_in_functions) {
            add_table_in_function(table, columns);
        }
        for (const shape::Rel* scan : dependencies.secured) {
            add_policies(scan->entry->relid, roles);
        }
        for (const Oid type : dependencies.types) {
            add_type(type);
        }
        FunctionUses uses = follow_function_bodies(query, functions_);
        for (const Oid type : uses.types) {
            add_type(type);
        }
        for (const Oid relation : uses.relations) {
            if (pg::relation_kind(relation) == RELKIND_VIEW) {
                add_view(relation);
            }
        }
        for (const auto& [table, readers] : uses.secured) {
            add_policies(table, readers);
        }
        for (const std::string& binding : uses.bindings) {
            add(binding);
        }
        uses.text_search.insert(dependencies.text_search.begin(), dependencies.text_search.end());
        for (const Oid object : uses.text_search) {
            add(select_text(kTextSearchFacts, object));
        }
        for (const Oid function : uses.functions) {
            add_function(function);
        }
        for (const std::string& name : names_of(uses.settings)) {
            add(fmt("{}={}", name, pg::server_setting(name).value_or("")));
        }
        if (std::ranges::count(dependencies.influences, Influence::Kind::session,
                               &Influence::kind) != 0) {
            add(pg::role_name(GetUserId()));
        }
        return sum_;
    }

private:
    static constexpr const char* kTextSearchFacts = R"(
        SELECT array_agg(ROW(maptokentype, mapseqno, tmplname, dictinitoption) ORDER BY maptokentype, mapseqno)
        FROM pg_ts_dict d JOIN pg_ts_template t ON t.oid = dicttemplate
        LEFT JOIN pg_ts_config_map ON mapdict = d.oid AND mapcfg = $1 WHERE $1 IN (mapcfg, d.oid))";

    // `printer` is a query of the object's OID.
    void add(const std::string& facts, Oid id = InvalidOid, const std::string& stored = "",
             const char* printer = nullptr) {
        sum_.facts += hash_of(facts);
        sum_.stored += hash_of(fmt("{} {} {}", facts, id, stored));
        if (printing_ == Printing::done && printer != nullptr) {
            pg::with_settings(pg::settings_for_printed_sql(),
                              [&] { sum_.printed += hash_of(facts + select_text(printer, id)); });
        }
    }

    void add_view(Oid view) {
        add("view", view, pg::stored_view_text(view), "SELECT $1::regclass || pg_get_viewdef($1)");
    }

    // A body binds columns by name, so two that exchange their names exchange their values.
    void add_table_in_function(Oid table, const std::set<AttrNumber>& columns) {
        std::string names;
        for (const AttrNumber column : columns) {
            names += column > 0 ? pg::column_name(table, column) + '\n' : "";
        }
        add("table in function\n" + names, table, "", "SELECT $1::regclass");
    }

    // A view reads its tables with its owner's rights. A policy's functions may ask who the user
    // is.
    void add_policies(Oid table, const std::set<Oid>& roles) {
        add("secured", table, to_text(GetUserId()), "SELECT $1::regclass::text || current_user");
        for (const Oid role : roles) {
            for (
                const pg::TextRow& row : pg::select_rows(
                    {.text =
                         "SELECT oid, polpermissive, polqual FROM pg_policy "
                         "WHERE polrelid = $1 AND polcmd IN ('r', '*') AND EXISTS (SELECT FROM "
                         "unnest(polroles) r WHERE CASE r WHEN 0 THEN true ELSE pg_has_role($2, r, 'USAGE') END)",
    .args = {{OIDOID, table}, {OIDOID, role}}})) {
                add(fmt("policy {} {}", *row[1], role == GetUserId() ? "own" : "view's"),
                    atooid(row[0]->c_str()), row[2].value_or(""),
                    "SELECT polrelid::regclass || pg_get_expr(polqual, polrelid) FROM pg_policy WHERE oid = $1");
            }
        }
    }

    // Labels and the names of attributes show in a value's text and JSON.
    void add_type(Oid type) {
        if (type < FirstNormalObjectId || !types_.insert(type).second) {
            return;
        }
        pg::call([] { check_stack_depth(); });
        for (const auto inner :
             {getBaseType, get_element_type, get_range_subtype, get_multirange_range}) {
            add_type(pg::call([&] { return inner(type); }));
        }
        const char kind = pg::call([&] { return get_typtype(type); });
        if (kind == TYPTYPE_ENUM) {
            add(select_text(
                    "SELECT array_agg(enumlabel ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = $1",
                    type),
                type, "", "SELECT $1::regtype");
        } else if (kind == TYPTYPE_COMPOSITE) {
            TupleDesc columns = pg::call([&] { return lookup_rowtype_tupdesc_copy(type, -1); });
            std::string names;
            for (int n = 0; n < columns->natts; ++n) {
                if (const auto* column = TupleDescAttr(columns, n); !column->attisdropped) {
                    names += fmt("{}\n", NameStr(column->attname));
                    add_type(column->atttypid);
                }
            }
            add(names, type, "", "SELECT $1::regtype");
        }

        // to_json() looks for these when it runs. Every other cast is bound with the query.
        for (const Oid json : {JSONOID, JSONBOID}) {
            if (const Oid function = cast_function(type, json); function != InvalidOid) {
                add("cast", type, to_text(function));
                functions_.insert(function);
            }
        }
    }

    static Oid cast_function(Oid source, Oid target) {
        return pg::call([&] {
            return GetSysCacheOid2(CASTSOURCETARGET, Anum_pg_cast_castfunc,
                                   ObjectIdGetDatum(source), ObjectIdGetDatum(target));
        });
    }

    // A dump may space and quote a function's settings in another way.
    void add_function(Oid function) {
        add(catalog_texts(PROCOID, function,
                          {Anum_pg_proc_prosrc, Anum_pg_proc_proisstrict, Anum_pg_proc_prosecdef,
                           Anum_pg_proc_provolatile}) +
                pg::catalog_text(PROCOID, function, Anum_pg_proc_proconfig, " \"\\") +
                pg::catalog_text(AGGFNOID, function, Anum_pg_aggregate_agginitval),
            function,
            catalog_texts(PROCOID, function,
                          {Anum_pg_proc_prolang, Anum_pg_proc_probin, Anum_pg_proc_prosqlbody,
                           Anum_pg_proc_proargdefaults}) +
                catalog_texts(AGGFNOID, function,
                              {Anum_pg_aggregate_aggtransfn, Anum_pg_aggregate_aggfinalfn,
                               Anum_pg_aggregate_aggcombinefn, Anum_pg_aggregate_aggmtransfn,
                               Anum_pg_aggregate_aggminvtransfn, Anum_pg_aggregate_aggmfinalfn}),
            R"(SELECT ROW(oid::regproc, prolang, probin, pg_get_function_sqlbody(oid), pg_get_function_arguments(oid),
                          (SELECT a FROM pg_aggregate a WHERE aggfnoid = $1))
               FROM pg_proc WHERE oid = $1)");
    }

    Printing printing_;
    Fingerprint sum_;
    std::set<Oid> functions_; // behind casts to JSON
    std::set<Oid> types_;
};

} // namespace

std::vector<std::int64_t> Fingerprint::numbers() const {
    const std::array all{database, facts, stored, printed};
    return {all.begin(), all.end()};
}

Fingerprint Fingerprint::of(const std::vector<std::int64_t>& numbers) {
    std::array<std::uint64_t, 4> all{};
    std::copy_n(numbers.begin(), std::min(numbers.size(), all.size()), all.begin());
    return {all[0], all[1], all[2], all[3]};
}

// The subtransaction is always rolled back, which releases its locks. A query that fails is for a
// build to report, and not for somebody else's DDL.
Fingerprint take_fingerprint(const catalog::Definition& definition, Printing printing) {
    Fingerprint taken;
    const std::optional<pg::Report> outcome = pg::attempt([&] {
        pg::with_scratch([&] {
            as_owner(definition, [&] {
                taken = Fingerprinter(printing).take(description_of(definition).written());
            });
        });
        pg::raise({.code = ERRCODE_INTERNAL_ERROR, .message = "the fingerprint is taken"});
    });
    const int category = ERRCODE_TO_CATEGORY(outcome->code);
    if (category == ERRCODE_TRANSACTION_ROLLBACK || category == ERRCODE_INSUFFICIENT_RESOURCES ||
        outcome->code == ERRCODE_LOCK_NOT_AVAILABLE) {
        pg::raise(*outcome);
    }
    taken.database = catalog::database_stamp(definition);
    return taken;
}

SharedSettings shared_settings_of(const Description& query) {
    return follow_function_bodies(query).settings;
}

} // namespace strata
