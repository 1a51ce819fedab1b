#include "tracking/row_changes.h"

#include "catalog/change_log.h"
#include "model/access.h"
#include "model/input_mapping.h"
#include "tracking/inheritance.h"

extern "C" {
#include <catalog/pg_attribute.h>
#include <utils/inval.h>
}

namespace strata::tracking {
namespace {

struct Reader {
    Oid model;
    InputMapping mapping; // to the table itself, whose columns may not be numbered as the source's
};

struct ReaderCache {
    std::vector<Reader> readers;
    bool valid = false;
};

// By table. An invalidation can arrive at any backend call, so it only marks entries.
std::map<Oid, ReaderCache>* reader_caches = nullptr;

void invalidate(Datum /*unused*/, Oid table) {
    if (table == InvalidOid) {
        for (auto& [each, cache] : *reader_caches) {
            cache.valid = false;
        }
    } else if (const auto found = reader_caches->find(table); found != reader_caches->end()) {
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
            if (!may_learn_times(input) || !is_stored(table, *input.time_column)) {
                input.time_column.reset();
            }
            input.input = table;
            readers.push_back({input.model, load_input_mapping(input)});
        }
    }
    return readers;
}

// No reader can be added while the caller holds its lock on the table. One can leave, which makes
// the result invalid for the next row but does no harm to this one.
std::vector<Reader>& readers_of(Oid table) {
    if (reader_caches == nullptr) {
        reader_caches = new std::map<Oid, ReaderCache>;
        pg::call([] { CacheRegisterRelcacheCallback(invalidate, 0); });
    }
    if (const auto found = reader_caches->find(table);
        found != reader_caches->end() && found->second.valid) {
        return found->second.readers;
    }
    std::erase_if(*reader_caches, [](const auto& entry) { return !entry.second.valid; });
    (*reader_caches)[table].valid = true;
    try {
        return (*reader_caches)[table].readers = load_readers(table);
    } catch (...) {
        reader_caches->erase(table);
        throw;
    }
}

} // namespace

void note_row(Oid table, TupleTableSlot* row) {
    for (auto& [model, mapping] : readers_of(table)) {
        if (!mapping.is_timed()) {
            catalog::log_change(model, core::kAllIntervals);
            continue;
        }
        const AttrNumber column = mapping.column();
        bool is_null = false;
        const Datum time = pg::call([&] { return slot_getattr(row, column, &is_null); });
        if (!is_null) {
            catalog::log_change(model, mapping.touched_by(pg::time_key(time, mapping.type())));
        }
    }
}

} // namespace strata::tracking
