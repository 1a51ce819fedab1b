#include "keys/read_columns.h"

extern "C" {
#include <nodes/nodeFuncs.h>
}

namespace strata {
namespace {

class ColumnSearch {
public:
    explicit ColumnSearch(const analysis::Tree& tree) : tree_(tree) {}

    ReadColumns run(Query* root) {
        need_query(root);
        need_output(root, 0);
        while (!pending_.empty()) {
            const analysis::Placed next = pending_.back();
            pending_.pop_back();
            visit(next.scope, next.expression);
        }
        return read_;
    }

private:
    // Everything in a query that decides which rows it gives.
    void need_query(Query* query) {
        if (!needed_.emplace(query, -1).second) {
            return;
        }
        Query* rest = pg::call([&] {
            return static_cast<Query*>(memcpy(palloc(sizeof(Query)), query, sizeof(Query)));
        });
        rest->targetList = NIL;
        pending_.push_back({query, pg::as_node(rest)});
        for (const TargetEntry* target : pg::elements<TargetEntry>(query->targetList)) {
            if (target->ressortgroupref != 0 || query->hasTargetSRFs) {
                pending_.push_back({query, pg::as_node(target->expr)});
            }
        }
        if (query->setOperations != nullptr) {
            need_output(query, 0);
        }
    }

    // One column of its output, or all for 0.
    void need_output(Query* query, AttrNumber column) {
        if (needed_.emplace(query, column).second) {
            std::ranges::copy(analysis::outputs_of(query, column), std::back_inserter(pending_));
        }
    }

    void visit(Query* scope, Node* root) {
        for (Node* node : pg::find_nodes(root, pg::Depth::this_query, [](Node*) { return true; })) {
            if (IsA(node, Var)) {
                visit_column(scope, castNode(Var, node));
            } else if (IsA(node, SubLink) &&
                       castNode(SubLink, node)->subLinkType != EXISTS_SUBLINK) {
                need_output(castNode(Query, castNode(SubLink, node)->subselect), 0);
            } else if (IsA(node, Query) && node != root) {
                need_query(castNode(Query, node));
            }
        }
    }

    void visit_column(Query* scope, const Var* var) {
        scope = tree_.ancestor(scope, var->varlevelsup);
        const RangeTblEntry* entry = analysis::entry_at(scope, var->varno);
        if (entry->rtekind == RTE_RELATION) {
            read_[entry->relid].insert(std::max<AttrNumber>(var->varattno, 0));
        } else if (Query* body = tree_.body_of(scope, entry)) {
            need_output(body, entry->rtekind == RTE_CTE ? 0 : var->varattno);
        } else if (Node* alias = analysis::alias_of(entry, var->varattno)) {
            pending_.push_back({scope, alias});
        }
    }

    const analysis::Tree& tree_;
    std::set<std::pair<Query*, int>> needed_;
    std::vector<analysis::Placed> pending_;
    ReadColumns read_;
};

} // namespace

ReadColumns find_read_columns(const Lineage& lineage) {
    return ColumnSearch(lineage.tree()).run(lineage.query());
}

} // namespace strata
