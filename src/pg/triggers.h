// The extension's triggers on other people's tables.
#pragma once

#include "pg/guard.h"

namespace strata::pg {

struct TriggerRow {
    Oid id;
    std::string name;
    Oid function;
    char fires; // TRIGGER_FIRES_ALWAYS, TRIGGER_DISABLED and so on
};

// As the catalog has them. Takes no lock on the table.
std::vector<TriggerRow> triggers_of(Oid table);

struct TriggerSpec {
    const char* name;
    const char* function; // one of the extension's
    int16 timing;
    int16 events;
    bool for_rows;
    const char* argument = nullptr;
};

// Creates or replaces the trigger, to fire always. It needs no privilege, and fires no event.
void put_trigger(Oid table, const TriggerSpec& spec);

void drop_trigger(Oid trigger);

} // namespace strata::pg
