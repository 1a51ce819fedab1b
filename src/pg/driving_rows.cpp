#include "pg/driving_rows.h"

extern "C" {
#include <optimizer/paths.h>
#include <utils/selfuncs.h>
}

namespace strata::pg {
namespace {

constexpr std::string_view kDrivingName = "strata keys ";

bool has_driving_hooks = false;
get_relation_stats_hook_type next_stats_hook = nullptr;
set_join_pathlist_hook_type next_join_hook = nullptr;

// The number of rows if the entry is such a spool or the SELECT from it, and otherwise 0.
double driving_count(const RangeTblEntry* entry) {
    if (entry->rtekind == RTE_SUBQUERY && entry->subquery != nullptr &&
        list_length(entry->subquery->rtable) == 1) {
        entry = linitial_node(RangeTblEntry, entry->subquery->rtable);
    }
    return entry->rtekind == RTE_NAMEDTUPLESTORE &&
                   std::string_view(entry->enrname).starts_with(kDrivingName)
               ? entry->enrtuples
               : 0;
}

// There is no way to say that several columns are unique together, so it is said of the first.
bool tell_of_distinct_rows(PlannerInfo* planner, RangeTblEntry* entry, AttrNumber column,
                           VariableStatData* statistics) {
    statistics->isunique |= column == 1 && driving_count(entry) > 0;
    return next_stats_hook != nullptr && next_stats_hook(planner, entry, column, statistics);
}

void expect_partners(PlannerInfo* planner, RelOptInfo* join, RelOptInfo* outer, RelOptInfo* inner,
                     JoinType type, JoinPathExtraData* extra) {
    if (next_join_hook != nullptr) {
        next_join_hook(planner, join, outer, inner, type, extra);
    }
    double least = 0;
    for (int index = -1; (index = bms_next_member(join->relids, index)) >= 0;) {
        least = std::max(least, driving_count(planner->simple_rte_array[index]));
    }
    join->rows = std::max(join->rows, least);
    for (int n = 0; least > 0 && n < list_length(join->pathlist); ++n) {
        auto* path = static_cast<Path*>(list_nth(join->pathlist, n));
        path->rows = path->param_info == nullptr ? join->rows : path->rows;
    }
}

} // namespace

Query* driving_rows(Spool rows, Statement& statement) {
    if (!std::exchange(has_driving_hooks, true)) {
        next_stats_hook = std::exchange(get_relation_stats_hook, tell_of_distinct_rows);
        next_join_hook = std::exchange(set_join_pathlist_hook, expect_partners);
    }
    const std::string name = std::string(kDrivingName) + to_text(statement.tables.size() + 1);
    statement.tables.emplace_back(call([&] { return pstrdup(name.c_str()); }), rows);
    return prepare(
        {.text = "SELECT DISTINCT * FROM " + quoted(name), .tables = {statement.tables.back()}});
}

} // namespace strata::pg
