// Rows on the move: where they come from, where they go, and where they wait.
#pragma once

#include "pg/guard.h"

struct Tuplestorestate;

namespace strata::pg {

// A guarded body that is given each row, with all columns extracted, in a memory context that lasts
// for that row. It returns whether it wants more.
using RowSink = FunctionRef<bool(TupleTableSlot*)>;

// Feeds its rows to a sink. Not a guarded body.
using RowSource = FunctionRef<void(RowSink)>;

// Whether the first of the given columns have the types of the wanted ones.
bool begins_with(TupleDesc given, TupleDesc wanted);

// For a guarded body. A value that is read as another type can crash the server, and a table's
// owner can change its columns at any time. So whatever takes values from a row by position calls
// this first. It refuses a row that does not begin with the wanted columns.
void require_shape(const TupleTableSlot* row, TupleDesc wanted);

// Runs the body in a memory context of its own, which is then freed along with the body's spools.
void with_scratch(Body body);

// A with_scratch() that is under way, for whoever will make a spool later that must last as long.
struct Scratch;
Scratch* current_scratch();

// Rows in memory up to a limit, and in a temporary file beyond it. A Spool is a handle: plain data,
// cheap to copy, and valid until it is released or the with_scratch() that it was made in ends,
// whatever becomes of an attempt() in between.
class Spool {
public:
    explicit Spool(TupleDesc columns, int memory_kb = work_mem, Scratch* home = current_scratch());

    TupleDesc columns() const { return state_->columns; }
    Tuplestorestate* store() const { return state_->store; }
    std::int64_t rows() const { return state_->rows; }
    std::int64_t bytes() const { return state_->bytes; }

    // For a guarded body. Takes as many of the row's leading columns as the spool has, and fetches
    // values stored out of line, which may not outlive the snapshot that found them.
    void put(const Datum* values, const bool* nulls) const;
    void put(TupleTableSlot* row) const;

    void fill(RowSource source) const;

    // A spool is a RowSource, any number of times.
    void operator()(RowSink sink) const;

    void release() const;

    struct State {
        TupleDesc columns;
        Tuplestorestate* store;
        std::int64_t rows;
        std::int64_t bytes;
        State* older;
    };

private:
    State* state_;
};

// A spool that a statement reads as a table.
using NamedSpool = std::pair<const char*, Spool>;

// The columns followed by more.
TupleDesc extend_columns(TupleDesc columns, const std::vector<std::pair<const char*, Oid>>& more);

} // namespace strata::pg
