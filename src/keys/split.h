// How a model's query splits: its key, and for each read of a table the routes from a changed row
// to the keys and the intervals that the row can reach.
//
// Take this query, with the key (country):
//
//     SELECT c.country, sum(l.price) FROM lines l JOIN orders o ON o.id = l.order_id
//     JOIN customers c ON c.id = o.customer GROUP BY 1
//
// A changed customer gives its old and its new country at once. A changed line leads to its order
// and from there to the customer. Each hop looks at the table as it is and at the table's captured
// rows, since the order may have been deleted or moved along with the line. reach.h does that, and
// restricted_query.h then has the query compute just those countries.
//
// To be used as the model's owner.
#pragma once

#include "core/upkeep.h"
#include "keys/buckets.h"
#include "keys/key_values.h"
#include "model/model.h"

namespace strata {

// One read of a table in the query's own tree, with the routes from its rows.
struct RoutedTable {
    const Rel* table;

    // A route's values are the key's columns if `gives_keys`, and then a time if `gives_time`.
    std::vector<Route> routes{};
    bool gives_keys = false;
    bool gives_time = false;

    // The input whose time column that is. If there is none, it is the output's time, or a
    // bucket's.
    Oid timed_input = InvalidOid;

    Obstacles obstacles{}; // to keys
};

// What a change to an input costs at best.
struct InputExtent {
    core::Extent extent;
    Obstacles obstacles{};

    // The columns that the routes take from its changed rows. Nothing if none is to be captured.
    std::optional<std::vector<AttrNumber>> captured{};
};

class Split {
public:
    Split(const Model& model, const Description& query);

    // Makes a copy of an earlier build's split serve in the present pg::with_scratch().
    void reuse_for(const Model& model);

    // With its CTEs inlined. Routes and rels refer to this one.
    const Description& query() const { return query_; }

    const std::vector<RoutedTable>& tables() const { return tables_; }
    const InputExtent& extent_of(Oid input) const { return extents_.at(input); }

    // Positions in the output, without the time column. Empty if the query has no key.
    const std::vector<AttrNumber>& key() const { return key_; }
    const KeyValues& no_keys() const { return *no_keys_; } // to be copied and added to
    bool is_keyed_by_time() const { return is_keyed_by_time_; }

    // For a full model whose key has a bucket of time: the buckets' grid, and which of the key's
    // columns tell them.
    const std::optional<TimeAxis>& buckets() const { return buckets_; }
    const std::vector<std::size_t>& bucket_keys() const { return bucket_keys_; }
    bool are_buckets_formatted() const { return are_buckets_formatted_; } // by to_char()

    // Why the owner may not be given these columns of the table's changed rows, if that is so.
    Obstacles obstacles_to_reading(const Rel& table, const std::set<AttrNumber>& columns) const;

private:
    Routes routes_from(const Rel& table, const std::vector<Target>& targets);
    void choose_key();
    bool try_times(RoutedTable& routed, std::vector<Target> targets);
    void find_routes_of(RoutedTable& routed);
    void find_buckets();
    void assess_inputs();

    const Model* model_;
    const Description& query_;
    shape::Budget budget_; // for all the routes together
    std::vector<RoutedTable> tables_;
    std::vector<Target> timed_; // the time columns of those tables
    std::vector<AttrNumber> key_;
    std::optional<KeyValues> no_keys_;
    bool is_keyed_by_time_ = false;
    Obstacles lack_of_key_;
    std::optional<TimeAxis> buckets_;
    std::vector<std::size_t> bucket_keys_;
    bool are_buckets_formatted_ = false;
    std::map<Oid, InputExtent> extents_;
};

// The columns that a route takes from each table, by the rel's id. The changed table is there too.
std::map<int, std::set<AttrNumber>> columns_used(const Rel& changed, const Route& route);

} // namespace strata
