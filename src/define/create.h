// Creating a model of any kind.
#pragma once

#include "kinds/kind.h"
#include "model/option_table.h"
#include "pg/relation.h"

namespace strata {

struct Request {
    std::string name{};
    catalog::Definition definition{}; // its kind, query and options
    ColumnNames columns{};
    std::optional<std::string> time_zone{};
    bool or_replace = false;
    std::vector<const Option*> arguments{}; // the options that the call sets

    // Whether the call says track => true, as opposed to leaving it out.
    bool asks_to_track() const;
};

// For deploy(), which has checked the request's zone, and has given a model that is to be replaced
// the request's shape.
Oid create_model(Request request);

// As the caller means it. Sets the positions of the columns that have a role.
Query* parse_definition(catalog::Definition& definition, const ColumnNames& columns);

// The session's zone, in which the query gave what its author saw. A time-range model takes that of
// the first time-range model that it reads instead, so that their intervals line up.
std::string default_zone(const Request& request);

// Makes the table, the stored query and the catalog's rows, but finds no inputs. If the definition
// names a relation as its model, the new one gets that relation's owner.
Model create_bare_model(const pg::NewName& place, catalog::Definition definition,
                        const ColumnNames& names);

} // namespace strata
