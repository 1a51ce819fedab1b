// Evaluating one expression many times, as of any time.
#pragma once

#include "core/calendar.h"
#include "pg/guard.h"

struct ExprContext;
struct ExprState;

namespace strata::pg {

// It lives in the current memory context.
class Evaluator {
public:
    // The expression has no columns. It may have a variable(), which stands for the argument.
    explicit Evaluator(Node* expression);

    static Node* variable(Oid type);

    Const* value_at(core::Instant clock) const;

    // Two images are equal just if their values are the same.
    std::string image_at(core::Instant clock) const;

    bool is_true_at(core::Instant clock, Datum argument) const;

private:
    // The value lasts until the next call.
    NullableDatum evaluate(core::Instant clock, Datum argument) const;

    Node* expression_;
    Const* null_;
    ExprState* state_; // null if the expression is planned for each evaluation
    ExprContext* context_;
};

} // namespace strata::pg
