// Changes to a model's result that write no tracked row: DDL on something that its query uses, a
// role's new rights, triggers that were off, rows that a dump left out.
//
// Event triggers call this for the DDL that they see, and every refresh for whatever they did not.
#pragma once

#include "query/fingerprint.h"

namespace strata {

// What a statement does beyond what fingerprints show.
enum class Effect {
    none,
    relation_name, // which the query's text keeps, to find a table that later replaces that one
    other_name,
    column_name,
    new_label, // adds one to an enum, which only a query that lists the labels notices
    table,     // alters one, so its rows cannot be trusted even if the change is undone
    rows,      // rewrites values that the query reads
};

// Compares the model's fingerprint with the stored one, and with the one from `before` the
// statement. For a change it derives the inputs again, and makes every interval owed or warns that
// they may be stale. `cause` names what changed. It takes the work lock, and does nothing if the
// query is gone.
void follow_outside_change(Oid relid, Effect effect, const std::string& cause,
                           std::optional<Fingerprint> before = std::nullopt);

// Whether follow_dependencies() would find nothing to do. It writes nothing, and keeps no lock.
bool is_in_step(Oid relid);

// For a refresh: follows what no event announced, and restores missing triggers. Returns false, and
// takes no work lock, if the model is in step.
bool follow_dependencies(Oid relid);

// For a model's table that a restore has finished loading.
void check_restored_table(Oid table);

// The call that rebuilds all of the model, as a hint.
std::string restate_hint(const Model& model);

} // namespace strata
