#include "define/alter.h"

#include "catalog/fingerprints.h"
#include "catalog/lags.h"
#include "define/inputs.h"
#include "define/outside_changes.h"
#include "keys/exactness.h"
#include "keys/writers.h"
#include "kinds/kind.h"
#include "model/access.h"
#include "model/distribution.h"
#include "model/lost_inputs.h"
#include "model/options.h"
#include "model/pinned_settings.h"
#include "pg/dependencies.h"
#include "pg/locks.h"
#include "pg/relation.h"
#include "pg/storage.h"
#include "plan/input_notices.h"
#include "publish/history_writer.h"
#include "query/descriptions.h"
#include "query/parse.h"
#include "query/stored_query.h"
#include "read/live_view.h"
#include "storage/layer_tables.h"
#include "tracking/readers.h"

extern "C" {
#include <commands/view.h>
}

namespace strata {
namespace {

bool may_be_null(const Model& model, int position) {
    const catalog::Definition& definition = model.definition;
    return definition.time_column != position && definition.cursor_column != position &&
           std::ranges::count(definition.unique_key, position) == 0;
}

// The stored rows must stay what they are, since some of them may be beyond rebuilding.
std::optional<pg::Report> find_misfit(const Model& model, TupleDesc given, bool is_as_typed) {
    TupleDesc held = model.columns().row();
    const std::optional<Oid> old_query = model.definition.stored_query;
    for (int position = 1; position <= held->natts; ++position) {
        const std::string name = pg::column_name(held, position);
        const auto is_named = [&](const std::string& given_name) {
            // A column that was renamed on the table may keep its old name in the query.
            return given_name == name ||
                   (old_query ? given_name == pg::column_name(*old_query, position)
                              : is_as_typed && pg::position_named(given, name) == 0 &&
                                    pg::position_named(held, given_name) == 0);
        };
        if (position > given->natts || !is_named(pg::column_name(given, position))) {
            return pg::Report{
                .code = ERRCODE_INVALID_TABLE_DEFINITION,
                .message = fmt("the new query drops or moves column \"{}\" of model \"{}\"", name,
                               model.name()),
                .hint =
                    fmt("Keep it as column {}{}, and put new columns last. To "
                        "rename it use ALTER TABLE; for another shape, strata.reshape({}, query).",
                        position,
                        may_be_null(model, position)
                            ? fmt(", if need be as NULL::{} AS {}",
                                  pg::column_type_sql(held, position), pg::quoted(name))
                            : "",
                        pg::regclass_literal(model.id()))};
        }
        if (pg::column_type_sql(given, position) != pg::column_type_sql(held, position)) {
            return pg::Report{
                .code = ERRCODE_DATATYPE_MISMATCH,
                .message = fmt(
                    "the new query changes the type of column \"{}\" of model \"{}\" from {} to {}",
                    name, model.name(), pg::column_type_sql(held, position),
                    pg::column_type_sql(given, position)),
                .hint = fmt("Cast it to {}, or change the type with strata.reshape({}, query).",
                            pg::column_type_sql(held, position), pg::regclass_literal(model.id()))};
        }
    }
    return std::nullopt;
}

void require_same_columns(const Model& model, TupleDesc given, bool is_as_typed = false) {
    if (const std::optional<pg::Report> misfit = find_misfit(model, given, is_as_typed)) {
        pg::raise(*misfit);
    }
}

// To a model that reads whole rows of this one, as to_jsonb(t) does, a new column changes them all.
void tell_readers_of_whole_rows(const Model& model) {
    for (const catalog::Input& input : catalog::readers_of(model.id())) {
        if (!is_in_step(input.model)) {
            follow_outside_change(input.model, Effect::table, fmt("\"{}\"", model.name()));
        }
    }
}

void add_columns(const Model& model, TupleDesc given) {
    std::vector<std::string> additions;
    for (int position = model.columns().count() + 1; position <= given->natts; ++position) {
        additions.push_back(fmt("ADD COLUMN {} {}", pg::quoted(pg::column_name(given, position)),
                                pg::column_type_sql(given, position)));
    }
    if (additions.empty()) {
        return;
    }
    // In the order in which a reader takes them: the view, the table, and only then its parts.
    for (const auto& live : catalog::live_views_of(model.id())) {
        pg::lock_relation(live.view, AccessExclusiveLock);
    }
    pg::execute_ddl(fmt("ALTER TABLE {} {}", pg::sql_name(model.id()), join(additions, ", ")));
    widen_live_views(model);
    tell_readers_of_whole_rows(model);
}

void rename_columns(Oid view, TupleDesc columns) {
    TupleDesc held = pg::columns_of(view);
    const auto rename = [&](const std::string& from, const std::string& to) {
        pg::execute_ddl(fmt("ALTER VIEW {} RENAME {} TO {}", pg::sql_name(view), pg::quoted(from),
                            pg::quoted(to)));
    };
    // In two steps, since columns may have traded names.
    std::vector<int> renamed;
    for (int position = 1; position <= held->natts; ++position) {
        if (pg::column_name(held, position) != pg::column_name(columns, position)) {
            rename(pg::column_name(held, position), fmt("strata column {}", position));
            renamed.push_back(position);
        }
    }
    for (const int position : renamed) {
        rename(fmt("strata column {}", position), pg::column_name(columns, position));
    }
}

// The view stays the same relation, because a live view's reader, or a dump, may know it from a
// snapshot that is older than this change.
void overwrite_view(Oid view, Query* parsed) {
    TupleDesc columns = output_columns(parsed);
    rename_columns(view, columns);
    std::vector<std::string> blanks;
    for (int position = 1; position <= columns->natts; ++position) {
        blanks.push_back(fmt("NULL::{} AS {}", pg::column_type_sql(columns, position),
                             pg::quoted(pg::column_name(columns, position))));
    }
    pg::execute_ddl(fmt("CREATE OR REPLACE VIEW {} WITH (security_invoker = true) AS SELECT {}",
                        pg::sql_name(view), join(blanks, ", ")));
    pg::call([&] {
        StoreViewQuery(view, static_cast<Query*>(copyObjectImpl(parsed)), true);
        CommandCounterIncrement();
    });
}

// After a rename, strata.models shows another text than the one that was typed.
bool is_own_text(const catalog::Definition& definition, const std::string& text) {
    const std::optional<catalog::Fingerprints> row = catalog::find_fingerprints(definition.model);
    return text == definition.query || (row && row->renamed_query == text);
}

// Those of the model's settings that say how to read a literal, and not where to find or put a
// table.
pg::Settings settings_for_literals(const catalog::Definition& definition) {
    pg::Settings settings = settings_for_query(definition);
    std::erase_if(settings, [](const auto& setting) {
        const std::string_view name = setting.first;
        return name == "search_path" || name.starts_with("default_table");
    });
    return settings;
}

void warn_of_other_path(const Model& model) {
    pg::warn({.code = ERRCODE_WARNING,
              .message = fmt("the text of model \"{}\" now means another query", model.name()),
              .detail = fmt("It was defined under another search_path: {}.",
                            model.definition.search_path),
              .hint = "If that is not meant, set that search_path and define it again."});
}

// Returns whether the query is a different one. Two texts are the same query if PostgreSQL prints
// them alike once it has bound their names.
bool replace_query(Model& model, const std::string& text) {
    catalog::Definition& definition = model.definition;
    catalog::Definition trial = definition;
    trial.query = text;
    Query* parsed = nullptr;
    std::string search_path;
    const bool keeps_settings = is_own_text(definition, text);
    pg::with_settings(
        definition.stored_query && keeps_settings ? settings_for_literals(definition)
                                                  : settings_for_text(definition, text),
        [&] {
            as_definer(definition, [&] { parsed = Kind::of(definition).parse(trial, {}); });
            search_path = pg::effective_search_path();
        });
    TupleDesc columns = output_columns(parsed);
    const bool is_as_typed = text == definition.query;
    require_same_columns(model, columns, is_as_typed);

    definition.query = text;
    if (const std::optional<Oid> old_view = definition.stored_query) {
        // The names of its columns make no other query: rows are stored by position.
        if (pg::columns_of(*old_view)->natts == columns->natts) {
            rename_columns(*old_view, columns);
        }
        const Oid candidate = store_query(model.id(), "query", parsed);
        const bool is_same = stored_text(candidate) == stored_text(*old_view);
        pg::drop_relation(candidate);
        if (is_same) {
            return false;
        }
        if (is_as_typed && search_path != definition.search_path) {
            warn_of_other_path(model);
        }
    }
    add_columns(model, columns);
    if (definition.stored_query) {
        overwrite_view(*definition.stored_query, parsed);
    } else {
        definition.stored_query = store_query(model.id(), "query", parsed);
    }
    definition.search_path = search_path;
    definition.query_version += 1;
    model.ledger.needs_reshape = false;
    if (!keeps_settings) {
        pin_settings(model.id());
    }
    return true;
}

// Whether a name under which the model found an input now belongs to another table.
bool has_replaced_input(const Model& model, const std::vector<catalog::InputName>& earlier) {
    return std::ranges::any_of(
        catalog::input_names_of(model.id()), [&](const catalog::InputName& now) {
            const auto was = std::ranges::find(earlier, now.name, &catalog::InputName::name);
            return was != earlier.end() && was->input != now.input;
        });
}

// Whether a lost query has come back as it was, over the very same tables. Those were tracked all
// along, so a view that is dropped and made again alike costs no rebuild.
bool has_come_back(const Model& model, const std::optional<catalog::Fingerprints>& lost,
                   const std::vector<catalog::InputName>& earlier) {
    if (!lost || lost->lost_relations.empty() || has_replaced_input(model, earlier) ||
        !std::ranges::is_permutation(earlier, catalog::input_names_of(model.id()), {},
                                     &catalog::InputName::input, &catalog::InputName::input)) {
        return false;
    }
    const Fingerprint then = Fingerprint::of(lost->before_renames);
    const Fingerprint now = Fingerprint::of(catalog::find_fingerprints(model.id())->seen);
    return then.is_loadable() && then.facts == now.facts && then.printed == now.printed;
}

// Tracking cannot tell how a new table differs from the one that it replaces.
void warn_of_old_rows(const Model& model) {
    if (!model.ledger.built.empty()) {
        pg::warn(
            {.code = ERRCODE_WARNING,
             .message = fmt(
                 "model \"{}\" keeps the rows that it built from a source that has been replaced",
                 model.name()),
             .detail = "With forward_only, nothing is rebuilt, however the new source differs.",
             .hint = restate_hint(model)});
    }
}

// Another model may select from the view that holds this one's query.
void tell_readers_of_query(const Model& model) {
    const Oid view = *model.definition.stored_query;
    const pg::Objects reached = pg::computed_from({{RelationRelationId, view}});
    for (const catalog::Definition& other : catalog::all_definitions()) {
        if (other.stored_query && other.stored_query != view &&
            reached.contains({RelationRelationId, *other.stored_query})) {
            follow_outside_change(other.model, Effect::rows,
                                  fmt("the query of \"{}\"", model.name()));
        }
    }
}

void owe_new_query(Model& model, bool forward_only) {
    if (model.ledger.built.empty()) {
        // A cursor model's first load, if it is under way, begins again.
        model.progress.floor = model.progress.next_floor = model.progress.resume_at = std::nullopt;
    } else if (!forward_only && !model.traits().accumulates) {
        // A sealed interval owes the new query too, in case it is reopened.
        model.ledger.restate(model.ledger.built, false);
    }
}

} // namespace

void redefine(Model& model, catalog::Definition wanted, Redefinition how) {
    const catalog::Definition before = model.definition;
    const Kind& kind = Kind::of(before);
    const std::optional<Instant> asked_start = wanted.start;
    check_common_options(wanted);
    kind.check_options(wanted, model.columns().row());
    if (wanted.start != asked_start && wanted.start != before.start) {
        pg::notice({.message = fmt("start is rounded down to {}, where its interval begins",
                                   pg::describe(*wanted.start, model.zone()))});
    }

    const std::string query = std::exchange(wanted.query, before.query);
    wanted.stored_query = before.stored_query;
    wanted.query_version = before.query_version;
    wanted.self_contained = before.self_contained;
    wanted.search_path = before.search_path;
    wanted.history_table = before.history_table;
    wanted.key = before.key;
    model.definition = wanted;
    model.time_axis = time_axis_of(wanted);
    const bool is_new_query = how.has_query && replace_query(model, query);
    const bool regains_inputs =
        (how.has_query && has_lost_inputs(model.definition, model.inputs)) ||
        (how.asks_to_track && std::ranges::any_of(model.inputs, [&](const catalog::Input& input) {
             return awaits_tracking(model, input);
         }));
    if (model.definition == before && !regains_inputs) {
        return;
    }

    const std::vector<catalog::InputName> earlier_names = catalog::input_names_of(model.id());
    const std::optional<catalog::Fingerprints> lost =
        before.stored_query ? std::nullopt : catalog::find_fingerprints(model.id());
    catalog::save_definition(model.definition);
    as_owner(model.definition, [&] {
        // No other option asks anything of the query, so a model can be paused whatever ails it.
        const bool needs_inputs = is_new_query || regains_inputs || wanted.track != before.track ||
                                  wanted.start < before.start;
        if (model.definition.stored_query && !model.ledger.needs_reshape &&
            (needs_inputs || wanted.overlap != before.overlap)) {
            kind.check_query(model, description_of(model.definition), is_new_query);
            if (before.overlap) {
                kind.choose_defaults(model); // it may have been reset
            }
            if (needs_inputs) {
                derive_inputs(model, Occasion::definition, {how.asks_to_track, how.forward_only});
            }
        }
        refuse_local_features(model);
        if (wanted.upkeep != before.upkeep) {
            drop_layers(model.id());
            tell_writers(model);
        }
        fit_history(model);
    });
    if (is_new_query && has_come_back(model, lost, earlier_names)) {
        const auto versions = model.ledger.query_versions;
        for (const auto& [intervals, version] : versions.entries()) {
            if (version == before.query_version) {
                model.ledger.query_versions.set(intervals, model.definition.query_version);
            }
        }
    } else if (is_new_query) {
        owe_new_query(model, how.forward_only);
        if (how.forward_only &&
            (!before.stored_query || has_replaced_input(model, earlier_names))) {
            warn_of_old_rows(model);
        }
    }
    if (model.traits().accumulates && (is_new_query || wanted.overlap != before.overlap)) {
        // The next read may find rows that no change to an input announces. A wider overlap may
        // also reach rows that an earlier query made, which are to be replaced and not doubled.
        model.ledger.note_change(kWhole);
        if (model.definition.query_version > 1) {
            model.ledger.query_versions.erase(kWhole);
        }
    }
    model.ledger.has_open_start &= wanted.start == before.start;
    if (wanted.start < before.start) {
        // This asks for time that retention may have cut. If that is still set, it cuts again.
        model.progress.since = core::kDistantPast;
    }
    if (wanted.paused != before.paused) {
        tracking::invalidate_readers(model.definition);
    }
    if (before.paused && !wanted.paused) {
        catalog::call_worker();
    }
    model.ledger.settle(wanted.lookback);
    model.progress.retry_at = std::nullopt;
    catalog::save_definition(model.definition);
    model.save();
    if (is_new_query) {
        tell_readers_of_query(model);
    }
    if (wanted.retention && !before.retention) {
        explain_expiry(model.id());
    }
}

pg::Settings settings_for_text(const catalog::Definition& definition, const std::string& text) {
    if (!is_own_text(definition, text)) {
        return {};
    }
    pg::Settings settings = settings_for_literals(definition);
    settings.emplace_back("search_path",
                          definition.search_path + ", " + pg::effective_search_path());
    return settings;
}

bool has_room_for(const Model& model, const std::string& text, TupleDesc given) {
    return !find_misfit(model, given, text == model.definition.query);
}

void fit_columns(const Model& model, TupleDesc given) {
    require_same_columns(model, given);
    add_columns(model, given);
}

void alter_model(Oid relid, Redefinition how, pg::FunctionRef<void(catalog::Definition&)> edit) {
    require_own_model(relid, "alter_model");
    if (how.forward_only) {
        // It is also for a change that no event has announced, such as a new value of a setting.
        pg::with_settings({{"client_min_messages", "warning"}},
                          [&] { follow_dependencies(relid); });
    }
    Model model = lock_with_upstream(relid);
    const bool was_outdated = how.forward_only && catalog::take_outdating(relid);
    if (how.forward_only && !how.has_query && !how.asks_to_track && !was_outdated) {
        refuse_value(
            "forward_only has nothing to apply to",
            "It is for a new query, the start of tracking, or a change to something that the query uses.");
    }
    catalog::Definition wanted = model.definition;
    edit(wanted);
    redefine(model, wanted, how);
}

void set_upkeep(Oid relid, const std::string& upkeep) {
    require_own_model(relid, "set_upkeep");
    Model model = lock_with_upstream(relid);
    catalog::Definition wanted = model.definition;
    wanted.upkeep = upkeep;
    redefine(model, wanted, {});
    if (upkeep_of(model.definition) != core::parse_upkeep(model.definition.upkeep)) {
        pg::notice({.message = fmt("model \"{}\" is still kept whole", model.name()),
                    .detail = model.traits().accumulates
                                  ? "A cursor model has no other upkeep."
                                  : "That is implied by publish => 'swap'."});
    }
}

} // namespace strata
