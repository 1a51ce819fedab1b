#include "define/take_place.h"

#include "define/rebinding.h"
#include "pg/locks.h"
#include "pg/privileges.h"
#include "pg/relation.h"
#include "pg/sql.h"
#include "pg/storage.h"

extern "C" {
#include <catalog/pg_authid.h>
#include <commands/tablecmds.h>
}

namespace strata {
namespace {

// A query of a materialized view reads its rows, and goes no further. So its own readers are left.
void lock_views_then(Oid relid, std::set<Oid>& seen) {
    for (const Oid view : views_on(relid)) {
        if (!seen.insert(view).second) {
            continue;
        }
        if (pg::relation_kind(view) == RELKIND_VIEW) {
            lock_views_then(view, seen);
        } else {
            pg::lock_relation(view, AccessExclusiveLock);
        }
    }
    pg::lock_relation(relid, AccessExclusiveLock);
}

bool retypes_a_column(Oid old, Oid successor) {
    TupleDesc before = pg::columns_of(old);
    TupleDesc after = pg::columns_of(successor);
    for (int position = 1; position <= after->natts; ++position) {
        const int was = pg::position_named(before, pg::column_name(after, position));
        if (was != 0 && pg::column_type_sql(before, was) != pg::column_type_sql(after, position)) {
            return true;
        }
    }
    return false;
}

} // namespace

void lock_with_views(Oid relid) {
    std::set<Oid> seen;
    lock_views_then(relid, seen);
}

void take_place(Oid old, Oid successor, const std::vector<Belonging>& renames,
                const std::set<Oid>& doomed) {
    require_carriable(old);
    const FormData_pg_class row = pg::class_row(old);
    const bool has_retyped = retypes_a_column(old, successor);
    const std::vector<Belonging> belongings = other_belongings(old, successor);
    const std::vector<Belonging> publications = memberships_of_publications(old, successor);
    pg::copy_privileges(old, successor);

    std::vector<UnboundView> views;
    std::ranges::transform(views_on(old), std::back_inserter(views), unbind);
    pg::drop_relation(old);
    pg::call([&] {
        RenameRelationInternal(successor, NameStr(row.relname), true, false);
        CommandCounterIncrement();
    });
    carry(renames, row.relowner);
    for (const UnboundView& view : views) {
        if (!doomed.contains(view.view)) {
            rebind(view, has_retyped);
        }
    }
    carry(belongings, row.relowner);

    // The table's owner need not own them. A row filter can name only what is built in.
    carry(publications, BOOTSTRAP_SUPERUSERID);
}

} // namespace strata
