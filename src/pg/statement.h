// What a statement is run with.
#pragma once

#include "pg/rows.h"
#include "pg/session.h"

namespace strata::pg {

// A bound parameter.
struct Arg {
    Oid type;
    Datum value;
    bool is_null = false;
    bool is_constant = true; // to the planner. If not, one plan serves for any value

    // The value of the type that the text spells.
    static Arg parse(Oid type, const std::optional<std::string>& text);
};

struct Statement {
    std::string text{};
    std::vector<Arg> args{};
    std::vector<NamedSpool> tables{}; // spools that the text may name
    SnapshotMode snapshot = SnapshotMode::latest;

    // Only for a sink that writes to nothing but spools.
    bool parallel = false;

    // For an INSERT into one partition by way of its parent: the rows. See pg/deferred_triggers.h.
    std::optional<Spool> routed{};
};

} // namespace strata::pg
