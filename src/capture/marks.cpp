#include "capture/marks.h"

#include "capture/continuation.h"
#include "catalog/blobs.h"
#include "catalog/captures.h"
#include "catalog/change_log.h"
#include "catalog/change_times.h"
#include "catalog/lags.h"
#include "catalog/models.h"
#include "catalog/update.h"
#include "pg/locks.h"
#include "pg/relation.h"
#include "pg/settings.h"
#include "pg/transaction.h"

namespace strata::capture {
namespace {

using core::Cause;
using core::Draft;
using core::Range;
using core::RangeSet;

// The marks of a model that nobody refreshes become plain once they weigh this much. A mark weighs
// what its capture does, and something for itself: there may be about 20,000.
constexpr std::int64_t kMostWeight = 64 << 20;
constexpr std::int64_t kWeightOfMark = 3 << 10;

// In the draft, a mark's tag is twice its capture's number, plus one if rows were removed.
constexpr std::int64_t kDoubt = -1;

// By input.
using CaptureIds = std::map<Oid, std::set<std::int64_t>>;

// One entry for each range. Only the first has the capture's size.
void add_entries(catalog::Change entry, RangeSet intervals) {
    core::coarsen(intervals, catalog::kMostLoggedRanges);
    for (const Range range : intervals.ranges()) {
        entry.first = range.first;
        entry.end = range.end;
        catalog::add_refined_entry(entry);
        entry.bytes = 0;
    }
}

catalog::Change new_doubt(Oid model) {
    return {.model = model,
            .capture = catalog::new_log_number(),
            .changed_at = catalog::time_of_changes(model),
            .is_doubt = true};
}

void delete_unnamed_captures(const CaptureIds& captures) {
    for (const auto& [input, ids] : captures) {
        if (input != InvalidOid) {
            catalog::delete_unnamed_captures(input, ids);
        }
    }
}

void make_plain_if_too_heavy(Oid model) {
    CaptureIds captures;
    RangeSet doubted;
    for (const catalog::Change& entry :
         catalog::take_refined_entries_if_over(model, kMostWeight, kWeightOfMark)) {
        if (entry.is_doubt) {
            doubted.add(entry.intervals());
        } else {
            catalog::log_change(model, entry.intervals(), entry.cause());
            catalog::backdate_changes(model, entry.changed_at.value_or(core::kDistantFuture));
            captures[entry.cause().input()].insert(entry.capture);
        }
    }
    add_entries(new_doubt(model), doubted.hull());
    delete_unnamed_captures(captures);
}

// What a transaction has captured and not yet written.
class CaptureWriter final : public pg::TransactionWatcher {
public:
    std::optional<int> add_row(const Shape& shape, TupleTableSlot* old_row,
                               TupleTableSlot* new_row) {
        if (is_ending_ || bytes_ >= std::size_t{1024} * pg::settings::max_capture) {
            return std::nullopt;
        }
        const int number =
            open_capture(shape, (old_row != nullptr ? old_row : new_row)->tts_tupleDescriptor);
        Capture& capture = captures_[number];
        const std::size_t size = capture.bytes.size();
        if (const Draft::Moment now = pg::moment_of_write(); capture.last_growth != now) {
            growth_.push_back({now, number, size});
            capture.last_growth = now;
        }
        append_change(capture.bytes, shape, old_row, new_row);
        bytes_ += capture.bytes.size() - size;
        return number;
    }

    void mark(Draft::Key key, Range intervals) {
        if (!draft_.covers(key, intervals)) {
            draft_.add(key, intervals, pg::moment_of_write());
        }
    }

    void add_drafted_marks(Oid model, CommandId command, std::vector<Mark>& marks) const {
        for (const auto& [key, intervals] : draft_.marks_of(model, command)) {
            const Capture* capture = key.tag == kDoubt ? nullptr : &captures_[key.tag / 2];
            const Oid input = capture == nullptr ? InvalidOid : capture->shape.input;
            marks.push_back({input,
                             Cause(input, key.tag % 2 != 0),
                             intervals,
                             key.tag / 2,
                             capture == nullptr ? 0 : static_cast<int>(capture->bytes.size()),
                             true,
                             {key.tag}});
        }
    }

    std::string bytes_of(std::int64_t number, CommandId command) const {
        std::size_t size = std::string::npos;
        for (auto step = growth_.rbegin();
             step != growth_.rend() && step->moment.command >= command; ++step) {
            size = step->capture == number ? step->size_before : size;
        }
        return captures_[number].bytes.substr(0, size);
    }

    // Later rows go to other captures, so that a later mark names no row that a build has seen.
    void close_captures() { first_open_ = captures_.size(); }

    void consume(Oid model, const Mark& mark, const RangeSet& intervals) {
        draft_.remove({model, mark.rows.front()}, intervals, pg::moment_of_write());
        pg::end_draft_epoch();
    }

