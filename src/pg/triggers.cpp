#include "pg/triggers.h"

#include "pg/nodes.h"
#include "pg/session.h"

extern "C" {
#include <access/genam.h>
#include <access/stratnum.h>
#include <access/table.h>
#include <catalog/dependency.h>
#include <catalog/pg_authid.h>
#include <catalog/pg_trigger.h>
#include <commands/trigger.h>
#include <utils/fmgroids.h>
}

namespace strata::pg {
namespace {

// A write to a system catalog needs a snapshot, and a procedure that has just committed has none.
void change_triggers(Body guarded) {
    with_snapshot(SnapshotMode::latest, [&] {
        call(guarded);
        call([] { CommandCounterIncrement(); });
    });
}

} // namespace

std::vector<TriggerRow> triggers_of(Oid table) {
    Relation catalog = nullptr;
    SysScanDesc scan = call([&] {
        ScanKeyData key;
        ScanKeyInit(&key, Anum_pg_trigger_tgrelid, BTEqualStrategyNumber, F_OIDEQ,
                    ObjectIdGetDatum(table));
        catalog = table_open(TriggerRelationId, AccessShareLock);
        return systable_beginscan(catalog, TriggerRelidNameIndexId, true, nullptr, 1, &key);
    });
    std::vector<TriggerRow> found;
    while (HeapTuple tuple = call([&] { return systable_getnext(scan); })) {
        const auto* row = reinterpret_cast<Form_pg_trigger>(GETSTRUCT(tuple));
        found.push_back({row->oid, NameStr(row->tgname), row->tgfoid, row->tgenabled});
    }
    call([&] {
        systable_endscan(scan);
        table_close(catalog, AccessShareLock);
    });
    return found;
}

// Whoever adds a partition, or drops the last model, may have no right to the table's triggers. So
// this is done as the bootstrap superuser, and below SQL, where no event trigger runs as that role.
void put_trigger(Oid table, const TriggerSpec& spec) {
    as_role(BOOTSTRAP_SUPERUSERID, {}, [&] {
        change_triggers([&] {
            CreateTrigStmt* statement = makeNode(CreateTrigStmt);
            statement->replace = true;
            statement->trigname = pstrdup(spec.name);
            statement->funcname = own_function_name(spec.function);
            statement->timing = spec.timing;
            statement->events = spec.events;
            statement->row = spec.for_rows;
            if (spec.argument != nullptr) {
                statement->args = lappend(NIL, makeString(pstrdup(spec.argument)));
            }
            CreateTriggerFiringOn(statement, nullptr, table, InvalidOid, InvalidOid, InvalidOid,
                                  InvalidOid, InvalidOid, nullptr, false, false,
                                  TRIGGER_FIRES_ALWAYS);
        });
    });
}

void drop_trigger(Oid trigger) {
    change_triggers([&] {
        const ObjectAddress address{TriggerRelationId, trigger, 0};
        performDeletion(&address, DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
    });
}

} // namespace strata::pg
