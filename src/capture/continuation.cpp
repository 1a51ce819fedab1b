#include "capture/continuation.h"

#include "capture/rows.h"
#include "catalog/blobs.h"
#include "catalog/generations.h"
#include "pg/locks.h"

namespace strata::capture {
namespace {

// A mark records only the size that its capture had at first, and so must outweigh what is added.
constexpr std::size_t kLargestContinued = 2'500;

} // namespace

void Continuation::begin(Oid input, std::int64_t id, std::string_view capture,
                         core::Draft::Marks marks) {
    generation_ = catalog::log_generation();
    input_ = input;
    id_ = id;
    header_ = header_of(capture);
    marks_ = std::move(marks);
    bytes_ = capture.size();
    parts_ = 1;
}

bool Continuation::has_marks_for(const core::Draft::Marks& marks) const {
    return std::ranges::equal(marks, marks_, [](const auto& needed, const auto& left) {
        return needed.first == left.first && (needed.second - left.second).empty();
    });
}

// Once the locks are held, the answer holds until the commit.
bool Continuation::add(Oid input, std::string_view capture, const core::Draft::Marks& marks) {
    if (input != input_ || header_of(capture) != header_) {
        return false;
    }
    const std::string_view rows = capture.substr(header_.size());
    const auto try_to_lock = [](const auto& mark) {
        return pg::try_lock(mark.first.model, pg::ModelLock::change_log, ShareLock);
    };
    if (bytes_ + rows.size() > kLargestContinued || !has_marks_for(marks) ||
        !std::ranges::all_of(marks, try_to_lock) || catalog::log_generation() != generation_) {
        return false;
    }
    catalog::kCaptures.add(input_, id_, rows, parts_++);
    bytes_ += rows.size();
    return true;
}

} // namespace strata::capture
