// Named places at which a test can hold a backend up.
//
// With strata.wait_points on, which only a superuser may set, a backend that reaches one waits
// while another connection holds pg_advisory_lock(0, hashtext(name)).
#pragma once

namespace strata::pg {

void wait_point(const char* name);

} // namespace strata::pg
