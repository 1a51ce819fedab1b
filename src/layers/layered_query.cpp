#include "layers/layered_query.h"

#include "core/format.h"
#include "keys/exactness.h"
#include "layers/cut_queries.h"
#include "layers/layering.h"
#include "pg/class_rows.h"
#include "pg/guard.h"
#include "pg/locks.h"
#include "pg/relation.h"
#include "storage/layer_tables.h"

extern "C" {
#include <common/hashfn.h>
}

namespace strata::layers {
namespace {

std::int64_t hash_of(const std::string& text) {
    return static_cast<std::int64_t>(hash_bytes_extended(
        reinterpret_cast<const unsigned char*>(text.data()), static_cast<int>(text.size()), 0));
}

// Null unless the query has all the layers that the record names.
const CutQueries* cut_as_recorded(const Model& model, const Description& query,
                                  const catalog::Layers& record) {
    CutQueries& cut = CutQueries::begin(query);
    std::size_t found = 0;
    const Query* rest = cut_into_layers(query, [&](const Candidate& candidate) {
        const auto number = static_cast<std::size_t>(
            std::ranges::find(record.digests, digest_of_candidate(candidate)) -
            record.digests.begin());
        if (number == found && number < record.digests.size()) {
            cut.add(record.tables.at(found++), candidate.query);
        }
        return number < found ? static_cast<Oid>(record.tables[number]) : InvalidOid;
    });
    if (found != record.tables.size()) {
        return nullptr;
    }
    cut.add(model.id(), rest);
    cut.finish(record.tables);
    return &cut;
}

} // namespace

bool Step::reads(Oid table) const {
    return std::ranges::count(model.inputs, table, &catalog::Input::input) != 0;
}

bool Step::reads_source() const {
    return std::ranges::any_of(model.inputs, [](const catalog::Input& input) {
        return model_of_layer(input.input) == InvalidOid;
    });
}

Step make_step(const Model& model, std::int64_t digest, Oid table, const Description& query) {
    Step step{model, query, 0};
    step.model.definition.model = table;
    step.model.definition.key.clear();
    step.model.inputs.clear();
    std::string identity = fmt("{} {}", digest, table);
    const shape::Dependencies& used = step.query.dependencies();
    std::set<Oid> inputs(used.tables.begin(), used.tables.end());
    for (const auto& [input, columns] : used.tables_in_functions) {
        inputs.insert(input);
    }
    for (const Oid input : inputs) {
        step.model.inputs.push_back({.model = table, .input = input, .tracked = true});
        identity += fmt(" {}", input);
    }
    step.digest = hash_of(identity);
    return step;
}

std::int64_t digest_of_candidate(const Candidate& candidate) {
    return hash_of(fmt("{} {}", static_cast<int>(candidate.cut),
                       pg::call([&] { return nodeToString(candidate.query); })));
}

std::optional<LayeredQuery> open_layers(const Model& model, const Description& query,
                                        const catalog::Layers& record) {
    for (const Oid table : record.tables) {
        pg::lock_relation(table, AccessShareLock);
        if (model_of_layer(table) != model.id() || pg::has_new_files(table) ||
            pg::owner_of(table) != pg::owner_of(model.id())) {
            return std::nullopt;
        }
    }
    const CutQueries* cut = CutQueries::find(query, record.tables);
    if (cut = cut != nullptr ? cut : cut_as_recorded(model, query, record); cut == nullptr) {
        return std::nullopt;
    }
    LayeredQuery layered;
    for (const Oid table : record.tables) {
        layered.steps.push_back(make_step(model, record.digest, table, cut->of(table)));
    }
    layered.steps.push_back(make_step(model, record.digest, model.id(), cut->of(model.id())));
    return layered;
}

std::optional<LayeredQuery> find_filled_layers(const Model& model, const Description& query) {
    const auto record = catalog::find_layers(model.id(), SnapshotMode::statement);
    return record && !record->tables.empty() && record->digest == digest_of(model, query)
               ? open_layers(model, query, *record)
               : std::nullopt;
}

} // namespace strata::layers
