#include "define/moving_in.h"

#include "define/lost_query.h"
#include "model/access.h"
#include "pg/compat.h"
#include "pg/locks.h"
#include "pg/relation.h"
#include "plan/graph.h"
#include "read/advice.h"
#include "refresh/refresh.h"

namespace strata {
namespace {

bool has_index_on_key(const Model& model) {
    return std::ranges::any_of(model.definition.key, [&](std::int64_t position) {
        const AttrNumber column = model.columns().attribute(static_cast<int>(position));
        return pg::select_value(
                   {.text =
                        "SELECT true FROM pg_index WHERE indrelid = $1 AND indkey[0] = $2 AND indisvalid AND indpred IS NULL",
                    .args = {{OIDOID, model.id()}, {INT2OID, Int16GetDatum(column)}}})
            .has_value();
    });
}

std::string describe_cost(const Model& model, const Advice& advice) {
    const char* cost = advice.extent <= core::Extent::keys ? "the rows that it reaches"
                       : advice.extent == core::Extent::whole && model.time_axis ? "its intervals"
                                                                                 : "everything";
    const bool is_explained = advice.extent > core::Extent::keys && !advice.obstacle.empty();
    return fmt("A change to \"{}\" recomputes {}{}.", pg::name_of(advice.relation), cost,
               is_explained ? ": " + advice.obstacle.what : "");
}

bool holds_writers_off(const Model& model) {
    return std::ranges::any_of(model.inputs, [](const catalog::Input& input) {
        return input.tracked && !catalog::is_model(input.input) && pg::call([&] {
                   LOCKTAG tag;
                   SET_LOCKTAG_RELATION(tag, MyDatabaseId, input.input);
                   return pg::compat::holds_lock(&tag, ShareRowExclusiveLock);
               });
    });
}

void explain_costs(const Model& model) {
    std::vector<std::string> lines;
    std::set<Oid> described{model.id()};
    std::string of_time = "It follows the clock too, and is owed whenever time could change a row.";
    bool has_remedy = false;
    for (const Advice& advice : advise(model.id())) {
        if (described.insert(advice.relation).second) {
            lines.push_back(describe_cost(model, advice));
        }
        if (advice.relation == model.id() && advice.extent == core::Extent::everything) {
            of_time =
                fmt("The passing of time can recompute everything: {}.", advice.obstacle.what);
        }
        has_remedy = has_remedy || !advice.obstacle.remedy.empty();
    }
    if (core::is_finite(model.ledger.clock_due)) {
        lines.push_back(of_time);
    }
    if (holds_writers_off(model)) {
        lines.emplace_back("Writers of its sources wait until this transaction ends.");
    }
    pg::notice({.message = fmt("model \"{}\" {}", model.name(),
                               model.ledger.built.empty() && !model.time_axis
                                   ? "is empty, and waits for its inputs"
                               : model.definition.lag ? "follows its inputs within " +
                                                            pg::describe(*model.definition.lag)
                                                      : "follows its inputs at each refresh"),
                .detail = join(lines, "\n"),
                .hint = has_remedy ? fmt("strata.advise({}) says how to make a change cost less.",
                                         pg::regclass_literal(model.id()))
                                   : ""});
}

} // namespace

void define_and_fill(const char* procedure, Commits commits, pg::FunctionRef<Oid()> define,
                     pg::Body fill) {
    pg::require_writable(procedure);
    pg::require_read_committed(procedure);
    if (commits == Commits::no) {
        define();
        fill();
        return;
    }
    pg::with_transaction_control([&] {
        Oid model = InvalidOid;
        pg::with_snapshot(SnapshotMode::latest, [&] { model = define(); });
        const auto commit_and_fill = [&] {
            pg::commit();
            fill();
        };

        // So that neither a tick nor the worker takes the first build away from the caller.
        if (!pg::try_holding(model, pg::ModelLock::run, commit_and_fill)) {
            commit_and_fill();
        }
    });
}

void refresh_now(Oid model, const RangeSet& wanted) {
    pg::with_snapshot(SnapshotMode::latest, [&] {
        const bool upstream =
            std::ranges::all_of(with_upstream(model, SnapshotMode::latest), may_refresh);
        refresh(
            model, pg::transaction_start(), upstream,
            [](Oid relid) { return catch_up_with_ddl(relid); }, [](const Work&) {}, wanted);
    });
}

// The model works without it, so a key that no btree can hold is no reason to fail.
void index_key(const Model& model) {
    if (model.time_axis || model.definition.key.empty() || has_index_on_key(model)) {
        return;
    }
    std::vector<std::string> columns;
    for (const std::int64_t position : model.definition.key) {
        columns.push_back(model.columns().quoted(static_cast<int>(position)));
    }
    const std::string command =
        fmt("CREATE INDEX ON {} ({})", pg::sql_name(model.id()), join(columns, ", "));
    if (const std::optional<pg::Report> error = pg::attempt([&] { pg::execute_ddl(command); })) {
        pg::warn(
            {.code = ERRCODE_WARNING,
             .message =
                 fmt("could not index the key of model \"{}\": {}", model.name(), error->message),
             .hint =
                 "A refresh reads all its stored rows. An index on a part of the key would spare that."});
    }
}

void index_key_quietly(Oid model) {
    pg::with_settings({{"client_min_messages", "error"}},
                      [&] { index_key(load_model(model, SnapshotMode::latest)); });
}

Oid find_key_index(const Model& model) {
    std::vector<std::string> columns;
    for (const std::int64_t position : model.definition.key) {
        columns.push_back(std::to_string(model.columns().attribute(static_cast<int>(position))));
    }
    const std::string key = join(columns, " ");
    const std::optional<std::string> index = pg::select_value(
        {.text =
             "SELECT indexrelid FROM pg_index WHERE indrelid = $1 AND indkey::text = $2 "
             "AND NOT indisunique AND NOT indisexclusion AND indpred IS NULL ORDER BY 1 LIMIT 1",
         .args = {{OIDOID, model.id()},
                  {TEXTOID, pg::call([&] { return CStringGetTextDatum(key.c_str()); })}}});
    return index && !model.time_axis ? atooid(index->c_str()) : InvalidOid;
}

void finish_moving_in(Oid model) {
    pg::with_snapshot(SnapshotMode::latest,
                      [&] { index_key(load_model(model, SnapshotMode::latest)); });
    pg::with_snapshot(SnapshotMode::latest,
                      [&] { explain_costs(load_model(model, SnapshotMode::latest)); });
}

} // namespace strata
