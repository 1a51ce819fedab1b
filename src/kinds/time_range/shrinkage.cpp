#include "kinds/time_range/shrinkage.h"

#include <cmath>

#include "query/range_query.h"
#include "storage/partitions.h"

extern "C" {
#include <catalog/pg_type.h>
#include <utils/fmgrprotos.h>
}

namespace strata {
namespace {

// A guarded body. Zero for a value that is no finite number.
double magnitude_of(Datum value, Oid type) {
    double number = 0;
    if (type == INT2OID) {
        number = DatumGetInt16(value);
    } else if (type == INT4OID) {
        number = DatumGetInt32(value);
    } else if (type == INT8OID || type == MONEYOID) {
        number = static_cast<double>(DatumGetInt64(value));
    } else if (type == FLOAT4OID) {
        number = DatumGetFloat4(value);
    } else if (type == FLOAT8OID) {
        number = DatumGetFloat8(value);
    } else if (type == NUMERICOID) {
        number = DatumGetFloat8(DirectFunctionCall1(numeric_float8_no_overflow, value));
    }
    return std::isfinite(number) ? std::abs(number) : 0;
}

// Adds up rows of the model, interval by interval. Without types, an interval weighs 1 if it has
// any row.
void weigh(const Model& model, const std::vector<Oid>& types, pg::RowSource rows,
           core::Weights& weights) {
    const TimeAxis& axis = *model.time_axis;
    const core::Zone& zone = model.zone();
    rows([&](TupleTableSlot* row) {
        const core::TimeKey time = pg::time_key(row->tts_values[axis.column - 1], axis.type);
        core::Weight& weight = weights[axis.grid.floor(core::instant_of(time, axis.type, zone))];
        weight.resize(types.size() + 1);
        weight[0] = types.empty() ? 1 : weight[0] + 1;
        for (std::size_t n = 0; n < types.size(); ++n) {
            weight[n + 1] += row->tts_isnull[n] ? 0 : magnitude_of(row->tts_values[n], types[n]);
        }
        return true;
    });
}

// Such an error is for the build of its own interval to report.
bool is_caused_by_rows(const pg::Report& error) {
    const int category = ERRCODE_TO_CATEGORY(error.code);
    return category == ERRCODE_DATA_EXCEPTION || category == ERRCODE_CARDINALITY_VIOLATION ||
           category == ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION || category == ERRCODE_PLPGSQL_ERROR;
}

} // namespace

core::Shrinkage measure_shrinkage(const Model& model, const RangeSet& intervals, bool by_values) {
    const Range all = intervals.hull();

    // Another query may have had other groups and other units.
    std::vector<Oid> types;
    if (const std::int64_t version = model.definition.query_version;
        by_values && model.ledger.query_versions.at(all.first).value_or(version) == version) {
        const Columns columns = model.columns();
        for (int position = 1; position <= columns.count(); ++position) {
            const Oid type = columns.type(position);
            types.push_back(pg::call([&] { return getBaseType(type); }));
        }
    }

    const RangeQuery query(model);
    core::Weights stored;
    core::Weights fresh;
    IntervalNo end = all.first;
    for (std::int64_t count = 1; end < all.end; count *= 2) {
        const RangeSet next = intervals & Range{end, end + count};
        const auto stored_rows = [&](pg::RowSink sink) {
            read_stored(model, next, SnapshotMode::latest, sink);
        };
        const auto fresh_rows = [&](pg::RowSink sink) {
            for (const Range range : next.ranges()) {
                query.run(range, SnapshotMode::unless_reloaded, sink);
            }
        };
        pg::with_scratch([&] { weigh(model, types, stored_rows, stored); });
        if (!core::may_have_shrunk(stored, fresh, end)) {
            break;
        }
        const std::optional<pg::Report> error =
            pg::attempt([&] { pg::with_scratch([&] { weigh(model, types, fresh_rows, fresh); }); });
        if (error && !is_caused_by_rows(*error)) {
            pg::raise(*error);
        }
        if (error) {
            break;
        }
        end += count;
    }
    return core::find_shrinkage(stored, fresh, end);
}

} // namespace strata
