#include "refresh/retention.h"

#include "capture/marks.h"
#include "catalog/change_log.h"
#include "catalog/log.h"
#include "core/chain.h"
#include "model/access.h"
#include "model/distribution.h"
#include "model/input_mapping.h"
#include "pg/locks.h"
#include "pg/relation.h"
#include "pg/settings.h"
#include "pg/storage.h"
#include "plan/watched_tables.h"
#include "publish/history_writer.h"
#include "publish/sharded.h"
#include "refresh/log_entries.h"

namespace strata {
namespace {

// Dropping a partition holds about ten locks until commit, and a default server has room for 6,400.
constexpr std::size_t kMostDrops = 128;

bool is_frozen(const Model& model) {
    return catalog::load_schedule(model.id(), model.zone()).is_spent();
}

// Whether a cursor model has yet to take rows of an upstream model.
bool lags(const ModelState& reader, const catalog::Input& input, const Model& upstream) {
    return !reader.overdue().empty() ||
           (!input.tracked && reader.model.progress.last_success < upstream.progress.last_success);
}

// A walk over the models that read one with a retention.
struct ReaderWalk {
    std::set<Oid> passed{};
    Oid needs_whole_past = InvalidOid; // one of them that does
};

// The earliest time of a model that those downstream will still read. A full model is whatever its
// inputs are, so it needs of them what its own readers need of it.
Instant first_needed(Assessor& assessor, const Model& model, ReaderWalk& walk) {
    Instant first = core::kDistantFuture;
    for (const catalog::Input& input : catalog::readers_of(model.id())) {
        const ModelState* reader = assessor.find(input.model);
        if (reader == nullptr || is_frozen(reader->model)) {
            continue;
        }
        if (reader->model.traits().accumulates) {
            first = lags(*reader, input, model) ? core::kDistantPast : first;
        } else if (reader->model.traits().mirrors_inputs) {
            if (walk.passed.insert(input.model).second) {
                first = std::min(first, first_needed(assessor, reader->model, walk));
            }
        } else if (reads_whole_past(reader->model, input)) {
            walk.needs_whole_past = input.model;
            first = core::kDistantPast;
        } else if (!reader->may_change.empty()) {
            const InputMapping mapping(reader->model.time_axis, reader->model.zone(), input);
            first = std::min(first, mapping.first_read(model, reader->may_change.hull().first));
        }
    }
    return first;
}

struct Expiry {
    // The first interval to keep, if any that the model still answers for is to go.
    std::optional<IntervalNo> cut{};

