#include "engine/tracking/writes.h"

#include "catalog/change_log.h"
#include "engine/link.h"
#include "engine/tracking/family.h"

extern "C" {
#include <catalog/pg_attribute.h>
#include <utils/inval.h>
}

namespace strata::tracking {
namespace {

struct Reader {
    Oid model;
    engine::Link link; // to the table itself, whose columns may not be numbered as the source's
};

struct Audience {
    std::vector<Reader> readers;
    bool valid = false;
};

// By table. An invalidation can arrive at any backend call, so it only marks entries.
std::map<Oid, Audience>* audiences = nullptr;

void invalidate(Datum /*unused*/, Oid table) {
    if (table == InvalidOid) {
        for (auto& [each, audience] : *audiences) {
            audience.valid = false;
        }
    } else if (const auto found = audiences->find(table); found != audiences->end()) {
        found->second.valid = false;
    }
}

// A trigger is not given the value of a virtual generated column.
bool is_stored(Oid table, const std::string& column) {
    return pg::call([&] {
        const AttrNumber number = get_attnum(table, column.c_str());
        const char generated = number > 0 ? get_attgenerated(table, number) : '\0';
        return generated == '\0' || generated == ATTRIBUTE_GENERATED_STORED;
    });
}

std::vector<Reader> load_readers(Oid table) {
    std::vector<Reader> readers;
    if (catalog::is_installed()) {
        for (catalog::Input& input : trackers_of(table)) {
            input.input = table;
            if (input.time_column && !is_stored(table, *input.time_column)) {
                input.time_column.reset();
            }
            readers.push_back({input.model, engine::load_link(input)});
        }
    }
    return readers;
}

// No reader can be added while the caller holds its lock on the table. One can leave, which makes
// the result invalid for the next row but does no harm to this one.
std::vector<Reader>& readers_of(Oid table) {
    if (audiences == nullptr) {
        audiences = new std::map<Oid, Audience>;
        pg::call([] { CacheRegisterRelcacheCallback(invalidate, 0); });
    }
    if (const auto found = audiences->find(table);
        found != audiences->end() && found->second.valid) {
        return found->second.readers;
    }
    std::erase_if(*audiences, [](const auto& entry) { return !entry.second.valid; });
    (*audiences)[table].valid = true;
    try {
        return (*audiences)[table].readers = load_readers(table);
    } catch (...) {
        audiences->erase(table);
        throw;
    }
}

} // namespace

void note_row(Oid table, TupleTableSlot* row) {
    for (auto& [model, link] : readers_of(table)) {
        if (!link.is_timed()) {
            catalog::log_change(model, core::kAllIntervals);
            continue;
        }
        const AttrNumber column = link.column();
        bool is_null = false;
        const Datum time = pg::call([&] { return slot_getattr(row, column, &is_null); });
        if (!is_null) {
            catalog::log_change(model, link.touched_by(pg::time_key(time, link.type())));
        }
    }
}

} // namespace strata::tracking
