// A query whose result can take in changed rows without being computed again. There are two kinds.
//
// A bag only joins and filters, so the rows that keys/terms.h gives are added and removed as they
// are. Otherwise the query's top is one aggregation of such rows, under nothing but expressions and
// filters, and shows what it groups by.
//
// A subtotal is what some rows contribute to a group. It is a row with the model's columns, of
// which only the grouped ones are set; then the columns that a grouped primary key decides; then
// the number of rows and the partial aggregates; and last a sign.
//
// A group has a subtotal for each kind of row in it: for each spelling of its values, and for each
// scale of what it sums. When the last row of a kind goes, so does that spelling or scale.
//
// To be used as the model's owner.
#pragma once

#include "keys/aggregates.h"
#include "keys/group_identity.h"
#include "keys/split.h"
#include "keys/terms.h"

namespace strata {

class Merge {
public:
    // Nothing if the query is of neither kind.
    static std::optional<Merge> of(const Model& model, const Split& split);

    bool is_bag() const { return tree_ == nullptr; }

    // The columns to capture of an input whose changes can be merged.
    const std::optional<std::vector<AttrNumber>>& columns_of(Oid input) const {
        return columns_.at(input);
    }

    bool merges(Oid relid) const { return columns_.contains(relid) && columns_of(relid); }

    // The changes must be to such inputs.
    std::optional<Terms> terms_of(const Changes& changes) const;

    // Makes a copy of the model's query give the rows that it would aggregate, or a bag's own rows.
    Query* rows_query(Query* copy) const;
    TupleDesc row_columns() const { return row_columns_; }

    // Whether a group's stored row tells too little to subtract from.
    bool needs_partials() const { return needs_partials_; }

    // The rest is not for bags. The layout of a subtotal is by index from 0.
    TupleDesc subtotal_columns() const { return subtotal_columns_; }
    const std::vector<int>& group_columns() const { return group_columns_; }
    int row_count() const { return static_cast<int>(labels_.size()); }
    int sign() const { return subtotal_columns_->natts - 1; }

    // For a stored row, a subtotal or a row that is to be aggregated.
    GroupIdentity identity() const { return {groups_, group_columns_}; }

    // Whether every group has a row in the model, so that one without a row is empty.
    bool shows_every_group() const { return shows_every_group_; }

    // Whether a group's stored row is enough to add rows to. resume() makes a subtotal of it.
    bool can_resume() const { return can_resume_; }
    void resume(TupleTableSlot* stored, Datum* subtotal, bool* nulls) const;

    // Whether rows can also be subtracted from that, although a sum's terms are not counted. A sum
    // that is then 0 may have no terms left, and so be NULL. Any other is right.
    bool can_subtract_unless_zero() const { return can_subtract_unless_zero_; }

    // Makes a copy of the model's query give its groups' subtotals instead of its rows.
    Query* subtotals_query(Query* copy) const;

    // The subtotals of some rows that rows_query() gave.
    void subtotal(pg::Spool rows, int sign, pg::RowSink sink) const;

    // Adds up the subtotals of each kind. Each sum is followed by whether it is exact, and by
    // whether an aggregate whose terms are not counted has come to 0.
    void add_up(pg::Spool subtotals, pg::RowSink sink) const;

    // The query's rows for the groups that have these subtotals, of which none is negative.
    void finish(pg::Spool subtotals, pg::RowSink sink) const;

private:
    Merge() = default;

    bool find_groups(const Model& model, const Split& split);
    Query* aggregation_in(Query* root) const;
    bool take_apart(Query* aggregation);
    bool find_outputs();
    void lay_out(const Model& model);
    int column_showing(pg::FunctionRef<bool(const Aggregate&)> is_wanted) const;
    void judge_stored_rows();

    std::vector<std::string> label_outputs() const;
    std::vector<std::string> grouping(bool tells_spellings) const;
    std::string subtotals_sql(const std::string& rows, int sign) const;

    const Description* query_ = nullptr;
    const Rel* top_ = nullptr; // the aggregation, or a bag's root
    std::map<Oid, std::optional<std::vector<AttrNumber>>> columns_;
    TupleDesc row_columns_ = nullptr;

    Query* tree_ = nullptr; // a copy, whose aggregation has its grouped expressions in place
    int depth_ = 0;         // of the aggregation below the root
    std::vector<Node*> groups_;
    std::vector<Node*> decided_;
    std::vector<Aggregate> aggregates_;
    std::vector<Node*> calls_;  // theirs
    std::vector<Node*> labels_; // what a subtotal begins with; null for a column that is not set
    std::vector<int> first_partials_;
    TupleDesc subtotal_columns_ = nullptr;

    // Where the output shows each as it is, or -1.
    std::vector<int> group_columns_;
    std::vector<int> decided_columns_;
    std::vector<int> aggregate_columns_;
    std::vector<int> count_columns_; // the number of each sum's terms
    int row_count_column_ = -1;

    bool shows_every_group_ = true;
    bool can_resume_ = false;
    bool can_subtract_unless_zero_ = false;
    bool needs_partials_ = false;
};

} // namespace strata
