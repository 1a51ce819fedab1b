// What a reader's conditions on a live view say about the rows that it wants.
//
// They are known when the statement is planned, and their values may be known only when it runs. So
// they travel as further arguments of the view's calls: their shapes as a text, and then the
// values.
#pragma once

#include "model/model.h"
#include "refresh/focus.h"

namespace strata {

class LiveCondition {
public:
    // For the planner's quals on a relation that has the model's columns. NIL if they tell nothing.
    static List* arguments_for(List* quals, Oid model);

    // Takes the values of those arguments. Without any, all rows are wanted.
    explicit LiveCondition(const NullableDatum* arguments = nullptr) : arguments_(arguments) {}

    // These are to be called as the reader, since casts go by its time zone.

    RangeSet intervals(const std::optional<TimeAxis>& time_axis) const;

    // The same, by just the values that hold throughout the statement.
    RangeSet lasting_intervals(const std::optional<TimeAxis>& time_axis) const;

    // Its values hold throughout the statement too.
    Focus focus(Oid model) const;

    // What the arguments tell before their values are known.
    static RangeSet planned_intervals(List* arguments, const std::optional<TimeAxis>& time_axis);

private:
    const NullableDatum* arguments_;
};

} // namespace strata
