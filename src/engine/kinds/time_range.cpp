// Time-range models: a partitioned table, built and rebuilt by intervals.
#include "core/layout.h"
#include "engine/define/options.h"
#include "engine/kinds/kind.h"
#include "engine/stored_query.h"
#include "pg/relation.h"

namespace strata::engine {
namespace {

using core::TimeType;

// The type of the time column when the parameters have the given one.
TimeType type_of_time_column(Query* query, catalog::Definition& definition,
                             const ColumnNames& names) {
    TupleDesc columns = output_columns(query);
    if (names.time_column) {
        definition.time_column = pg::find_column(columns, *names.time_column, "the query");
    }
    if (*definition.time_column > columns->natts) {
        return TimeType::instant; // refused later, as a dropped column
    }
    const Oid type = TupleDescAttr(columns, *definition.time_column - 1)->atttypid;
    const std::optional<TimeType> found = pg::time_type_of(type);
    if (!found) {
        pg::raise(
            {.code = ERRCODE_DATATYPE_MISMATCH,
             .message = fmt("time column \"{}\" has type {}",
                            pg::column_name(columns, *definition.time_column), pg::type_name(type)),
             .hint = "Convert it to timestamptz, timestamp or date in the query."});
    }
    return *found;
}

void refuse_coarser_bucket(const Model& model, Query* query) {
    if (const std::optional<core::Span> bucket = analysis::coarser_bucket(query, *model.frame)) {
        pg::raise({.code = ERRCODE_INVALID_OBJECT_DEFINITION,
                   .message = fmt("time column \"{}\" is bucketed by {}, which is coarser than the "
                                  "grain of {}",
                                  pg::column_name(model.id(), model.frame->column),
                                  pg::describe(*bucket), pg::describe(*model.definition.grain)),
                   .detail = "An interval would hold a part of a bucket as if it were the whole.",
                   .hint = fmt("Use grain => '{}', with allow_partial => true to see the bucket "
                               "that is still open.",
                               pg::describe(*bucket))});
    }
}

// Calls the query for a batch, and audits what it gives.
void compute(Build& build, const RangeQuery& query, Range batch, pg::Spool fresh) {
    Slices& slices = build.publication.slices();
    const auto keep = [&](TupleTableSlot* row) {
        slices.of(row).fresh += 1;
        fresh.put(row);
        return true;
    };
    if (!build.auditor.has_audits()) {
        query.run(batch, Sight::latest, keep);
        return;
    }
    pg::with_scratch([&] {
        const pg::Spool audited(fresh.columns());
        audited.fill([&](pg::RowSink sink) { query.run(batch, Sight::latest, sink); });
        build.auditor.check(batch, audited, [&](pg::RowSink sink) {
            read_stored(build.model, batch, Sight::latest, sink);
        });
        audited(keep);
    });
}

// Sources lose their oldest rows to housekeeping far more often than to corrections.
void guard_against_purge(Build& build, const RangeSet& uncovered) {
    const Model& model = build.model;
    RangeSet emptied;
    for (const Slice& slice : build.publication.slices().all()) {
        if (slice.fresh == 0 && model.ledger.built.contains(slice.number)) {
            emptied.add(core::only(slice.number));
        }
    }

    // What may be discarded shields no later interval, even if another batch is to rebuild it.
    const RangeSet let_go = model.ledger.discardable - (build.intervals - emptied);
    const std::optional<IntervalNo> oldest =
        (emptied - let_go).empty() ? std::nullopt
                                   : oldest_occupied(model, uncovered | let_go, emptied);
    if (!oldest) {
        return;
    }

    const core::Period purged = model.frame->grid.period(
        {*oldest, (RangeSet({*oldest, core::kAfterAll}) - emptied).hull().first});
    const std::string from = pg::literal(pg::describe(purged.from, model.zone()));
    const std::string to = pg::literal(pg::describe(purged.to, model.zone()));
    build.errand.is_hopeless = true;
    pg::raise(
        {.code = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
         .message = fmt("a rebuild would empty the oldest interval of model \"{}\"", model.name()),
         .detail =
             fmt("The query now gives no rows for {}, which looks like a purge of its source.",
                 pg::describe(purged, model.zone())),
         .hint = fmt("To keep that history, say from when the source is complete: "
                     "strata.set_frontier(source, since => ...). To let it go: "
                     "strata.restate({}, {}, {}, discard => true).",
                     pg::regclass_literal(model.id()), from, to)});
}

// The leaves that the build touches, in order. Those that are yet to be made have no table.
std::vector<Leaf> plan_leaves(Build& build) {
    const Model& model = build.model;
    std::vector<Leaf> leaves = leaves_of(model);
    core::LayoutRules rules{model.definition.partition_width, model.definition.retention};
    RangeSet taken;
    for (const Leaf& leaf : leaves) {
        taken.add(leaf.intervals);
    }
    if (!leaves.empty()) {
        const std::int64_t built = (model.ledger.built & leaves.back().intervals).size();
        rules.usual_rows = pg::estimated_rows(leaves.back().table) /
                           static_cast<double>(std::max<std::int64_t>(built, 1));
    }
    core::RowCounts counts;
    for (const Slice& slice : build.publication.slices().all()) {
        if (slice.fresh > 0 && !taken.contains(slice.number)) {
            counts.emplace_hint(counts.end(), slice.number, slice.fresh);
        }
    }

    std::erase_if(leaves,
                  [&](const Leaf& leaf) { return (build.intervals & leaf.intervals).empty(); });
    for (const Range range : core::plan_partitions(model.frame->grid, counts, taken, rules)) {
        leaves.push_back({InvalidOid, range});
    }
    std::sort(leaves.begin(), leaves.end(),
              [](const Leaf& a, const Leaf& b) { return a.intervals.first < b.intervals.first; });
    return leaves;
}

// A spool for each leaf.
std::vector<pg::Spool> deal_out(pg::Spool fresh, const std::vector<Leaf>& leaves, Slices& slices) {
    if (leaves.size() <= 1) {
        return {fresh};
    }
    std::vector<pg::Spool> spools;
    spools.reserve(leaves.size());
    for (std::size_t i = 0; i < leaves.size(); ++i) {
        spools.emplace_back(fresh.columns(), work_mem / static_cast<int>(leaves.size()));
    }
    fresh([&](TupleTableSlot* row) {
        const IntervalNo n = slices.of(row).number;
        const auto leaf = std::partition_point(leaves.begin(), leaves.end(),
                                               [n](const Leaf& l) { return l.intervals.end <= n; });
        spools.at(leaf - leaves.begin()).put(row);
        return true;
    });
    fresh.release();
    return spools;
}

void publish(Build& build, pg::Spool fresh) {
    const std::vector<Leaf> leaves = plan_leaves(build);
    const std::vector<pg::Spool> spools = deal_out(fresh, leaves, build.publication.slices());
    for (std::size_t i = 0; i < leaves.size(); ++i) {
        const Range range = (build.intervals & leaves[i].intervals).hull();
        pg::with_context("publishing " + build.model.describe(range), [&] {
            if (leaves[i].table == InvalidOid) {
                build.publication.add_partition(leaves[i].intervals, spools[i]);
            } else {
                build.publication.replace(leaves[i], spools[i]);
            }
        });
        spools[i].release();
    }
}

class TimeRange final : public Kind {
public:
    // The parameters have the time column's type, which is known only once the query is parsed. So
    // the types are tried in turn, for one that the query accepts and then agrees with.
    Query* parse(catalog::Definition& definition, const ColumnNames& names) const override {
        TimeType type = TimeType::instant;
        for (const TimeType guess : {TimeType::instant, TimeType::date, TimeType::wall_clock}) {
            Query* query = nullptr;
            if (!pg::attempt([&] { query = parse_query(definition.query, guess); })) {
                type = type_of_time_column(query, definition, names);
                break;
            }
        }
        Query* query = parse_query(definition.query, type);
        if (type_of_time_column(query, definition, names) != type) {
            pg::raise({.code = ERRCODE_INDETERMINATE_DATATYPE,
                       .message = "the type of the time column depends on that of $1 and $2",
                       .hint = "Cast the time column to timestamptz, timestamp or date."});
        }
        return query;
    }

