#include "shape/inlining.h"

#include "pg/compat.h"
#include "pg/relation.h"
#include "pg/remote.h"
#include "shape/bodies.h"
#include "shape/dependencies.h"
#include "shape/edits.h"

extern "C" {
#include <access/transam.h>
#include <catalog/pg_collation.h>
#include <funcapi.h>
#include <nodes/makefuncs.h>
#include <optimizer/clauses.h>
#include <parser/parse_coerce.h>
#include <utils/fmgroids.h>
#include <utils/guc.h>
}

namespace strata::shape {
namespace {

// Together these keep functions that each call the next twice from making the query explode.
constexpr int kMostInlinedCalls = 500;
constexpr std::size_t kLargestRepeatedArgument = 20; // nodes

bool has_node(Node* root, pg::FunctionRef<bool(Node*)> test) {
    return !find_nodes(root, Depth::all_queries, test).empty();
}

bool is_parameter(Node* node) {
    return IsA(node, Param) && castNode(Param, node)->paramkind == PARAM_EXTERN;
}

bool reads_zone(Node* node) {
    const FuncExpr* call = IsA(node, FuncExpr) ? castNode(FuncExpr, node) : nullptr;
    if (call == nullptr || call->funcid != F_CURRENT_SETTING_TEXT ||
        !IsA(linitial(call->args), Const)) {
        return false;
    }
    const Const* name = linitial_node(Const, call->args);
    return !name->constisnull &&
           pg_strcasecmp(TextDatumGetCString(name->constvalue), "TimeZone") == 0;
}

// Citus cannot plan every subquery, and a temporary table is no input.
bool reads_only_plain_tables(Query* query) {
    return std::ranges::none_of(
        nodes_tagged<RangeTblEntry>(T_RangeTblEntry, as_node(query), Depth::all_queries),
        [](const RangeTblEntry* entry) {
            return entry->rtekind == RTE_RELATION &&
                   (pg::class_row(entry->relid).relpersistence == RELPERSISTENCE_TEMP ||
                    pg::is_distributed(entry->relid));
        });
}

// Whether it is SELECT expression, and no more.
bool is_mere_expression(const Query* body) {
    return body->rtable == NIL && body->cteList == NIL && body->jointree->quals == nullptr &&
           !body->hasAggs && !body->hasWindowFuncs && !body->hasTargetSRFs &&
           body->havingQual == nullptr && body->groupClause == NIL && body->groupingSets == NIL &&
           body->limitCount == nullptr && body->limitOffset == nullptr;
}

bool has_clock(Node* root) {
    return has_node(root, [](Node* node) {
        const Oid function = IsA(node, FuncExpr) ? castNode(FuncExpr, node)->funcid : InvalidOid;
        return IsA(node, SQLValueFunction) || function == F_NOW ||
               function == F_TRANSACTION_TIMESTAMP || function == F_STATEMENT_TIMESTAMP;
    });
}

// The expression in (SELECT now() - interval '1 day'), or null. It will be evaluated for each row,
// so it must be cheap, and the same for all.
Node* unwrapped_clock(Node* node) {
    const SubLink* link = IsA(node, SubLink) ? castNode(SubLink, node) : nullptr;
    if (link == nullptr || link->subLinkType != EXPR_SUBLINK) {
        return nullptr;
    }
    Query* body = castNode(Query, link->subselect);
    if (!is_mere_expression(body) || body->hasSubLinks || list_length(body->targetList) != 1) {
        return nullptr;
    }
    const auto is_unfit = [](Node* part) {
        return IsA(part, Var) ||
               (IsA(part, FuncExpr) && castNode(FuncExpr, part)->funcid >= FirstNormalObjectId);
    };
    Node* value = output_at(body, 1);
    return has_clock(value) && !has_node(value, is_unfit) &&
                   !pg::call([&] { return contain_volatile_functions(value); })
               ? value
               : nullptr;
}

// An argument is evaluated once, at the place of the call.
bool can_move(Node* argument, std::size_t uses, bool into_subquery) {
    const auto is_bound_to_place = [&](Node* node) {
        return IsA(node, CaseTestExpr) || (IsA(node, Param) && !is_parameter(node)) ||
               (into_subquery &&
                (IsA(node, Aggref) || IsA(node, WindowFunc) || IsA(node, GroupingFunc))) ||
               ((uses > 1 || into_subquery) && IsA(node, SubLink));
    };
    return !has_node(argument, is_bound_to_place) && !pg::call([&] {
        return contain_volatile_functions(argument) || expression_returns_set(argument);
    }) && (uses <= 1 || find_nodes(argument, Depth::all_queries, [](Node*) {
                            return true;
                        }).size() <= kLargestRepeatedArgument);
}

std::size_t uses_of(Query* body, int parameter) {
    return find_nodes(as_node(body), Depth::all_queries,
                      [&](Node* node) {
                          return is_parameter(node) && castNode(Param, node)->paramid == parameter;
                      })
        .size();
}

// The next four are guarded bodies.

struct Arguments {
    List* values;
    int depth; // how many queries lie between the call and the present node
};

Node* put_arguments(Node* node, void* context) {
    auto* arguments = static_cast<Arguments*>(context);
    if (node == nullptr) {
        return nullptr;
    }
    if (IsA(node, Query)) {
        Arguments deeper{arguments->values, arguments->depth + 1};
        return as_node(pg::compat::mutate_query(castNode(Query, node), put_arguments, &deeper, 0));
    }
    if (!is_parameter(node)) {
        return pg::compat::mutate_expression(node, put_arguments, context);
    }
    Node* value = copy_of(as_node(list_nth(arguments->values, castNode(Param, node)->paramid - 1)));
    IncrementVarSublevelsUp(value, arguments->depth, 0);
    return value;
}

// A function gives the first row of its query. Null if that cannot be said by a LIMIT.
Node* first_value_of(Query* body) {
    const bool has_one_row = body->hasAggs && body->groupClause == NIL &&
                             body->groupingSets == NIL && !body->hasTargetSRFs;
    if (body->limitCount != nullptr) {
        const Node* limit = eval_const_expressions(nullptr, body->limitCount);
        const auto* count = reinterpret_cast<const Const*>(limit);
        if (!IsA(limit, Const) || count->constisnull || DatumGetInt64(count->constvalue) != 1 ||
            body->limitOption != LIMIT_OPTION_COUNT) {
            return nullptr;
        }
    } else if (!has_one_row) {
        body->limitOption = LIMIT_OPTION_COUNT;
        body->limitCount = as_node(makeConst(INT8OID, -1, InvalidOid, sizeof(int64),
                                             Int64GetDatum(1), false, FLOAT8PASSBYVAL));
    }
    SubLink* subquery = makeNode(SubLink);
    subquery->subLinkType = EXPR_SUBLINK;
    subquery->subselect = as_node(body);
    subquery->location = -1;
    return as_node(subquery);
}

// What STRICT does.
Node* null_if_any_is_null(Node* value, List* arguments) {
    List* tests = NIL;
    for (int n = 0; n < list_length(arguments); ++n) {
        NullTest* test = makeNode(NullTest);
        test->arg = copy_of(static_cast<Expr*>(list_nth(arguments, n)));
        test->nulltesttype = IS_NOT_NULL;
        test->location = -1;
        tests = lappend(tests, test);
    }
    return as_node(make_case(as_node(make_ands_explicit(tests)), reinterpret_cast<Expr*>(value)));
}

// Null if there is no cast.
Node* as_result_of(const FuncExpr* call, Node* value) {
    value = coerce_to_target_type(nullptr, value, exprType(value), call->funcresulttype, -1,
                                  COERCION_ASSIGNMENT, COERCE_IMPLICIT_CAST, -1);
    if (value == nullptr || (exprTypmod(value) == -1 && exprCollation(value) == call->funccollid)) {
        return value;
    }
    return as_node(makeRelabelType(reinterpret_cast<Expr*>(value), call->funcresulttype, -1,
                                   call->funccollid, COERCE_IMPLICIT_CAST));
}

class Inliner {
public:
    // Guarded.
    Query* rewrite(Query* original) {
        const Position outer = std::exchange(
            position_, {.is_grouped = original->hasAggs || original->groupClause != NIL ||
                                      original->havingQual != nullptr,
                        .has_grouping_sets = original->groupingSets != NIL});
        Query* query = pg::compat::mutate_query(original, mutate, this, 0);
        query->hasSubLinks |= position_.has_new_subquery;
        position_ = outer;
        for (int n = 1; n <= list_length(query->rtable); ++n) {
            pg::entry([&] { inline_in_from(entry_at(query, n)); });
        }
        return query;
    }

