#include "pg/temporary_children.h"

extern "C" {
#include <catalog/namespace.h>
#include <optimizer/paths.h>
#include <utils/plancache.h>
}

namespace strata::pg {
namespace {

bool is_hiding_children = false;
bool has_hidden_child = false;
std::optional<set_rel_pathlist_hook_type> next_path_hook;

void hide_temporary_child(PlannerInfo* root, RelOptInfo* rel, Index index, RangeTblEntry* entry) {
    if (*next_path_hook != nullptr) {
        (*next_path_hook)(root, rel, index, entry);
    }
    if (is_hiding_children && rel->reloptkind == RELOPT_OTHER_MEMBER_REL &&
        entry->rtekind == RTE_RELATION &&
        get_rel_persistence(entry->relid) == RELPERSISTENCE_TEMP) {
        const Oid parent = root->append_rel_array[index]->parent_reloid;
        if (parent != InvalidOid && get_rel_persistence(parent) != RELPERSISTENCE_TEMP) {
            mark_dummy_rel(rel);
            has_hidden_child = true;
        }
    }
}

} // namespace

void without_temporary_children(Body body) {
    Oid schema = InvalidOid;
    Oid toast_schema = InvalidOid;
    GetTempNamespaceState(&schema, &toast_schema);
    if (schema != InvalidOid && !next_path_hook) {
        next_path_hook = std::exchange(set_rel_pathlist_hook, hide_temporary_child);
    }
    const Override<bool> hiding(is_hiding_children, true);
    body();

    // A function may have kept such a plan.
    if (std::exchange(has_hidden_child, false)) {
        call([] { ResetPlanCache(); });
    }
}

} // namespace strata::pg