    void before_end(bool is_prepared) override {
        is_ending_ = true;
        Draft::Marks marks = draft_.marks();
        for (auto& [key, intervals] : marks) {
            catalog::call_worker_for(key.model);
            leave_to_plain_marks(key, intervals);
        }
        std::erase_if(marks, [](const auto& mark) {
            return mark.second.empty() || pg::relation_kind(mark.first.model) == '\0';
        });
        if (!marks.empty()) {
            write(marks, is_prepared);
        }
        // As with merging the change log, a prepared transaction leaves this to the next commit.
        if (!is_prepared && !XactReadOnly) {
            for (const auto& [model, weight] : std::exchange(unweighed_, {})) {
                if (pg::by_chance(4.0 * static_cast<double>(weight) / kMostWeight)) {
                    make_plain_if_too_heavy(model);
                }
            }
        }
    }

    void after_end(bool is_aborted) override {
        if (is_aborted && is_ending_) {
            continuation_.end();
        }
        draft_.clear();
        captures_.clear();
        growth_.clear();
        bytes_ = first_open_ = 0;
        is_ending_ = false;
    }

    void roll_back(SubTransactionId subtransaction) override {
        draft_.roll_back(subtransaction);
        for (; !growth_.empty() && growth_.back().moment.subtransaction >= subtransaction;
             growth_.pop_back()) {
            Capture& capture = captures_[growth_.back().capture];
            bytes_ -= capture.bytes.size() - growth_.back().size_before;
            capture.bytes.resize(growth_.back().size_before);
            capture.last_growth = {};
        }
    }

private:
    struct Capture {
        Shape shape;
        std::string bytes;
        Draft::Moment last_growth{};
        std::optional<std::int64_t> id{}; // once it is written
    };

    // The first row that a command added to a capture.
    struct Growth {
        Draft::Moment moment;
        int capture;
        std::size_t size_before;
    };

    int open_capture(const Shape& shape, TupleDesc columns) {
        for (std::size_t n = captures_.size(); n > first_open_; --n) {
            if (captures_[n - 1].shape == shape) {
                return static_cast<int>(n - 1);
            }
        }
        captures_.push_back({shape, header_for(shape, columns)});
        bytes_ += sizeof(Capture) + captures_.back().bytes.size();
        return static_cast<int>(captures_.size() - 1);
    }

    // A plain mark stands in for a refined one, so a load that overflowed writes no capture.
    void leave_to_plain_marks(Draft::Key key, RangeSet& intervals) const {
        const RangeSet covered =
            intervals & core::all_intervals_of(catalog::drafted_changes(key.model));
        for (const Range range : covered.ranges()) {
            if (key.tag != kDoubt && key.tag % 2 != 0) {
                catalog::log_change(key.model, range, {captures_[key.tag / 2].shape.input, true});
            }
        }
        intervals -= covered;
    }

    // A prepared transaction takes no lock that a refresh waits for, and may yet be rolled back.
    void write(const Draft::Marks& marks, bool is_prepared) {
        const bool is_continuable =
            !is_prepared && captures_.size() == 1 && first_open_ == 0 &&
            std::ranges::none_of(marks, [](const auto& mark) {
                return mark.first.tag == kDoubt || catalog::is_backdated(mark.first.model);
            });
        if (is_continuable &&
            continuation_.add(captures_[0].shape.input, captures_[0].bytes, marks)) {
            return;
        }
        for (const auto& [key, intervals] : marks) {
            write(key, intervals);
        }
        if (is_continuable) {
            continuation_.begin(captures_[0].shape.input, captures_[0].id.value(),
                                captures_[0].bytes, marks);
        }
    }

    void write(Draft::Key key, const RangeSet& intervals) {
        catalog::Change entry = new_doubt(key.model);
        if (key.tag != kDoubt) {
            Capture& capture = captures_[key.tag / 2];
            if (!capture.id) {
                capture.id = catalog::new_log_number();
                catalog::kCaptures.add(capture.shape.input, *capture.id, capture.bytes);
            }
            entry = {.model = key.model,
                     .capture = *capture.id,
                     .input = capture.shape.input,
                     .removes = key.tag % 2 != 0,
                     .changed_at = entry.changed_at,
                     .bytes = static_cast<int>(capture.bytes.size())};
        }
        add_entries(entry, intervals);
        unweighed_[key.model] +=
            entry.bytes + kWeightOfMark * static_cast<std::int64_t>(intervals.ranges().size());
    }

    Draft draft_;
    std::vector<Capture> captures_;
    std::vector<Growth> growth_;
    std::size_t bytes_ = 0;
    std::size_t first_open_ = 0;
    bool is_ending_ = false;
    Continuation continuation_;

