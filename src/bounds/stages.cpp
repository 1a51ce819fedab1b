#include "bounds/stages.h"

#include "pg/time.h"

extern "C" {
#include <optimizer/optimizer.h>
#include <utils/fmgroids.h>
}

namespace strata::bounds {
namespace {

using shape::Level;
using shape::Stage;

// Expressions of other types than times have no terms to compare.
bool may_be_same(Prover& prover, Query* query, Node* a, Node* b) {
    const Oid type = base_type_of(b);
    return pg::time_type_of(type) ? prover.terms().of(query, a) == prover.terms().of(query, b)
                                  : base_type_of(a) == type;
}

// A grouping set puts NULL in place of each key that it lacks. So after GROUP BY day, ROLLUP
// (month), knowing a row's day says nothing of an expression that contains its month.
bool may_be_rolled_up(Prover& prover, const Level& level, Node* key) {
    const Stage* grouping = level.stage(Stage::Kind::grouping);
    if (grouping == nullptr || grouping->omitted.empty() ||
        std::ranges::count(grouping->keys, key) != 0) {
        return false;
    }
    const std::vector<Node*> pieces = pg::find_nodes(key, pg::Depth::this_query, [](Node* node) {
        return IsA(node, Var) || IsA(node, FuncExpr) || IsA(node, OpExpr) ||
               IsA(node, CoerceViaIO) || IsA(node, CoalesceExpr);
    });
    return std::ranges::any_of(grouping->omitted, [&](Node* omitted) {
        return std::ranges::any_of(
            pieces, [&](Node* piece) { return may_be_same(prover, level.query, piece, omitted); });
    });
}

// For a stage that combines rows with equal keys. The rows that a result depends on have its keys,
// so facts about the keys hold for them too. All other facts are dropped.
Facts about_keys(Prover& prover, const Level& level, const Stage& stage, const Facts& after,
                 Facts facts) {
    Query* query = level.query;
    std::vector<const Term*> terms;
    std::vector<Node*> others;
    for (Node* key : stage.keys) {
        // An operator class of the user's may take different times for equal.
        const Oid equality = pg::call([&] { return shape::default_equality(key); });
        if (!comparison_kind(equality) || may_be_rolled_up(prover, level, key)) {
            continue;
        }
        if (time_operator(equality)) {
            terms.push_back(prover.terms().of(query, key));
        } else {
            others.push_back(key);
        }
    }
    std::ranges::copy(prover.terms().fixed_by(query, others), std::back_inserter(terms));
    for (const Term* term : terms) {
        prover.learn(facts, query, term, prover.required(after, term));
    }
    return facts;
}

// Ranks, lag and lead look at the whole partition, whatever the frame.
bool keeps_to_frame(const WindowFunc* call) {
    return call->winagg || call->winfnoid == F_FIRST_VALUE || call->winfnoid == F_LAST_VALUE ||
           call->winfnoid == F_NTH_VALUE;
}

// Adds where the frames of the rows that matter lie, if they are a RANGE of times.
void learn_frame(Prover& prover, const Level& level, const WindowClause* clause, const Facts& after,
                 Facts& facts) {
    Query* query = level.query;
    const int options = clause->frameOptions;
    constexpr int kUnbounded =
        FRAMEOPTION_START_UNBOUNDED_PRECEDING | FRAMEOPTION_END_UNBOUNDED_FOLLOWING;
    if ((options & FRAMEOPTION_RANGE) == 0 || (options & kUnbounded) != 0 ||
        list_length(clause->orderClause) != 1) {
        return;
    }
    auto* order = linitial_node(SortGroupClause, clause->orderClause);
    const auto sort = time_operator(order->sortop);
    Node* sorted = pg::call([&] { return get_sortgroupclause_expr(order, query->targetList); });
    if (!sort || may_be_rolled_up(prover, level, sorted)) {
        return;
    }
    const Term* key = prover.terms().of(query, sorted);
    const int forward = sort->kind == TimeOperator::Kind::less ? 1 : -1;

    // The frame lies between its two ends, and the row itself is needed even if it is outside.
    Window window = prover.required(after, key);
    for (const auto& [offset, preceding] :
         {std::pair(clause->startOffset, options & FRAMEOPTION_START_OFFSET_PRECEDING),
          std::pair(clause->endOffset, options & FRAMEOPTION_END_OFFSET_PRECEDING)}) {
        if (offset == nullptr) {
            continue;
        }
        const auto span = constant_interval(offset);
        if (!span) {
            return;
        }
        const Term* end =
            prover.terms().plus(key, sort->left, *span, preceding != 0 ? -forward : forward);
        window = Axis::hull(window, prover.required(after, end));
    }
    prover.learn(facts, query, key, window);
}

// The facts that are true of a row if either set is.
Facts either(const Facts& a, const Facts& b) {
    Facts common;
    for (const auto& [term, window] : a) {
        if (const auto other = b.find(term); other != b.end()) {
            if (const Window both = Axis::hull(window, other->second); both.is_limited()) {
                common[term] = both;
            }
        }
    }
    return common;
}

// All windows see the same rows, so each must get the rows that it needs.
Facts before_windows(Prover& prover, const Level& level, const Facts& after, const Facts& outer) {
    std::optional<Facts> for_all;
    for (const Stage& stage : level.stages) {
        if (stage.kind != Stage::Kind::window) {
            continue;
        }
        Facts facts = about_keys(prover, level, stage, after, outer);
        if (std::ranges::all_of(stage.calls, keeps_to_frame)) {
            learn_frame(prover, level, stage.window, after, facts);
        }
        for_all = for_all ? either(*for_all, facts) : facts;
    }
    return for_all.value_or(after);
}

} // namespace

// A plain DISTINCT keeps every fact, since the whole output is its key. So does a plain GROUP BY:
// whatever it lets a query say outside an aggregate is true of each row of the group.
Facts before_stages(Prover& prover, const Level& level, Facts facts, const Facts& outer) {
    if (level.query->hasDistinctOn) {
        facts = about_keys(prover, level, *level.stage(Stage::Kind::distinct), facts, outer);
    }
    facts = before_windows(prover, level, facts, outer);
    prover.deduce(facts, level.query, prover.terms().comparisons(level.query, level.having));
    const Stage* grouping = level.stage(Stage::Kind::grouping);
    return grouping != nullptr && grouping->has_grouping_sets
               ? about_keys(prover, level, *grouping, facts, outer)
               : facts;
}

} // namespace strata::bounds
