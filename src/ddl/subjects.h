// What a DDL statement is about to change, as far as a model could care.
#pragma once

#include "pg/dependencies.h"

namespace strata {

// An object whose change could alter the result of a query.
struct Subject {
    enum class Aspect {
        view,    // its query or options
        code,    // what a function or a text search configuration does
        shape,   // a type's attributes or labels
        members, // the set of an enum's values
        values,  // what a column holds
        name,    // a column's
        access,  // a relation's owner or row security
    };

    pg::Object object;
    Aspect aspect;

    // The statement rewrites values, so it is a change even if the catalogs come out the same.
    bool is_rewritten = false;
};

struct Subjects {
    std::vector<Subject> changed;
    pg::Objects dropped;  // what it may drop, by CASCADE too
    pg::Objects retyped;  // columns of tables that are no models
    std::set<Oid> locked; // the tables that it locks against a refresh's writes
};

// To be called before the statement runs. Leaves out what the current user does not own, since the
// statement is going to be refused.
Subjects subjects_of(Node* statement);

// A text that differs once the subject has changed; nothing if it is to be taken as changed.
std::optional<std::string> fingerprint(const Subject& subject);

// The views, among other objects, whose result a change to the subject reaches.
pg::Objects reached_by(const Subject& subject);

} // namespace strata
