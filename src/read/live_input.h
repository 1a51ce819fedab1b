// Making a query read an upstream model with computed rows in place of some stored ones.
#pragma once

#include "model/model.h"
#include "pg/rows.h"

namespace strata {

class LiveInput {
public:
    // `rows` are all the model's rows for the intervals, whatever its policies are.
    LiveInput(const Model& model, const RangeSet& intervals, pg::Spool rows);

    // The name under which the statement must provide the rows.
    const char* name() const { return name_; }

    // Changes each read of the model in the tree. Privileges and row security stay as the rewriter
    // set them for that read, which for a read through a view are those of the view's owner.
    void substitute_in(Query* tree) const;

private:
    void substitute(Query* reader, int index) const;

    Oid model_;
    const char* name_;
    Query* select_ = nullptr;
};

// Whether the query can do with computed rows, which have no system columns.
bool can_read_live(const Description& query);

} // namespace strata
