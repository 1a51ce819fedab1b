// A user's query, from its text to a view and back to a tree that can be run.
//
// It is stored as a view so that PostgreSQL binds its names, tracks what it depends on, follows
// renames and dumps it. A view has no parameters, so $1 and $2 are stored as calls of two marker
// functions. The view is security_invoker: to be granted it is to gain nothing.
#pragma once

#include "model/model.h"
#include "pg/sql.h"

namespace strata {

// The text of the one SELECT in the user's text, without its semicolon.
std::string single_select(const std::string& text);

// Refuses anything but a SELECT that only reads, and reads nothing temporary. $1 and $2 are allowed
// only if they are given a type.
Query* parse_query(const std::string& text, std::optional<core::TimeType> parameters);

// Refuses names and types that a table's columns cannot have.
TupleDesc output_columns(Query* parsed);

// Makes a view in the model's schema, named for the model and the purpose.
Oid store_query(Oid model, const std::string& purpose, Query* parsed);

// The stored query as SQL, to compare two of them by.
std::string stored_text(Oid view);

// The rest is to be called as the model's owner.

// Refuses a model whose query is gone, is someone else's, or no longer fits its table.
void check_stored_query(const Model& model);

// The query with its views expanded.
Query* load_query(Oid view);

// What calling a time-range model's query for some intervals takes.
class RangeQuery {
public:
    explicit RangeQuery(const Model& model);

    bool is_batchable() const { return batchable_; }
    Query* bound(Range intervals) const;

    // Gives the sink the intervals' rows, calling the query for one at a time if it must, and
    // refuses a row that lies outside. `adapt` may change each tree before it is run.
    void run(Range intervals, SnapshotMode snapshot, pg::RowSink sink) const;
    void run(Range intervals, SnapshotMode snapshot, pg::FunctionRef<void(Query*)> adapt,
             pg::RowSink sink) const;

private:
    [[noreturn]] void refuse_row(TupleTableSlot* row, Range intervals) const;

    const Model& model_;
    Query* tree_;
    bool batchable_;
};

} // namespace strata
