// One digest of all that a model's query depends on besides rows: the views, functions, types,
// casts, policies and text search configurations that it uses, its owner where that matters, and
// the shared settings. Event triggers and refreshes both compare it with the one that is stored.
//
// No single digest is indifferent to all that leaves a result as it was, so it has three.
//
//   digest    is made of                              and changes needlessly with
//   stored    catalog rows, by OID                    a definition that is given again
//   printed   definitions as SQL, by name             a rename
//   facts     what needs neither an OID nor a name    nothing, but it misses a view's new text
//
// Two fingerprints match if their facts are equal, and so is one of the other two digests. A
// restore or pg_upgrade changes both of those, since printed SQL does not always read back alike.
// So between databases only the facts count, and the first look in the new one takes the others
// anew.
#pragma once

#include "model/model.h"
#include "model/pinned_settings.h"
#include "query/descriptions.h"

namespace strata {

struct Fingerprint {
    std::uint64_t database = 0; // differs after a restore or pg_upgrade
    std::uint64_t facts = 0;
    std::uint64_t stored = 0;
    std::uint64_t printed = 0;

    // Whether the query can be loaded. It cannot under a policy that recurses, for one.
    bool is_loadable() const { return facts != 0; }

    bool matches(const Fingerprint& other) const {
        return facts == other.facts &&
               (database != other.database || stored == other.stored || printed == other.printed);
    }

    // Whether not even a catalog row has changed.
    bool is_unchanged_from(const Fingerprint& other) const {
        return database == other.database && facts == other.facts && stored == other.stored;
    }

    std::vector<std::int64_t> numbers() const;
    static Fingerprint of(const std::vector<std::int64_t>& numbers);
};

enum class Printing { skipped, done };

// As any role. It waits for the locks that loading the query takes, and keeps none of them.
Fingerprint take_fingerprint(const catalog::Definition& definition, Printing printing);

// Those that the query reads, also in its functions and policies. As the owner.
SharedSettings shared_settings_of(const Description& query);

} // namespace strata
