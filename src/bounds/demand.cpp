#include "bounds/demand.h"

#include "bounds/stages.h"

namespace strata::bounds {
namespace {

// One use of one level.
class Visit {
public:
    // `outer` holds for those rows of the levels around it for which its result matters.
    Visit(Prover& prover, Trace& trace, Query* query, const Facts& outer)
        : prover_(prover), trace_(trace), level_(prover.shape().level_of(query)), query_(query),
          outer_(outer) {}

    void run(Demand demand);

private:
    void set_operation(const Demand& demand);
    void select(const Demand& demand);
    Facts inner_join(const Rel& join, Facts facts);
    void outer_join(const Rel& join, Facts facts);
    void full_join(const Rel& join, const Facts& facts);
    void from_item(const Rel& item, const Facts& facts);
    void conditions(const std::vector<Node*>& quals, const Facts& facts);
    void sublinks(Node* expression, const Facts& facts);
    void enter(Query* query, const Demand& demand, const Facts& outer);

    bool is_column_of(const Term* term, const Rel& side) const;
    bool mentions(const Term* term, const Rel& side);
    bool is_made_of(const Term* term, const Rel& side);

    Prover& prover_;
    Trace& trace_;
    const shape::Level& level_;
    Query* query_;
    const Facts& outer_;
    std::set<SubLink*> visited_sublinks_;
};

void Visit::run(Demand demand) {
    prover_.budget().spend();
    if (level_.stage(shape::Stage::Kind::limit) != nullptr) {
        demand.clear();
    }
    if (level_.rel->kind == Rel::Kind::set_operation) {
        set_operation(demand);
    } else {
        select(demand);
    }

    // The remaining sublinks: in LIMIT, in the arguments of a function in FROM, in a row security
    // policy, and so on.
    sublinks(as_node(query_), outer_);
    for (const CommonTableExpr* cte : elements<CommonTableExpr>(query_->cteList)) {
        if (cte->cterecursive || cte->cterefcount == 0) {
            enter(castNode(Query, cte->ctequery), {}, {});
        }
    }
}

void Visit::enter(Query* query, const Demand& demand, const Facts& outer) {
    Visit(prover_, trace_, query, outer).run(demand);
}

// Set operations compare whole rows, so rows of different times never meet.
void Visit::set_operation(const Demand& demand) {
    std::map<const Query*, Demand> demands;
    for (const auto& column : demand) {
        prover_.for_each_arm(query_, column.first, [&](Query* arm, std::optional<Step> conversion) {
            demands[arm][column.first] =
                conversion ? prover_.axis().preimage(column.second, *conversion) : column.second;
        });
    }
    for (const Rel* arm : level_.rel->children) {
        enter(arm->query(), demands[arm->query()], outer_);
    }
}

void Visit::select(const Demand& demand) {
    Facts facts = outer_;
    for (const auto& [column, window] : demand) {
        if (Node* expression = output_at(query_, column)) {
            const Term* term = prover_.terms().of_output(query_, expression);
            prover_.learn(facts, query_, term, window);
            trace_.met_unknown |= term->root()->kind == Term::Kind::opaque;
        }
    }
    if (query_->hasWindowFuncs) {
        trace_.windowed[&level_].push_back(demand);
    }
    facts =
        inner_join(*level_.rel->children.front(), before_stages(prover_, level_, facts, outer_));
    conditions(level_.having, facts);
    sublinks(as_node(query_->targetList), facts);
}

// Returns the facts, with what the join's conditions add to them.
Facts Visit::inner_join(const Rel& join, Facts facts) {
    prover_.budget().spend();
    prover_.deduce(facts, query_, prover_.passed_by(join));
    for (const Rel* child : join.children) {
        if (child->kind == Rel::Kind::outer_join) {
            outer_join(*child, facts);
        } else if (child->kind != Rel::Kind::sublink) {
            from_item(*child, facts);
        }
    }
    conditions(join.conditions, facts);
    return facts;
}

// An outer join keeps a row that finds no partner, so taking a partner away makes a new row. That
// does no harm in two cases: the row that loses its partner does not matter, or the new one does
// not, because a column that it lacks is known not to be null.
void Visit::outer_join(const Rel& join, Facts facts) {
    const Rel& first = *join.children.front();
    const Rel& second = *join.children.back();
    const auto may_be_padded = [&](const Rel& side) {
        return side.is_nullable_side() && std::ranges::none_of(facts, [&](const auto& fact) {
                   return is_column_of(fact.first, side);
               });
    };
    const bool pads_first = may_be_padded(first);
    const bool pads_second = may_be_padded(second);
    if (pads_first && pads_second) {
        full_join(join, facts);
        return;
    }

    // A fact such as coalesce(b.day, a.day) in [a, b) can hold for a row in which b is padded with
    // NULLs, and not for the rows of b that would have matched. So it must not limit b.
    if (pads_first || pads_second) {
        std::erase_if(facts, [&](const auto& fact) {
            return mentions(fact.first, pads_first ? first : second);
        });
    }
    std::vector<Comparison> passed = prover_.terms().comparisons(query_, join.conditions);
    std::ranges::copy(prover_.passed_by(first), std::back_inserter(passed));
    std::ranges::copy(prover_.passed_by(second), std::back_inserter(passed));
    Facts of_pairs = facts;
    prover_.deduce(of_pairs, query_, passed);
    inner_join(first, pads_second ? facts : of_pairs);
    inner_join(second, pads_first ? facts : of_pairs);
    conditions(join.conditions, of_pairs);
}

// If the sides are joined on equal times, what is known of their COALESCE is known of each.
void Visit::full_join(const Rel& join, const Facts& facts) {
    const Rel& left = *join.children.front();
    const Rel& right = *join.children.back();
    Facts of_left = outer_;
    Facts of_right = outer_;
    for (const Comparison& on : prover_.terms().comparisons(query_, join.conditions)) {
        if (!on.is_equality || !is_made_of(on.low, left) || !is_made_of(on.high, right)) {
            continue;
        }
        for (const auto& [term, window] : facts) {
            if (term->kind == Term::Kind::coalesce &&
                ((term->first == on.low && term->second == on.high) ||
                 (term->first == on.high && term->second == on.low))) {
                prover_.learn(of_left, query_, on.low, window);
                prover_.learn(of_right, query_, on.high, window);
            }
        }
    }
    inner_join(left, of_left);
    inner_join(right, of_right);
    conditions(join.conditions, outer_);
}

void Visit::from_item(const Rel& item, const Facts& facts) {
    Demand demand;
    for (const auto& [term, window] : facts) {
        if (is_column_of(term, item)) {
            demand[term->column] = window;
        }
    }
    if (item.kind == Rel::Kind::table) {
        // Which rows a sample takes depends on where all the others are stored.
        trace_.tables[&item].push_back(item.entry->tablesample == nullptr ? demand : Demand{});
    } else if (Query* body = prover_.shape().plain_body_of(query_, item.entry)) {
        enter(body, demand, item.entry->rtekind == RTE_CTE ? Facts{} : facts);
    }
}

void Visit::conditions(const std::vector<Node*>& quals, const Facts& facts) {
    for (const Comparison& comparison : prover_.terms().comparisons(query_, quals)) {
        for (const Term* side : {comparison.low->root(), comparison.high->root()}) {
            if (side->kind != Term::Kind::start && side->kind != Term::Kind::end) {
                continue;
            }
            // A parameter that HAVING reaches through a grouping key also shapes the groups. So it
            // is idle only if it is written in the comparison itself.
            const bool is_own =
                !pg::find_nodes(comparison.qual, pg::Depth::all_queries, [&](Node* node) {
                     return node == side->node;
                 }).empty();
            const bool is_idle = is_own && prover_.implies(facts, comparison);
            (is_idle ? trace_.idle_parameters : trace_.active_parameters).insert(side->node);
        }
    }
    for (Node* qual : quals) {
        sublinks(qual, facts);
    }
}

void Visit::sublinks(Node* expression, const Facts& facts) {
    for (SubLink* link : shape::nodes_tagged<SubLink>(T_SubLink, expression)) {
        if (visited_sublinks_.insert(link).second) {
            enter(castNode(Query, link->subselect), {}, facts);
        }
    }
}

bool Visit::is_column_of(const Term* term, const Rel& side) const {
    const Rel* owner = term->kind == Term::Kind::column && term->scope == query_
                           ? prover_.shape().rel_of(entry_at(query_, term->entry))
                           : nullptr;
    return owner != nullptr && owner->is_below(side);
}

// Whether the term reads a column of that side. An opaque term may, but it counts as not doing
// so: it equals no other term, so no condition further down can make use of a fact about it.
bool Visit::mentions(const Term* term, const Rel& side) {
    prover_.budget().spend();
    term = term->root();
    if (term->first != nullptr) {
        return mentions(term->first, side) || mentions(term->second, side);
    }
    return is_column_of(term, side);
}

// Whether the term is computed from that side alone, and is null where the side is padded.
bool Visit::is_made_of(const Term* term, const Rel& side) {
    prover_.budget().spend();
    term = term->root();
    if (term->kind == Term::Kind::coalesce) {
        return is_made_of(term->first, side) && is_made_of(term->second, side);
    }
    return is_column_of(term, side);
}

} // namespace

Trace trace_demand(Prover& prover, const Demand& demand) {
    Trace trace;
    try {
        const Facts none;
        Visit(prover, trace, prover.shape().query(), none).run(demand);
    } catch (const Budget::Exhausted&) {
        return {};
    }
    return trace;
}

} // namespace strata::bounds
