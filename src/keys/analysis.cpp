#include "keys/analysis.h"

#include "catalog/generations.h"
#include "model/access.h"
#include "shape/annex.h"

namespace strata {
namespace {

struct KeptAnalysis {
    KeptAnalysis(const Model& model, const Description& query)
        : definition(model.definition), inputs(model.inputs), analysis(model, query) {}

    bool holds_for(const Model& model) const {
        return generation == catalog::schema_generation() && definition == model.definition &&
               inputs == model.inputs;
    }

    std::uint64_t generation = catalog::schema_generation();
    catalog::Definition definition;
    std::vector<catalog::Input> inputs;
    Analysis analysis;
};

} // namespace

Analysis analysis_of(const Model& model, const Description& query) {
    assume_owner(model);
    const std::set<Oid>& functions = query.dependencies().functions;
    if (functions.lower_bound(FirstNormalObjectId) != functions.end()) {
        return {model, query};
    }
    const KeptAnalysis* kept = shape::Annex<KeptAnalysis>::of(query);
    if (kept == nullptr || !kept->holds_for(model)) {
        kept = &shape::Annex<KeptAnalysis>::renew(query, model, query);
    }
    Analysis copy = kept->analysis;
    copy.split.reuse_for(model);
    return copy;
}

} // namespace strata
