#include "pg/sql.h"

#include "pg/class_rows.h"
#include "pg/compat.h"
#include "pg/deferred_triggers.h"
#include "pg/kept_trees.h"
#include "pg/moment.h"
#include "pg/new_partitions.h"
#include "pg/nodes.h"
#include "pg/relation.h"
#include "pg/remote.h"
#include "pg/spools_as_values.h"
#include "pg/stand_ins.h"
#include "pg/watchdog.h"

extern "C" {
#include <executor/spi.h>
#include <parser/analyze.h>
#include <rewrite/rewriteHandler.h>
#include <tcop/tcopprot.h>
#include <utils/queryenvironment.h>
}

namespace strata::pg {
namespace {

bool running_own_ddl = false;

struct Receiver {
    DestReceiver base;
    const RowSink* sink;
    MemoryContext per_row;
};

bool receive(TupleTableSlot* row, DestReceiver* self) {
    const auto* receiver = reinterpret_cast<Receiver*>(self);
    slot_getallattrs(row);
    MemoryContext outer = MemoryContextSwitchTo(receiver->per_row);
    bool more = false;
    entry([&] { more = (*receiver->sink)(row); });
    MemoryContextSwitchTo(outer);
    MemoryContextReset(receiver->per_row);
    return more;
}

// Guarded. Other extensions' hooks count on a list that is null when it is empty.
ParamListInfo bind_args(const std::vector<Arg>& args) {
    if (args.empty()) {
        return nullptr;
    }
    ParamListInfo params = makeParamList(static_cast<int>(args.size()));
    for (std::size_t i = 0; i < args.size(); ++i) {
        params->params[i] = {args[i].value, args[i].is_null, 0, args[i].type};
        params->params[i].pflags = args[i].is_constant ? PARAM_FLAG_CONST : 0;
    }
    return params;
}

// Guarded.
QueryEnvironment* bind_tables(const Statement& statement) {
    QueryEnvironment* environment = create_queryEnv();
    for (const auto& [name, spool] : statement.tables) {
        auto* table =
            static_cast<EphemeralNamedRelation>(palloc0(sizeof(EphemeralNamedRelationData)));
        table->md.name = pstrdup(name);
        table->md.tupdesc = spool.columns();
        table->md.enrtype = ENR_NAMED_TUPLESTORE;
        table->md.enrtuples = planned_rows(spool);
        table->reldata = spool.store();
        register_ENR(environment, table);
    }
    return environment;
}

// Guarded.
Query* copy_of(const Query* query) {
    return static_cast<Query*>(copyObjectImpl(query));
}

// This is where partitions are locked, and the tables of inlined functions.
PlannedStmt* make_plan(Query* query, const Statement& statement) {
    return kept_plan(query, statement, [&] {
        return call([&] {
            return pg_plan_query(query, statement.text.c_str(),
                                 statement.parallel ? CURSOR_OPT_PARALLEL_OK : 0,
                                 bind_args(statement.args));
        });
    });
}

// Under the active snapshot.
void run_plan(PlannedStmt* plan, const Statement& statement, RowSink sink) {
    Receiver receiver{*None_Receiver, &sink, nullptr};
    receiver.base.receiveSlot = receive;
    QueryDesc* running = call([&] {
        receiver.per_row =
            AllocSetContextCreate(CurrentMemoryContext, "row", ALLOCSET_DEFAULT_SIZES);
        QueryDesc* started =
            CreateQueryDesc(plan, statement.text.c_str(), GetActiveSnapshot(), InvalidSnapshot,
                            &receiver.base, bind_args(statement.args), bind_tables(statement), 0);
        ExecutorStart(started, 0);
        watch_plan(started->planstate);
        return started;
    });
    fire_triggers_at_end(running, statement.routed);
    call([&] {
        compat::run_executor(running);
        ExecutorFinish(running);
        ExecutorEnd(running);
        FreeQueryDesc(running);
        MemoryContextDelete(receiver.per_row);
    });
}

// The snapshot must be newer than the plan's locks, or a partition that was truncated and reloaded
// while the planner waited for it would look empty. But it must not be newer than the plan's list
// of partitions, which no lock keeps from growing. If the list has grown, the query is planned
// again.
void plan_and_run(Query* query, const Statement& statement, RowSink sink) {
    inline_spools_for_citus(query, statement.tables);
    const std::vector<Oid> tables = partitioned_tables(query);
    const bool is_remote = must_send_settings(query);
    SnapshotMode mode = statement.snapshot;
    for (bool has_run = false; !has_run;) {
        std::vector<Oid> known;
        PlannedStmt* plan = nullptr;
        const auto plan_query = [&] {
            known = learn_partitions(tables);
            plan =
                make_plan(tables.empty() ? query : call([&] { return copy_of(query); }), statement);
        };
        with_snapshot(mode, [&] {
            mode == SnapshotMode::latest ? plan_query() : plan_for_snapshot(plan_query);
            if (mode == SnapshotMode::unless_reloaded && !IsolationUsesXactSnapshot() &&
                std::ranges::any_of(to_vector(plan->relationOids), has_new_files)) {
                mode = SnapshotMode::latest;
            }
        });
        with_snapshot(mode, [&] {
            has_run = mode != SnapshotMode::latest ||
                      std::ranges::includes(known, learn_partitions(tables));
            if (has_run && is_remote) {
                with_settings_sent([&] { run_plan(plan, statement, sink); });
            } else if (has_run) {
                run_plan(plan, statement, sink);
            }
        });
    }
}

} // namespace

Query* rewrite(Query* query) {
    return call([&] {
        List* rewritten = QueryRewrite(copy_of(query));
        if (list_length(rewritten) != 1) {
            ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                    errmsg("a rule rewrites a statement of pg_strata"), errhint("Drop the rule."));
        }
        return linitial_node(Query, rewritten);
    });
}

