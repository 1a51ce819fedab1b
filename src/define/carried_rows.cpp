#include "define/carried_rows.h"

#include "core/layout.h"
#include "kinds/kind.h"
#include "model/input_mapping.h"
#include "pg/nodes.h"
#include "pg/relation.h"
#include "pg/storage.h"
#include "plan/source_frontier.h"
#include "storage/partitions.h"

extern "C" {
#include <nodes/makefuncs.h>
#include <nodes/nodeFuncs.h>
#include <parser/parse_coerce.h>
#include <parser/parse_collate.h>
}

namespace strata {
namespace {

// Guarded.
void assign_to_columns(Query* query, TupleDesc columns) {
    ParseState* state = make_parsestate(nullptr);
    for (int i = 0; i < columns->natts; ++i) {
        const auto* column = TupleDescAttr(columns, i);
        auto* target = list_nth_node(TargetEntry, query->targetList, i);
        Node* value = pg::as_node(target->expr);
        Node* cast =
            coerce_to_target_type(state, value, exprType(value), column->atttypid,
                                  column->atttypmod, COERCION_ASSIGNMENT, COERCE_IMPLICIT_CAST, -1);
        if (cast == nullptr) {
            ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
                    errmsg("column \"%s\" has no assignment cast from %s to %s",
                           NameStr(column->attname), format_type_be(exprType(value)),
                           format_type_be(column->atttypid)));
        }
        assign_expr_collations(state, cast);
        target->expr = reinterpret_cast<Expr*>(cast);
    }
}

// Whether a type has room for more under the second modifier, and for nothing less.
bool holds_more(Oid type, int32 from, int32 to) {
    if (type != NUMERICOID) {
        return to > from && (type == VARCHAROID || type == VARBITOID || type == TIMESTAMPOID ||
                             type == TIMESTAMPTZOID || type == TIMEOID);
    }
    // As make_numeric_typmod() packs them: the precision, and a signed scale of 11 bits.
    const auto scale = [](int32 modifier) {
        return (((modifier - VARHDRSZ) & 0x7ff) ^ 1024) - 1024;
    };
    const auto digits = [&](int32 modifier) {
        return ((modifier - VARHDRSZ) >> 16) - scale(modifier);
    };
    return scale(to) >= scale(from) && digits(to) >= digits(from);
}

// Guarded. An implicit cast may well round or cut: bigint has one to real, and text one to name.
bool is_widening(Oid from, int32 from_modifier, Oid to, int32 to_modifier) {
    static constexpr std::pair<Oid, Oid> kWider[] = {
        {INT2OID, INT4OID},      {INT2OID, INT8OID},        {INT2OID, NUMERICOID},
        {INT4OID, INT8OID},      {INT4OID, NUMERICOID},     {INT8OID, NUMERICOID},
        {VARCHAROID, TEXTOID},   {TEXTOID, VARCHAROID},     {BPCHAROID, TEXTOID},
        {NAMEOID, TEXTOID},      {BPCHAROID, VARCHAROID},   {CIDROID, INETOID},
        {DATEOID, TIMESTAMPOID}, {DATEOID, TIMESTAMPTZOID}, {TIMESTAMPOID, TIMESTAMPTZOID}};
    from = getBaseTypeAndTypmod(from, &from_modifier);
    to = getBaseTypeAndTypmod(to, &to_modifier);
    if (type_is_array(from) && type_is_array(to)) {
        return is_widening(get_element_type(from), from_modifier, get_element_type(to),
                           to_modifier);
    }
    if (from == to) {
        return to_modifier == -1 || to_modifier == from_modifier ||
               (from_modifier != -1 && holds_more(to, from_modifier, to_modifier));
    }
    return to_modifier == -1 && std::ranges::count(kWider, std::pair(from, to)) != 0;
}

void load_partitions(const Model& model, pg::Spool rows) {
    const core::Grid& grid = model.time_axis->grid;
    core::RowCounts counts;
    rows([&](TupleTableSlot* row) {
        counts[grid.floor(time_of_row(model, row))] += 1;
        return true;
    });
    core::LayoutRules rules{model.definition.partition_width, model.definition.retention};
    rules.extent = counts.rbegin()->first - counts.begin()->first + 1;
    const std::vector<Range> ranges = core::plan_partitions(grid, counts, {}, rules);

    std::map<IntervalNo, pg::Spool> by_end;
    for (const Range range : ranges) {
        by_end.emplace(range.end,
                       pg::Spool(rows.columns(), work_mem / static_cast<int>(ranges.size())));
    }
    rows([&](TupleTableSlot* row) {
        by_end.upper_bound(grid.floor(time_of_row(model, row)))->second.put(row);
        return true;
    });
    for (const Range range : ranges) {
        const Leaf leaf = create_partition(model, range);
        pg::load(leaf.table, leaf.table, pg::Visibility::frozen, by_end.at(range.end));
        by_end.at(range.end).release();
        attach_partition(model, leaf);
    }
}

} // namespace

