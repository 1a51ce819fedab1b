#include "plan/graph.h"

#include "core/graph.h"
#include "pg/relation.h"

namespace strata {
namespace {

std::vector<Oid> checked(core::Ordering ordering) {
    if (!ordering.cycle.empty()) {
        std::vector<std::string> names;
        for (const Oid model : ordering.cycle) {
            names.push_back(fmt("\"{}\"", pg::name_of(model)));
        }
        pg::raise({.code = ERRCODE_INVALID_RECURSION,
                   .message = "models would form a cycle: " + join(names, " reads "),
                   .hint = "A model cannot read itself, directly or through others."});
    }
    if (ordering.depth > core::kMaxDepth) {
        refuse_depth();
    }
    return std::move(ordering.order);
}

} // namespace

void refuse_depth() {
    pg::raise({.code = ERRCODE_PROGRAM_LIMIT_EXCEEDED,
               .message = fmt("models may be at most {} deep", core::kMaxDepth),
               .hint = "Fold some of the models in the chain into one, or into views."});
}

std::vector<Oid> with_upstream(Oid model, SnapshotMode snapshot) {
    return checked(core::dependency_order({model}, [&](Oid reader) {
        std::vector<Oid> upstream;
        for (const auto& input : catalog::inputs_of(reader, snapshot)) {
            const auto definition = catalog::find_definition(input.input, snapshot);
            if (definition && !definition->paused) {
                upstream.push_back(input.input);
            }
        }
        return upstream;
    }));
}

std::vector<Oid> all_in_order() {
    const std::vector<Oid> models = catalog::all_models();
    std::map<Oid, std::vector<Oid>> upstream;
    for (const Oid model : models) {
        upstream[model] = {};
    }
    for (const catalog::Input& input : catalog::all_inputs()) {
        if (upstream.contains(input.model) && upstream.contains(input.input)) {
            upstream[input.model].push_back(input.input);
        }
    }
    return checked(core::dependency_order(models, [&](Oid model) { return upstream[model]; }));
}

std::vector<catalog::Input> readers_through_full_models(Oid relid) {
    std::vector<catalog::Input> readers = catalog::readers_of(relid);
    std::set<Oid> passed;
    for (std::size_t n = 0; n < readers.size(); ++n) {
        const auto reader = catalog::find_definition(readers[n].model);
        if (reader && traits_of(*reader).mirrors_inputs && passed.insert(reader->model).second) {
            std::ranges::copy(catalog::readers_of(reader->model), std::back_inserter(readers));
        }
    }
    return readers;
}

} // namespace strata
