// All that can change a query's result. The columns that it reads are in origins.h.
#pragma once

#include "shape/origins.h"

namespace strata::shape {

// Something other than the rows of its tables that a query's result depends on.
struct Influence {
    enum class Kind {
        clock,
        transaction, // its id or its snapshot, or the process that runs it
        session,     // the current user, schema or database
        setting,     // read with current_setting()
        catalog,     // the name of an object, as when a regclass becomes a text
        sequence,
        sample,
        system_column,
        // These two cannot be seen into.
        stable_function,
        volatile_function,
    };

    Kind kind;
    Node* node; // where the query has it

    // As the query spells it: now(), CURRENT_DATE, 'today'. For a setting, the setting's name,
    // which is empty if it is computed.
    std::string name{};

    Oid function = InvalidOid; // if it is the call of one

    // Whether two reads of the same rows in one session may differ because of it.
    bool is_unrepeatable() const;
};

struct Dependencies {
    std::vector<Oid> tables{};         // each once, in the order of first use
    std::vector<const Rel*> secured{}; // the scans that row security has put conditions on
    std::set<Oid> functions{};         // with those behind operators, casts and aggregates
    std::set<Oid> views{};
    std::set<Oid> types{};       // of its values, if they are not built in
    std::set<Oid> text_search{}; // the configurations and dictionaries that it names
    std::vector<Influence> influences{};
    std::vector<Node*> parameters{};    // each $1 and $2
    std::vector<Node*> previous_rows{}; // each call of strata.previous_rows()

    // The influences that are among the nodes.
    std::vector<Influence> among(const std::vector<Node*>& nodes) const;
};

Dependencies find_dependencies(const Shape& shape, const Origins& origins);

} // namespace strata::shape
