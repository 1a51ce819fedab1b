// All that is known about a query by itself. Time bounds, keys, deltas, the following of DDL,
// advise and the notices read this, and none of them walks the query to learn the same again.
//
// A description is read-only, and each part of it is worked out when it is first asked for.
// query/descriptions.h keeps those of stored queries from one call to the next.
#pragma once

#include <memory>

#include "shape/clock_uses.h"

namespace strata::shape {

class Description {
public:
    // The query is as the rewriter leaves it. It must stay unchanged, and both it and the current
    // memory context must outlive the description.
    explicit Description(Query* query, std::unique_ptr<Description> written = nullptr)
        : shape_(query), origins_(shape_), memory_(CurrentMemoryContext),
          written_(std::move(written)) {}

    // The planner alters a tree, so it must be given a copy.
    Query* query() const { return shape_.query(); }
    Query* copy_of_query() const;

    // The same, with NULL for each output that nothing above it uses. A change to a column that is
    // not read goes unnoticed, so nothing that is kept between builds may come from one.
    Query* copy_without_unread_outputs() const;

    // As nodeToString() gives it.
    const std::string& text() const;

    const Shape& shape() const { return shape_; }
    const Origins& origins() const { return origins_; }
    const Dependencies& dependencies() const;
    const ClockUses& clock() const;

    bool has_parameters() const { return !dependencies().parameters.empty(); }

    // The description of the query with its CTEs inlined, in which each use of a CTE can be
    // restricted by itself. See with_ctes_inlined().
    const Description& inlined() const;

    // The description of the query before its functions were inlined (inlining.h). That is the one
    // which names all the definitions that the query uses.
    const Description& written() const { return written_ ? *written_ : *this; }

private:
    Shape shape_;
    Origins origins_;
    MemoryContext memory_;
    std::unique_ptr<Description> written_;
    mutable std::string text_;
    mutable std::optional<Dependencies> dependencies_;
    mutable std::optional<ClockUses> clock_;
    mutable std::optional<std::unique_ptr<Description>> inlined_; // null if it is this one
};

} // namespace strata::shape
