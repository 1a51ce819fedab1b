// The benchmark's data, models and changes.
//
// A table of events has the same number on each day from 2025-01-01, by 89,000 users, of 20 kinds.
// A rollup counts and sums them by day and by user (wide), kind (narrow) or country (star).
#pragma once

#include <algorithm>
#include <list>
#include <string>

#include "report.h"

namespace strata::bench {

constexpr int kEventsPerDay = 100'000;

// What a new database starts with, besides pg_strata and the generator. Each is loaded once in a
// run, and then copied as a template.
enum class Source {
    kNone,
    kEvents,     // 30 days of events, indexed by time and by user, and the users
    kHypertable, // the same, with the events in a hypertable of TimescaleDB
    kShop,       // 400,000 orders of 2,000 customers for 200 products
};

// What a case is given. Its databases are dropped when it ends.
class Bench {
    // These come first, since `db` is made from them.
    test::Cluster& cluster_;
    std::list<Connection> databases_;

public:
    struct Options {
        double scale = 1;
        int rounds = 5;    // which cheap cases multiply, and dear ones reduce
        std::string chart; // where to draw the sweep, if anywhere
        std::string query; // a part of the names of the shop's queries to measure
    };

    Bench(test::Cluster& cluster, Options chosen, Report& shared)
        : cluster_(cluster), options(std::move(chosen)), report(shared), db(new_database()) {}

    Connection& new_database(Source source = Source::kNone);
    void drop_databases();
    const test::Cluster& cluster() const { return cluster_; }
    bool has_extension(const std::string& name) const;

    int scaled(int rows) const { return std::max(1, static_cast<int>(rows * options.scale)); }
    int few_rounds() const { return options.rounds / 2 + 1; }
    int rounds() const { return options.rounds; }
    int many_rounds() const { return options.rounds * 4 + 1; }

    const Options options;
    Report& report;
    Connection& db; // an empty database, for a case that needs only one

private:
    std::string template_of(Source source);
    Connection copy_database(const std::string& name, const std::string& original) const;
};

// Indexed by time. Each copy has users of its own, so that copies multiply the rollup as they do
// the events.
void create_events(Connection& db, const std::string& table, int days, int per_day, int copies = 1);
void index_by_user(Connection& db, const std::string& table);

void create_advised_indexes(Connection& db, const std::string& model);

// Makes a model of the query, and the indexes that strata.advise() then names.
void materialize_as_advised(Connection& db, const std::string& model, const std::string& query);

// New events, `per_day` on each day from `first` to `last`.
Change new_events(const std::string& table, int first, int last, int per_day);

// An update of every event from day `first` on.
Change all_events_from(const std::string& table, int first);

struct Rollup {
    std::string key;
    std::string source = "events";
    int end = 31;                  // the day after the last
    bool daily = true;             // if not, it groups by the key alone and is a full model
    std::string more_aggregates{}; // each after a comma

    std::string query(const std::string& condition = "true",
                      const std::string& bucket = "date_trunc('day', ts)") const;
    std::string indexes(const std::string& table) const;
    std::string last_three_days() const;

    // SQL that defines it as a model, untracked or tracked, and that builds what is owed.
    std::string define(const std::string& model, const std::string& options = "") const;
    std::string define_tracked(const std::string& model, const std::string& upkeep = "auto") const;
    std::string refresh(const std::string& model) const;

    // Builds it as a tracked model, whose refresh is then what is measured.
    Contender by_model(Connection& db, const std::string& model,
                       const std::string& upkeep = "auto") const;

    // The query alone, with its rows thrown away in the server.
    Contender select(const std::string& condition = "true") const;
};

inline const Rollup kWide{"user_id"};
inline const Rollup kNarrow{"kind"};
inline const Rollup kLifetime{.key = "user_id", .daily = false};

} // namespace strata::bench
