// Finding a table's rows by where they lie from a moving bound (shape/clock_uses.h).
//
// An index serves `at > now() - interval '1 day'`, but not `now() - at < interval '1 day'` or
// `at::date >= current_date`. Such comparisons are not solved for the column, which calendar
// arithmetic does not allow. If they keep the column's order, a search finds the value at which
// their answer turns, and the index is given that.
//
// To be used as the model's owner, under the active snapshot.
#pragma once

#include "core/turns.h"
#include "pg/evaluator.h"
#include "pg/sql.h"
#include "shape/clock_uses.h"

namespace strata {

// Whether the owner may look up the bound's rows in the table itself.
bool may_look_up(const shape::MovingBound& bound);

// A moving bound that keeps the order of a time or an integer, its subject.
class OrderedBound {
public:
    // The subject is a column if it can be, and otherwise an expression of the row.
    static std::optional<OrderedBound> of(const shape::MovingBound& bound);

    Node* subject() const { return subject_; }

    // The comparison itself, or for an equality its left side being less than its right.
    Node* inequality() const { return inequality_; }

    // Tests of the subject whose answers decide the comparison, and which each turn once. An
    // inequality has one, and an equality two.
    std::size_t cuts() const { return cuts_.size(); }
    bool answer(std::size_t cut, std::int64_t subject, core::Instant clock) const;

    // Nothing if the cut has one answer for all subjects that are worth a search.
    std::optional<core::Turn> turn(std::size_t cut, core::Instant clock) const;

    // subject OP value.
    Node* compared(const char* op, std::int64_t value) const;

    // The subject of the row that is nearest to the value, from it on or else below it.
    Query* select_nearest(std::int64_t value, bool is_above) const;
    std::int64_t subject_in(TupleTableSlot* row) const;

private:
    OrderedBound(const shape::Rel& table, Node* subject, std::int64_t swing);

    const shape::Rel* table_;
    Node* subject_;
    Node* inequality_ = nullptr;
    Oid type_;
    std::int64_t swing_;
    std::vector<pg::Evaluator> cuts_;
};

} // namespace strata
