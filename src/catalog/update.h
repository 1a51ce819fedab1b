// The time between installing a new library and ALTER EXTENSION pg_strata UPDATE.
//
// The library serves its own version's catalog only. While a database awaits its update, the
// triggers and event triggers go on, so that no change is lost:
//
//  - They may read what was defined: the tables that catalog/table.cpp lists.
//  - They may add plain marks to the change log. No row is captured, and the worker is not called.
//  - Any other use of the catalog fails, and so does every SQL function but bucket(). So DDL that
//    would have to alter a model's catalog rows is refused, and the update has nothing to mend.
#pragma once

namespace strata::catalog {

// False if the database does not have the extension.
bool awaits_update();

// Raises the error that names the command, if the database awaits it.
void require_update_done();

} // namespace strata::catalog
