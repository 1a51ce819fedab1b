// The cases, each of which can be run alone by its name.
#pragma once

#include "workload.h"

namespace strata::bench {

// alternatives.cpp: pg_strata beside other ways to do the same.
void wide(Bench& bench);
void narrow(Bench& bench);
void averages(Bench& bench);
void lifetime(Bench& bench);
void star(Bench& bench);
void first_build(Bench& bench);

// sweep.cpp: from one changed row to all.
void sweep(Bench& bench);

// shop.cpp: dashboard queries as users write them.
void shop_keys(Bench& bench);
void shop_layers(Bench& bench);
void shop_growth(Bench& bench);
void shop_clock(Bench& bench);
void one_row(Bench& bench);

// live.cpp: reading what is pending, one's own writes included.
void live_reads(Bench& bench);
void live_days(Bench& bench);
void live_writers(Bench& bench);

// choices.cpp: changes for which keys gain little.
void never_worse(Bench& bench);
void many_keys(Bench& bench);

// scaling.cpp: grow one thing and watch the cost.
void larger_source(Bench& bench);
void open_day(Bench& bench);
void long_history(Bench& bench);
void many_rows(Bench& bench);
void many_intervals(Bench& bench);
void cursor_source(Bench& bench);
void idle_tick(Bench& bench);
void bloat_and_readers(Bench& bench);

// carried.cpp: a running balance, after a short history and a long one.
void carried_balance(Bench& bench);

// backlogs.cpp: work that is owed in an awkward pattern.
void fixed_cost(Bench& bench);
void scattered_days(Bench& bench);
void many_ranges(Bench& bench);

// growth.cpp: a large query, a large graph of models, and long logs.
void large_queries(Bench& bench);
void large_graphs(Bench& bench);
void long_logs(Bench& bench);

// writers.cpp: what tracking costs those who write to a source.
void tracked_writes(Bench& bench);
void rollbacks(Bench& bench);
void old_snapshot(Bench& bench);
void two_phase(Bench& bench);
void many_models(Bench& bench);

// distributed.cpp: the share of a Citus coordinator in a refresh.
void distributed(Bench& bench);

// lag.cpp: how soon a commit shows in a model with a lag.
void lag(Bench& bench);

} // namespace strata::bench
