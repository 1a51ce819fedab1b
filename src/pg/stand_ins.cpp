#include "pg/stand_ins.h"

namespace strata::pg {
namespace {

const StandIns* innermost_stand_ins = nullptr;

} // namespace

void with_stand_ins(const StandIns* stand_ins, Body body) {
    const Override<const StandIns*> within(innermost_stand_ins, stand_ins);
    body();
}

const StandIns* current_stand_ins() {
    return innermost_stand_ins;
}

} // namespace strata::pg
