#include "analysis/demand.h"

#include "analysis/stages.h"

namespace strata::analysis {
namespace {

// One use of one query.
class Visit {
public:
    // `outer` holds for those rows of the queries around it for which its result matters.
    Visit(Prover& prover, Trace& trace, Query* query, const Facts& outer)
        : prover_(prover), trace_(trace), query_(query), outer_(outer) {}

    void run(Demand demand);

private:
    // The range table entries under a node of the join tree.
    using Entries = std::set<int>;

    void set_operation(const Demand& demand);
    void select(const Demand& demand);
    Facts from(FromExpr* from, Facts facts);
    void join_node(Node** place, const Facts& facts);
    void join(JoinExpr* join, Facts facts);
    void full_join(JoinExpr* join, const Facts& facts, const Entries& left, const Entries& right);
    void leaf(Node** place, const Facts& facts);
    void quals(Node* quals, const Facts& facts);
    void sublinks(Node* part, const Facts& facts);
    void enter(Query* query, const Demand& demand, const Facts& outer);

    static Entries entries_of(Node* join_node);
    bool has_column_of(const Facts& facts, const Entries& entries) const;
    bool mentions(const Term* term, const Entries& entries);
    bool is_made_of(const Term* term, const Entries& entries);

    Prover& prover_;
    Trace& trace_;
    Query* query_;
    const Facts& outer_;
    std::set<Node*> visited_sublinks_;
};

void Visit::run(Demand demand) {
    prover_.budget().spend();
    if (query_->commandType != CMD_SELECT) {
        throw Budget::Exhausted{};
    }
    if (query_->limitCount != nullptr || query_->limitOffset != nullptr) {
        demand.clear();
    }
    if (query_->setOperations != nullptr) {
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
    for (const RangeTblEntry* entry : elements<RangeTblEntry>(query_->rtable)) {
        if (entry->rtekind == RTE_SUBQUERY) {
            enter(entry->subquery, demands[entry->subquery], outer_);
        }
    }
}

// Takes the stages of a SELECT from the last to the first.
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
        trace_.windowed[query_].push_back(demand);
    }
    facts = before_distinct(prover_, query_, facts, outer_);
    facts = before_windows(prover_, query_, facts, outer_);
    prover_.deduce(facts, query_, prover_.terms().comparisons(query_, query_->havingQual));
    facts = before_grouping(prover_, query_, facts, outer_);
    facts = from(query_->jointree, facts);
    quals(query_->havingQual, facts);
    sublinks(as_node(query_->targetList), facts);
}

// Visits the tables of a FROM clause. Returns the facts, with what its conditions add to them.
Facts Visit::from(FromExpr* from, Facts facts) {
    prover_.deduce(facts, query_, prover_.passed_by(query_, as_node(from)));
    for (int n = 0; n < list_length(from->fromlist); ++n) {
        join_node(reinterpret_cast<Node**>(&lfirst(list_nth_cell(from->fromlist, n))), facts);
    }
    quals(from->quals, facts);
    return facts;
}

void Visit::join_node(Node** place, const Facts& facts) {
    prover_.budget().spend();
    if (IsA(*place, RangeTblRef)) {
        leaf(place, facts);
    } else if (IsA(*place, JoinExpr)) {
        join(castNode(JoinExpr, *place), facts);
    } else {
        from(castNode(FromExpr, *place), facts);
    }
}

// An outer join keeps a row that finds no partner, so taking a partner away makes a new row. That
// does no harm in two cases: the row that loses its partner does not matter, or the new one does
// not, because a column that it lacks is known not to be null.
void Visit::join(JoinExpr* join, Facts facts) {
    const Entries left = entries_of(join->larg);
    const Entries right = entries_of(join->rarg);
    const bool pads_left = (join->jointype == JOIN_RIGHT || join->jointype == JOIN_FULL) &&
                           !has_column_of(facts, left);
    const bool pads_right = (join->jointype == JOIN_LEFT || join->jointype == JOIN_FULL) &&
                            !has_column_of(facts, right);
    if (pads_left && pads_right) {
        full_join(join, facts, left, right);
        return;
    }

    // A fact such as coalesce(b.day, a.day) in [a, b) can hold for a row in which b is padded with
    // NULLs, and not for the rows of b that would have matched. So it must not limit b.
    if (pads_left || pads_right) {
        std::erase_if(facts, [&](const auto& fact) {
            return mentions(fact.first, pads_left ? left : right);
        });
    }
    std::vector<Comparison> passed = prover_.terms().comparisons(query_, join->quals);
    std::ranges::copy(prover_.passed_by(query_, join->larg), std::back_inserter(passed));
    std::ranges::copy(prover_.passed_by(query_, join->rarg), std::back_inserter(passed));
    Facts of_pairs = facts;
    prover_.deduce(of_pairs, query_, passed);

    join_node(&join->larg, pads_right ? facts : of_pairs);
    join_node(&join->rarg, pads_left ? facts : of_pairs);
    quals(join->quals, of_pairs);
}

// If the sides are joined on equal times, what is known of their COALESCE is known of each.
void Visit::full_join(JoinExpr* join, const Facts& facts, const Entries& left,
                      const Entries& right) {
    Facts of_left = outer_;
    Facts of_right = outer_;
    for (const Comparison& on : prover_.terms().comparisons(query_, join->quals)) {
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
    join_node(&join->larg, of_left);
    join_node(&join->rarg, of_right);
    quals(join->quals, outer_);
}

void Visit::leaf(Node** place, const Facts& facts) {
    const int index = castNode(RangeTblRef, *place)->rtindex;
    Demand demand;
    for (const auto& [term, window] : facts) {
        if (term->kind == Term::Kind::column && term->scope == query_ && term->entry == index) {
            demand[term->column] = window;
        }
    }

    const RangeTblEntry* entry = entry_at(query_, index);
    if (entry->rtekind == RTE_RELATION) {
        // Which rows a sample takes depends on where all the others are stored.
        Scan& scan = trace_.scans[entry];
        scan.query = query_;
        scan.place = place;
        scan.demands.push_back(entry->tablesample == nullptr ? demand : Demand{});
    } else if (entry->rtekind == RTE_SUBQUERY) {
        enter(entry->subquery, demand, facts);
    } else if (const CommonTableExpr* cte = prover_.tree().cte_of(query_, entry);
               cte != nullptr && !cte->cterecursive) {
        enter(castNode(Query, cte->ctequery), demand, {});
    }
}

void Visit::quals(Node* quals, const Facts& facts) {
    for (const Comparison& comparison : prover_.terms().comparisons(query_, quals)) {
        for (const Term* side : {comparison.low->root(), comparison.high->root()}) {
            if (side->kind != Term::Kind::start && side->kind != Term::Kind::end) {
                continue;
            }
            // A parameter that HAVING reaches through a grouping key also shapes the groups, so it
            // is
            // idle only if it is written in the comparison itself.
            const std::vector<Node*> own = find_parameters(comparison.qual);
            const bool is_idle =
                std::ranges::count(own, side->node) != 0 && prover_.implies(facts, comparison);
            (is_idle ? trace_.idle_parameters : trace_.active_parameters).insert(side->node);
        }
    }
    sublinks(quals, facts);
}

void Visit::sublinks(Node* part, const Facts& facts) {
    for (Node* node :
         find_nodes(part, Depth::this_query, [](Node* node) { return IsA(node, SubLink); })) {
        if (visited_sublinks_.insert(node).second) {
            enter(castNode(Query, castNode(SubLink, node)->subselect), {}, facts);
        }
    }
}

Visit::Entries Visit::entries_of(Node* join_node) {
    Entries entries;
    for (Node* node : find_nodes(join_node, Depth::this_query,
                                 [](Node* node) { return IsA(node, RangeTblRef); })) {
        entries.insert(castNode(RangeTblRef, node)->rtindex);
    }
    return entries;
}

bool Visit::has_column_of(const Facts& facts, const Entries& entries) const {
    return std::ranges::any_of(facts, [&](const auto& fact) {
        const Term* term = fact.first;
        return term->kind == Term::Kind::column && term->scope == query_ &&
               entries.contains(term->entry);
    });
}

// Whether the term reads a column of these entries. An opaque term may, but it counts as not doing
// so: it equals no other term, so no condition further down can make use of a fact about it.
bool Visit::mentions(const Term* term, const Entries& entries) {
    prover_.budget().spend();
    term = term->root();
    if (term->first != nullptr) {
        return mentions(term->first, entries) || mentions(term->second, entries);
    }
    return term->kind == Term::Kind::column && term->scope == query_ &&
           entries.contains(term->entry);
}

// Whether the term is computed from these entries alone, and is null where they are padding.
bool Visit::is_made_of(const Term* term, const Entries& entries) {
    prover_.budget().spend();
    term = term->root();
    if (term->kind == Term::Kind::coalesce) {
        return is_made_of(term->first, entries) && is_made_of(term->second, entries);
    }
    return term->kind == Term::Kind::column && mentions(term, entries);
}

} // namespace

Trace trace_demand(Prover& prover, Query* query, const Demand& demand) {
    Trace trace;
    try {
        const Facts none;
        Visit(prover, trace, query, none).run(demand);
    } catch (const Budget::Exhausted&) {
        return {};
    }
    return trace;
}

} // namespace strata::analysis
