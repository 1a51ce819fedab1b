// The benchmark's data, models and changes.
//
// A table of events has the same number on each day from 2025-01-01, by 89,000 users, of 20 kinds.
// A rollup counts and sums them by day and by user (wide) or kind (narrow).
#pragma once

#include <string>

#include "report.h"

namespace strata::bench {

// What a case is given: a new database with the generator in it.
struct Bench {
    Connection& db;
    Report& report;
    double scale;
    int rounds;

    int scaled(int rows) const { return std::max(1, static_cast<int>(rows * scale)); }
};

void create_generator(Connection& db);

// Each copy has users of its own, so that copies multiply the rollup as they do the events.
void create_events(Connection& db, const std::string& table, int days, int per_day, int copies = 1);

// A hundredth more events on each of the three days before `end`.
void add_late_events(Connection& db, const std::string& table, int end, int per_day, int round);

// Every event of those days.
void change_all_events(Connection& db, const std::string& table, int end);

struct Rollup {
    std::string key; // "user_id" or "kind"
    std::string source = "events";
    int end = 31; // the day after the last

    std::string query(const std::string& condition) const;
    std::string indexes(const std::string& table) const;

    // SQL that defines it as a model with default options, and that builds what is owed.
    std::string define(const std::string& model, const std::string& options = "") const;
    std::string refresh(const std::string& model) const;

    // Ways to bring its last three days up to date. Each builds its table first.
    Contender by_model(Connection& db, const std::string& model) const;
    Contender by_delete_and_insert(Connection& db) const;
    Contender by_materialized_view(Connection& db, bool concurrently) const;

    // The query alone, with its rows thrown away in the server.
    Contender select(const std::string& condition) const;
    std::string last_three_days() const;
};

inline const Rollup kWide{"user_id"};
inline const Rollup kNarrow{"kind"};

constexpr int kEventsPerDay = 100'000;

// The cases.
void wide_late(Bench& bench);
void wide_all(Bench& bench);
void narrow_late(Bench& bench);
void first_build(Bench& bench);
void tracked_ends(Bench& bench);
void bloat_and_readers(Bench& bench);
void many_intervals(Bench& bench);
void long_history(Bench& bench);
void many_rows(Bench& bench);
void cursor_source(Bench& bench);
void idle_tick(Bench& bench);
void tracked_writes(Bench& bench);

} // namespace strata::bench
