#include "define/distribute.h"

#include "define/alter.h"
#include "define/inputs.h"
#include "define/rebinding.h"
#include "model/access.h"
#include "model/distribution.h"
#include "model/options.h"
#include "pg/locks.h"
#include "pg/privileges.h"
#include "pg/relation.h"
#include "pg/remote.h"
#include "pg/shards.h"
#include "publish/in_place.h"
#include "query/insert_select.h"
#include "query/stored_query.h"
#include "storage/write_guard.h"

namespace strata {
namespace {

void require_citus() {
    if (!pg::has_citus()) {
        pg::raise({.code = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                   .message = "strata.distribute() needs extension \"citus\"",
                   .hint = "Install Citus, add it to shared_preload_libraries, and run CREATE "
                           "EXTENSION citus in this database."});
    }
}

void require_distributable(const Model& model) {
    if (model.traits().accumulates) {
        pg::raise({.code = ERRCODE_WRONG_OBJECT_TYPE,
                   .message =
                       fmt("cannot distribute {} model \"{}\"", model.traits().label, model.name()),
                   .hint = "Use a time-range or a full model."});
    }
    std::optional<LocalFeature> feature = find_local_feature(model);
    if (!feature && (is_observed(model.id()) ||
                     std::ranges::any_of(leaves_of(model), is_observed, &Leaf::table))) {
        feature = {"a trigger, a foreign key or a publication",
                   "A refresh would delete and insert whole intervals, on the workers.",
                   "Drop it from the model first."};
    }
    if (feature) {
        pg::raise({.code = ERRCODE_FEATURE_NOT_SUPPORTED,
                   .message = fmt("cannot distribute model \"{}\", which has {}", model.name(),
                                  feature->name),
                   .detail = feature->reason,
                   .hint = feature->removal});
    }
}

// Citus copies the views on a table to the workers, and gives them their owners there.
void require_views_of_own(Oid relid, const Model& model) {
    for (const Oid view : views_on(relid)) {
        if (pg::relation_kind(view) != RELKIND_VIEW) {
            continue;
        }
        if (!pg::is_owner(view)) {
            pg::raise(
                {.code = ERRCODE_INSUFFICIENT_PRIVILEGE,
                 .message =
                     fmt("cannot distribute model \"{}\" while another role's view \"{}\" reads it",
                         model.name(), pg::name_of(view)),
                 .detail = "Citus would have the model's owner create that view on the workers.",
                 .hint =
                     "Make a superuser the model's owner for this call, and change it back afterwards."});
        }
        require_views_of_own(view, model);
    }
}

// A second call with the same arguments changes nothing, so that a script can be run again.
void require_same_distribution(const Model& model, int position, std::optional<Oid> peer) {
    const int actual = model.columns().position(*pg::distribution_column(model.id()));
    if (actual != position || (peer && !pg::are_colocated(model.id(), *peer))) {
        pg::raise({.code = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                   .message = fmt("model \"{}\" is already distributed, by \"{}\"", model.name(),
                                  model.columns().name(actual)),
                   .hint = "To distribute it in another way, create a new model."});
    }
}

bool has_key_of_type(Oid table, Oid type) {
    const std::optional<AttrNumber> key = pg::distribution_column(table);
    return key && pg::column_type(table, *key) == type;
}

Oid choose_peer(const Model& model, int position, std::optional<Oid> asked) {
    const Oid type = model.columns().type(position);
    if (asked && !has_key_of_type(*asked, type)) {
        refuse_value(fmt("\"{}\" is not distributed by a column of type {}", pg::name_of(*asked),
                         pg::type_name(type)),
                     "For colocate_with, name a table that is, or leave it out.");
    }
    const auto fitting = std::ranges::find_if(model.inputs, [&](const catalog::Input& input) {
        return has_key_of_type(input.input, type);
    });
    return asked.value_or(fitting == model.inputs.end() ? InvalidOid : fitting->input);
}

// Citus commits a write to a single shard in one phase, apart from the model's progress.
void require_several_shards(const Model& model) {
    if (pg::shard_count(model.id()) < 2) {
        refuse_value(fmt("model \"{}\" would have only one shard", model.name()),
                     "Colocate it with a table that has more, or raise citus.shard_count.");
    }
}

void explain_traffic(const Model& model) {
    if (!pg::is_pushed_down(insert_statement(model, core::only(model.lifetime().first)))) {
        pg::notice(
            {.message =
                 fmt("each refresh of model \"{}\" will move rows between nodes", model.name()),
             .detail = "Citus cannot run its query shard by shard.",
             .hint = "For that, the query must group and join by the distribution column of its "
                     "sources, and the model must be colocated with them by that column."});
    }
}

} // namespace

void distribute(Oid relid, const std::string& column, std::optional<Oid> colocate_with) {
    require_own_model(relid, "distribute");
    require_citus();
    Model model = lock_with_upstream(relid);
    const int position =
        pg::find_column(model.columns().row(), column, fmt("model \"{}\"", model.name()));
    if (is_distributed(model)) {
        require_same_distribution(model, position, colocate_with);
        return;
    }
    const Oid peer = choose_peer(model, position, colocate_with);
    if (model.definition.upkeep == "auto") {
        catalog::Definition wanted = model.definition;
        wanted.upkeep = "whole";
        redefine(model, wanted, {});
    }

    // The local rows are truncated in the end, and a lock that is raised can deadlock.
    pg::lock_relation(relid, AccessExclusiveLock);
    as_owner(model.definition, [&] {
        require_distributable(model);
        require_views_of_own(relid, model);
        check_stored_query(model);
        with_writes_to_shards(
            [&] { pg::distribute_table(relid, model.columns().name(position), peer); });
        require_several_shards(model);
        explain_traffic(model);
    });
}

} // namespace strata
