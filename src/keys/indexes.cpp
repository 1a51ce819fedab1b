#include "keys/indexes.h"

#include "catalog/models.h"
#include "keys/restricted_query.h"
#include "pg/columns.h"
#include "pg/partitioning.h"
#include "pg/relation.h"
#include "query/bound_rows.h"
#include "shape/edits.h"

extern "C" {
#include <access/genam.h>
#include <catalog/pg_inherits.h>
#include <nodes/makefuncs.h>
#include <nodes/nodeFuncs.h>
#include <optimizer/optimizer.h>
#include <rewrite/rewriteManip.h>
#include <utils/ruleutils.h>
#include <utils/typcache.h>
}

namespace strata {
namespace {

// Expressions of a table's row, with the table as range table entry 1. An index that begins with
// any of them will do.
using Lookup = std::vector<Node*>;

Node* on_table(Node* expression, const Rel& table) {
    return pg::call([&] {
        Node* copy = shape::copy_of(shape::without_relabeling(expression));
        ChangeVarNodes(copy, table.id, 1, 0);
        return copy;
    });
}

// An index serves a comparison only if it has the comparison's collation.
Node* with_collation(Node* value, Oid collation) {
    return pg::call([&] {
        if (collation == InvalidOid || collation == exprCollation(value)) {
            return value;
        }
        CollateExpr* collated = makeNode(CollateExpr);
        collated->arg = reinterpret_cast<Expr*>(value);
        collated->collOid = collation;
        collated->location = -1;
        return pg::as_node(collated);
    });
}

Lookup sides_on(const std::vector<Node*>& conditions, const Rel& table) {
    Lookup lookup;
    for (Node* condition : conditions) {
        const OpExpr* equality = castNode(OpExpr, condition);
        for (Node* side : pg::elements<Node>(equality->args)) {
            if (tables_in(side) == std::set{table.id}) {
                lookup.push_back(with_collation(on_table(side, table), equality->inputcollid));
            }
        }
    }
    return lookup;
}

// How the restricted query finds the table's rows: by the key, or else from the next table toward
// it.
Lookup lookup_of(const Split& split, const RoutedTable& routed) {
    Lookup lookup;
    for (std::size_t column = 0; column < split.key().size(); ++column) {
        if (Node* value = own_value(routed, column).value) {
            lookup.push_back(on_table(value, *routed.table));
            if (std::ranges::count(split.bucket_keys(), column) != 0) {
                std::ranges::transform(
                    shape::columns_in(value), std::inserter(lookup, lookup.begin()),
                    [&](Var* time) { return on_table(pg::as_node(time), *routed.table); });
            }
        }
    }
    for (const Route& route : routed.routes) {
        if (lookup.empty() && !route.hops.empty()) {
            lookup = sides_on(route.hops.front().conditions, *routed.table);
        }
    }
    return lookup;
}

// The columns that the query sets equal to a constant in every row that it takes from the table.
std::set<std::string> fixed_columns(const Rel& table) {
    std::set<std::string> names;
    for (const Rel* join = table.parent; join->is_join(); join = join->parent) {
        for (const OpExpr* equality :
             join->kind == Rel::Kind::inner_join ? join->equalities : std::vector<OpExpr*>{}) {
            const std::vector<Node*> sides = pg::elements<Node>(equality->args);
            for (const int side : {0, 1}) {
                Node* value = shape::without_relabeling(sides[side]);
                const Var* column = IsA(value, Var) ? castNode(Var, value) : nullptr;
                if (column != nullptr && column->varlevelsup == 0 && column->varno == table.index &&
                    column->varattno > 0 && shape::fold(sides[1 - side]) != nullptr) {
                    names.insert(pg::column_name(table.entry->relid, column->varattno));
                }
            }
        }
    }
    return names;
}

// Guarded. Whether the index finds rows by the value, once any leading columns are fixed. An index
// keeps its expressions simplified, and their collations apart from them.
bool finds_by(Relation index, Node* wanted, const std::set<AttrNumber>& fixed) {
    const int16* columns = index->rd_index->indkey.values;
    const Oid collation = exprCollation(wanted);
    Node* value = shape::without_relabeling(eval_const_expressions(nullptr, wanted));
    for (int n = 0; n < index->rd_index->indnkeyatts && (n == 0 || fixed.contains(columns[n - 1]));
         ++n) {
        const bool is_same = columns[n] != 0
                                 ? IsA(value, Var) && castNode(Var, value)->varattno == columns[n]
                                 : equal(value, shape::without_relabeling(pg::as_node(
                                                    linitial(RelationGetIndexExpressions(index)))));
        if (is_same && (collation == InvalidOid || collation == index->rd_indcollation[n])) {
            return true;
        }
    }
    return false;
}

bool has_own_index_for(Oid table, const Lookup& lookup, const std::set<std::string>& fixed_names) {
    std::set<AttrNumber> fixed;
    for (const std::string& name : fixed_names) {
        fixed.insert(pg::call([&] { return get_attnum(table, name.c_str()); }));
    }
    bool found = false;
    pg::with_relation(table, AccessShareLock, [&](Relation relation) {
        const List* indexes = RelationGetIndexList(relation);
        for (int n = 0; n < list_length(indexes); ++n) {
            Relation index = index_open(list_nth_oid(indexes, n), AccessShareLock);
            for (Node* wanted : lookup) {
                found |= index->rd_index->indisvalid && finds_by(index, wanted, fixed);
            }
            index_close(index, NoLock);
        }
    });
    return found;
}

// A child has its parent's columns, but may number them otherwise.
Lookup on_child(Lookup lookup, Oid parent, Oid child) {
    for (Node*& value : lookup) {
        value = pg::call([&] { return shape::copy_of(value); });
        for (Var* column : shape::columns_in(value)) {
            if (column->varattno > 0) {
                column->varattno = column->varattnosyn = pg::call([&] {
                    return get_attnum(child, get_attname(parent, column->varattno, false));
                });
            }
        }
    }
    return lookup;
}

// A partitioned table needs no index of its own if each of its partitions has one.
bool has_index_for(Oid table, const Lookup& lookup, const std::set<std::string>& fixed = {}) {
    if (has_own_index_for(table, lookup, fixed)) {
        return true;
    }
    const std::vector<Oid> partitions =
        pg::relation_kind(table) == RELKIND_PARTITIONED_TABLE && !catalog::is_model(table)
            ? pg::to_vector(
                  pg::call([&] { return find_inheritance_children(table, AccessShareLock); }))
            : std::vector<Oid>{};
    return !partitions.empty() && std::ranges::all_of(partitions, [&](Oid partition) {
        return has_index_for(partition, on_child(lookup, table, partition), fixed);
    });
}

class IndexSearch {
public:
    const std::vector<MissingIndex>& missing() const { return missing_; }

