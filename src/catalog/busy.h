// Whether reading the catalog would have to wait.
#pragma once

namespace strata::catalog {

// True if another transaction holds, or waits for, ACCESS EXCLUSIVE on a table that says which
// relations the extension knows. It keeps no lock.
bool is_busy();

} // namespace strata::catalog
