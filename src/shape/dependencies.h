// All that can change a query's result. The columns that it reads are in origins.h.
//
// A function with a body (bodies.h) is judged by that, at any depth, and any other by its label.
#pragma once

#include "shape/body_statement.h"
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
        // These three cannot be seen into.
        opaque_function, // it has a body, and is not labelled VOLATILE
        stable_function,
        volatile_function,
    };

    Kind kind;
    Node* node; // where the query has it, or calls the function that has it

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

    // What the bodies of its functions read. No route leads from there, so any change to these
    // columns may change any row, even if the query also reads the table itself.
    ReadColumns tables_in_functions{};

    // Each function with a body, at any depth, and those that it calls. Nothing for one that cannot
    // be seen into.
    std::map<Oid, std::optional<std::set<Oid>>> bodies{};
    bool has_lacking_body = false; // one of them names something that does not exist

    // The influences that are among the nodes.
    std::vector<Influence> among(const std::vector<Node*>& nodes) const;
};

// The parser has made a constant of 'today'::date, and will make another in the next session.
bool has_clock_literal(const BodyStatement& statement);

Dependencies find_dependencies(const Shape& shape, const Origins& origins);

} // namespace strata::shape
