// Time-range models: a partitioned table, built and rebuilt by intervals.
#include "bounds/past.h"
#include "kinds/time_range/build.h"
#include "kinds/time_range/purge_guard.h"
#include "kinds/time_range/sharded_build.h"
#include "model/distribution.h"
#include "model/options.h"
#include "pg/relation.h"
#include "plan/input_notices.h"
#include "query/parse.h"
#include "query/range_query.h"

extern "C" {
#include <catalog/pg_type.h>
#include <parser/parse_coerce.h>
}

namespace strata {
namespace {

using core::TimeType;

std::string hint_to_convert(Oid type) {
    const bool is_number = pg::call([&] { return TypeCategory(type); }) == TYPCATEGORY_NUMERIC;
    return is_number
               ? "Convert it in the query: to_timestamp(n) for epoch seconds, to_timestamp(n / 1000.0) for milliseconds."
               : "Convert it to timestamptz, timestamp or date in the query.";
}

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
    if (!found && !names.time_column &&
        pg::column_name(columns, *definition.time_column) !=
            pg::column_name(definition.model, *definition.time_column)) {
        return TimeType::instant; // refused later, as a moved column
    }
    if (!found) {
        pg::raise(
            {.code = ERRCODE_DATATYPE_MISMATCH,
             .message = fmt("time column \"{}\" has type {}",
                            pg::column_name(columns, *definition.time_column), pg::type_name(type)),
             .hint = hint_to_convert(type)});
    }
    return *found;
}

void refuse_coarser_bucket(const Model& model, const Description& query) {
    if (const std::optional<core::Span> bucket = bounds::coarser_bucket(query, *model.time_axis)) {
        pg::raise({.code = ERRCODE_INVALID_OBJECT_DEFINITION,
                   .message = fmt("time column \"{}\" is bucketed by {}, which is coarser than the "
                                  "grain of {}",
                                  model.columns().name(model.time_axis->column),
                                  pg::describe(*bucket), pg::describe(*model.definition.grain)),
                   .detail = "An interval would hold a part of a bucket as if it were the whole.",
                   .hint = fmt("Use grain => '{}', with allow_partial => true to see the bucket "
                               "that is still open.",
                               pg::describe(*bucket))});
    }
}

// How a query without proved bounds can be made to read less, without changing its result.
std::string hint_to_bound(const Model& model, const Description& query) {
    const auto sources = bounds::find_time_sources(query, *model.time_axis);
    for (const bounds::TimeSource& source : sources) {
        if (source.reads_whole_past) {
            return fmt(
                "Through {}, an interval depends on all earlier rows of \"{}\". To read less, compute it from a model that sums up each interval.",
                *source.reads_whole_past, pg::name_of(source.relid));
        }
    }
    for (const bounds::TimeSource& source : sources) {
        const Oid type = pg::column_type(source.relid, source.column);
        if (pg::call([&] { return TypeCategory(type); }) == TYPCATEGORY_NUMERIC) {
            const std::string name = pg::quoted(pg::column_name(source.relid, source.column));
            return fmt(
                "Index the expression that makes the time, or filter the source yourself. If the column holds epoch seconds, the filter is \"{} >= extract(epoch FROM $1)::bigint AND {} < extract(epoch FROM $2)::bigint\".",
                name, name);
        }
    }
    return "Filter the source yourself, with \"time >= $1 AND time < $2\".";
}

void warn_of_moving_filter(const Model& model, const Description& query, bool is_new) {
    const bool was_tracking = std::ranges::any_of(model.inputs, [](const catalog::Input& input) {
        return input.tracked && !catalog::is_model(input.input);
    });
    if (model.definition.track && (is_new || !was_tracking) && bounds::filters_by_clock(query)) {
        pg::warn(
            {.code = ERRCODE_WARNING,
             .message = fmt("the query of model \"{}\" filters by the current time", model.name()),
             .detail =
                 "An interval is not rebuilt as time passes. When a change rebuilds it, it may lose the rows that have grown too old.",
             .hint =
                 "For a window that moves with the clock, use a full model: strata.create_full_model(). To drop old intervals, leave the filter out and set retention."});
    }
}

class TimeRange final : public Kind {
public:
    const Traits& traits() const override { return kTimeRange; }

    // The parameters have the time column's type, which is known only once the query is parsed. So
    // the types are tried in turn, for one that the query accepts and then agrees with.
    Query* parse(catalog::Definition& definition, const ColumnNames& names) const override {
        std::optional<TimeType> found;
        for (const TimeType guess : {TimeType::instant, TimeType::date, TimeType::wall_clock}) {
            Query* query = nullptr;
            const auto error = pg::attempt([&] { query = parse_query(definition.query, guess); });
            if (!error) {
                found = type_of_time_column(query, definition, names);
                break;
            }
            // If none fits, the error to show is one that the guess did not cause.
            if (!found && error->code != ERRCODE_UNDEFINED_FUNCTION) {
                found = guess;
            }
        }
        const TimeType type = found.value_or(TimeType::instant);
        Query* query = parse_query(definition.query, type);
        if (type_of_time_column(query, definition, names) != type) {
            pg::raise({.code = ERRCODE_INDETERMINATE_DATATYPE,
                       .message = "the type of the time column depends on that of $1 and $2",
                       .hint = "Cast the time column to timestamptz, timestamp or date."});
        }
        return query;
    }

    void check_options(catalog::Definition& definition, TupleDesc columns) const override {
        const Oid type = TupleDescAttr(columns, *definition.time_column - 1)->atttypid;
        check_interval_options(definition, *pg::time_type_of(type));
    }

    std::string table_clause(const catalog::Definition& definition,
                             TupleDesc columns) const override {
        return fmt(" PARTITION BY RANGE ({})",
                   pg::quoted(pg::column_name(columns, *definition.time_column)));
    }

    void check_query(const Model& model, const Description& query, bool is_new) const override {
        refuse_coarser_bucket(model, query);
        const auto inputs = bounds::find_inputs(query, &*model.time_axis);
        const bool bounded = std::any_of(inputs.begin(), inputs.end(), [](const auto& input) {
            return input.time_column.has_value();
        });
        if (is_new && !bounded && !query.has_parameters()) {
            pg::notice({.message = fmt("each refresh of model \"{}\" will read all of its inputs",
                                       model.name()),
                        .detail = "No bounds on them could be proved from the time column.",
                        .hint = hint_to_bound(model, query)});
        }
        warn_of_moving_filter(model, query, is_new);
        if (is_new) {
            explain_inputs(model, query);
        }
    }

    bool build(Build& build) const override {
        const auto build_whole =
            is_distributed(build.model) ? build_intervals_on_shards : build_intervals;
        return guard_against_purge(build, [&] {
            publish_patches(build);
            return build.scope.whole.empty() || build_whole(build);
        });
    }

    void expected_rows(const Model& model, Range intervals, pg::RowSink sink) const override {
        RangeQuery(model).run(intervals, SnapshotMode::unless_reloaded, sink);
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

} // namespace strata
