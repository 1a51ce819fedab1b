#include "read/live_input.h"

#include "bounds/limits.h"
#include "model/access.h"
#include "pg/compat.h"
#include "pg/relation.h"
#include "pg/sql.h"
#include "shape/edits.h"

extern "C" {
#include <nodes/makefuncs.h>
#include <rewrite/rewriteDefine.h>
}

namespace strata {

LiveInput::LiveInput(const Model& model, const RangeSet& intervals, pg::Spool rows)
    : model_(model.id()) {
    const std::string name = fmt("strata_live_{}", model_);
    name_ = pg::call([&] { return pstrdup(name.c_str()); });

    // Prepared as the model's owner, for whom the rewriter adds no policy.
    as_owner(model.definition, [&] {
        pg::without_forced_row_security([&] {
            select_ = pg::prepare(
                {.text = fmt("SELECT * FROM (SELECT * FROM {} UNION ALL SELECT * FROM {}) live",
                             pg::sql_name(model_), name),
                 .tables = {{name_, rows}}});
        });
    });
    const Oid owner = pg::owner_of(model_);
    pg::call([&] { setRuleCheckAsUser(pg::as_node(select_), owner); });

    const TimeAxis& time_axis = *model.time_axis;
    Query* stored = shape::entry_at(shape::entry_at(select_, 1)->subquery, 1)->subquery;
    stored->jointree->quals =
        bounds::make_limits(shape::output_at(stored, time_axis.column), time_axis,
                            RangeSet(core::kAllIntervals) - intervals);
}

void LiveInput::substitute_in(Query* tree) const {
    for (Query* reader :
         shape::nodes_tagged<Query>(T_Query, pg::as_node(tree), pg::Depth::all_queries)) {
        for (int index = list_length(reader->rtable); index > 0; --index) {
            const RangeTblEntry* entry = shape::entry_at(reader, index);
            if (entry->rtekind == RTE_RELATION && entry->relid == model_ && entry->inh) {
                substitute(reader, index);
            }
        }
    }
}

void LiveInput::substitute(Query* reader, int index) const {
    RangeTblEntry* entry = shape::entry_at(reader, index);
    pg::call([&] {
        auto* select = shape::copy_of(select_);
        if (List* policies = std::exchange(entry->securityQuals, NIL)) {
            // In place, because a policy's own subqueries may be waiting their turn.
            ChangeVarNodes(pg::as_node(policies), index, 1, 0);
            select->jointree->quals = pg::as_node(make_ands_explicit(policies));
            select->hasSubLinks = checkExprHasSubLink(pg::as_node(policies));
        }

        // The executor checks the privileges of every entry, also of one that nothing reads.
        auto* checked = shape::copy_of(entry);
        checked->inh = false;
        reader->rtable = lappend(reader->rtable, checked);

        pg::compat::replace_with_subquery(entry, select);
        entry->security_barrier = select->jointree->quals != nullptr;
    });
}

bool can_read_live(const shape::Description& query) {
    return std::ranges::none_of(
        shape::nodes_tagged<Var>(T_Var, pg::as_node(query.query()), pg::Depth::all_queries),
        [](const Var* column) { return column->varattno < 0; });
}

} // namespace strata
