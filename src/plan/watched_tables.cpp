#include "plan/watched_tables.h"

#include "bounds/past.h"
#include "model/access.h"
#include "model/input_mapping.h"
#include "pg/relation.h"
#include "query/descriptions.h"

namespace strata {
namespace {

std::optional<catalog::Definition> find_full_model(Oid relid) {
    const auto definition = catalog::find_definition(relid);
    return definition && traits_of(*definition).mirrors_inputs ? definition : std::nullopt;
}

// Adds what can be found, short of proof, about the inputs that have no time column.
void guess_times(const Description& query, const TimeAxis& axis,
                 std::vector<WatchedTable>& tables) {
    const bool has_facts = std::ranges::any_of(
        tables, [](const WatchedTable& table) { return table.timed.time_column.has_value(); });
    for (const bounds::TimeSource& source : bounds::find_time_sources(query, axis)) {
        for (WatchedTable& table : tables) {
            if (table.input.input != source.relid || table.timed.time_column) {
                continue;
            }
            table.whole_past = source.reads_whole_past ? source.column : AttrNumber{0};
            table.gives_time = source.gives_time;
            if (source.gives_time || !has_facts) {
                table.timed.time_column = pg::column_name(source.relid, source.column);
            }
        }
    }
}

// The inputs of a full model, as its rows of one time read them.
std::vector<WatchedTable> tables_of(const catalog::Definition& full,
                                    const std::optional<std::string>& column, TimeAxis axis) {
    std::vector<WatchedTable> tables;
    for (const catalog::Input& input : catalog::inputs_of(full.model)) {
        tables.push_back({input, {input.model, input.input}});
    }
    const Columns columns(full.model);
    axis.column = static_cast<AttrNumber>(pg::position_named(columns.row(), column.value_or("")));
    const auto type = axis.column != 0 ? pg::time_type_of(columns.type(axis.column)) : std::nullopt;
    const auto analyse = [&] {
        axis.type = *type;
        const Description& query = description_of(full);
        for (const bounds::InputUse& use : bounds::find_inputs(query, &axis)) {
            for (WatchedTable& table : tables) {
                if (table.input.input == use.relid) {
                    take_proof(table.timed, use);
                }
            }
        }
        guess_times(query, axis, tables);
    };
    // If its query cannot be loaded, that is for its own refresh to report.
    if (type && full.stored_query) {
        pg::attempt([&] { as_owner(full, analyse); });
    }
    return tables;
}

WatchedTable* find_table(std::vector<WatchedTable>& tables, Oid relid) {
    const auto found = std::ranges::find_if(
        tables, [&](const WatchedTable& table) { return table.input.input == relid; });
    return found == tables.end() ? nullptr : &*found;
}

// Whether the input is known to be read within margins.
bool is_bounded(const catalog::Input& input) {
    return input.time_column && (input.declared || !find_full_model(input.input));
}

} // namespace

std::vector<WatchedTable> watched_tables(const Model& model) {
    std::vector<WatchedTable> tables;
    bool are_proved = true;
    for (const catalog::Input& input : model.inputs) {
        tables.push_back({input});
        are_proved = are_proved && input.time_column;
    }
    if (!are_proved && model.definition.stored_query && !model.ledger.needs_reshape) {
        guess_times(description_of(model.definition), *model.time_axis, tables);
    }
    for (std::size_t n = 0; n < tables.size(); ++n) {
        const WatchedTable outer = tables[n];
        const auto full = find_full_model(outer.input.input);
        for (WatchedTable table : full ? tables_of(*full, outer.timed.time_column, *model.time_axis)
                                       : std::vector<WatchedTable>{}) {
            tables[n].defers |= table.timed.time_column.has_value();
            table.ways.insert(table.ways.begin(), outer.ways.begin(), outer.ways.end());
            if (is_bounded(table.ways.front()) || !table.gives_time) {
                table.timed.before = {};
                table.whole_past = 0;
            }
            table.timed.before = table.timed.before + outer.timed.before;
            table.timed.after = table.timed.after + outer.timed.after;

            // The dependence on the whole past holds for the model's own input too, and from there
            // for all that gives it its time.
            WatchedTable& own = *find_table(tables, table.ways.front().input);
            const auto time_column = [&](const WatchedTable& of) {
                return InputMapping(model.time_axis, model.zone(), of.timed).column();
            };
            own.whole_past = table.whole_past != 0 ? time_column(own) : own.whole_past;
            table.whole_past = outer.whole_past != 0 ? time_column(table) : table.whole_past;

            if (WatchedTable* known = find_table(tables, table.input.input)) {
                known->ways.push_back(table.ways.front());
                known->ways.push_back(table.input);
            } else {
                tables.push_back(std::move(table));
            }
        }
    }
    return tables;
}

bool reads_whole_past(const Model& model, const catalog::Input& input) {
    bool found = recorded_past(model, input) != nullptr;

    // A model that has not been built yet has no record. If its query cannot be loaded, that is
    // for its own refresh to report.
    if (!found && model.time_axis && !is_bounded(input)) {
        pg::attempt([&] {
            as_owner(model.definition, [&] {
                std::vector<WatchedTable> tables = watched_tables(model);
                const WatchedTable* table = find_table(tables, input.input);
                found = table != nullptr && table->whole_past != 0;
            });
        });
    }
    return found;
}

const core::Holding* recorded_past(const Model& model, const catalog::Input& input) {
    const auto found = std::ranges::find(model.ledger.holdings, input.input, &core::Holding::table);
    return found != model.ledger.holdings.end() && found->oldest_needed && !is_bounded(input)
               ? &*found
               : nullptr;
}

pg::Report lost_past(const Model& model, Oid table) {
    const std::string self = pg::regclass_literal(model.id());
    return {
        .code = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
        .message =
            fmt("model \"{}\" depends on the whole past of \"{}\", which has lost its oldest rows",
                model.name(), pg::name_of(table)),
        .detail =
            "The model keeps what it has built. An interval built now would leave those rows out.",
        .hint = fmt(
            "Bring the rows back and lower any since that was declared. Or keep the model as it is: "
            "strata.alter_model({}, paused => true). Or compute it from the rows that are left: "
            "strata.restate({}, discard => true). strata.previous_rows() needs no old rows.",
            self, self)};
}

} // namespace strata