    // An index on a partitioned table reaches its partitions. One on a parent by inheritance does
    // not reach its children.
    void need(const RangeTblEntry& entry, const Lookup& lookup,
              const std::optional<std::string>& then_by, const std::set<std::string>& fixed = {}) {
        if (!entry.inh || entry.relkind != RELKIND_RELATION) {
            need(entry.relid, entry.relid, lookup, then_by, fixed);
            return;
        }
        for (const Oid table : pg::to_vector(pg::call(
                 [&] { return find_all_inheritors(entry.relid, AccessShareLock, nullptr); }))) {
            if (pg::class_row(table).relpersistence != RELPERSISTENCE_TEMP) {
                need(entry.relid, table, on_child(lookup, entry.relid, table), then_by, fixed);
            }
        }
    }

    void need(Oid relation, Oid table, Lookup lookup,
              const std::optional<std::string>& then_by = std::nullopt,
              const std::set<std::string>& fixed = {}) {
        std::erase_if(lookup, [](Node* value) {
            return pg::call([&] { return contain_mutable_functions(value); });
        });
        if (lookup.empty() || has_index_for(table, lookup, fixed)) {
            return;
        }
        MissingIndex index{relation, table, {}};
        const std::string name = pg::name_of(table);
        for (Node* value : lookup) {
            const char* text = pg::call([&] {
                return deparse_expression(value, deparse_context_for(name.c_str(), table), false,
                                          true);
            });
            if (const std::string column = IsA(value, Var) ? text : fmt("({})", text);
                std::ranges::count(index.columns, column) == 0) {
                index.columns.push_back(column);
            }
        }
        if (then_by && std::ranges::count(index.columns, pg::quoted(*then_by)) == 0) {
            index.columns.push_back(pg::quoted(*then_by));
        }
        if (std::ranges::none_of(missing_, [&](const MissingIndex& other) {
                return other.table == table && other.columns.front() == index.columns.front();
            })) {
            missing_.push_back(index);
        }
    }

private:
    std::vector<MissingIndex> missing_;
};

Node* column_of(Oid table, AttrNumber column) {
    return pg::as_node(pg::call(
        [&] { return makeVar(1, column, get_atttype(table, column), -1, InvalidOid, 0); }));
}

// A bag's removed rows are looked up by all their values, so an index on any column serves. The one
// to be advised takes a few columns, and those of a fixed size first, which are never too wide.
void need_index_on_bag(const Model& model, IndexSearch& search) {
    constexpr std::size_t kMostColumns = 4;
    TupleDesc columns = model.columns().row();
    Lookup any;
    Lookup narrow;
    for (int position = 1; position <= columns->natts; ++position) {
        const auto* column = TupleDescAttr(columns, position - 1);
        const Oid type = column->atttypid;
        if (pg::call([&] {
                return !type_is_rowtype(type) &&
                       lookup_type_cache(getBaseType(type), TYPECACHE_LT_OPR)->lt_opr != InvalidOid;
            })) {
            any.push_back(column_of(model.id(), model.columns().attribute(position)));
            if (column->attlen > 0 || type == NUMERICOID) {
                narrow.push_back(any.back());
            }
        }
    }
    if (!any.empty() && !has_index_for(model.id(), any)) {
        narrow.resize(std::min(narrow.size(), kMostColumns));
        search.need(model.id(), model.id(), narrow.empty() ? Lookup{any.front()} : narrow);
    }
}

} // namespace

std::vector<MissingIndex> find_missing_indexes(const Model& model, const Split& split,
                                               bool is_bag) {
    IndexSearch search;
    const auto time_column_of = [&](Oid table) {
        const auto input = std::ranges::find(model.inputs, table, &catalog::Input::input);
        const bool is_indexable = model.time_axis && input != model.inputs.end() &&
                                  input->time_column &&
                                  pg::is_stored_column(table, *input->time_column);
        return is_indexable ? input->time_column : std::nullopt;
    };
    bool is_keyed = false;
    for (const RoutedTable& routed : split.tables()) {
        const Oid table = routed.table->entry->relid;
        if (routed.gives_keys) {
            search.need(*routed.table->entry, lookup_of(split, routed), time_column_of(table),
                        fixed_columns(*routed.table));
            is_keyed = is_keyed || split.extent_of(table).extent <= core::Extent::keys;
        }
        for (const Route& route :
             split.extent_of(table).captured ? routed.routes : std::vector<Route>{}) {
            for (const Hop& hop : route.hops) {
                search.need(*hop.table->entry, sides_on(hop.conditions, *hop.table),
                            time_column_of(hop.table->entry->relid));
            }
        }
    }
    if (is_keyed) {
        Lookup key;
        for (const AttrNumber position : split.key()) {
            key.push_back(column_of(model.id(), model.columns().attribute(position)));
        }

        // A partition has few values of the time column, so an index may as well begin with that.
        if (!model.time_axis ||
            !has_index_for(model.id(), {column_of(model.id(), model.columns().attribute(
                                                                  model.time_axis->column))})) {
            search.need(model.id(), model.id(), key);
        }
    }
    for (const catalog::Input& input : model.inputs) {
        if (const std::optional<std::string> time = time_column_of(input.input);
            time && !is_keyed && pg::range_key(input.input).empty()) {
            search.need(input.input, input.input, {column_of(input.input, pg::call([&] {
                                                                 return get_attnum(input.input,
                                                                                   time->c_str());
                                                             }))});
        }
    }
    for (const shape::MovingBound& bound : split.query().clock().bounds()) {
        if (const auto ordered = model.time_axis ? std::nullopt : OrderedBound::of(bound)) {
            search.need(*bound.table->entry, {ordered->subject()}, std::nullopt);
        }
    }
    if (is_bag) {
        need_index_on_bag(model, search);
    }
    return search.missing();
}

} // namespace strata