Query* prepare(const Statement& statement) {
    return kept_query(statement, [&] {
        Query* query = nullptr;
        with_settings({{"search_path", "pg_catalog, pg_temp"}}, [&] {
            query = call([&] {
                const int count = static_cast<int>(statement.args.size());
                auto* types = static_cast<Oid*>(palloc(count * sizeof(Oid)));
                std::ranges::transform(statement.args, types, &Arg::type);
                const char* text = statement.text.c_str();
                return parse_analyze_fixedparams(linitial_node(RawStmt, pg_parse_query(text)), text,
                                                 types, count, bind_tables(statement));
            });
        });
        return rewrite(query);
    });
}

void check_privileges(Query* query) {
    for (Node* level : find_nodes(as_node(query), Depth::all_queries,
                                  [](Node* node) { return IsA(node, Query); })) {
        call([&] { compat::check_range_table(castNode(Query, level)); });
    }
}

void lock_what_is_read(Query* query, const Statement& statement) {
    with_scratch([&] {
        with_snapshot(statement.snapshot, [&] {
            learn_partitions(partitioned_tables(query));
            make_plan(call([&] { return copy_of(query); }), statement);
        });
    });
}

void stream(Query* query, const Statement& statement, RowSink sink) {
    if (const StandIns* stand_ins = current_stand_ins()) {
        Statement provided = statement;
        (*stand_ins)(query, provided);
        plan_and_run(query, provided, sink);
    } else {
        plan_and_run(query, statement, sink);
    }
}

void stream(const Statement& statement, RowSink sink) {
    with_scratch([&] { stream(prepare(statement), statement, sink); });
}

void execute(const Statement& statement) {
    stream(statement, [](TupleTableSlot*) { return true; });
    call([] { CommandCounterIncrement(); });
}

std::vector<TextRow> select_rows(const Statement& statement) {
    std::vector<TextRow> rows;
    stream(statement, [&](TupleTableSlot* slot) {
        TupleDesc columns = slot->tts_tupleDescriptor;
        TextRow& row = rows.emplace_back(columns->natts);
        for (int i = 0; i < columns->natts; ++i) {
            if (!slot->tts_isnull[i]) {
                row[i] = value_text(slot->tts_values[i], TupleDescAttr(columns, i)->atttypid);
            }
        }
        return true;
    });
    return rows;
}

std::optional<std::string> select_value(const Statement& statement) {
    const std::vector<TextRow> rows = select_rows(statement);
    return rows.empty() ? std::nullopt : rows.front().at(0);
}

core::Estimate estimate(Query* query, const Statement& statement) {
    const Plan* plan = make_plan(query, statement)->planTree;
    return {plan->total_cost, plan->plan_rows};
}

void execute_ddl(const std::string& text) {
    const Override<bool> own(running_own_ddl, true);
    execute_watched_ddl(text);
}

void execute_watched_ddl(const std::string& text) {
    call([&] {
        SPI_connect();
        if (const int status = SPI_execute(text.c_str(), false, 0); status < 0) {
            elog(ERROR, "SPI_execute failed: %s", SPI_result_code_string(status));
        }
        SPI_finish();
    });
}

bool in_own_ddl() {
    return running_own_ddl;
}

std::vector<std::string> explain(Query* query, const Statement& statement) {
    std::string_view text = call([&] {
        ExplainState* state = NewExplainState();
        ExplainBeginOutput(state);
        ParamListInfo params = bind_args(statement.args);

        // The planner then only estimates with the values, and the plan shows $1 in their place.
        for (std::size_t i = 0; is_confidential() && i < statement.args.size(); ++i) {
            params->params[i].pflags = 0;
        }
        compat::explain_plan(pg_plan_query(query, "", CURSOR_OPT_PARALLEL_OK, params), state,
                             params, bind_tables(statement));
        ExplainEndOutput(state);
        return state->str->data;
    });
    std::vector<std::string> lines;
    while (!text.empty()) {
        const std::size_t end = std::min(text.find('\n'), text.size() - 1);
        lines.emplace_back(text.substr(0, end));
        text.remove_prefix(end + 1);
    }
    return lines;
}

} // namespace strata::pg
