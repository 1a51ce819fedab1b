#include "layers/cut_queries.h"

#include "pg/guard.h"
#include "shape/edits.h"

namespace strata::layers {
namespace {

std::map<const shape::Description*, CutQueries*>& latest_cuts() {
    static auto* cuts = new std::map<const shape::Description*, CutQueries*>;
    return *cuts;
}

} // namespace

const CutQueries* CutQueries::find(const shape::Description& whole,
                                   const std::vector<std::int64_t>& tables) {
    const auto found = latest_cuts().find(&whole);
    return found != latest_cuts().end() && found->second->tables_ == tables ? found->second
                                                                            : nullptr;
}

CutQueries& CutQueries::begin(const shape::Description& whole) {
    MemoryContext memory = pg::call([&] {
        return AllocSetContextCreate(GetMemoryChunkContext(whole.query()), "pg_strata layers",
                                     ALLOCSET_START_SMALL_SIZES);
    });
    auto* cut = new CutQueries(whole, memory);
    MemoryContextRegisterResetCallback(memory, &cut->callback_);
    if (const CutQueries* earlier = std::exchange(latest_cuts()[&whole], cut)) {
        MemoryContextSetParent(earlier->memory_, TopTransactionContext);
    }
    return *cut;
}

void CutQueries::on_deletion(void* cut) {
    const std::unique_ptr<CutQueries> gone(static_cast<CutQueries*>(cut));
    if (const auto found = latest_cuts().find(gone->whole_);
        found != latest_cuts().end() && found->second == gone.get()) {
        latest_cuts().erase(found);
    }
}

const shape::Description& CutQueries::add(Oid table, const Query* query) {
    std::unique_ptr<shape::Description>& added = by_table_[table];
    {
        const pg::Override<MemoryContext> within(CurrentMemoryContext, memory_);
        added =
            std::make_unique<shape::Description>(pg::call([&] { return shape::copy_of(query); }));
    }
    added->dependencies(); // now, while the role and the search path are the model's
    return *added;
}

} // namespace strata::layers
