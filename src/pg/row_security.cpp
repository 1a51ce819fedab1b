#include "pg/row_security.h"

#include "pg/compat.h"
#include "pg/relation.h"
#include "pg/sql.h"

extern "C" {
#include <nodes/makefuncs.h>
#include <optimizer/optimizer.h>
#include <rewrite/rewriteManip.h>
#include <utils/rls.h>
}

namespace strata::pg {
namespace {

// Guarded.
bool reads_system_column(Node* policies) {
    const List* columns = pull_vars_of_level(policies, 0);
    for (int i = 0; i < list_length(columns); ++i) {
        if (static_cast<Var*>(list_nth(columns, i))->varattno < 0) {
            return true;
        }
    }
    return false;
}

} // namespace

// The rewriter attaches the policies to a query's first table as conditions on its columns by
// position. They mean the same in any query whose first table begins with the same columns.
void filter_by_row_security(Oid table, Spool rows, RowSink sink) {
    if (call([&] { return check_enable_rls(table, InvalidOid, false); }) != RLS_ENABLED) {
        rows(sink);
        return;
    }
    const Query* guarded = prepare({.text = "SELECT FROM " + sql_name(table)});
    const Statement select{.text = "SELECT * FROM candidates",
                           .tables = {{"candidates", rows}},
                           .snapshot = SnapshotMode::statement};
    Query* query = prepare(select);
    call([&] {
        auto* entry = static_cast<RangeTblEntry*>(linitial(guarded->rtable));
        Node* policies = reinterpret_cast<Node*>(make_ands_explicit(entry->securityQuals));
        if (reads_system_column(policies)) {
            ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                    errmsg("a policy of \"%s\" reads a system column, which only stored rows have",
                           get_rel_name(table)),
                    errhint("Write the policy on the table's own columns."));
        }
        query->hasSubLinks = checkExprHasSubLink(policies);
        query->jointree->quals = compat::replace_vars(policies, entry, query->targetList);
    });
    stream(query, select, sink);
}

} // namespace strata::pg
