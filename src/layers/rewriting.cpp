#include "layers/rewriting.h"

#include "layers/levels.h"
#include "layers/partial_aggregates.h"
#include "pg/compat.h"
#include "pg/nodes.h"
#include "pg/sql.h"
#include "shape/edits.h"
#include "shape/expressions.h"

extern "C" {
#include <nodes/makefuncs.h>
#include <nodes/nodeFuncs.h>
}

namespace strata::layers {
namespace {

using pg::as_node;
using pg::elements;

Node* replace_parts(Node* node, void* context) {
    if (node == nullptr) {
        return nullptr;
    }
    const bool is_value = !IsA(node, List) && !IsA(node, TargetEntry) && !IsA(node, CaseWhen) &&
                          !IsA(node, NamedArgExpr) && !IsA(node, Query);
    Node* replacement = is_value ? (*static_cast<Replacer*>(context))(node) : nullptr;
    return replacement != nullptr ? replacement
                                  : pg::compat::mutate_expression(node, replace_parts, context);
}

void note_sublinks(Query* query) {
    query->hasSubLinks = !shape::nodes_tagged<SubLink>(T_SubLink, as_node(query)).empty();
}

} // namespace

std::size_t Held::index_of(Node* value) {
    const auto found =
        std::ranges::find_if(values_, [&](Node* known) { return equal(known, value); });
    if (found != values_.end()) {
        return found - values_.begin();
    }
    values_.push_back(value);
    return values_.size() - 1;
}

Node* Held::column_for(Node* value) {
    return as_node(makeVar(1, static_cast<AttrNumber>(index_of(value) + 1), exprType(value),
                           exprTypmod(value), exprCollation(value), 0));
}

Node* replaced(Node* node, Replacer replacer) {
    return pg::call([&] { return replace_parts(node, &replacer); });
}

List* replaced(List* nodes, Replacer replacer) {
    return castNode(List, replaced(as_node(nodes), replacer));
}

// A row type is left out because it could not be altered while a table had it.
bool can_be_stored(Node* value) {
    const Oid type = getBaseType(exprType(value));
    const Oid element = get_element_type(type);
    const char kind = get_typtype(element != InvalidOid ? getBaseType(element) : type);
    return kind != TYPTYPE_PSEUDO && kind != TYPTYPE_COMPOSITE &&
           (exprCollation(value) != InvalidOid || !type_is_collatable(type));
}

bool is_correlated_subquery(Node* node) {
    return IsA(node, SubLink) && !is_closed(castNode(Query, castNode(SubLink, node)->subselect));
}

bool depends_on_rows(Node* node, void* context) {
    return node != nullptr &&
           (IsA(node, Var) || IsA(node, Aggref) || is_correlated_subquery(node) ||
            pg::compat::walk_expression(node, depends_on_rows, context));
}

Query* joined_rows_of(const Query* level) {
    Query* rows = pg::call([&] { return shape::copy_of(level); });
    rows->targetList = rows->groupClause = rows->groupingSets = rows->windowClause = NIL;
    rows->distinctClause = rows->sortClause = NIL;
    rows->havingQual = rows->limitCount = rows->limitOffset = nullptr;
    rows->limitOption = LIMIT_OPTION_COUNT;
    rows->hasAggs = rows->hasWindowFuncs = rows->hasTargetSRFs = false;
    rows->hasDistinctOn = rows->groupDistinct = false;
    return rows;
}

void add_counts(Query* layer) {
    Held outputs;
    for (const TargetEntry* target : elements<TargetEntry>(layer->targetList)) {
        pg::call([&] { outputs.index_of(as_node(target->expr)); });
    }
    const std::size_t given = outputs.values().size();
    for (Aggref* call : shape::nodes_tagged<Aggref>(T_Aggref, as_node(layer->targetList))) {
        pg::call([&] { for_each_companion(call, [&](Node* other) { outputs.index_of(other); }); });
    }
    pg::call([&] {
        outputs.index_of(count_of_rows());
        for (std::size_t index = given; index < outputs.values().size(); ++index) {
            shape::add_output(layer, outputs.values()[index]);
        }
    });
    layer->hasAggs = true;
}

Oid table_if_storable(const Candidate& candidate, TableSource table_for) {
    const std::vector<TargetEntry*> targets = elements<TargetEntry>(candidate.query->targetList);
    const bool is_storable =
        !targets.empty() && targets.size() < MaxHeapAttributeNumber / 2 &&
        std::ranges::all_of(targets, [](const TargetEntry* target) {
            return pg::call([&] { return can_be_stored(as_node(target->expr)); });
        });
    note_sublinks(candidate.query);
    return is_storable ? table_for(candidate) : InvalidOid;
}

Query* select_from(const std::string& from, List* targets) {
    Query* rest = pg::prepare({.text = "SELECT FROM " + from});
    rest->targetList = targets;
    return rest;
}

void take_order_and_limit(const Query* level, Query* rest) {
    rest->sortClause = level->sortClause;
    rest->limitCount = level->limitCount;
    rest->limitOffset = level->limitOffset;
    rest->limitOption = level->limitOption;
    note_sublinks(rest);
}

void take_later_stages(const Query* level, Query* rest) {
    rest->hasWindowFuncs = level->hasWindowFuncs;
    rest->windowClause = level->windowClause;
    rest->hasTargetSRFs = level->hasTargetSRFs;
    rest->hasDistinctOn = level->hasDistinctOn;
    rest->distinctClause = level->distinctClause;
    take_order_and_limit(level, rest);
}

} // namespace strata::layers
