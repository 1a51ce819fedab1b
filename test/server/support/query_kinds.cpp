#include "support/query_kinds.h"

#include <cstdlib>
#include <stdexcept>

namespace strata::test {
namespace {

struct QueryKind {
    std::string_view name;
    int weight;
    GeneratedQuery (*generate)(Dice&, const std::vector<Relation>&);
};

constexpr QueryKind kQueryKinds[] = {
    {"general", 6, generate_query},
    {"delta", 2, generate_delta_query},
    {"layers", 3, generate_layer_query},
};

} // namespace

GeneratedQuery generate_any_query(Dice& dice, const std::vector<Relation>& models) {
    const char* wanted = std::getenv("STRATA_GENERATOR_KIND");
    std::vector<QueryKind> lots;
    for (const QueryKind& kind : kQueryKinds) {
        lots.insert(lots.end(), wanted == nullptr || kind.name == wanted ? kind.weight : 0, kind);
    }
    if (lots.empty()) {
        throw std::invalid_argument("STRATA_GENERATOR_KIND names no kind of query");
    }
    return dice.pick(lots).generate(dice, models);
}

} // namespace strata::test
