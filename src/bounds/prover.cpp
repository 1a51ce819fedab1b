#include "bounds/prover.h"

#include "pg/time.h"

extern "C" {
#include <nodes/nodeFuncs.h>
}

namespace strata::bounds {

Prover::Prover(const shape::Shape& shape, const TimeAxis& time_axis, Parameters parameters)
    : parameters_(parameters), shape_(shape), budget_(shape), axis_(time_axis),
      terms_(shape, axis_, budget_) {
}

bool Prover::learn(Facts& facts, Query* scope, const Term* term, Window window) {
    bool is_news = false;
    while (term->scope == scope && window.is_limited()) {
        budget_.spend();
        is_news |= axis_.narrow(facts[term], window);
        if (term->kind != Term::Kind::step) {
            break;
        }
        const Window argument = axis_.preimage(window, term->step);
        is_exact_ = is_exact_ && Axis::holds(window, axis_.image(argument, term->step));
        window = argument;
        term = term->first;
    }
    return is_news;
}

void Prover::deduce(Facts& facts, Query* scope, const std::vector<Comparison>& comparisons) {
    // Each round carries a limit over one more comparison. Contradictory ones would go on forever.
    bool is_news = true;
    for (std::size_t round = 0; is_news && round < comparisons.size(); ++round) {
        is_news = false;
        for (const Comparison& comparison : comparisons) {
            const int gap = comparison.is_strict ? 1 : 0;
            const Window low = possible(facts, comparison.low);
            const Window high = possible(facts, comparison.high);
            is_news |= learn(facts, scope, comparison.high, {.lower = later(low.lower, gap)});
            is_news |= learn(facts, scope, comparison.low, {.upper = later(high.upper, -gap)});
        }
    }
}

// A row that an outer join pads has passed neither its conditions nor those of the nullable side.
const std::vector<Comparison>& Prover::passed_by(const Rel& join) {
    if (const auto known = passed_.find(&join); known != passed_.end()) {
        return known->second;
    }
    budget_.spend();
    std::vector<Comparison> passed;
    if (join.kind == Rel::Kind::inner_join) {
        passed = terms_.comparisons(join.query(), join.conditions);
    }
    for (const Rel* child : join.children) {
        if (child->is_join() && !child->is_nullable_side()) {
            std::ranges::copy(passed_by(*child), std::back_inserter(passed));
        }
    }
    return passed_[&join] = std::move(passed);
}

Window Prover::required(const Facts& facts, const Term* term) {
    budget_.spend();
    const auto fact = facts.find(term);
    Window window = fact == facts.end() ? Window{} : fact->second;
    if (term->kind == Term::Kind::step && !term->step.may_give_null) {
        axis_.narrow(window, axis_.image(required(facts, term->first), term->step));
    }
    return window;
}

Window Prover::possible(const Facts& facts, const Term* term) {
    budget_.spend();
    Window produced;
    switch (term->kind) {
    case Term::Kind::column:
        produced = supplied(term);
        break;
    case Term::Kind::start:
        produced = parameters_ == Parameters::known ? axis_.range_start(term->type) : Window{};
        break;
    case Term::Kind::end:
        produced = parameters_ == Parameters::known ? axis_.range_end(term->type) : Window{};
        break;
    case Term::Kind::step:
        produced = axis_.image(possible(facts, term->first), term->step);
        break;
    case Term::Kind::coalesce:
        produced = Axis::hull(possible(facts, term->first), possible(facts, term->second));
        break;
    case Term::Kind::series:
        produced = {possible(facts, term->first).lower, possible(facts, term->second).upper};
        break;
    case Term::Kind::opaque:
        break;
    }
    const auto fact = facts.find(term);
    Window window = fact == facts.end() ? Window{} : fact->second;
    axis_.narrow(window, produced);
    return window;
}

// What a subquery or a function in FROM can put in a column. Only parameters limit that.
Window Prover::supplied(const Term* column) {
    if (parameters_ == Parameters::unknown) {
        return {};
    }
    const RangeTblEntry* entry = entry_at(column->scope, column->entry);
    if (entry->rtekind == RTE_FUNCTION && list_length(entry->functions) == 1) {
        const RangeTblFunction* function = linitial_node(RangeTblFunction, entry->functions);
        return possible({}, terms_.of(column->scope, function->funcexpr));
    }
    Query* body = shape_.plain_body_of(column->scope, entry);
    return body == nullptr ? Window{} : output(body, column->column);
}

Window Prover::output(Query* query, AttrNumber column) {
    budget_.spend();

    // The entry starts as an unlimited window, which is what a recursive reference to it gets.
    const auto [known, is_new] = outputs_.try_emplace({query, column});
    Node* expression = output_at(query, column);
    if (!is_new || expression == nullptr) {
        return known->second;
    }

    if (query->setOperations != nullptr) {
        std::optional<Window> all;
        for_each_arm(query, column, [&](Query* arm, std::optional<Step> conversion) {
            const Window own = output(arm, column);
            const Window window = conversion ? axis_.image(own, *conversion) : own;
            all = all ? Axis::hull(*all, window) : window;
        });
        return known->second = all.value_or(Window{});
    }

    const shape::Level& level = shape_.level_of(query);
    std::vector<Comparison> passed = passed_by(*level.rel->children.front());
    std::ranges::copy(terms_.comparisons(query, level.having), std::back_inserter(passed));
    Facts facts;
    deduce(facts, query, passed);
    return known->second = possible(facts, terms_.of_output(query, expression));
}

// Dates and timestamps need no conversion between them, so at most one level has to convert.
void Prover::for_each_arm(Query* query, AttrNumber column,
                          pg::FunctionRef<void(Query*, std::optional<Step>)> visit) {
    const auto is_instant = [&](const Query* of) {
        Node* expression = output_at(of, column);
        return pg::time_type_of(pg::call([&] { return exprType(expression); })) ==
               core::TimeType::instant;
    };
    const Step to_instant{.kind = Step::Kind::to_instant, .clock = axis_.model_clock()};
    for (const Rel* arm : shape_.level_of(query).rel->children) {
        const bool converts = is_instant(query) && !is_instant(arm->query());
        visit(arm->query(), converts ? std::optional(to_instant) : std::nullopt);
    }
}

// The value of a function of one parameter, with both edges measured from that parameter.
Window Prover::at_boundary(const Term* term) {
    budget_.spend();
    return term->kind == Term::Kind::step ? axis_.image(at_boundary(term->first), term->step)
                                          : axis_.boundary(term->type);
}

bool Prover::implies(const Facts& facts, const Comparison& comparison) {
    std::optional<Edge> above_low;
    std::optional<Edge> least_high;
    if (comparison.low->root()->kind == Term::Kind::start) {
        above_low = at_boundary(comparison.low).upper;
        least_high = required(facts, comparison.high).lower;
    } else if (comparison.high->root()->kind == Term::Kind::end) {
        above_low = required(facts, comparison.low).upper;
        least_high = at_boundary(comparison.high).lower;
    }
    const std::optional<Edge> limit = later(least_high, comparison.is_strict ? 0 : 1);
    return above_low && limit && Axis::at_most(*above_low, *limit);
}

} // namespace strata::bounds
