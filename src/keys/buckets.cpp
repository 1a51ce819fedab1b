#include "keys/buckets.h"

#include "bounds/builtin.h"
#include "pg/relation.h"
#include "pg/sql.h"
#include "pg/time.h"
#include "shape/edits.h"

extern "C" {
#include <nodes/makefuncs.h>
#include <nodes/nodeFuncs.h>
#include <rewrite/rewriteManip.h>
#include <utils/fmgroids.h>
}

namespace strata {
namespace {

std::optional<core::TimeType> time_type(Node* expression) {
    return pg::time_type_of(pg::call([&] { return exprType(expression); }));
}

// SELECT time FROM its table. Null if it is of more tables than one.
Query* select_time(const shape::Shape& shape, Node* time) {
    const std::set<int> tables = tables_in(time);
    if (tables.size() != 1) {
        return nullptr;
    }
    Query* query = pg::prepare(
        {.text = "SELECT FROM " + pg::sql_name(shape.rel(*tables.begin()).entry->relid)});
    pg::call([&] {
        Node* output = shape::copy_of(time);
        ChangeVarNodes(output, *tables.begin(), 1, 0);
        shape::add_output(query, output);
    });
    return query;
}

// The time and the text of to_char(time, text) or extract(text FROM time).
struct Spelling {
    Node* time;
    std::string text;
    bool is_format;
};

std::optional<Spelling> spelling_of(Node* value) {
    value = shape::without_relabeling(value);
    if (!IsA(value, FuncExpr)) {
        return std::nullopt;
    }
    const std::vector<Node*> arguments = pg::elements<Node>(castNode(FuncExpr, value)->args);
    bool is_format = false;
    switch (castNode(FuncExpr, value)->funcid) {
    case F_INT4_NUMERIC:
    case F_INT4_FLOAT8:
    case F_INT2_NUMERIC:
    case F_INT8_NUMERIC:
        return spelling_of(arguments[0]);
    case F_TO_CHAR_TIMESTAMPTZ_TEXT:
    case F_TO_CHAR_TIMESTAMP_TEXT:
        is_format = true;
        break;
    case F_EXTRACT_TEXT_TIMESTAMPTZ:
    case F_EXTRACT_TEXT_TIMESTAMP:
    case F_EXTRACT_TEXT_DATE:
    case F_DATE_PART_TEXT_TIMESTAMPTZ:
    case F_DATE_PART_TEXT_TIMESTAMP:
    case F_DATE_PART_TEXT_DATE:
        break;
    default:
        return std::nullopt;
    }
    std::optional<std::string> text = shape::constant_text(arguments[is_format ? 1 : 0]);
    if (!text) {
        return std::nullopt;
    }
    // In a format, "Mm" is no month but two letters.
    for (const char* mixed : {"Yy", "yY", "Mm", "mM", "Dd", "dD"}) {
        if (is_format && text->find(mixed) != std::string::npos) {
            return std::nullopt;
        }
    }
    std::ranges::transform(*text, text->begin(), pg_ascii_tolower);
    return Spelling{arguments[is_format ? 0 : 1], *text, is_format};
}

// An instant is spelled by its reading on the wall clock. Where the clock is put back across
// midnight, the instants of one day are not all together, so it is the reading that is placed on
// the grid.
Node* as_reading(Node* time) {
    return time_type(time) != core::TimeType::instant ? time : pg::as_node(pg::call([&] {
        return makeFuncExpr(F_TIMESTAMP_TIMESTAMPTZ, TIMESTAMPOID, lappend(NIL, time), InvalidOid,
                            InvalidOid, COERCE_EXPLICIT_CAST);
    }));
}

// Finds a year, and then as much of month and day as the values give of the same time.
std::optional<Bucket> find_spelled_bucket(const std::vector<Node*>& values) {
    constexpr std::pair<const char*, const char*> kFields[] = {
        {"year", "yyyy"}, {"month", "mm"}, {"day", "dd"}};
    constexpr core::Span kWidths[] = {{.months = 12}, {.months = 1}, {.days = 1}};
    const auto gives = [](const Spelling& spelling, const auto& field) {
        return spelling.is_format
                   ? spelling.text.find_first_not_of("ymd-/._ ") == std::string::npos &&
                         spelling.text.find(field.second) != std::string::npos
                   : spelling.text == field.first;
    };
    std::optional<Bucket> bucket;
    for (std::size_t field = 0; field < std::size(kFields); ++field) {
        bool is_given = false;
        for (std::size_t n = 0; n < values.size() && !is_given; ++n) {
            const std::optional<Spelling> spelling = spelling_of(values[n]);
            is_given = spelling && gives(*spelling, kFields[field]) &&
                       (!bucket || pg::call([&] { return equal(bucket->time, spelling->time); }));
            if (is_given) {
                bucket = bucket.value_or(Bucket{spelling->time, {}, {}});
                bucket->width = kWidths[field];
                if (std::ranges::count(bucket->keys, n) == 0) {
                    bucket->keys.push_back(n);
                    bucket->format += spelling->is_format ? spelling->text : "";
                }
            }
        }
        if (!is_given) {
            break;
        }
    }
    if (bucket) {
        bucket->time = as_reading(bucket->time);
    }
    return bucket;
}

} // namespace

std::optional<Bucket> find_bucket(const shape::Shape& shape, const std::vector<Node*>& values,
                                  const core::Zone& zone) {
    for (std::size_t n = 0; n < values.size(); ++n) {
        const std::optional<core::TimeType> type = time_type(values[n]);
        Query* query = type && !IsA(values[n], Var) ? select_time(shape, values[n]) : nullptr;
        const std::optional<core::Span> width =
            query == nullptr
                ? std::nullopt
                : bounds::coarser_bucket(Description(query),
                                         {core::Grid({.micros = core::kSecond}, zone), 1, *type});
        if (width && !core::check_grain(*width)) {
            return Bucket{values[n], *width, {n}};
        }
    }
    return find_spelled_bucket(values);
}

Node* limits_for(const shape::Shape& shape, Node* time, const bounds::TimeAxis& grid,
                 const core::RangeSet& intervals) {
    Query* bound =
        bounds::bind_ranges(Description(select_time(shape, time)), grid, intervals).query;
    const auto reads_table = [](Node* node) {
        return IsA(node, Query) &&
               shape::entry_at(castNode(Query, node), 1)->rtekind == RTE_RELATION;
    };
    return castNode(Query,
                    pg::find_nodes(pg::as_node(bound), pg::Depth::all_queries, reads_table).at(0))
        ->jointree->quals;
}

Node* or_before_christ(Node* limits, const shape::Shape& shape, Node* time,
                       const bounds::TimeAxis& grid) {
    constexpr core::Instant kYearOne = -730'119 * core::kDay;
    Node* ancient = limits_for(shape, time, grid,
                               core::Range{core::kAllIntervals.first, grid.grid.floor(kYearOne)});
    return limits == nullptr || ancient == nullptr ? nullptr : pg::as_node(pg::call([&] {
        return make_orclause(lappend(lappend(NIL, limits), ancient));
    }));
}

} // namespace strata
