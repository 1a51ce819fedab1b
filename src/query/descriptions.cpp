// Whether a description is of the query's present version is not left to invalidation messages. The
// query is loaded each time, which takes its locks and applies today's views and policies, and the
// tree is compared with the described one. Messages matter only for what a tree does not show: the
// properties of the functions and operators that it names. A function's body binds its names anew
// at each call, so what is known of one lasts only until any relation, type or role changes.
#include "query/descriptions.h"

#include "catalog/generations.h"
#include "pg/fixed_clock.h"
#include "pg/invalidation.h"
#include "query/stored_query.h"
#include "shape/edits.h"
#include "shape/inlining.h"

extern "C" {
#include <utils/plancache.h>
#include <utils/syscache.h>
}

namespace strata {
namespace {

struct Described {
    MemoryContext memory; // holds the tree, and deletes the description when it goes
    const Description* description;
    std::string zone; // which inlining may have put in the tree
};

struct DescriptionCache {
    std::map<Oid, Described> by_view;
    std::set<Oid> stale_views;
    bool is_all_stale = false;
    std::uint64_t generation = 0; // in which the bodies were read
};

DescriptionCache* description_cache = nullptr;

// A view that is dropped sends a message too, so its entry does not stay for ever.
void note_changed_view(Oid relid) {
    if (description_cache->by_view.contains(relid)) {
        description_cache->stale_views.insert(relid);
    }
    description_cache->is_all_stale |= relid == InvalidOid;
}

void note_changed_function(int /*cache*/) {
    description_cache->is_all_stale = true;
}

DescriptionCache& open_description_cache() {
    if (description_cache == nullptr) {
        description_cache = new DescriptionCache;
        pg::watch_relations(note_changed_view);
        pg::watch_catalogs({PROCOID, OPEROID, CLAOID}, note_changed_function);
    }
    return *description_cache;
}

// A caller may still be reading the description, so it is left to the end of the transaction.
bool retire_if(bool is_stale, const Described& entry) {
    if (is_stale) {
        MemoryContextSetParent(entry.memory, TopTransactionContext);
    }
    return is_stale;
}

// Until it is complete, its memory is the caller's, which an error frees.
Described describe_for_cache(Query* query, const std::string& zone) {
    const Query* inlined = shape::with_functions_inlined(query);
    MemoryContext memory = pg::call([] {
        return AllocSetContextCreate(CurrentMemoryContext, "pg_strata description",
                                     ALLOCSET_START_SMALL_SIZES);
    });
    Description* description = nullptr;
    {
        const pg::Override<MemoryContext> within(CurrentMemoryContext, memory);
        auto* callback = static_cast<MemoryContextCallback*>(
            pg::call([] { return palloc(sizeof(MemoryContextCallback)); }));
        const auto own_copy = [](const Query* tree) {
            return pg::call([&] { return shape::copy_of(tree); });
        };
        description = inlined == nullptr
                          ? new Description(own_copy(query))
                          : new Description(own_copy(inlined),
                                            std::make_unique<Description>(own_copy(query)));
        callback->func = [](void* made) { delete static_cast<Description*>(made); };
        callback->arg = description;
        MemoryContextRegisterResetCallback(memory, callback);
    }

    // Now, while the role and the search path are the model's.
    description->dependencies();
    description->written().dependencies();
    MemoryContextSetParent(memory, CacheMemoryContext);
    return {memory, description, zone};
}

} // namespace

const Description& description_of(const catalog::Definition& definition) {
    const Oid view = definition.stored_query.value();
    DescriptionCache& cache = open_description_cache();
    Query* query = load_written_query(view);

    if (const auto known = cache.by_view.find(view);
        known != cache.by_view.end() &&
        (known->second.zone != definition.time_zone ||
         !pg::call([&] { return equal(query, known->second.description->written().query()); }))) {
        cache.stale_views.insert(view);
    }
    const std::uint64_t generation = catalog::schema_generation();
    const bool are_bodies_stale = std::exchange(cache.generation, generation) != generation;
    if (cache.is_all_stale || are_bodies_stale || !cache.stale_views.empty()) {
        std::erase_if(cache.by_view, [&](const auto& entry) {
            const bool has_bodies =
                !entry.second.description->written().dependencies().bodies.empty();
            return retire_if(cache.is_all_stale || (are_bodies_stale && has_bodies) ||
                                 cache.stale_views.contains(entry.first),
                             entry.second);
        });
        cache.is_all_stale = false;
        cache.stale_views.clear();
    }
    if (!cache.by_view.contains(view)) {
        cache.by_view.emplace(view, describe_for_cache(query, definition.time_zone));
    }
    return *cache.by_view.at(view).description;
}

void discard_folded_calls(const catalog::Definition& definition) {
    const shape::Dependencies& used = description_of(definition).dependencies();
    const auto is_in_body = [&](const shape::Influence& each) {
        return used.bodies.contains(each.function);
    };
    if (!used.tables_in_functions.empty() || std::ranges::any_of(used.influences, is_in_body)) {
        pg::call([] { ResetPlanCache(); });
    }
    if (std::ranges::any_of(used.influences, is_in_body)) {
        pg::replan_with_clock();
    }
}

} // namespace strata
