// A query whose groups can take in changed rows without being read again.
//
// Its top is one aggregation, under nothing but expressions and filters, and shows what it groups
// by. The changed table is read once below that, and only filtered and joined, so that each of its
// rows contributes to the groups by itself.
//
// A subtotal is what some rows contribute to a group. It is a row with the model's columns, of
// which only the grouped ones are set; then the columns that the groups decide; then the number of
// rows and the partial aggregates; and last a sign and whether the partials are complete.
//
// To be used as the model's owner.
#pragma once

#include "keys/aggregates.h"
#include "keys/split.h"
#include "pg/sql.h"

namespace strata {

class Merge {
public:
    // Nothing if the query is not of that kind.
    static std::optional<Merge> of(const Model& model, const Split& split);

    // The columns to capture of an input whose changes can be merged.
    const std::optional<std::vector<AttrNumber>>& columns_of(Oid input) const {
        return columns_.at(input);
    }

    // The layout of a subtotal, by index from 0.
    TupleDesc subtotal_columns() const { return subtotal_columns_; }
    const std::vector<int>& group_columns() const { return group_columns_; }
    int first_decided() const { return first_decided_; }
    int row_count() const { return row_count_; }
    int sign() const { return subtotal_columns_->natts - 2; }
    int is_complete() const { return subtotal_columns_->natts - 1; }

    // Whether every group has a row in the model, so that one without a row is empty.
    bool shows_every_group() const { return shows_every_group_; }

    // Whether a group's stored row is enough to add rows to. resume() makes the partials of such a
    // subtotal, which is not complete.
    bool can_resume() const;
    void resume(TupleTableSlot* stored, Datum* subtotal, bool* nulls) const;

    // Makes a copy of the model's query give its groups' subtotals instead of its rows.
    Query* subtotals_query(Query* copy) const;

    // The same for some rows in place of an input, as capture::RowReader gives them. The statement
    // must provide them as "changed".
    Query* subtotals_query(Oid input, const pg::Statement& statement) const;

    // Adds up the subtotals of each group. Gives the sink the sum, as a subtotal, followed by
    // whether it is exact and by the values of the query's aggregates.
    void add_up(pg::Spool subtotals, pg::RowSink sink) const;
    TupleDesc sum_columns() const { return sum_columns_; }

    // The query's rows for such sums.
    void finish(pg::Spool sums, pg::RowSink sink) const;

private:
    Merge() = default;

    Query* aggregation_in(Query* root) const;
    bool take_apart(Query* aggregation);
    bool find_outputs();
    void lay_out(const Model& model);

    const Description* query_ = nullptr;
    Query* tree_ = nullptr; // a copy, whose aggregation has its grouped expressions in place
    int depth_ = 0;         // of the aggregation below the root
    std::vector<Node*> groups_;
    std::vector<Node*> decided_;
    std::vector<Aggregate> aggregates_;
    std::vector<Node*> calls_; // theirs
    std::vector<int> group_columns_;
    std::vector<int> aggregate_columns_; // -1 for one that the output does not show as it is
    std::vector<int> first_partials_;
    bool shows_every_group_ = true;
    TupleDesc subtotal_columns_ = nullptr;
    TupleDesc sum_columns_ = nullptr;
    int first_decided_ = 0;
    int row_count_ = 0;
    std::map<Oid, std::optional<std::vector<AttrNumber>>> columns_;
};

} // namespace strata
