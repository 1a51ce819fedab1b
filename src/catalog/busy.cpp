#include "catalog/busy.h"

#include "catalog/records.h"
#include "catalog/table.h"

extern "C" {
#include <storage/lmgr.h>
}

namespace strata::catalog {

bool is_busy() {
    constexpr std::array kTables = {Definition::kTable, Progress::kTable, Input::kTable,
                                    InputName::kTable,  Audit::kTable,    LiveView::kTable,
                                    Frontier::kTable};
    return std::ranges::any_of(kTables, [](const char* name) {
        const Oid table = find_own_table(name);
        return table != InvalidOid && pg::call([&] {
                   if (!ConditionalLockRelationOid(table, AccessShareLock)) {
                       return true;
                   }
                   UnlockRelationOid(table, AccessShareLock);
                   return false;
               });
    });
}

} // namespace strata::catalog
