#include "query/previous_rows.h"

#include "pg/compat.h"
#include "pg/nodes.h"
#include "pg/sql.h"
#include "shape/description.h"

extern "C" {
#include <nodes/makefuncs.h>
}

namespace strata {
namespace {

constexpr const char* kPreviousRowsUsage =
    "Name it in the FROM clause of a time-range model's query, as in \"FROM strata.previous_rows() AS p(account int, balance numeric)\".";

// The range table entries that are one call of the function, and nothing else.
std::vector<RangeTblEntry*> find_previous_rows(Query* query) {
    std::vector<RangeTblEntry*> entries = shape::nodes_tagged<RangeTblEntry>(
        T_RangeTblEntry, pg::as_node(query), pg::Depth::all_queries);
    std::erase_if(entries, [](const RangeTblEntry* entry) {
        return entry->rtekind != RTE_FUNCTION || list_length(entry->functions) != 1 ||
               entry->funcordinality || !pg::call([&] {
                   return shape::is_previous_rows(
                       linitial_node(RangeTblFunction, entry->functions)->funcexpr);
               });
    });
    return entries;
}

// The column definition list of a call.
TupleDesc listed_columns(const RangeTblEntry* entry) {
    const auto* call = linitial_node(RangeTblFunction, entry->functions);
    return pg::call([&] {
        return BuildDescFromLists(call->funccolnames, call->funccoltypes, call->funccoltypmods,
                                  call->funccolcollations);
    });
}

// The columns of the previous rows, as they are held and as the query names them.
struct PreviousColumns {
    TupleDesc held;
    TupleDesc in_query;
};

PreviousColumns previous_columns_of(const Model& model) {
    return {model.columns().row(), pg::columns_of(*model.definition.stored_query)};
}

// The query's own names come first, so that renaming a column of the table breaks nothing.
int position_of_listed(const Model& model, PreviousColumns previous, const std::string& name) {
    for (TupleDesc columns : {previous.in_query, previous.held}) {
        for (int position = 1; position <= columns->natts; ++position) {
            if (pg::column_name(columns, position) == name) {
                return position;
            }
        }
    }
    pg::raise(
        {.code = ERRCODE_UNDEFINED_COLUMN,
         .message = fmt("previous_rows() lists column \"{}\", which model \"{}\" does not have",
                        name, model.name()),
         .hint = fmt("List some of the columns that the query returns: {}.",
                     pg::column_list(previous.held, ""))});
}

// The model's column for each listed one.
std::vector<int> match_listed_columns(const Model& model, PreviousColumns previous,
                                      TupleDesc listed) {
    TupleDesc held = previous.held;
    std::vector<int> positions;
    for (int n = 1; n <= listed->natts; ++n) {
        const std::string name = pg::column_name(listed, n);
        const int position = positions.emplace_back(position_of_listed(model, previous, name));
        const auto* wanted = TupleDescAttr(listed, n - 1);
        const auto* actual = TupleDescAttr(held, position - 1);
        if (wanted->atttypid != actual->atttypid ||
            (wanted->atttypmod >= 0 && wanted->atttypmod != actual->atttypmod)) {
            pg::raise(
                {.code = ERRCODE_DATATYPE_MISMATCH,
                 .message =
                     fmt("previous_rows() lists column \"{}\" as {}, but in model \"{}\" it is {}",
                         name, pg::column_type_sql(listed, n), model.name(),
                         pg::column_type_sql(held, position)),
                 .hint = fmt("Cast the query's column to {}, or list it as {}.",
                             pg::column_type_sql(listed, n), pg::column_type_sql(held, position))});
        }
    }
    return positions;
}

void scan_spool_instead(const Model& model, PreviousColumns previous, Query* tree, pg::Spool rows) {
    for (RangeTblEntry* entry : find_previous_rows(tree)) {
        TupleDesc listed = listed_columns(entry);
        std::vector<std::string> names;
        for (const int position : match_listed_columns(model, previous, listed)) {
            names.push_back(pg::quoted(pg::column_name(rows.columns(), position)));
        }
        Query* select =
            pg::prepare({.text = fmt("SELECT {} FROM {}", join(names, ", "), kPreviousRows),
                         .tables = {{kPreviousRows, rows}}});
        pg::call([&] {
            // The rest of the query was parsed with the list's modifiers and collations.
            for (int n = 0; n < listed->natts; ++n) {
                const auto* column = TupleDescAttr(listed, n);
                auto* target = list_nth_node(TargetEntry, select->targetList, n);
                target->expr = reinterpret_cast<Expr*>(
                    makeRelabelType(target->expr, column->atttypid, column->atttypmod,
                                    column->attcollation, COERCE_IMPLICIT_CAST));
            }
            entry->functions = NIL;
            pg::compat::replace_with_subquery(entry, select);
        });
    }
}

} // namespace

void check_previous_rows(const Model& model, const shape::Description& query) {
    if (query.dependencies().previous_rows.empty()) {
        return;
    }
    if (!model.time_axis || !query.has_parameters()) {
        pg::raise(
            {.code = ERRCODE_INVALID_OBJECT_DEFINITION,
             .message = "previous_rows() needs a time-range model whose query has $1 and $2",
             .hint =
                 "Use strata.create_model(), select $1 as the time column, and filter the source with \"time >= $1 AND time < $2\"."});
    }
    const std::vector<RangeTblEntry*> entries = find_previous_rows(query.query());
    if (entries.size() != query.dependencies().previous_rows.size()) {
        pg::raise({.code = ERRCODE_INVALID_OBJECT_DEFINITION,
                   .message = "previous_rows() must be an item of FROM by itself",
                   .hint = kPreviousRowsUsage});
    }
    for (const RangeTblEntry* entry : entries) {
        match_listed_columns(model, previous_columns_of(model), listed_columns(entry));
    }
}

void derive_chaining(Model& model, const shape::Description& query) {
    const bool is_chained = model.time_axis && !query.dependencies().previous_rows.empty();
    if (std::exchange(model.ledger.is_chained, is_chained) != is_chained) {
        model.ledger.chain_starts = {};
        catalog::store_ledger(model.id(), model.ledger);
    }
}

void substitute_previous_rows(const Model& model, Query* tree, pg::Spool rows) {
    scan_spool_instead(model, previous_columns_of(model), tree, rows);
}

void substitute_trial_rows(const Model& model, Query* tree, pg::Spool rows) {
    scan_spool_instead(model, {rows.columns(), rows.columns()}, tree, rows);
}

void refuse_previous_rows() {
    pg::raise({.code = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
               .message = "previous_rows() has rows only in the query of a model",
               .detail = "It cannot be called directly, from a function or from an audit.",
               .hint = kPreviousRowsUsage});
}

} // namespace strata
