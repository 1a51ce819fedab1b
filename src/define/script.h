// The SQL that makes a model as it is defined now, and changes nothing if it is run again.
#pragma once

#include "model/model.h"

namespace strata {

// One DO block, so that the settings under which the texts are read end with it.
std::string script_of(Oid relid);

} // namespace strata
