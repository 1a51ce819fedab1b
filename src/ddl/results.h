// Following DDL that changes what a model's query gives, without writing a row.
//
// At the start of a statement, the models that it could reach are locked: DDL must not hold a table
// and then wait for a refresh that wants that table. Their fingerprints are taken too. At its end,
// each of them is followed as a refresh would follow it.
#pragma once

#include "pg/guard.h"

namespace strata {

void note_subjects(Node* statement);
void follow_subjects(const Node* statement);

} // namespace strata