    bool has_replaced() const { return replaced_ > 0; }

private:
    // Above the grouping, an expression must keep the form in which it is grouped by.
    struct Position {
        bool is_grouped = false;
        bool has_grouping_sets = false;
        bool sees_rows = false; // it is evaluated for the rows of FROM, and not for groups
        bool has_new_subquery = false;
    };

    static Node* mutate(Node* node, void* context) {
        auto* self = static_cast<Inliner*>(context);
        Position& position = self->position_;
        if (node == nullptr || IsA(node, Query)) {
            return node == nullptr ? nullptr : as_node(self->rewrite(castNode(Query, node)));
        }
        const bool saw_rows = position.sees_rows;
        position.sees_rows |=
            IsA(node, FromExpr) || IsA(node, Aggref) ||
            (IsA(node, TargetEntry) && !position.is_grouped && !position.has_grouping_sets);
        Node* result = pg::compat::mutate_expression(node, mutate, context);
        position.sees_rows = saw_rows;
        Node* replacement = nullptr;
        if (reads_zone(result)) {
            replacement = as_node(makeConst(
                TEXTOID, -1, DEFAULT_COLLATION_OID, -1,
                CStringGetTextDatum(GetConfigOption("TimeZone", false, false)), false, false));
        } else if (IsA(result, FuncExpr) && (saw_rows || !position.has_grouping_sets)) {
            pg::entry([&] { replacement = self->value_of(castNode(FuncExpr, result)); });
        } else if (IsA(result, SubLink) && (saw_rows || !position.has_grouping_sets)) {
            pg::entry([&] { replacement = unwrapped_clock(result); });
        }
        self->replaced_ += replacement != nullptr ? 1 : 0;
        return replacement != nullptr ? replacement : result;
    }