    // For each model, the weight that this backend has added since it last had its chance to look.
    std::map<Oid, std::int64_t> unweighed_;
};

CaptureWriter* capture_writer = nullptr;

CaptureWriter& writer() {
    if (capture_writer == nullptr) {
        // The change log's watcher is added first, so that it still has its draft when this one
        // writes.
        catalog::drafted_changes(InvalidOid);
        capture_writer = new CaptureWriter;
        pg::watch_transactions(*capture_writer);
    }
    return *capture_writer;
}

} // namespace

std::optional<int> add_row(const Shape& shape, TupleTableSlot* old_row, TupleTableSlot* new_row) {
    return writer().add_row(shape, old_row, new_row);
}

void add_mark(Oid model, Range intervals, int capture, bool removes) {
    writer().mark({model, 2 * capture + (removes ? 1 : 0)}, intervals);
}

// After an update, the first build of every interval is whole in any case.
void add_doubt(Oid model, Range intervals) {
    if (!catalog::awaits_update()) {
        writer().mark({model, kDoubt}, intervals);
    }
}

std::vector<Mark> marks_of(Oid model) {
    std::vector<Mark> marks;
    for (const catalog::Change& entry :
         catalog::refined_entries_of(model, pg::SnapshotMode::statement)) {
        const Cause cause = entry.cause();
        if (marks.empty() || marks.back().capture != entry.capture || marks.back().cause != cause) {
            marks.push_back(
                {entry.is_doubt ? InvalidOid : cause.input(), cause, {}, entry.capture, 0, false});
        }
        marks.back().intervals.add(entry.intervals());
        marks.back().bytes = std::max(marks.back().bytes, entry.bytes);
        marks.back().rows.push_back(entry.id);
        marks.back().changed_at = entry.changed_at.value_or(core::kDistantFuture);
    }
    writer().add_drafted_marks(model, GetActiveSnapshot()->curcid, marks);
    return marks;
}

core::Changes changes_in(const std::vector<Mark>& marks) {
    core::Changes changes;
    for (const Mark& mark : marks) {
        if (mark.input != InvalidOid) {
            changes[mark.cause] |= mark.intervals;
        }
    }
    return changes;
}

RangeSet doubted(const std::vector<Mark>& marks) {
    RangeSet intervals;
    for (const Mark& mark : marks) {
        if (mark.input == InvalidOid) {
            intervals |= mark.intervals;
        }
    }
    return intervals;
}

core::ChangeTimes times_of(const std::vector<Mark>& marks) {
    std::vector<core::ChangeTimes::Entry> dated;
    for (const Mark& mark : marks) {
        if (mark.input != InvalidOid && !mark.is_drafted) {
            for (const Range range : mark.intervals.ranges()) {
                dated.push_back({range, mark.changed_at});
            }
        }
    }
    return core::earliest_times(std::move(dated), catalog::kMostDatedRanges);
}

std::optional<std::string> rows_of(const Mark& mark) {
    if (mark.held) {
        return *mark.held;
    }
    return mark.is_drafted
               ? writer().bytes_of(mark.capture, GetActiveSnapshot()->curcid)
               : catalog::kCaptures.find(mark.input, mark.capture, pg::SnapshotMode::statement);
}

void prepare_to_consume(Oid model) {
    writer().close_captures();
    pg::lock(model, pg::ModelLock::change_log);
}

void consume(Oid model, const std::vector<Mark>& marks, const RangeSet& keep) {
    std::set<std::int64_t> ids;
    std::set<std::int64_t> numbers;
    CaptureIds captures;
    for (const Mark& mark : marks) {
        const RangeSet left = mark.input == InvalidOid ? RangeSet() : mark.intervals & keep;
        if (left == mark.intervals) {
            continue;
        }
        if (mark.is_drafted) {
            writer().consume(model, mark, mark.intervals - left);
            continue;
        }
        ids.insert(mark.rows.begin(), mark.rows.end());
        numbers.insert(mark.capture);
        captures[mark.input].insert(mark.capture);
        add_entries({.model = model,
                     .capture = mark.capture,
                     .input = mark.input,
                     .removes = mark.cause.may_remove_rows(),
                     .changed_at = mark.changed_at,
                     .bytes = mark.bytes},
                    left);
    }
    if (!ids.empty()) {
        catalog::delete_refined_entries(model, numbers, ids);
        delete_unnamed_captures(captures);
    }
}

void forget_marks(Oid model) {
    prepare_to_consume(model);
    pg::with_snapshot(pg::SnapshotMode::latest, [&] { consume(model, marks_of(model), {}); });
}

void doubt_readers(Oid input) {
    for (const catalog::Input& reader : catalog::readers_of(input)) {
        if (reader.tracked) {
            add_doubt(reader.model, core::kAllIntervals);
        }
    }
}

} // namespace strata::capture
