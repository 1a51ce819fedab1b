#include "define/successor.h"

#include "capture/marks.h"
#include "catalog/lags.h"
#include "define/create.h"
#include "define/forget.h"
#include "define/inputs.h"
#include "define/kept_seals.h"
#include "define/outside_changes.h"
#include "define/take_place.h"
#include "keys/writers.h"
#include "model/access.h"
#include "model/lock_order.h"
#include "pg/create.h"
#include "pg/locks.h"
#include "pg/privileges.h"
#include "pg/storage.h"
#include "pg/wait_point.h"
#include "plan/graph.h"
#include "publish/history_writer.h"
#include "query/descriptions.h"
#include "query/previous_rows.h"
#include "read/live_view.h"
#include "storage/parts.h"
#include "tracking/tracking.h"

extern "C" {
#include <commands/tablecmds.h>
#include <commands/tablespace.h>
}

namespace strata {
namespace {

Model create_beside(catalog::Definition definition, const ColumnNames& names) {
    const Oid old = definition.model;
    require_carriable(old);
    definition.track = definition.paused = false;
    definition.history = definition.lag = std::nullopt;
    definition.stored_query = definition.history_table = std::nullopt;
    definition.key = {};

    const FormData_pg_class row = pg::class_row(old);
    const char* tablespace = pg::call([&] { return get_tablespace_name(row.reltablespace); });
    std::optional<Model> model;
    pg::with_settings({{"default_tablespace", tablespace != nullptr ? tablespace : ""},
                       {"default_table_access_method", "heap"}},
                      [&] {
                          model = create_bare_model(
                              {row.relnamespace, pg::unused_name(old, "new"), InvalidOid},
                              definition, names);
                      });
    pg::mark_as_rewrite_of(model->id(), old);
    return std::move(*model);
}

// The parts, and their indexes, were named after the model while it had another name.
void rename_parts(const Model& model, const std::string& interim) {
    std::vector<Oid> relations = parts_of(model.definition);
    for (const Oid part : parts_of(model.definition)) {
        const List* indexes = NIL;
        pg::with_relation(part, NoLock,
                          [&](Relation relation) { indexes = RelationGetIndexList(relation); });
        std::ranges::copy(pg::to_vector(indexes), std::back_inserter(relations));
    }
    for (const Oid relid : relations) {
        const FormData_pg_class row = pg::class_row(relid);
        if (const std::string name = NameStr(row.relname); name.starts_with(interim + "_")) {
            const std::string own = pg::unused_name(model.id(), name.substr(interim.size() + 1));
            pg::call([&] {
                RenameRelationInternal(relid, own.c_str(), true, row.relkind == RELKIND_INDEX);
                CommandCounterIncrement();
            });
        }
    }
}

// A live view has the model's columns, so it needs a successor too.
void replace_live_view(Oid view, Oid model) {
    take_place(view, create_live_view(
                         model, pg::sql_name(pg::schema_of(view), pg::unused_name(view, "new"))));
}

// What a reader has declared of the old relation holds for the new one.
void redirect_reader(Oid reader, Oid old, Oid successor) {
    pg::lock(reader, pg::ModelLock::work);
    std::vector<catalog::Input> inputs = catalog::inputs_of(reader);
    for (catalog::Input& input : inputs) {
        if (input.input == old) {
            input.input = successor;
            input.tracked = input.track.value_or(true);
        }
    }
    catalog::save_inputs(reader, inputs);
    std::vector<catalog::InputName> names = catalog::input_names_of(reader);
    for (catalog::InputName& name : names) {
        name.input = name.input == old ? successor : name.input;
    }
    catalog::save_input_names(reader, names);
}

void restore_seals(Oid reader, const RangeSet& seals, Oid successor) {
    if (!seals.empty()) {
        Model model = lock_to_change(reader);
        std::vector<catalog::Input> arrived = model.inputs;
        std::erase_if(arrived,
                      [&](const catalog::Input& input) { return input.input != successor; });
        keep_seals(model, seals, arrived);
        model.save();
    }
}

} // namespace

void lock_for_succession(Oid relid) {
    std::set<Oid> models{relid};
    if (catalog::is_model(relid)) {
        std::ranges::copy(with_upstream(relid, SnapshotMode::latest),
                          std::inserter(models, models.end()));
    }
    for (const catalog::Input& reader : catalog::readers_of(relid)) {
        models.insert(reader.model);
    }
    lock_models(models);
}

Successor::Successor(const catalog::Definition& wanted, const ColumnNames& names)
    : wanted_(wanted), model_(create_beside(wanted, names)) {
    memberships_of_publications(wanted.model, model_.id()); // refuses before any work is done
    as_owner(model_.definition, [&] { find_inputs(); });
    catalog::save_definition(model_.definition);
}

void Successor::find_inputs() {
    const Oid old = wanted_.model;
    const std::vector<catalog::Input> earlier = catalog::inputs_of(old);
    for (catalog::Input input : earlier) {
        input.model = model_.id();
        input.tracked = false;
        input.track = input.track == true ? std::nullopt : input.track;
        model_.inputs.push_back(input);
    }
    std::vector<catalog::InputName> names = catalog::input_names_of(old);
    for (catalog::InputName& name : names) {
        name.model = model_.id();
    }
    catalog::save_input_names(model_.id(), names);

    // What the owner should know is said at the end, under the model's own name.
    const Description& query = description_of(model_.definition);
    pg::check_privileges(query.query());
    check_previous_rows(model_, query);
    Kind::of(wanted_).check_query(model_, query, false);
    pg::with_settings({{"client_min_messages", "warning"}},
                      [&] { derive_inputs(model_, Occasion::side_effect); });
    if (std::ranges::count(model_.inputs, old, &catalog::Input::input) != 0 ||
        std::ranges::count(with_upstream(model_.id(), SnapshotMode::latest), old) != 0) {
        pg::raise({.code = ERRCODE_INVALID_RECURSION,
                   .message =
                       fmt("the query reads \"{}\" itself, or a model that does", pg::name_of(old)),
                   .hint = "Give the query that computes its rows from their sources."});
    }
    plan_tracking(earlier);
}

void Successor::plan_tracking(const std::vector<catalog::Input>& earlier) {
    tracked_inputs_ = model_.inputs;
    for (catalog::Input& input : tracked_inputs_) {
        const auto was = std::ranges::find(earlier, input.input, &catalog::Input::input);
        input.track = was != earlier.end() ? was->track : input.track;
        if (catalog::is_model(input.input) || !input.track.value_or(wanted_.track) ||
            tracking::obstacle(input.input)) {
            continue;
        }
        if (was != earlier.end() && !was->tracked && !pg::has_privilege(input.input, ACL_TRIGGER)) {
            continue;
        }
        if (was == earlier.end()) {
            tracking::require_may_track(input.input);
        }
        input.tracked = true;
    }
}

void Successor::prepare(Oid index_left_out) {
    const Oid old = wanted_.model;
    carry(indexes_and_constraints(old, model_.id(), index_left_out, renames_), pg::owner_of(old));
    for (const Leaf& leaf : leaves_of(model_)) {
        pg::analyze_roughly(leaf.table);
    }
    if (model_.time_axis) {
        pg::analyze_roughly(model_.id());
    }
    pg::wait_point("built aside");

    model_.definition.track = wanted_.track;
    model_.definition.paused = wanted_.paused;
    model_.definition.lag = wanted_.lag;
    model_.ledger.exact = {};
    capture::add_doubt(model_.id(), core::kAllIntervals); // it has heard of no change so far
    model_.inputs = tracked_inputs_;
    catalog::save_definition(model_.definition);
    catalog::save_inputs(model_.id(), model_.inputs);
    for (const catalog::Input& input : model_.inputs) {
        if (input.tracked) {
            tracking::update(input.input);
        }
    }
    as_owner(model_.definition, [&] { tell_writers(model_); });
}

void Successor::take_over() {
    const Oid old = wanted_.model;
    const std::string interim = pg::call([&] { return get_rel_name(model_.id()); });
    model_.save();
    lock_with_views(old);

    std::set<Oid> live_views;
    for (const catalog::LiveView& row : catalog::live_views_of(old)) {
        live_views.insert(row.view);
    }
    const std::vector<catalog::Input> readers = catalog::readers_of(old);
    std::map<Oid, RangeSet> seals;
    for (const catalog::Input& reader : readers) {
        seals[reader.model] = sealed_by(lock_to_change(reader.model), {reader});
    }
    if (const std::optional<catalog::Definition> definition = catalog::find_definition(old)) {
        forget_model(*definition);
    }
    for (const catalog::Input& reader : readers) {
        redirect_reader(reader.model, old, model_.id());
    }
    catalog::forget_relations({old});
    take_place(old, model_.id(), renames_, live_views);

    rename_parts(model_, interim);
    pg::mark_as_rewrite_of(model_.id(), InvalidOid);
    for (const Oid part : parts_of(model_.definition)) {
        pg::mark_as_rewrite_of(part, InvalidOid);
        sync_part(part, model_.id());
    }
    for (const Oid view : live_views) {
        replace_live_view(view, model_.id());
    }
    all_in_order(); // refuses a query that reads one of the readers

    model_.definition.history = wanted_.history;
    as_owner(model_.definition, [&] {
        Kind::of(wanted_).check_query(model_, description_of(model_.definition), true);
        fit_history(model_);
    });
    catalog::save_definition(model_.definition);

    // The fingerprint still has the interim name of the query's view.
    follow_outside_change(model_.id(), Effect::other_name, fmt("\"{}\"", model_.name()));
    for (const catalog::Input& reader : readers) {
        follow_outside_change(reader.model, Effect::rows, fmt("\"{}\"", model_.name()));
        restore_seals(reader.model, seals[reader.model], model_.id());
    }
    catalog::invalidate_lags();
    catalog::call_worker();
    pg::wait_point("taken over");
}

} // namespace strata
