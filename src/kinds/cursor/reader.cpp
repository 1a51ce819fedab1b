#include "kinds/cursor/reader.h"

#include <set>

#include "pg/relation.h"
#include "query/descriptions.h"
#include "query/stored_query.h"

extern "C" {
#include <utils/typcache.h>
}

namespace strata {
namespace {

// A transaction takes its now() a moment before others can see that it has begun.
constexpr std::int64_t kClockGrace = core::kSecond;

Oid base_type(Oid type) {
    return pg::call([&] { return getBaseType(type); });
}

Oid overlap_type(Oid cursor_type) {
    return pg::time_type_of(cursor_type) ? INTERVALOID : NUMERICOID;
}

// The lowest value that a clock can give from this time on.
core::TimeKey earliest_reading(Instant time, core::TimeType type, const core::Zone& zone) {
    const Instant now = time - kClockGrace;
    if (type == core::TimeType::instant) {
        return now;
    }
    // The clock may be about to go back, and a writer elsewhere may still be in yesterday.
    const core::WallClock reading =
        now + std::min(zone.offset_at(now), zone.offset_at(now + 3 * core::kHour));
    return type == core::TimeType::date ? core::floor_div(reading, core::kDay) - 1 : reading;
}

CursorValue convert(const CursorValue& value, Oid from, Oid to) {
    if (from == to || !value) {
        return value;
    }
    const char* bounds = to == INT2OID   ? "32767"
                         : to == INT4OID ? "2147483647"
                                         : "9223372036854775807";
    const bool integral = to == INT2OID || to == INT4OID || to == INT8OID;
    const std::string expression =
        integral ? fmt("least(greatest(floor($1::numeric), -{} - 1), {})", bounds, bounds) : "$1";
    return pg::select_value({.text = fmt("SELECT ({})::{}", expression, pg::type_name(to)),
                             .args = {pg::Arg::parse(from, value)}});
}

// A floor less the model's overlap, as a value of another cursor's type.
CursorValue lowered(const catalog::Definition& definition, const CursorValue& floor, Oid as_type) {
    const Oid type = base_type(Columns(definition.model).type(definition.cursor_column.value()));
    if (!floor || !definition.overlap) {
        return convert(floor, type, as_type);
    }
    const Oid distance = overlap_type(type);
    const Oid result = distance == NUMERICOID ? NUMERICOID : type == DATEOID ? TIMESTAMPOID : type;
    return convert(pg::select_value({.text = "SELECT $1 - $2",
                                     .args = {pg::Arg::parse(result, floor),
                                              pg::Arg::parse(distance, definition.overlap)}}),
                   result, as_type);
}

} // namespace

bool is_cursor_type(Oid type) {
    const Oid base = base_type(type);
    return pg::time_type_of(type) || base == INT2OID || base == INT4OID || base == INT8OID ||
           base == NUMERICOID;
}

void check_overlap(const std::string& overlap, Oid cursor_type) {
    const Oid type = overlap_type(cursor_type);
    bool valid = false;
    pg::attempt([&] {
        const pg::Arg value = pg::Arg::parse(type, overlap);
        if (type == INTERVALOID) {
            // A bare number would be read as seconds, which is unlikely to be what was meant.
            const core::Span span = pg::span_of(value.value);
            const bool has_unit = overlap.find_first_not_of("+-. 0123456789") != std::string::npos;
            valid = !span.has_negative_part() && (has_unit || span.is_zero()) &&
                    span.nominal() <= core::Span{.months = 12'000}.nominal();
        } else {
            valid = pg::select_value(
                        {.text = "SELECT $1 >= 0 AND $1 < 'Infinity'", .args = {value}}) == "t";
        }
    });
    if (!valid) {
        pg::raise({.code = ERRCODE_INVALID_PARAMETER_VALUE,
                   .message = fmt("overlap \"{}\" is not valid for a cursor of type {}", overlap,
                                  pg::type_name(cursor_type)),
                   .hint = type == INTERVALOID
                               ? "Give a length of time, such as '5 minutes'."
                               : "Give a number that is not negative, such as '100'."});
    }
}

CursorReader::CursorReader(const Model& model)
    : model_(model), position_(model.definition.cursor_column.value()),
      type_(base_type(model.columns().type(position_))),
      source_(pg::sql_name(model.definition.stored_query.value())),
      column_(pg::quoted(pg::column_name(*model.definition.stored_query, position_))) {
}

bool CursorReader::is_below(const CursorValue& a, const CursorValue& b) const {
    if (!a || !b) {
        return b.has_value();
    }
    return is_below(pg::Arg::parse(type_, a).value, pg::Arg::parse(type_, b).value);
}

bool CursorReader::is_below(Datum a, Datum b) const {
    return pg::call([&] {
        TypeCacheEntry* type = lookup_type_cache(type_, TYPECACHE_CMP_PROC_FINFO);
        return DatumGetInt32(FunctionCall2(&type->cmp_proc_finfo, a, b)) < 0;
    });
}

CursorValue CursorReader::start_for(const CursorValue& floor) const {
    return lowered(model_.definition, floor, type_);
}

CursorValue CursorReader::no_later_than(const CursorValue& value, Instant time) const {
    const std::optional<core::TimeType> type = pg::time_type_of(type_);
    if (!type) {
        return value;
    }
    const CursorValue reading =
        pg::value_text(pg::time_datum(earliest_reading(time, *type, model_.zone()), *type), type_);
    return is_below(reading, value) ? reading : value;
}

CursorReader::Origin CursorReader::origin() const {
    const Description& query = description_of(model_.definition);
    const shape::Provenance cursor =
        query.origins().of(shape::outputs_of(query.query(), static_cast<AttrNumber>(position_)));
    Origin origin{{}, !cursor.operations.empty()};
    for (const shape::Origin& each : cursor.columns) {
        if (const SourceColumn column{each.entry->relid, each.column};
            each.entry->rtekind == RTE_RELATION &&
            std::ranges::count(origin.columns, column) == 0) {
            origin.columns.push_back(column);
        }
    }
    return origin;
}

std::optional<SourceColumn> CursorReader::copied_column() const {
    const auto [columns, is_computed] = origin();
    return columns.size() == 1 && !is_computed ? std::optional(columns.front()) : std::nullopt;
}

bool CursorReader::reaches(pg::Spool rows, const CursorValue& value) const {
    const Datum bound = pg::Arg::parse(type_, value).value;
    bool found = false;
    rows([&](TupleTableSlot* row) {
        found = !is_below(row->tts_values[position_ - 1], bound);
        return !found;
    });
    return found;
}

bool CursorReader::ends_below(const CursorValue& value) const {
    pg::Statement select{.parallel = true};
    const std::string below = compare(fmt("pg_catalog.max({})", column_), "<", value, select);
    select.text = fmt("SELECT {} FROM {}", below, source_);
    return pg::select_value(select) == "t";
}

std::optional<Oid> CursorReader::unordered_upstream() const {
    if (model_.definition.overlap) {
        return std::nullopt;
    }
    for (const auto [table, number] : source_columns()) {
        const auto upstream = catalog::find_definition(table);
        if (upstream && (upstream->cursor_column != Columns(table).position(number) ||
                         overlap_type(pg::column_type(table, number)) != overlap_type(type_))) {
            return table;
        }
    }
    return std::nullopt;
}

// The highest value that the floor may take: neither in the future, nor above the floor of an
// upstream cursor model. A missing value means that the floor may not rise at all.
CursorValue CursorReader::ceiling() const {
    if (unordered_upstream()) {
        return std::nullopt;
    }
    CursorValue limit = pg::time_type_of(type_) ? no_later_than("infinity", pg::clock_now())
                                                : convert("Infinity", NUMERICOID, type_);
    for (const catalog::Input& input : model_.inputs) {
        const std::optional<Model> upstream = find_model(input.input, SnapshotMode::latest);
        if (!upstream || !upstream->definition.cursor_column) {
            continue;
        }
        const Oid type = upstream->columns().type(*upstream->definition.cursor_column);
        if (overlap_type(type) == overlap_type(type_)) {
            const CursorValue floor =
                lowered(upstream->definition, upstream->progress.floor, type_);
            limit = is_below(floor, limit) ? floor : limit;
        }
    }
    return limit;
}

std::string CursorReader::compare(const std::string& column, const char* op,
                                  const CursorValue& value, pg::Statement& statement) const {
    if (!value) {
        return "true";
    }
    statement.args.push_back(pg::Arg::parse(type_, value));
    return fmt("{} {} ${}", column, op, statement.args.size());
}

CursorValue CursorReader::highest(const CursorValue& floor) const {
    const CursorValue limit = ceiling();
    if (!is_below(floor, limit)) {
        return std::nullopt;
    }
    // A numeric cursor can be Infinity. A floor there would hide every later row, so leave it out.
    pg::Statement select{.parallel = true};
    const std::string above = compare(column_, ">", floor, select);
    const std::string below = compare(column_, limit == "Infinity" ? "<" : "<=", limit, select);
    select.text =
        fmt("SELECT pg_catalog.max({}) FROM {} WHERE {} AND {}", column_, source_, above, below);
    return pg::select_value(select);
}

CursorValue CursorReader::ahead(const CursorValue& from, std::int64_t rows) const {
    pg::Statement select;
    const std::string above = compare(column_, ">", from, select);
    select.text = fmt("SELECT {} FROM {} WHERE {} ORDER BY 1 OFFSET {} LIMIT 1", column_, source_,
                      above, rows - 1);
    return pg::select_value(select);
}

pg::Statement CursorReader::select(const CursorValue& from, const CursorValue& through) const {
    pg::Statement select{.parallel = true};
    const std::string lower = compare(column_, ">=", from, select);
    const std::string upper = compare(column_, "<=", through, select);
    select.text =
        fmt("SELECT * FROM {} WHERE ({} AND {}) OR {} IS NULL", source_, lower, upper, column_);
    return select;
}

void CursorReader::read(const CursorValue& from, const CursorValue& through, SnapshotMode snapshot,
                        pg::RowSink sink) const {
    const auto refuse_null = [&] {
        pg::raise({.code = ERRCODE_NULL_VALUE_NOT_ALLOWED,
                   .message = fmt("cursor column \"{}\" of model \"{}\" is NULL in a row",
                                  model_.columns().name(position_), model_.name()),
                   .detail = "No refresh could tell whether such a row is new.",
                   .hint = "Give every row a cursor in the query, as in coalesce(updated_at, "
                           "created_at), or filter those rows out."});
    };
    pg::Statement statement = select(from, through);
    statement.snapshot = snapshot;
    pg::stream(statement, [&](TupleTableSlot* row) {
        if (row->tts_isnull[position_ - 1]) {
            refuse_null();
        }
        return sink(row);
    });
}

void CursorReader::read_stored(const CursorValue& from, const CursorValue& through,
                               pg::RowSink sink) const {
    const std::string column = model_.columns().quoted(position_);
    pg::Statement select;
    const std::string lower = compare(column, ">=", from, select);
    const std::string upper = compare(column, "<=", through, select);
    select.text =
        fmt("SELECT *, ctid FROM ONLY {} WHERE {} AND {}", pg::sql_name(model_.id()), lower, upper);
    pg::without_forced_row_security([&] { pg::stream(select, sink); });
}

} // namespace strata
