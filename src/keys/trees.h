#pragma once
#include "shape/edits.h"
namespace strata {
using shape::copy_of;
} // namespace strata