    // With its own calls inlined. Null if the function is not simple.
    Query* body_of(FuncExpr* call) {
        const std::optional<BodyStatement> statement = only_statement_of(call);
        if (!statement || has_clock_literal(*statement) || ++bodies_read_ > kMostInlinedCalls ||
            !reads_only_plain_tables(statement->query) || !active_.insert(call->funcid).second) {
            return nullptr;
        }
        const pg::Override<int> uncounted(replaced_, 0);
        Query* body = pg::call([&] { return rewrite(statement->query); });
        active_.erase(call->funcid);
        return pg::call([&] { return contain_volatile_functions(as_node(body)); }) ? nullptr : body;
    }

    Node* value_of(FuncExpr* written) {
        if (written->funcretset || !has_body(written->funcid) ||
            pg::call([&] { return type_is_rowtype(written->funcresulttype); }) ||
            written->funcresulttype == VOIDOID) {
            return nullptr;
        }
        FuncExpr* call = call_by(as_node(written), written->funcid);
        Query* body = body_of(call);
        if (body == nullptr || output_at(body, 1) == nullptr || output_at(body, 2) != nullptr) {
            return nullptr;
        }
        const bool has_subquery = !is_mere_expression(body) || body->hasSubLinks;
        const std::vector<Node*> arguments = elements<Node>(call->args);
        bool needs_null_test =
            !arguments.empty() && pg::call([&] { return func_strict(call->funcid); });
        bool uses_all = true;
        for (std::size_t n = 0; n < arguments.size(); ++n) {
            const std::size_t uses = uses_of(body, static_cast<int>(n + 1));
            uses_all = uses_all && uses > 0;
            if (!can_move(arguments[n], uses + (needs_null_test ? 1 : 0), has_subquery)) {
                return nullptr;
            }
        }
        if (has_subquery && !position_.sees_rows) {
            return nullptr;
        }
        needs_null_test &= has_subquery || !uses_all || pg::call([&] {
                               return contain_nonstrict_functions(output_at(body, 1));
                           });

        // The planner leaves such a call as it is in an index too, and the two must match.
        if (needs_null_test && !has_subquery &&
            !pg::call([&] { return contain_mutable_functions(as_node(call)); })) {
            return nullptr;
        }
        return pg::call([&]() -> Node* {
            Node* value = is_mere_expression(body) ? output_at(body, 1) : first_value_of(body);
            Arguments given{call->args, 0};
            value = value == nullptr ? nullptr : as_result_of(call, put_arguments(value, &given));
            position_.has_new_subquery |= value != nullptr && has_subquery;
            return value != nullptr && needs_null_test ? null_if_any_is_null(value, call->args)
                                                       : value;
        });
    }

