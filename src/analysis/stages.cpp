#include "analysis/stages.h"

#include "analysis/builtin.h"
#include "pg/time.h"

extern "C" {
#include <optimizer/optimizer.h>
#include <parser/parse_agg.h>
#include <utils/fmgroids.h>
}

namespace strata::analysis {
namespace {

Node* expression_of(Query* query, SortGroupClause* key) {
    return pg::call([&] { return get_sortgroupclause_expr(key, query->targetList); });
}

// The keys of GROUP BY that every grouping set has.
std::vector<SortGroupClause*> common_keys(Query* query) {
    std::vector<SortGroupClause*> keys = elements<SortGroupClause>(query->groupClause);
    const std::vector<List*> sets = elements<List>(
        pg::call([&] { return expand_grouping_sets(query->groupingSets, false, -1); }));
    std::erase_if(keys, [&](const SortGroupClause* key) {
        return !std::ranges::all_of(sets, [&](const List* set) {
            return list_member_int(set, static_cast<int>(key->tleSortGroupRef));
        });
    });
    return keys;
}

// Expressions of other types than times have no terms to compare.
bool may_be_same(Prover& prover, Query* query, Node* a, Node* b) {
    const Oid type = base_type_of(b);
    return pg::time_type_of(type) ? prover.terms().of(query, a) == prover.terms().of(query, b)
                                  : base_type_of(a) == type;
}

// A grouping set puts NULL in place of each key that it lacks. So after GROUP BY day, ROLLUP
// (month), knowing a row's day says nothing of an expression that contains its month.
bool may_be_rolled_up(Prover& prover, Query* query, SortGroupClause* key) {
    if (query->groupingSets == NIL) {
        return false;
    }
    const std::vector<SortGroupClause*> common = common_keys(query);
    if (std::ranges::count(common, key->tleSortGroupRef, &SortGroupClause::tleSortGroupRef) != 0) {
        return false;
    }
    const std::vector<Node*> parts =
        find_nodes(expression_of(query, key), Depth::this_query, [](Node* node) {
            return IsA(node, Var) || IsA(node, FuncExpr) || IsA(node, OpExpr) ||
                   IsA(node, CoerceViaIO) || IsA(node, CoalesceExpr);
        });
    return std::ranges::any_of(elements<SortGroupClause>(query->groupClause), [&](auto* grouped) {
        return std::ranges::count(common, grouped) == 0 &&
               std::ranges::any_of(parts, [&](Node* part) {
                   return may_be_same(prover, query, part, expression_of(query, grouped));
               });
    });
}

// For a stage that combines rows with equal keys. The rows that a result depends on have its keys,
// so facts about the keys hold for them too. All other facts are dropped.
Facts about_keys(Prover& prover, Query* query, const std::vector<SortGroupClause*>& keys,
                 const Facts& after, Facts facts) {
    std::vector<const Term*> terms;
    std::vector<Node*> others;
    for (SortGroupClause* key : keys) {
        // An operator class of the user's may take different times for equal.
        if (!comparison_kind(key->eqop) || may_be_rolled_up(prover, query, key)) {
            continue;
        }
        if (time_operator(key->eqop)) {
            terms.push_back(prover.terms().of(query, expression_of(query, key)));
        } else {
            others.push_back(expression_of(query, key));
        }
    }
    std::ranges::copy(prover.terms().fixed_by(query, others), std::back_inserter(terms));
    for (const Term* term : terms) {
        prover.learn(facts, query, term, prover.required(after, term));
    }
    return facts;
}

// Ranks, lag and lead look at the whole partition, whatever the frame.
bool keeps_to_frame(Node* node) {
    const WindowFunc* call = castNode(WindowFunc, node);
    return call->winagg || call->winfnoid == F_FIRST_VALUE || call->winfnoid == F_LAST_VALUE ||
           call->winfnoid == F_NTH_VALUE;
}

// Adds where the frames of the rows that matter lie, if they are a RANGE of times.
void learn_frame(Prover& prover, Query* query, const WindowClause* clause, const Facts& after,
                 Facts& facts) {
    const int options = clause->frameOptions;
    constexpr int kUnbounded =
        FRAMEOPTION_START_UNBOUNDED_PRECEDING | FRAMEOPTION_END_UNBOUNDED_FOLLOWING;
    if ((options & FRAMEOPTION_RANGE) == 0 || (options & kUnbounded) != 0 ||
        list_length(clause->orderClause) != 1) {
        return;
    }
    auto* order = linitial_node(SortGroupClause, clause->orderClause);
    const auto sort = time_operator(order->sortop);
    if (!sort || may_be_rolled_up(prover, query, order)) {
        return;
    }
    const Term* key = prover.terms().of(query, expression_of(query, order));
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

} // namespace

// A plain DISTINCT has the whole output for its key.
Facts before_distinct(Prover& prover, Query* query, const Facts& after, const Facts& outer) {
    if (!query->hasDistinctOn) {
        return after;
    }
    return about_keys(prover, query, elements<SortGroupClause>(query->distinctClause), after,
                      outer);
}

Facts before_windows(Prover& prover, Query* query, const Facts& after, const Facts& outer) {
    std::optional<Facts> for_all;
    for (const WindowClause* clause : elements<WindowClause>(query->windowClause)) {
        const std::vector<Node*> calls =
            find_nodes(as_node(query->targetList), Depth::this_query, [&](Node* node) {
                return IsA(node, WindowFunc) &&
                       castNode(WindowFunc, node)->winref == clause->winref;
            });
        if (calls.empty()) {
            continue;
        }
        Facts facts = about_keys(prover, query, elements<SortGroupClause>(clause->partitionClause),
                                 after, outer);
        if (std::ranges::all_of(calls, keeps_to_frame)) {
            learn_frame(prover, query, clause, after, facts);
        }
        for_all = for_all ? either(*for_all, facts) : facts;
    }
    return for_all.value_or(after);
}

// Whatever a plain GROUP BY lets a query say outside an aggregate is true of each row of the group.
Facts before_grouping(Prover& prover, Query* query, const Facts& after, const Facts& outer) {
    return query->groupingSets == NIL ? after
                                      : about_keys(prover, query, common_keys(query), after, outer);
}

} // namespace strata::analysis
