// The stages of a SELECT: the steps at which one row's result depends on other rows.
#pragma once

#include "shape/expressions.h"

namespace strata::shape {

struct Stage {
    // In the order in which a query takes them. A set operation is a stage unless it is UNION ALL.
    enum class Kind { grouping, window, distinct, set_operation, limit };

    Kind kind;

    // Rows that differ in one of these have no effect on each other here. An expression that is
    // compared by another equality than its type's own is left out.
    std::vector<Node*> keys{};

    // Of a grouping.
    bool has_grouping_sets = false;
    bool is_plain_grouping =
        false;                    // each column that is used after it is the same in all of a group
    bool invents_rows = false;    // it gives a row even if it gets none
    std::vector<Node*> omitted{}; // what some grouping set lacks, and so gives as NULL

    // Of a window.
    const WindowClause* window = nullptr;
    std::vector<WindowFunc*> calls{};
};

std::vector<Stage> stages_of(const Query* query);

bool is_union_all(const SetOperationStmt* operation);

// How an expression that is computed after a stage follows from a row that goes into the stage.
enum class Following {
    exactly,
    up_to_equality, // it may have an equal value from another row, such as 1.00 for 1.0
    not_at_all,
};

Following how_it_follows(const Stage& stage, Node* expression);

// The worst answer of any of the stages.
Following how_it_follows(const std::vector<Stage>& stages, Node* expression);

} // namespace strata::shape