    // Whether the body gives just the columns that the query expects of the call.
    static bool gives_columns_of(FuncExpr* call, const Query* body) {
        return pg::call([&] {
            TupleDesc wanted = get_expr_result_tupdesc(as_node(call), true);
            TupleDesc given = ExecCleanTypeFromTL(body->targetList);
            bool fits = given->natts == (wanted != nullptr ? wanted->natts : 1);
            for (int n = 0; fits && n < given->natts; ++n) {
                const auto* column = TupleDescAttr(given, n);
                fits = wanted == nullptr
                           ? column->atttypid == call->funcresulttype &&
                                 column->attcollation == call->funccollid
                           : column->atttypid == TupleDescAttr(wanted, n)->atttypid &&
                                 column->attcollation == TupleDescAttr(wanted, n)->attcollation;
            }
            return fits;
        });
    }

    void inline_in_from(RangeTblEntry* entry) {
        if (entry->rtekind != RTE_FUNCTION || entry->funcordinality ||
            list_length(entry->functions) != 1) {
            return;
        }
        Node* written = linitial_node(RangeTblFunction, entry->functions)->funcexpr;
        if (!IsA(written, FuncExpr) || !castNode(FuncExpr, written)->funcretset ||
            !has_body(castNode(FuncExpr, written)->funcid)) {
            return;
        }
        FuncExpr* call = call_by(written, castNode(FuncExpr, written)->funcid);
        const bool is_strict = pg::call([&] { return func_strict(call->funcid); });
        const auto is_movable = [&](Node* argument) {
            return can_move(argument, 2, true) &&
                   (!is_strict || (IsA(argument, Const) && !is_null_constant(argument)));
        };
        Query* body =
            std::ranges::all_of(elements<Node>(call->args), is_movable) ? body_of(call) : nullptr;
        if (body == nullptr || !gives_columns_of(call, body)) {
            return;
        }
        Arguments given{call->args, 0};
        entry->subquery =
            pg::call([&] { return castNode(Query, put_arguments(as_node(body), &given)); });
        entry->rtekind = RTE_SUBQUERY;
        entry->functions = NIL;
        ++replaced_;
    }

    Position position_;
    std::set<Oid> active_; // the functions whose bodies are being rewritten
    int bodies_read_ = 0;
    int replaced_ = 0;
};

} // namespace

Query* with_functions_inlined(Query* query) {
    const auto may_be_replaced = [](Node* node) {
        return reads_zone(node) ||
               (IsA(node, FuncExpr) && castNode(FuncExpr, node)->funcid >= FirstNormalObjectId &&
                parameter_of(node) == Parameter::none);
    };
    const bool may_wrap_clock =
        has_node(as_node(query), [](Node* node) { return IsA(node, SubLink); }) &&
        has_clock(as_node(query));
    if (!(may_wrap_clock || has_node(as_node(query), may_be_replaced)) ||
        !reads_only_plain_tables(query)) {
        return nullptr;
    }
    Inliner inliner;
    Query* result = pg::call([&] { return inliner.rewrite(copy_of(query)); });
    return inliner.has_replaced() ? result : nullptr;
}

} // namespace strata::shape
