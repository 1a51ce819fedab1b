#include "model/distribution.h"

#include "core/upkeep.h"
#include "pg/relation.h"
#include "pg/remote.h"
#include "pg/sql.h"

namespace strata {
namespace {

bool reads_table(Oid view, Oid table) {
    return !shape::Shape(pg::prepare({.text = "SELECT * FROM " + pg::sql_name(view)}))
                .scans_of(table)
                .empty();
}

} // namespace

bool is_distributed(const Model& model) {
    return pg::distribution_column(model.id()).has_value();
}

std::vector<Oid> distributed_models_around(const Model& model) {
    std::vector<Oid> found{model.id()};
    std::ranges::transform(model.inputs, std::back_inserter(found), &catalog::Input::input);
    std::erase_if(found, [](Oid relid) {
        return !pg::distribution_column(relid) || !catalog::is_model(relid);
    });
    return found;
}

LocalFeature forced_row_security(Oid model) {
    return {"forced row security",
            "The workers would hide rows from the refresh that replaces them.",
            fmt("Run ALTER TABLE {} NO FORCE ROW LEVEL SECURITY.", pg::sql_name(model))};
}

std::optional<LocalFeature> find_local_feature(const Model& model) {
    const catalog::Definition& definition = model.definition;
    const std::string name = pg::regclass_literal(model.id());
    const char* rewritten = "A refresh deletes and inserts whole intervals, on the workers.";
    if (definition.history) {
        return LocalFeature{
            "history", "The rows that a refresh replaces do not pass through the coordinator.",
            fmt("Remove it with strata.alter_model({}, reset => '{}').", name, "{history}")};
    }
    if (core::parse_publish(definition.publish) != core::Publish::automatic) {
        return LocalFeature{fmt("publish => '{}'", definition.publish), rewritten,
                            fmt("Call strata.alter_model({}, publish => 'auto').", name)};
    }
    if (core::parse_upkeep(definition.upkeep) != core::Upkeep::whole) {
        return LocalFeature{fmt("upkeep '{}'", definition.upkeep), rewritten,
                            fmt("Call strata.set_upkeep({}, 'whole').", name)};
    }
    if (model.ledger.is_chained) {
        return LocalFeature{"a query that reads previous_rows()",
                            "The rows of the interval before are held by the coordinator.",
                            "Distribute a model that sums up each interval, and read that one."};
    }
    for (const catalog::LiveView& live : catalog::live_views_of(model.id())) {
        return LocalFeature{
            "a live view",
            "It reads the rows and the progress under one snapshot, and shards have none in common.",
            fmt("Run DROP VIEW {}.", pg::sql_name(live.view))};
    }
    if (pg::class_row(model.id()).relforcerowsecurity) {
        return forced_row_security(model.id());
    }
    for (const catalog::Audit& audit : catalog::audits_of(model.id())) {
        if (audit.stored_query && reads_table(*audit.stored_query, model.id())) {
            return LocalFeature{
                fmt("audit \"{}\", which reads the model itself", audit.name),
                "A batch is audited once it is in the shards, so the audit would find it there.",
                "Have the audit read old_rows instead, or remove it with strata.drop_audit()."};
        }
    }
    return std::nullopt;
}

void refuse_feature(Oid model, const LocalFeature& feature) {
    pg::raise({.code = ERRCODE_FEATURE_NOT_SUPPORTED,
               .message =
                   fmt("distributed model \"{}\" cannot have {}", pg::name_of(model), feature.name),
               .detail = feature.reason,
               .hint = "Do without it, or use a model that is not distributed."});
}

void refuse_local_features(const Model& model) {
    if (const auto feature = is_distributed(model) ? find_local_feature(model) : std::nullopt) {
        refuse_feature(model.id(), *feature);
    }
}

} // namespace strata
