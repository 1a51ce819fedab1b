// Following DDL that changes what a model's query gives, without writing a row.
//
// At the start of a statement, its subjects are noted with their fingerprints, and the models that
// it could reach are locked: DDL must not hold a table and then wait for a refresh that wants that
// table. At its end, the models are told of the subjects that did change.
#pragma once

#include "pg/guard.h"

namespace strata {

void note_subjects(Node* statement);
void follow_subjects(const Node* statement);

} // namespace strata
