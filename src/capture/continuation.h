// Adding a commit's rows to the capture of this backend's last one, in place of leaving new marks.
//
// A writer of single rows leaves the same marks at every commit, and they cost more than its rows.
// The earlier marks serve as well, provided that no build has consumed them, or does so without
// seeing the new rows. A build takes the model's change_log lock before its snapshot, and sends an
// invalidation if it deletes a mark. So the writer holds that lock in share mode until it has
// committed, and starts afresh if it cannot have it at once, or has had an invalidation.
#pragma once

#include "core/draft.h"
#include "pg/guard.h"

namespace strata::capture {

class Continuation {
public:
    // The transaction has written this capture, and these are all the marks that name it.
    void begin(Oid input, std::int64_t id, std::string_view capture, core::Draft::Marks marks);

    // At commit. Returns false, having written nothing, if the capture needs marks of its own.
    bool add(Oid input, std::string_view capture, const core::Draft::Marks& marks);

    void end() { marks_.clear(); }

private:
    bool has_marks_for(const core::Draft::Marks& marks) const;

    std::uint64_t generation_ = 0; // of the log
    Oid input_ = InvalidOid;
    std::int64_t id_ = 0;
    std::string header_;
    core::Draft::Marks marks_;
    std::size_t bytes_ = 0;
    int parts_ = 0;
};

} // namespace strata::capture
