// What belongs to a relation, as commands that give it to the relation's successor.
//
// Each thing is printed as SQL and made again, so columns go by name. The list of what can be
// carried is closed: anything else that depends on the relation is refused.
#pragma once

#include "pg/guard.h"

namespace strata {

struct Belonging {
    std::string description; // 'index public.orders_pkey'
    std::string command;
};

[[noreturn]] void refuse_to_carry(const std::string& description, const std::string& reason);

// A deadlock, a lock timeout or a full disk is not the fault of what was being carried.
void raise_if_transient(const pg::Report& error);

// Refuses a relation that has, or is used by, something which no successor can be given.
void require_carriable(Oid relid);

// Indexes and constraints, which take time. They can be made while the relation is still there, so
// the indexes get other names, and `renames` the commands that give them their own.
std::vector<Belonging> indexes_and_constraints(Oid relid, Oid successor, Oid left_out,
                                               std::vector<Belonging>& renames);

// The rest, apart from privileges. For when the successor has the relation's name.
std::vector<Belonging> other_belongings(Oid relid, Oid successor);
std::vector<Belonging> memberships_of_publications(Oid relid, Oid successor);

// Runs the commands as the role, and refuses by name what does not fit.
void carry(const std::vector<Belonging>& belongings, Oid role);

} // namespace strata
