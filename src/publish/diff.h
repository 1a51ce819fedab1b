#pragma once

#include "pg/diff.h"
