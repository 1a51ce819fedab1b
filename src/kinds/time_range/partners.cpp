#include "kinds/time_range/partners.h"

#include "keys/split.h"
#include "model/input_mapping.h"
#include "pg/relation.h"
#include "plan/source_frontier.h"
#include "query/descriptions.h"
#include "shape/edits.h"

extern "C" {
#include <nodes/makefuncs.h>
}

namespace strata {
namespace {

bool is_unique_on(Oid table, const std::set<AttrNumber>& columns) {
    std::vector<std::string> numbers;
    for (const AttrNumber column : columns) {
        numbers.push_back(std::to_string(column));
    }
    return pg::select_value(
               {.text = "SELECT true FROM pg_index WHERE indrelid = $1 AND indisunique "
                        "AND indpred IS NULL AND indkey::int2[] <@ $2",
                .args = {{OIDOID, table},
                         pg::Arg::parse(INT2ARRAYOID, fmt("{{{}}}", join(numbers, ",")))}})
        .has_value();
}

std::string from_item(const Rel& table) {
    return fmt("{}{} t{}", table.entry->inh ? "" : "ONLY ", pg::sql_name(table.entry->relid),
               table.id);
}

// SELECT EXISTS (SELECT FROM table WHERE its conditions) FROM the hops WHERE the other conditions.
// The route's last hop is the timed input, of which only the given times are read.
bool have_most_a_partner(const Rel& table, const Route& route, const catalog::Input& timed,
                         pg::Keys times) {
    std::vector<std::string> items;
    std::map<int, int> positions;
    for (const Hop& hop : route.hops) {
        items.push_back(from_item(*hop.table));
        positions[hop.table->id] = static_cast<int>(items.size());
    }
    pg::Statement statement{.snapshot = SnapshotMode::statement};
    statement.text =
        fmt("SELECT EXISTS (SELECT FROM {}) FROM {} WHERE {}", from_item(table), join(items, ", "),
            time_within(timed, fmt("t{}", route.hops.back().table->id), times, statement));
    Query* query = pg::prepare(statement);
    auto* lookup = castNode(Query, castNode(SubLink, shape::output_at(query, 1))->subselect);
    for (const Hop& hop : route.hops) {
        for (Node* original : hop.conditions) {
            const bool is_on_table = tables_in(original).contains(table.id);
            Node* condition = pg::call([&] { return shape::copy_of(original); });
            for (Var* column : shape::columns_in(condition)) {
                const bool is_own = column->varno == table.id;
                column->varlevelsup = is_on_table && !is_own ? 1 : 0;
                column->varnosyn = column->varno = is_own ? 1 : positions.at(column->varno);
                column->varattnosyn = column->varattno;
            }
            Node*& quals = (is_on_table ? lookup : query)->jointree->quals;
            quals = pg::call([&] { return make_and_qual(quals, condition); });
        }
    }
    std::int64_t majority = 0;
    pg::stream(query, statement, [&](TupleTableSlot* row) {
        majority += DatumGetBool(row->tts_values[0]) ? 1 : -1;
        return true;
    });
    return majority > 0;
}

// For one read of the table: goes by the first timed input that a route leads to.
Partners partners_of(const Model& model, const Description& query, const Rel& table,
                     Range intervals) {
    shape::Budget budget(query.shape());
    for (const catalog::Input& input : model.inputs) {
        const InputMapping mapping(model.time_axis, model.zone(), input);
        for (const Rel* timed : query.shape().scans_of(input.input)) {
            if (!mapping.is_timed() || !timed->is_below(query.shape().root())) {
                continue;
            }
            const Routes routes = find_routes(query, table, {{mapping.column(), timed}}, budget);
            const auto route = std::ranges::find_if(routes.all, [&](const Route& each) {
                return !each.hops.empty() && each.hops.back().table == timed;
            });
            if (route == routes.all.end()) {
                continue;
            }
            const core::Period read = mapping.reach()->reads(intervals);
            if (!have_most_a_partner(table, *route, input,
                                     {mapping.first_key(read.from), mapping.first_key(read.to)})) {
                return Partners::gone;
            }
            return is_unique_on(table.entry->relid, columns_used(table, *route)[table.id])
                       ? Partners::all
                       : Partners::some;
        }
    }
    return Partners::gone;
}

} // namespace

// The owner may not be allowed to read the tables directly, and the equalities may fail on rows
// that the query filters out. Nothing is known then.
Partners partners_in(const Model& model, Oid table, Range intervals) {
    std::optional<Partners> fewest;
    const std::optional<pg::Report> error = pg::attempt([&] {
        const Description& query = description_of(model.definition).inlined();
        for (const Rel* scan : query.shape().scans_of(table)) {
            const Partners partners = scan->is_below(query.shape().root())
                                          ? partners_of(model, query, *scan, intervals)
                                          : Partners::gone;
            fewest = std::min(fewest.value_or(partners), partners);
        }
    });
    return error ? Partners::gone : fewest.value_or(Partners::gone);
}

} // namespace strata
