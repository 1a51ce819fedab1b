#include "define/create.h"

#include "define/alter.h"
#include "define/inputs.h"
#include "define/leftovers.h"
#include "define/outside_changes.h"
#include "define/row_security.h"
#include "model/access.h"
#include "model/option_table.h"
#include "model/options.h"
#include "model/pinned_settings.h"
#include "pg/locks.h"
#include "pg/privileges.h"
#include "pg/relation.h"
#include "publish/history_writer.h"
#include "query/descriptions.h"
#include "query/parse.h"
#include "query/stored_query.h"
#include "storage/parts.h"
#include "storage/write_guard.h"
#include "tracking/triggers.h"

extern "C" {
#include <utils/timestamp.h>
}

namespace strata {
namespace {

// A partition's bounds are rounded to the precision of the column, and must still be boundaries.
void check_precision(const catalog::Definition& definition, TupleDesc columns) {
    if (!definition.time_column || !definition.origin) {
        return;
    }
    const auto* column = TupleDescAttr(columns, *definition.time_column - 1);
    int32 digits = column->atttypmod;
    pg::call([&] { getBaseTypeAndTypmod(column->atttypid, &digits); });
    std::int64_t step = core::kSecond;
    for (int32 n = 0; n < digits; ++n) {
        step /= 10;
    }
    if (digits >= 0 && *definition.origin % step != 0) {
        refuse_value(fmt("origin has a finer fraction of a second than time column \"{}\" can hold",
                         pg::column_name(columns, *definition.time_column)),
                     "Give an origin in whole seconds.");
    }
}

Oid create_table(const pg::NewName& place, const catalog::Definition& definition,
                 TupleDesc columns) {
    std::vector<std::string> parts;
    for (int position = 1; position <= columns->natts; ++position) {
        parts.push_back(pg::quoted(pg::column_name(columns, position)) + " " +
                        pg::column_type_sql(columns, position));
    }
    pg::execute_ddl(fmt("CREATE TABLE {} ({}){}", pg::sql_name(place.schema, place.name),
                        join(parts, ", "), Kind::of(definition).table_clause(definition, columns)));
    const Oid table = pg::find_relation(place.schema, place.name);
    add_write_guard(table, table);
    return table;
}

void explain_timing(const Model& model, Instant asked_start) {
    const catalog::Definition& definition = model.definition;
    if (asked_start != *definition.start) {
        pg::notice({.message = fmt("start is rounded down to {}, where its interval begins",
                                   pg::describe(*definition.start, model.zone()))});
    }
    if (model.hears_every_change()) {
        pg::notice({.message = fmt("model \"{}\" follows every change to its inputs, however late",
                                   model.name())});
        return;
    }
    std::vector<std::string> allowance;
    if (definition.lookback > 0) {
        allowance.push_back(fmt("{} of {}", counted(definition.lookback, "interval"),
                                pg::describe(*definition.grain)));
    }
    if (!definition.delay.is_zero()) {
        allowance.push_back((allowance.empty() ? "" : "a delay of ") +
                            pg::describe(definition.delay));
    }
    pg::notice(
        {.message = fmt("model \"{}\" sees an untracked row if it is written {}", model.name(),
                        allowance.empty()
                            ? "before its interval ends"
                            : fmt("within {} after its interval ends", join(allowance, " and "))),
         .hint = definition.track ? "For later rows, raise lookback."
                                  : "For later rows, raise lookback or use track => true."});
}

// deploy() has made all the changes that a reshape can. What still differs makes another model.
void require_same_roles(const Model& model, const catalog::Definition& wanted) {
    const catalog::Definition& actual = model.definition;
    const char* option = actual.kind != wanted.kind                     ? "kind"
                         : actual.cursor_column != wanted.cursor_column ? "cursor_column"
                         : actual.unique_key != wanted.unique_key       ? "unique_key"
                                                                        : nullptr;
    if (option != nullptr) {
        pg::raise({.code = ERRCODE_INVALID_OBJECT_DEFINITION,
                   .message = fmt("cannot change the {} of model \"{}\"", option, model.name()),
                   .hint = "Create a model under another name, or drop this one first."});
    }
}

// The arguments of alter_model() that give the model this lifetime.
std::string bounds_arguments(const Model& model, Range lifetime) {
    const auto text = [](Instant time) {
        return pg::literal(pg::value_text(TimestampTzGetDatum(time), TIMESTAMPTZOID));
    };
    const core::Period period = *model.period(lifetime);
    std::vector<std::string> arguments;
    if (lifetime.first != model.lifetime().first) {
        arguments.push_back("start => " + text(period.from));
    }
    if (lifetime.end != model.lifetime().end) {
        arguments.push_back("stop => " + text(period.to));
    }
    return join(arguments, ", ");
}

// A script that says start => now() - ... moves the start each time it is run.
void warn_of_sealing(const Model& model, Range earlier_lifetime) {
    const RangeSet sealed = (model.ledger.built & earlier_lifetime) - model.lifetime();
    if (!sealed.empty()) {
        pg::warn(
            {.code = ERRCODE_WARNING,
             .message = fmt("the new {} seals {} of model \"{}\"",
                            sealed.hull().first < model.lifetime().first ? "start" : "stop",
                            counted(sealed.size(), "built interval"), model.name()),
             .detail = "A sealed interval keeps its rows, and follows no change to its inputs.",
             .hint = fmt(
                 "In a script that is run again, give fixed times; retention removes old rows. To undo this, call strata.alter_model({}, {}).",
                 pg::regclass_literal(model.id()), bounds_arguments(model, earlier_lifetime))});
    }
}

void replace_model(Oid relid, const Request& request) {
    pg::require_owner(relid);
    Model model = lock_with_upstream(relid);
    const catalog::Definition& actual = model.definition;

    catalog::Definition wanted = request.definition;
    wanted.model = relid;
    wanted.time_zone = request.time_zone.value_or(actual.time_zone);
    if (wanted.kind == actual.kind) {
        parse_definition(wanted, request.columns);
    }
    require_same_roles(model, wanted);
    wanted.origin = actual.origin; // the default may be spelled out in just one of them

    // An option that the call does not set stays as it is.
    for (const Option& option : all_options()) {
        if (std::ranges::count(request.arguments, &option) == 0) {
            option.copy(actual, wanted);
        }
    }
    const Range lifetime = model.lifetime();
    redefine(model, wanted, {.has_query = true, .asks_to_track = request.asks_to_track()});
    warn_of_sealing(model, lifetime);
}

// Models that were defined while the table was a leftover have taken it for a source.
void become_upstream(const Model& model) {
    tracking::fit_triggers(model.id());
    const std::vector<catalog::Input> readers = catalog::readers_of(model.id());
    for (const catalog::Input& reader : readers) {
        follow_outside_change(reader.model, Effect::rows, fmt("\"{}\"", model.name()));
    }
}

} // namespace

bool Request::asks_to_track() const {
    return definition.track && std::ranges::count(arguments, find_option("track")) != 0;
}

Query* parse_definition(catalog::Definition& definition, const ColumnNames& columns) {
    Query* query = nullptr;
    as_definer(definition, [&] { query = Kind::of(definition).parse(definition, columns); });
    return query;
}

std::string default_zone(const Request& request) {
    catalog::Definition trial = request.definition;
    trial.time_zone = pg::TimeZone::of_session().name();
    if (!traits_of(trial).has_intervals) {
        return trial.time_zone;
    }
    const Description query(pg::rewrite(parse_definition(trial, request.columns)));
    for (const Oid table : query.dependencies().tables) {
        const auto upstream = catalog::find_definition(table);
        if (upstream && traits_of(*upstream).has_intervals) {
            return upstream->time_zone;
        }
    }
    return trial.time_zone;
}

Model create_bare_model(const pg::NewName& place, catalog::Definition definition,
                        const ColumnNames& names) {
    definition.search_path = pg::effective_search_path();
    Query* parsed = parse_definition(definition, names);
    TupleDesc columns = output_columns(parsed);
    check_common_options(definition);
    Kind::of(definition).check_options(definition, columns);
    check_precision(definition, columns);

    const Oid table =
        place.existing != InvalidOid ? place.existing : create_table(place, definition, columns);
    if (definition.model != InvalidOid) {
        give_to_owner_of(table, definition.model);
    }
    definition.model = table;
    pg::lock(table, pg::ModelLock::work);
    if (place.existing != InvalidOid) {
        reclaim_leftover(definition);
    }
    Model model{definition, {.model = table}, {}, {}, time_axis_of(definition)};
    if (place.existing != InvalidOid) {
        fit_columns(model, columns);
    }
    model.definition.stored_query = store_query(table, "query", parsed);

    // Tracking, and the check for depth, find the model by its rows.
    catalog::save_definition(model.definition);
    pin_settings(table);
    model.save();
    return model;
}

Oid create_model(Request request) {
    catalog::Definition& definition = request.definition;
    const pg::NewName place = pg::place_new_relation(request.name);
    const bool is_reclaimed = request.or_replace && is_leftover_model(place.existing);
    if (is_reclaimed) {
        pg::require_owner(place.existing);
        definition.model = place.existing;
    } else if (place.existing != InvalidOid) {
        const bool is_model = catalog::is_model(place.existing);
        if (!is_model || !request.or_replace) {
            pg::raise(
                {.code = ERRCODE_DUPLICATE_TABLE,
                 .message =
                     fmt("{} \"{}\" already exists", is_model ? "model" : "relation", place.name),
                 .hint = is_model ? "Pass or_replace => true to change it, or to leave it as it is."
                                  : "Drop or rename it, or choose another name."});
        }
        replace_model(place.existing, request);
        return place.existing;
    }

    const Kind& kind = Kind::of(definition);
    const std::optional<Instant> asked_start = definition.start;
    definition.time_zone = request.time_zone ? *request.time_zone : default_zone(request);
    definition.upkeep = "auto";
    Model model = create_bare_model(place, definition, request.columns);
    as_owner(model.definition, [&] {
        kind.check_query(model, description_of(model.definition), true);
        kind.choose_defaults(model);
        derive_inputs(model, Occasion::definition, {request.asks_to_track()});
        if (!is_reclaimed) {
            kind.create_indexes(model);
        }
        fit_history(model);
    });
    catalog::save_definition(model.definition);
    if (is_reclaimed) {
        become_upstream(model);
    } else {
        close_if_source_has_row_security(model.id());
    }
    if (model.time_axis) {
        explain_timing(model, *asked_start);
    }
    return model.id();
}

} // namespace strata
