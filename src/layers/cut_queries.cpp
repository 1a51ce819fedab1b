#include "layers/cut_queries.h"

#include "pg/guard.h"
#include "shape/annex.h"
#include "shape/edits.h"

namespace strata::layers {

const CutQueries* CutQueries::find(const shape::Description& whole,
                                   const std::vector<std::int64_t>& tables) {
    const CutQueries* cut = shape::Annex<CutQueries>::of(whole);
    return cut != nullptr && cut->tables_ == tables ? cut : nullptr;
}

CutQueries& CutQueries::begin(const shape::Description& whole) {
    return shape::Annex<CutQueries>::renew(whole);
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