    // Set if some are due to go, and a reader will need them for ever.
    std::optional<pg::Report> obstacle{};
};

Expiry plan_expiry(const Assessor& assessor, const Model& model) {
    if (!model.definition.retention || !model.time_axis) {
        return {};
    }
    const core::Grid& grid = model.time_axis->grid;
    const IntervalNo kept =
        std::max(grid.ceil(model.progress.since),
                 std::min(model.lifetime().first, model.ledger.built.hull().first));
    IntervalNo cut = std::min(
        grid.floor(core::advance(assessor.until(), grid.zone(), *model.definition.retention, -1)),
        std::max(model.lifetime().end, model.ledger.built.hull().end));
    if (cut <= kept || is_frozen(model)) {
        return {};
    }
    Assessor now = assessor.afresh();
    if (model.ledger.is_chained) {
        cut = std::min(cut, core::first_link_needed(model.ledger, model.lifetime(),
                                                    now.assess(model).may_change));
    }
    ReaderWalk walk;
    cut = std::min(cut, grid.floor(first_needed(now, model, walk)));
    if (walk.needs_whole_past == InvalidOid) {
        return {.cut = cut > kept ? std::optional(cut) : std::nullopt};
    }
    return {
        .obstacle = pg::Report{
            .code = ERRCODE_WARNING,
            .message = fmt(
                "the retention of model \"{}\" waits for model \"{}\", which depends on its whole past",
                model.name(), pg::name_of(walk.needs_whole_past)),
            .hint =
                "Remove the retention, or drop that reader. If the reader needs only a stretch of earlier time, declare that with strata.set_input()."}};
}

bool is_logged(const Model& model, const pg::Report& report) {
    return std::ranges::count(catalog::log_of(model.id()), report.message,
                              &catalog::LogEntry::message) != 0;
}

void log_obstacle(const Model& model, const pg::Report& obstacle) {
    catalog::LogEntry entry = log_entry(model, kWhole, pg::clock_now(), obstacle);
    entry.from = entry.to = std::nullopt;
    catalog::append_log(model.id(), {entry});
    pg::warn(obstacle);
}

// Whether dropping the partition would hide from someone that its rows have gone.
bool must_delete_first(const Model& model, const Leaf& leaf) {
    return !is_distributed(model) &&
           (model.definition.history || is_observed(model.id()) || is_observed(leaf.table));
}

void delete_rows(const Model& model, const Leaf& leaf, Range intervals) {
    if (is_distributed(model)) {
        delete_from_shards(model, core::overlap(intervals, leaf.intervals));
        return;
    }
    pg::with_scratch([&] {
        const Delta delta(model);
        delta.removed.fill([&](pg::RowSink sink) {
            read_stored(model, leaf, intervals, SnapshotMode::latest, sink);
        });
        record_history(model, write_in_place(model, leaf, delta));
    });
}

// A reader with intervals keeps those that read what has gone, sealed. A full model follows.
void tell_readers(const Model& model, Range expired) {
    for (const catalog::Input& input : catalog::readers_of(model.id())) {
        const auto reader = catalog::find_definition(input.model);
        if (input.tracked && reader && traits_of(*reader).mirrors_inputs) {
            catalog::log_change(input.model, kWhole, {model.id(), true});
        } else if (input.tracked && reader && traits_of(*reader).has_intervals) {
            const InputMapping mapping = load_input_mapping(input);
            capture::add_doubt(input.model, mapping.follows(model)
                                                ? mapping.touched_by(model, expired).hull()
                                                : core::kAllIntervals);
        }
    }
}

void drop_partitions(const Model& model, const std::vector<Oid>& partitions) {
    std::vector<Oid> tables{model.id()};
    tables.insert(tables.end(), partitions.begin(), partitions.end());
    if (!pg::try_lock_all(tables, pg::settings::swap_timeout).empty()) {
        pg::raise({.code = ERRCODE_LOCK_NOT_AVAILABLE,
                   .message = fmt("model \"{}\" is in use", model.name())});
    }
    std::for_each(partitions.begin(), partitions.end(), pg::drop_relation);
}

} // namespace

bool has_expired_intervals(const Assessor& assessor, const ModelState& state) {
    const auto [cut, obstacle] = plan_expiry(assessor, state.model);
    if (obstacle && is_logged(state.model, *obstacle)) {
        pg::notice({.message = obstacle->message, .hint = obstacle->hint});
        return false;
    }
    return cut || obstacle;
}

bool expire(const Assessor& assessor, Model& model) {
    assume_owner_and_work_lock(model);
    const auto [goal, obstacle] = plan_expiry(assessor, model);
    if (obstacle) {
        log_obstacle(model, *obstacle);
    }
    if (!goal) {
        return false;
    }
    if (const std::optional<pg::Report> stuck = await_shard_commits(model)) {
        pg::raise(*stuck);
    }
    const std::vector<Leaf> leaves = leaves_of(model);
    const IntervalNo cut =
        leaves.size() > kMostDrops ? std::min(*goal, leaves[kMostDrops].intervals.first) : *goal;
    const Range expired{core::kBeforeAll, cut};
    std::vector<Oid> dropped;
    bool loses_rows = false;
    for (const Leaf& leaf : leaves) {
        const bool goes_whole = leaf.intervals.end <= cut;
        if (holds_rows(model, leaf, expired)) {
            loses_rows = true;
            if (!goes_whole || must_delete_first(model, leaf)) {
                delete_rows(model, leaf, expired);
            }
        }
        if (goes_whole) {
            dropped.push_back(leaf.table);
        }
    }
    if (loses_rows) {
        raise_version(model);
        tell_readers(model, expired);
    }
    model.progress.since = model.time_axis->grid.boundary(cut);
    model.ledger.forget(expired);
    model.save();

    if (!dropped.empty()) {
        drop_partitions(model, dropped);
    }
    return cut < *goal;
}

} // namespace strata
