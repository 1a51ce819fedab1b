// What the rest of the code may ask about a kind of model. kinds/ has what each kind does.
#pragma once

#include "catalog/records.h"

namespace strata {

struct Traits {
    const char* name;    // as the catalog has it
    const char* label;   // for messages
    const char* creator; // the function that makes one

    // It is cut into intervals of time. A model of any other kind is a single interval.
    bool has_intervals = false;

    // It keeps rows that its query may no longer give, so a reload would lose them.
    bool accumulates = false;

    // It is its query's result over whatever the inputs hold, so it loses the rows that they lose.
    bool mirrors_inputs = false;
};

inline constexpr Traits kTimeRange{
    .name = "time_range", .label = "time-range", .creator = "create_model", .has_intervals = true};
inline constexpr Traits kCursor{
    .name = "cursor", .label = "cursor", .creator = "create_cursor_model", .accumulates = true};
inline constexpr Traits kFull{
    .name = "full", .label = "full", .creator = "create_full_model", .mirrors_inputs = true};

// Refuses a kind that this library does not know.
const Traits& traits_of(const catalog::Definition& definition);

} // namespace strata
