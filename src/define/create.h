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

Oid create_model(Request request);

// The zone of the first model that the query reads, for choice one with intervals. If it reads
// none, the connection's.
std::string default_zone(const Request& request);

// Makes the table, the stored query and the catalog's rows, but finds no inputs. If the definition
// names a relation as its model, the new one gets that relation's owner.
Model create_bare_model(const pg::NewName& place, catalog::Definition definition,
                        const ColumnNames& names);

} // namespace strata
