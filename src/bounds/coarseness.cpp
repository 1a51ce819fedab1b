// Spotting a time column that is bucketed more coarsely than the grain.
#include "bounds/bounds.h"

#include <set>

#include "bounds/prover.h"

namespace strata::bounds {
namespace {

// A column of dates comes with a floor that the query did not write.
bool is_written_floor(const Term* term) {
    return term->kind == Term::Kind::step && term->step.kind == Step::Kind::floor &&
           !(term->step == kFloorToDay && term->first->kind == Term::Kind::column &&
             term->first->type == core::TimeType::date);
}

// The widest bucket that a value passes through on its way to the column.
core::Span widest_bucket(Prover& prover, Query* query, AttrNumber column) {
    std::vector<const Term*> pending;
    const auto follow = [&](Query* from, AttrNumber output) {
        for (const Placed& source : shape::outputs_of(from, output)) {
            pending.push_back(prover.terms().of(source.scope, source.expression));
        }
    };
    follow(query, column);

    core::Span widest;
    std::set<const Term*> seen;
    while (!pending.empty()) {
        const Term* term = pending.back();
        pending.pop_back();
        if (!seen.insert(term).second) {
            continue;
        }
        if (is_written_floor(term) && term->step.span.nominal() > widest.nominal()) {
            widest = term->step.span;
        }
        if (term->kind == Term::Kind::step) {
            pending.push_back(term->first);
        } else if (term->kind == Term::Kind::coalesce) {
            pending.insert(pending.end(), {term->first, term->second});
        } else if (term->kind == Term::Kind::column) {
            // A recursive CTE may count days from the start of a month.
            if (Query* body =
                    prover.shape().plain_body_of(term->scope, entry_at(term->scope, term->entry))) {
                follow(body, term->column);
            }
        }
    }
    return widest;
}

} // namespace

std::optional<core::Span> coarser_bucket(const Description& query, const TimeAxis& time_axis) {
    Prover prover(query.shape(), time_axis, Parameters::unknown);

    // A bucket that is spelled in another way is not refused: the inputs get a margin for it.
    prover.terms().ignore_other_spellings();
    try {
        const core::Span widest = widest_bucket(prover, query.query(), time_axis.column);
        const bool is_coarser = widest.nominal() > time_axis.grid.grain().nominal();
        return is_coarser ? std::optional(widest) : std::nullopt;
    } catch (const Budget::Exhausted&) {
        return std::nullopt;
    }
}

} // namespace strata::bounds
