// Something that is worked out from a description and from more besides, and is kept between
// builds. There is at most one of each type for a description, and it goes when that does.
#pragma once

#include <map>
#include <memory>

#include "shape/description.h"

namespace strata::shape {

template <typename T>
class Annex {
public:
    // Null if there is none.
    static T* of(const Description& query) {
        const auto found = all().find(query.query());
        return found == all().end() ? nullptr : found->second->value_.get();
    }

    // Makes a new one, in a memory context of its own. The earlier one may still be in use, and so
    // lasts until the transaction ends.
    static T& renew(const Description& query, auto&&... arguments) {
        // Until it is complete, its memory is the caller's, which an error frees.
        MemoryContext memory = pg::call([] {
            return AllocSetContextCreate(CurrentMemoryContext, "pg_strata annex",
                                         ALLOCSET_START_SMALL_SIZES);
        });
        auto* annex = new Annex(query.query(), memory);
        MemoryContextRegisterResetCallback(memory, &annex->callback_);
        {
            const pg::Override<MemoryContext> within(CurrentMemoryContext, memory);
            annex->value_ = std::make_unique<T>(arguments...);
        }
        MemoryContextSetParent(memory, GetMemoryChunkContext(query.query()));
        if (const Annex* earlier = std::exchange(all()[query.query()], annex)) {
            MemoryContextSetParent(earlier->memory_, TopTransactionContext);
        }
        return *annex->value_;
    }

private:
    Annex(const Query* tree, MemoryContext memory) : tree_(tree), memory_(memory) {}

    static std::map<const Query*, Annex*>& all() {
        static auto* annexes = new std::map<const Query*, Annex*>;
        return *annexes;
    }

    static void on_deletion(void* annex) {
        const std::unique_ptr<Annex> gone(static_cast<Annex*>(annex));
        if (const auto found = all().find(gone->tree_);
            found != all().end() && found->second == gone.get()) {
            all().erase(found);
        }
    }

    const Query* tree_;
    MemoryContext memory_; // which deletes this object when it goes
    MemoryContextCallback callback_{on_deletion, this, nullptr};
    std::unique_ptr<T> value_;
};

} // namespace strata::shape