    void check_options(catalog::Definition& definition, TupleDesc columns) const override {
        refuse_option(definition, "overlap", definition.overlap.has_value());
        const Oid type = TupleDescAttr(columns, *definition.time_column - 1)->atttypid;
        check_interval_options(definition, *pg::time_type_of(type));
    }

    std::string table_clause(const catalog::Definition& definition,
                             TupleDesc columns) const override {
        return fmt(" PARTITION BY RANGE ({})",
                   pg::quoted(pg::column_name(columns, *definition.time_column)));
    }

    void check_query(const Model& model, Query* query, bool is_new) const override {
        refuse_coarser_bucket(model, query);
        const auto inputs = analysis::find_inputs(query, &*model.frame);
        const bool bounded = std::any_of(inputs.begin(), inputs.end(), [](const auto& input) {
            return input.time_column.has_value();
        });
        if (is_new && !bounded && !analysis::has_parameters(query)) {
            pg::notice({.message = fmt("each refresh of model \"{}\" will read all of its inputs",
                                       model.name()),
                        .detail = "No bounds on them could be proved from the time column.",
                        .hint = "Filter the source yourself, with \"time >= $1 AND time < $2\"."});
        }
    }

    bool build(Build& build) const override {
        const Model& model = build.model;
        const RangeQuery query(model);
        const pg::Spool fresh(pg::columns_of(model.id()));
        for (const Range range : build.intervals.ranges()) {
            const std::int64_t size = model.definition.batch_size.value_or(range.size());
            for (IntervalNo first = range.first; first < range.end; first += size) {
                const Range batch{first, std::min(first + size, range.end)};
                pg::with_context("refreshing " + model.describe(batch),
                                 [&] { compute(build, query, batch, fresh); });
            }
        }

        // A partition of an input could have gone between the plan and the query's first lock.
        const RangeSet uncovered = build.survey.afresh().assess(model).uncovered;
        if (!(build.intervals & uncovered).empty()) {
            return false;
        }
        guard_against_purge(build, uncovered);
        publish(build, fresh);
        return true;
    }

    void expected_rows(const Model& model, Range intervals, pg::RowSink sink) const override {
        RangeQuery(model).run(intervals, Sight::statement, sink);
    }

    std::vector<std::string> explain(const Model& model, Range intervals) const override {
        const RangeQuery query(model);
        return pg::explain(
            query.bound(query.is_batchable() ? intervals : core::only(intervals.first)));
    }
};

} // namespace

const Kind& time_range_kind() {
    static constexpr TimeRange kKind;
    return kKind;
}

} // namespace strata::engine
