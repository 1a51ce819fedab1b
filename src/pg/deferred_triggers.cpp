#include "pg/deferred_triggers.h"

extern "C" {
#include <executor/execPartition.h>
#include <executor/execdesc.h>
}

namespace strata::pg {
namespace {

// The executor has its own copy of each table's triggers, so this affects no other statement.
void make_immediate(const ResultRelInfo* target) {
    const TriggerDesc* triggers = target->ri_TrigDesc;
    for (int i = 0; triggers != nullptr && i < triggers->numtriggers; ++i) {
        triggers->triggers[i].tgdeferrable = false;
        triggers->triggers[i].tginitdeferred = false;
    }
}

} // namespace

void fire_triggers_at_end(QueryDesc* statement, const std::optional<Spool>& routed) {
    if (!IsA(statement->planstate, ModifyTableState)) {
        return;
    }
    auto* writer = castNode(ModifyTableState, statement->planstate);
    for (int i = 0; i < writer->mt_nrels; ++i) {
        make_immediate(&writer->resultRelInfo[i]);
    }

    // The executor opens a partition when the first row is routed to it, and then keeps it.
    if (routed && writer->mt_partition_tuple_routing != nullptr) {
        (*routed)([&](TupleTableSlot* row) {
            require_shape(row, RelationGetDescr(writer->rootResultRelInfo->ri_RelationDesc));
            MemoryContextSwitchTo(statement->estate->es_query_cxt);
            make_immediate(ExecFindPartition(writer, writer->rootResultRelInfo,
                                             writer->mt_partition_tuple_routing, row,
                                             statement->estate));
            return false;
        });
    }
}

} // namespace strata::pg
