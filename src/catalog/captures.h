// The tables behind capture/: captured rows, and the marks that name them.
#pragma once

#include <set>

#include "core/calendar.h"
#include "core/cause.h"
#include "pg/session.h"

namespace strata::catalog {

// Without an input it is a doubt; see capture/marks.h.
struct RefinedMark {
    static constexpr const char* kTable = "catalog_refined_marks";
    static constexpr int kKeyColumns = 2;

    Oid model = InvalidOid;
    std::int64_t id = 0;
    std::int64_t first = 0;
    std::int64_t end = 0;
    std::optional<Oid> input{};
    std::int64_t capture = 0;
    int bytes = 0;
    core::Instant changed_at = 0;

    void each_column(auto&& visit) {
        visit("model", model);
        visit("id", id);
        visit("first_interval", first);
        visit("end_interval", end);
        visit("input", input);
        visit("capture", capture);
        visit("bytes", bytes);
        visit("changed_at", changed_at);
    }
};

// False in a database that has not been updated to 0.2.0.
bool has_captures();

// Whoever deletes marks invalidates this table.
Oid refined_marks_table();

std::vector<RefinedMark> refined_marks_of(Oid model, pg::SnapshotMode snapshot);

// The mark's id is made here. Does nothing if the transaction has dropped the extension.
void add_refined_mark(RefinedMark mark, core::Cause cause);

// The caller holds the model's change_log lock.
void delete_refined_marks(Oid model, const std::set<std::int64_t>& ids);

// For a writer, which must not wait. If the model's newest marks weigh more than the limit, and
// nobody else is at them, deletes all its marks and returns them.
std::vector<RefinedMark> take_refined_marks_if_over(Oid model, std::int64_t limit,
                                                    std::int64_t weight_of_mark);

// Deletes the input's captures that no mark of its readers names, unless someone else is doing so.
void delete_unnamed_captures(Oid input, const std::vector<Oid>& readers);

} // namespace strata::catalog
