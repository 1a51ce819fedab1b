#include "define/lost_query.h"

#include "catalog/fingerprints.h"
#include "define/alter.h"
#include "define/audits.h"
#include "define/inputs.h"
#include "define/outside_changes.h"
#include "model/access.h"
#include "pg/relation.h"
#include "pg/sql.h"
#include "query/parse.h"

extern "C" {
#include <catalog/namespace.h>
}

namespace strata {
namespace {

// By name, so that it outlasts a dump.
std::string schema_and_owner(Oid relid) {
    return fmt("{} {}", pg::sql_name(pg::schema_of(relid), "*"),
               pg::quoted(pg::role_name(pg::owner_of(relid))));
}

bool has_its_relations(const std::string& text, const std::vector<std::string>& trusted) {
    return std::ranges::all_of(relations_named_in(text), [&](const RangeVar* name) {
        const Oid relid = pg::call([&] { return RangeVarGetRelid(name, NoLock, true); });
        return relid != InvalidOid && std::ranges::count(trusted, schema_and_owner(relid)) != 0;
    });
}

// The text as it was typed comes first: a tool may have renamed a source just to drop it.
std::optional<std::string> find_usable_text(Oid relid) {
    const std::optional<catalog::Definition> definition = catalog::find_definition(relid);
    const std::optional<catalog::Fingerprints> row =
        definition && !definition->stored_query ? catalog::find_fingerprints(relid) : std::nullopt;
    if (!row || row->lost_relations.empty()) {
        return std::nullopt;
    }
    std::optional<std::string> usable;
    pg::attempt([&] {
        as_owner(*definition, [&] {
            for (const auto& text : {std::optional(definition->query), row->renamed_query}) {
                if (!usable && text && has_its_relations(*text, row->lost_relations)) {
                    usable = text;
                }
            }
        });
    });
    return usable;
}

bool regain_query(Oid relid) {
    if (!may_regain_query(relid)) {
        return false;
    }
    Model model = lock_with_upstream(relid);
    catalog::Definition wanted = model.definition;
    const std::optional<std::string> text = find_usable_text(relid);
    if (!text) {
        return true; // another connection has done it meanwhile
    }
    wanted.query = *text;
    const std::vector<std::string> trusted = catalog::find_fingerprints(relid)->lost_relations;
    const auto define = [&] {
        redefine(model, wanted, {.has_query = true, .asks_to_track = wanted.track});
        for (const catalog::Audit& audit : catalog::audits_of(relid)) {
            const std::string whole =
                "WITH new_rows AS (SELECT), old_rows AS (SELECT) SELECT FROM (" +
                single_select(audit.query) + "\n) audit";
            if (!audit.stored_query && has_its_relations(whole, trusted)) {
                renew_audit(model, audit);
            }
        }
    };
    const pg::Settings settings{{"search_path", wanted.search_path},
                                {"client_min_messages", "warning"}};
    if (std::optional<pg::Report> error = pg::attempt([&] {
            pg::with_snapshot(SnapshotMode::latest,
                              [&] { pg::as_role(pg::owner_of(relid), settings, define); });
        })) {
        error->message =
            fmt("model \"{}\" cannot take up its new sources: {}", model.name(), error->message);
        error->hint = error->code == ERRCODE_INSUFFICIENT_PRIVILEGE
                          ? error->hint
                          : "Define it again with or_replace => true.";
        pg::raise(*error);
    }
    return true;
}

} // namespace

void remember_relations(const catalog::Definition& definition) {
    std::optional<catalog::Fingerprints> row = catalog::find_fingerprints(definition.model);
    if (!row) {
        return;
    }
    std::set<std::string> places;
    const Oid view = *definition.stored_query;
    for (
        const pg::TextRow& relation : pg::select_rows(
            {.text =
                 "SELECT refobjid FROM pg_rewrite r JOIN pg_depend ON classid = r.tableoid AND objid = r.oid "
                 "WHERE ev_class = $1 AND refclassid = 'pg_class'::regclass AND refobjid <> $1",
             .args = {{OIDOID, view}}})) {
        places.insert(schema_and_owner(atooid(relation.front()->c_str())));
    }
    if (row->outdated_since) {
        row->before_renames = {};
    } else if (row->before_renames.empty()) {
        row->before_renames = row->seen;
    }
    row->lost_relations.assign(places.begin(), places.end());
    catalog::save_fingerprints(*row);
}

bool may_regain_query(Oid relid) {
    return find_usable_text(relid).has_value();
}

bool catch_up_with_ddl(Oid relid) {
    const bool has_regained = regain_query(relid);
    return follow_dependencies(relid) || has_regained;
}

} // namespace strata
