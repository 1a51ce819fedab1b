#include "kinds/time_range/build.h"

#include "core/batches.h"
#include "core/layout.h"
#include "pg/relation.h"
#include "query/range_query.h"

extern "C" {
#include <utils/guc.h>
}

namespace strata {
namespace {

// Intervals that are computed and yet to be published.
struct Portion {
    pg::Spool fresh;
    RangeSet intervals{};
    std::vector<Leaf> leaves{}; // in order; those that are yet to be made have no table
};

// The batches of the build, last first. Each is one call of the query, unless that must be called
// for each interval.
std::vector<RangeSet> cut_into_batches(const Build& build, const RangeQuery& query) {
    if (build.computed) {
        return {build.scope.whole};
    }
    const auto estimate = [&](Range range) {
        return pg::estimate(query.bound(range), {.parallel = true});
    };
    const auto planning = [&](Range range, pg::Body body) {
        pg::with_context("refreshing " + build.model.describe(range),
                         [&] { pg::with_scratch(body); });
    };
    const std::optional<std::int64_t> fixed_size = build.model.definition.batch_size;
    std::vector<RangeSet> calls(build.scope.whole.ranges().begin(),
                                build.scope.whole.ranges().end());
    if (!fixed_size && calls.size() > 1) {
        planning(build.scope.whole.hull(), [&] { calls = query.calls(build.scope.whole); });
    }

    std::vector<RangeSet> batches;
    for (const RangeSet& call : calls) {
        if (call.ranges().size() > 1) {
            batches.push_back(call);
            continue;
        }
        const Range range = call.hull();
        std::int64_t size = fixed_size.value_or(range.size());
        if (!fixed_size && query.is_batchable()) {
            planning(range, [&] { size = core::intervals_per_call(range, estimate); });
        }
        for (IntervalNo first = range.first; first < range.end; first += size) {
            batches.emplace_back(Range{first, std::min(first + size, range.end)});
        }
    }
    std::reverse(batches.begin(), batches.end());
    return batches;
}

// A spool for each of the ranges, which are in order and hold all the rows between them.
std::vector<pg::Spool> split_by_range(pg::Spool rows, const std::vector<Range>& ranges,
                                      Slices& slices) {
    if (ranges.size() <= 1) {
        return {rows};
    }
    std::vector<pg::Spool> spools;
    spools.reserve(ranges.size());
    for (std::size_t i = 0; i < ranges.size(); ++i) {
        spools.emplace_back(rows.columns(), work_mem / static_cast<int>(ranges.size()));
    }
    rows([&](TupleTableSlot* row) {
        const IntervalNo n = slices.of(row).number;
        const auto range =
            std::ranges::partition_point(ranges, [n](Range r) { return r.end <= n; });
        spools.at(range - ranges.begin()).put(row);
        return true;
    });
    rows.release();
    return spools;
}

// Calls the query for a batch, and audits what it gives, one range at a time.
void compute(Build& build, const RangeQuery& query, const RangeSet& batch, pg::Spool fresh) {
    Slices& slices = build.publisher.slices();
    const auto keep = [&](TupleTableSlot* row) {
        slices.of(row).fresh += 1;
        fresh.put(row);
        return true;
    };
    const auto run = [&](pg::RowSink sink) {
        if (build.computed) {
            (*build.computed)(sink);
            build.computed->release();
        } else {
            query.run_call(
                batch, build.snapshot(), [](Query*) {}, sink);
        }
    };
    if (!build.auditor.has_audits()) {
        run(keep);
        return;
    }
    pg::with_scratch([&] {
        const pg::Spool all(fresh.columns());
        all.fill(run);
        const std::vector<pg::Spool> audited = split_by_range(all, batch.ranges(), slices);
        for (std::size_t i = 0; i < audited.size(); ++i) {
            const Range range = batch.ranges()[i];
            build.auditor.check(range, audited[i], [&](pg::RowSink sink) {
                read_stored(build.model, range, SnapshotMode::latest, sink);
            });
            audited[i](keep);
            audited[i].release();
        }
    });
}

std::vector<Leaf> plan_leaves(Build& build, const RangeSet& computed) {
    const Model& model = build.model;
    std::vector<Leaf> leaves = leaves_of(model);
    core::LayoutRules rules{model.definition.partition_width, model.definition.retention};
    rules.made = build.publisher.partitions_added();
    rules.extent = build.scope.whole.hull().size();
    RangeSet taken;
    for (const Leaf& leaf : leaves) {
        taken.add(leaf.intervals);
    }
    if (!leaves.empty()) {
        const RangeSet done = model.ledger.built |
                              (build.scope.whole & Range{core::kBeforeAll, computed.hull().first});
        const std::int64_t built = (done & leaves.back().intervals).size();
        rules.usual_rows = pg::estimated_rows(leaves.back().table) /
                           static_cast<double>(std::max<std::int64_t>(built, 1));
    }
    core::RowCounts counts;
    for (const Slice& slice : build.publisher.slices().in(computed.hull())) {
        if (slice.fresh > 0 && !taken.contains(slice.number)) {
            counts.emplace_hint(counts.end(), slice.number, slice.fresh);
        }
    }

    std::erase_if(leaves, [&](const Leaf& leaf) { return (computed & leaf.intervals).empty(); });
    for (const Range range : core::plan_partitions(model.time_axis->grid, counts, taken, rules)) {
        leaves.push_back({InvalidOid, range});
    }
    std::sort(leaves.begin(), leaves.end(),
              [](const Leaf& a, const Leaf& b) { return a.intervals.first < b.intervals.first; });
    return leaves;
}

void publish(Build& build, const Portion& portion) {
    const std::vector<Leaf>& leaves = portion.leaves;
    std::vector<Range> ranges(leaves.size());
    std::ranges::transform(leaves, ranges.begin(), &Leaf::intervals);
    const std::vector<pg::Spool> spools =
        split_by_range(portion.fresh, ranges, build.publisher.slices());
    for (std::size_t i = 0; i < leaves.size(); ++i) {
        const Range range = (build.scope.whole & leaves[i].intervals).hull();
        pg::with_context("publishing " + build.model.describe(range), [&] {
            if (leaves[i].table == InvalidOid) {
                build.publisher.add_partition(leaves[i].intervals, spools[i]);
            } else {
                build.publisher.replace(leaves[i], spools[i]);
            }
        });
        spools[i].release();
    }
}

} // namespace

// Rows are published as soon as all of a partition's are computed, while they are still in memory.
// Nobody sees them before the commit, and the swaps wait for the end.
bool build_intervals(Build& build) {
    const Model& model = build.model;
    const RangeQuery query(model);
    std::vector<RangeSet> batches = cut_into_batches(build, query);
    // As much as the query's own hash table may take, so that what fitted there need not spill
    // here.
    const auto memory_kb =
        static_cast<int>(std::min<std::size_t>(get_hash_memory_limit() / 1024, MAX_KILOBYTES));
    bool is_covered = true;
    for (bool is_first = build.scope.patches.empty(); is_covered && !batches.empty();
         is_first = false) {
        pg::with_scratch([&] {
            Portion portion{pg::Spool(model.columns().row(), memory_kb)};
            for (IntervalNo end = batches.back().hull().end;
                 !batches.empty() && batches.back().hull().first < end;) {
                const RangeSet batch = std::move(batches.back());
                batches.pop_back();
                pg::with_context("refreshing " + model.describe(batch.hull()), [&] {
                    build.timed([&] { compute(build, query, batch, portion.fresh); });
                });
                portion.intervals |= batch;
                if (batches.empty() || batches.back().hull().first >= end) {
                    portion.leaves = plan_leaves(build, portion.intervals);
                    end = portion.leaves.empty() ? end : portion.leaves.back().intervals.end;
                }
            }

            // A partition of an input could have gone between the plan and the query's first lock.
            const RangeSet uncovered = build.assessor.afresh().assess(model).uncovered;
            is_covered = (portion.intervals & uncovered).empty();
            if (is_covered) {
                publish(build, portion);
            } else if (!is_first) {
                refuse_moved_frontier(model);
            }
        });
    }
    return is_covered;
}

void refuse_moved_frontier(const Model& model) {
    pg::raise(
        {.code = ERRCODE_T_R_SERIALIZATION_FAILURE,
         .message = fmt("a frontier moved while model \"{}\" was being refreshed", model.name()),
         .hint = "Refresh it again."});
}

} // namespace strata
