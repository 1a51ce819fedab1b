#include "model/traits.h"

#include "pg/relation.h"

namespace strata {

const Traits& traits_of(const catalog::Definition& definition) {
    for (const Traits* traits : {&kTimeRange, &kCursor, &kFull}) {
        if (definition.kind == traits->name) {
            return *traits;
        }
    }
    pg::raise({.code = ERRCODE_FEATURE_NOT_SUPPORTED,
               .message = fmt("model \"{}\" is of the unknown kind \"{}\"",
                              pg::name_of(definition.model), definition.kind),
               .hint = "Install the version of pg_strata that made it, or drop it."});
}

} // namespace strata
