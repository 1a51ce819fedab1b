#include "ddl/results.h"

#include "catalog/fingerprints.h"
#include "catalog/update.h"
#include "ddl/layers.h"
#include "ddl/subjects.h"
#include "define/kept_seals.h"
#include "define/outside_changes.h"
#include "define/rebinding.h"
#include "model/access.h"
#include "model/lock_order.h"
#include "pg/dismantling.h"
#include "pg/locks.h"
#include "pg/nodes.h"
#include "pg/relation.h"
#include "pg/search_path.h"
#include "pg/text.h"
#include "storage/parts.h"

extern "C" {
#include <access/xact.h>
}

namespace strata {
namespace {

// What was so at the start of a statement.
struct Noted {
    Subjects subjects;
    std::map<Oid, std::optional<Fingerprint>> models; // that it may reach
    std::vector<UnboundView> unbound;
};

// By statement, since one may run others. One that fails leaves its entry to the next transaction.
struct Statements {
    TimestampTz transaction = 0;
    std::map<const Node*, Noted> noted;
};

std::map<const Node*, Noted>& statements_under_way() {
    static auto* const statements = new Statements;
    const TimestampTz now = GetCurrentTransactionStartTimestamp();
    if (std::exchange(statements->transaction, now) != now) {
        statements->noted.clear();
    }
    return statements->noted;
}

bool has_relation(const pg::Objects& objects, std::optional<Oid> relid) {
    return relid && objects.contains({RelationRelationId, *relid});
}

std::set<Oid> models_computed_from(const pg::Objects& objects) {
    const std::vector<catalog::Definition> definitions =
        objects.empty() ? std::vector<catalog::Definition>{} : catalog::all_definitions();
    const pg::Objects reached = definitions.empty() ? pg::Objects{} : pg::computed_from(objects);
    std::set<Oid> models;
    for (const catalog::Definition& definition : definitions) {
        if (has_relation(reached, definition.stored_query)) {
            models.insert(definition.model);
        }
    }
    return models;
}

// Whether the drop would change the model's rows in the catalog.
bool loses_a_part(const catalog::Definition& definition, const pg::Objects& dropped) {
    const auto is_dropped = [&](std::optional<Oid> relid) { return has_relation(dropped, relid); };
    return !dropped.empty() &&
           (is_dropped(definition.model) || is_dropped(definition.stored_query) ||
            is_dropped(definition.history_table) ||
            std::ranges::any_of(catalog::audits_of(definition.model), is_dropped,
                                &catalog::Audit::stored_query) ||
            std::ranges::any_of(catalog::live_views_of(definition.model), is_dropped,
                                &catalog::LiveView::view));
}

// PostgreSQL refuses to retype a column that a view reads. The views that hold models' queries and
// audits step aside for the statement; nobody else's do.
std::set<Oid> own_views_on(const pg::Objects& columns) {
    std::set<Oid> views;
    for (const pg::Object& column : columns) {
        std::ranges::copy_if(views_on(column.id, column.column), std::inserter(views, views.end()),
                             [](Oid view) { return model_of_view(view) != InvalidOid; });
    }
    return views;
}

// A model's functions look names up in the schemas that its search path had, whatever their names.
std::optional<std::string> path_after(const Node* statement,
                                      const catalog::Definition& definition) {
    const auto* rename = reinterpret_cast<const RenameStmt*>(statement);
    if (!IsA(statement, RenameStmt) || rename->renameType != OBJECT_SCHEMA) {
        return std::nullopt;
    }
    bool is_on_path = false;
    std::vector<std::string> path;
    for (const std::string& name : pg::schemas_in(definition.search_path)) {
        const bool is_renamed = name == rename->subname;
        is_on_path = is_on_path || is_renamed;
        path.push_back(pg::quoted(is_renamed ? rename->newname : name));
    }
    return is_on_path ? std::optional(join(path, ", ")) : std::nullopt;
}

// pg_dump makes policies and some views after it has loaded the models that were built under them.
// Until then the stored fingerprint does not match. Should the session be no restore after all, the
// next refresh finds the difference.
bool is_half_restored(Oid model, const std::optional<Fingerprint>& before) {
    if (!pg::is_restoring()) {
        return false;
    }
    const auto row = catalog::awaits_update() ? std::nullopt : catalog::find_fingerprints(model);
    return !row || !before || !before->matches(Fingerprint::of(row->seen));
}

// Whether it reads them in a way that pg_depend does not record: in whole rows, or in a function.
bool reads_unnamed(Oid model, const pg::Objects& columns) {
    const std::optional<catalog::Definition> definition = catalog::find_definition(model);
    bool reads = false;
    if (definition && definition->stored_query && !columns.empty()) {
        pg::attempt([&] {
            as_owner(*definition, [&] {
                const shape::Dependencies& used =
                    description_of(*definition).written().dependencies();
                reads = std::ranges::any_of(columns, [&](const pg::Object& column) {
                    const auto table = used.tables_in_functions.find(column.id);
                    return used.types.contains(pg::class_row(column.id).reltype) ||
                           (table != used.tables_in_functions.end() &&
                            (table->second.contains(static_cast<AttrNumber>(column.column)) ||
                             table->second.contains(0)));
                });
            });
        });
    }
    return reads;
}

} // namespace

void note_subjects(Node* statement) {
    statements_under_way().erase(statement);
    Noted noted{subjects_of(statement), {}, {}};
    const Subjects& subjects = noted.subjects;
    std::set<Oid> models;

    // A parallel restore builds several indexes of one model at once.
    if (!pg::is_restoring()) {
        std::ranges::transform(subjects.locked, std::inserter(models, models.end()),
                               model_of_table);
        models.erase(InvalidOid);
    }
    if (subjects.touched.empty() && subjects.dropped.empty()) {
        lock_models(models);
        return;
    }

    const std::vector<catalog::Definition> definitions = catalog::all_definitions();
    std::set<Oid> reached = models_computed_from(subjects.touched);
    for (const catalog::Definition& definition : definitions) {
        if (loses_a_part(definition, subjects.dropped)) {
            models.insert(definition.model);
        }
        if (path_after(statement, definition)) {
            reached.insert(definition.model);
        }
    }
    models.insert(reached.begin(), reached.end());
    std::ranges::transform(own_views_on(subjects.retyped), std::inserter(models, models.end()),
                           model_of_view);
    lock_models(models);
    drop_layers_among(subjects.dropped);
    for (const catalog::Definition& definition : definitions) {
        if (has_relation(subjects.dropped, definition.stored_query) &&
            !has_relation(subjects.dropped, definition.model) &&
            catalog::is_model(definition.model)) {
            keep_all_seals(definition.model);
        }
    }

    for (const Oid model : reached) {
        if (const auto definition = catalog::find_definition(model);
            definition && definition->stored_query &&
            !has_relation(subjects.dropped, definition->stored_query)) {
            noted.models[model] = take_fingerprint(*definition, Printing::done);
        }
    }
    std::ranges::transform(own_views_on(subjects.retyped), std::back_inserter(noted.unbound),
                           unbind);
    statements_under_way()[statement] = std::move(noted);
}

void follow_subjects(const Node* statement) {
    auto entry = statements_under_way().extract(statement);
    if (entry.empty()) {
        return;
    }
    auto& [subjects, models, unbound] = entry.mapped();
    for (const UnboundView& view : unbound) {
        rebind(view, true);
    }

    // A model may have been created while the statement waited.
    for (const Oid model : models_computed_from(subjects.touched)) {
        models.try_emplace(model);
    }
    const std::set<Oid> rewritten = models_computed_from(subjects.rewritten);
    for (const auto& [model, before] : models) {
        std::optional<catalog::Definition> definition = catalog::find_definition(model);
        if (const auto path = definition ? path_after(statement, *definition) : std::nullopt) {
            pg::lock(model, pg::ModelLock::work);
            definition->search_path = *path;
            catalog::save_definition(*definition);
        }
        if (rewritten.contains(model) || reads_unnamed(model, subjects.rewritten)) {
            follow_outside_change(model, Effect::rows, subjects.name, before);
        } else if (!is_half_restored(model, before)) {
            follow_outside_change(model, subjects.effect, subjects.name, before);
        }
    }
}

} // namespace strata
