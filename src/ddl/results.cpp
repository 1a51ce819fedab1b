#include "ddl/results.h"

#include "ddl/subjects.h"
#include "define/kept_seals.h"
#include "define/outside_changes.h"
#include "define/rebinding.h"
#include "model/lock_order.h"
#include "pg/dismantling.h"
#include "pg/relation.h"
#include "storage/parts.h"

extern "C" {
#include <access/xact.h>
}

namespace strata {
namespace {

// What was so at the start of a statement.
struct Noted {
    std::vector<std::pair<Subject, std::optional<std::string>>> fingerprints;
    std::map<Oid, std::string> owners_views; // by model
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

std::set<Oid> models_reached_by(const Subject& subject,
                                const std::vector<catalog::Definition>& definitions) {
    const pg::Objects reached = reached_by(subject);
    std::set<Oid> models;
    for (const catalog::Definition& definition : definitions) {
        if (has_relation(reached, definition.stored_query)) {
            models.insert(definition.model);
        }
    }
    // A declared time column need not be one that the query reads.
    if (subject.aspect == Subject::Aspect::name) {
        for (const catalog::Input& input : catalog::readers_of(subject.object.id)) {
            if (input.time_column == pg::column_name(input.input, subject.object.column)) {
                models.insert(input.model);
            }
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

Effect effect_of(Subject::Aspect aspect) {
    return aspect == Subject::Aspect::name   ? Effect::names
           : aspect == Subject::Aspect::code ? Effect::code
                                             : Effect::rows;
}

std::optional<std::string> find_owners_view(Oid model) {
    const std::optional<catalog::Definition> definition = catalog::find_definition(model);
    return definition && definition->stored_query ? std::optional(owners_view_of(*definition))
                                                  : std::nullopt;
}

} // namespace

void note_subjects(Node* statement) {
    statements_under_way().erase(statement);
    const Subjects subjects = subjects_of(statement);
    std::set<Oid> models;

    // A parallel restore builds several indexes of one model at once.
    if (!pg::is_restoring()) {
        std::ranges::transform(subjects.locked, std::inserter(models, models.end()),
                               model_of_table);
        models.erase(InvalidOid);
    }
    if (subjects.changed.empty() && subjects.dropped.empty()) {
        lock_models(models);
        return;
    }

    const std::vector<catalog::Definition> definitions = catalog::all_definitions();
    for (const catalog::Definition& definition : definitions) {
        if (loses_a_part(definition, subjects.dropped)) {
            models.insert(definition.model);
        }
    }
    std::set<Oid> guarded;
    for (const Subject& subject : subjects.changed) {
        const std::set<Oid> reached = models_reached_by(subject, definitions);
        (subject.aspect == Subject::Aspect::access ? guarded : models)
            .insert(reached.begin(), reached.end());
    }
    models.insert(guarded.begin(), guarded.end());
    std::ranges::transform(own_views_on(subjects.retyped), std::inserter(models, models.end()),
                           model_of_view);
    lock_models(models);
    for (const catalog::Definition& definition : definitions) {
        if (has_relation(subjects.dropped, definition.stored_query) &&
            !has_relation(subjects.dropped, definition.model) &&
            catalog::is_model(definition.model)) {
            keep_all_seals(definition.model);
        }
    }

    Noted noted;
    for (const Subject& subject : subjects.changed) {
        if (subject.aspect != Subject::Aspect::access) {
            noted.fingerprints.emplace_back(subject,
                                            models.empty() ? std::nullopt : fingerprint(subject));
        }
    }
    for (const Oid model : guarded) {
        if (const std::optional<std::string> view = find_owners_view(model)) {
            noted.owners_views[model] = *view;
        }
    }
    std::ranges::transform(own_views_on(subjects.retyped), std::back_inserter(noted.unbound),
                           unbind);
    statements_under_way()[statement] = std::move(noted);
}

// The models are looked for again, since one may have been created while the statement waited.
void follow_subjects(const Node* statement) {
    const auto entry = statements_under_way().extract(statement);
    if (entry.empty()) {
        return;
    }
    for (const UnboundView& view : entry.mapped().unbound) {
        rebind(view, true);
    }
    std::map<Oid, std::pair<Effect, std::string>> changes;
    const std::vector<catalog::Definition> definitions = catalog::all_definitions();
    for (const auto& [subject, before] : entry.mapped().fingerprints) {
        if (before && before == fingerprint(subject)) {
            continue;
        }
        for (const Oid model : models_reached_by(subject, definitions)) {
            if (!changes.contains(model) || changes[model].first < effect_of(subject.aspect)) {
                changes[model] = {effect_of(subject.aspect), pg::describe_object(subject.object)};
            }
        }
    }
    for (const auto& [model, before] : entry.mapped().owners_views) {
        if (find_owners_view(model).value_or(before) != before) {
            changes[model] = {Effect::rows, "what its owner may see"};
        }
    }
    for (const auto& [model, change] : changes) {
        follow_outside_change(model, change.first, change.second);
    }
}

} // namespace strata
