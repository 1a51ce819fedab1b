// Audits: queries that look for offending rows in a batch before it is published.
//
// An audit is stored as a view, with new_rows and old_rows as CTEs over strata.audited_rows(),
// which yields the batch that is being audited. So it has no dependency on the model to block its
// drop.
#pragma once

#include "model/model.h"
#include "pg/rows.h"

namespace strata {

class Auditor {
public:
    explicit Auditor(const Model& model);

    bool has_audits() const { return !audits_.empty(); }

    // Raises the first finding of a blocking audit. Warns of the others, and keeps them for the
    // log.
    void check(Range intervals, pg::Spool new_rows, pg::RowSource old_rows);

    const std::vector<std::pair<Range, pg::Report>>& warnings() const { return warnings_; }

private:
    std::optional<pg::Report> run(const catalog::Audit& audit) const;
    std::optional<pg::Report> run_leniently(const catalog::Audit& audit) const;

    const Model& model_;
    std::vector<catalog::Audit> audits_;
    std::vector<std::pair<Range, pg::Report>> warnings_;
};

// What strata.audited_rows() does. `columns` must be the first of the model's.
void read_audited_rows(bool fresh, TupleDesc columns, pg::RowSink sink);

} // namespace strata