Instant time_of_row(const Model& model, TupleTableSlot* row) {
    const TimeAxis& time_axis = *model.time_axis;
    const int column = time_axis.column - 1;
    return row->tts_isnull[column]
               ? core::kDistantFuture
               : core::instant_of(pg::time_key(row->tts_values[column], time_axis.type),
                                  time_axis.type, time_axis.grid.zone());
}

bool keeps_values(const FormData_pg_attribute& from, const FormData_pg_attribute& to) {
    return pg::call(
        [&] { return is_widening(from.atttypid, from.atttypmod, to.atttypid, to.atttypmod); });
}

void read_by_name(Oid table, const std::string& condition, pg::Statement how, pg::Spool rows) {
    TupleDesc held = pg::columns_of(table);
    TupleDesc wanted = rows.columns();
    std::vector<std::string> values;
    for (int position = 1; position <= wanted->natts; ++position) {
        const std::string name = pg::column_name(wanted, position);
        values.push_back(pg::position_named(held, name) != 0
                             ? pg::quoted(name)
                             : "NULL::" + pg::column_type_sql(wanted, position));
    }
    how.text = fmt("SELECT {} FROM {} WHERE {}", join(values, ", "), own_rows_of(table), condition);
    pg::without_forced_row_security([&] {
        Query* query = pg::prepare(how);
        pg::call([&] { assign_to_columns(query, wanted); });
        rows.fill([&](pg::RowSink sink) { pg::stream(query, how, sink); });
    });
}

void load_carried(const Model& model, pg::Spool rows) {
    if (!model.time_axis) {
        pg::load(model.id(), model.id(), pg::Visibility::frozen, rows);
    } else if (rows.rows() > 0) {
        load_partitions(model, rows);
    }
}

void freeze_built(const Model& model, const RangeSet& loaded) {
    for (const Leaf& leaf : leaves_of(model)) {
        if (!(RangeSet(leaf.intervals) - loaded).empty()) {
            pg::exchange_storage(
                pg::build_staging_table(leaf.table, pg::Visibility::frozen, [&](pg::RowSink sink) {
                    read_stored(model, leaf, leaf.intervals, SnapshotMode::latest, sink);
                }));
        }
    }
}

SourceStart find_source_start(const Model& model, Range probed) {
    std::optional<SourceStart> start;
    for (const catalog::Input& input : model.inputs) {
        const InputMapping mapping(model.time_axis, model.zone(), input);
        if (const auto key = mapping.is_timed()
                                 ? oldest_key(input.input, mapping.column(), input.unit)
                                 : std::nullopt) {
            const Instant oldest = mapping.instant(*key);
            const SourceStart others = start.value_or(SourceStart{});
            start = {std::max(others.oldest_row, oldest),
                     std::max(others.first_whole, mapping.reach()->first_covered(oldest)),
                     std::min(others.oldest_of_all, oldest)};
        }
    }
    if (start) {
        return *start;
    }
    Instant oldest = core::kDistantFuture;
    if (!probed.empty()) {
        pg::with_snapshot(SnapshotMode::latest, [&] {
            Kind::of(model.definition).expected_rows(model, probed, [&](TupleTableSlot* row) {
                oldest = std::min(oldest, time_of_row(model, row));
                return true;
            });
        });
    }
    return {oldest,
            core::is_finite(oldest) ? model.time_axis->grid.floor(oldest) + 1 : core::kAfterAll,
            oldest};
}

} // namespace strata
