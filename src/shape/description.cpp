#include "shape/description.h"

#include "shape/edits.h"

extern "C" {
#include <nodes/makefuncs.h>
#include <nodes/nodeFuncs.h>
}

namespace strata::shape {

Query* Description::copy_of_query() const {
    return pg::call([&] { return copy_of(query()); });
}

Query* Description::copy_without_unread_outputs() const {
    Query* copy = copy_of_query();
    for (TargetEntry* target : Description(copy).origins().unread_outputs()) {
        const Node* value = as_node(target->expr);
        target->expr = pg::call([&] {
            return &makeNullConst(exprType(value), exprTypmod(value), exprCollation(value))->xpr;
        });
    }
    return copy;
}

const std::string& Description::text() const {
    if (text_.empty()) {
        text_ = pg::call([&] { return nodeToString(query()); });
    }
    return text_;
}

const Dependencies& Description::dependencies() const {
    if (!dependencies_) {
        dependencies_ = find_dependencies(shape_, origins_);
    }
    return *dependencies_;
}

const ClockUses& Description::clock() const {
    if (!clock_) {
        const pg::Override<MemoryContext> lasting(CurrentMemoryContext, memory_);
        clock_ = ClockUses(shape_, dependencies());
    }
    return *clock_;
}

const Description& Description::inlined() const {
    if (!inlined_) {
        const pg::Override<MemoryContext> lasting(CurrentMemoryContext, memory_);
        Query* copy = with_ctes_inlined(shape_);
        inlined_ = copy == nullptr ? nullptr : std::make_unique<Description>(copy);

        // Its readers tell rels by their addresses, so a CTE that is left must not be copied again.
        if (*inlined_) {
            (*inlined_)->inlined_.emplace();
        }
    }
    return *inlined_ ? **inlined_ : *this;
}

} // namespace strata::shape
