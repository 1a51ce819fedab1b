#include "keys/merge.h"

#include "pg/compat.h"
#include "pg/privileges.h"
#include "shape/edits.h"

extern "C" {
#include <nodes/makefuncs.h>
#include <nodes/nodeFuncs.h>
#include <optimizer/optimizer.h>
}

namespace strata {
namespace {

// The one subquery that a select reads, if it does nothing else but compute and filter.
const Rel* only_source(const Rel& select) {
    const bool is_plain = select.kind == Rel::Kind::select && select.stages().empty() &&
                          !select.query()->hasTargetSRFs && !select.query()->hasSubLinks &&
                          select.children.front()->children.size() == 1;
    const Rel* source = is_plain ? select.children.front()->children.front() : nullptr;
    return source != nullptr && source->kind == Rel::Kind::select ? source : nullptr;
}

Query* subquery_of(const Query* select) {
    return shape::entry_at(select, linitial_node(RangeTblRef, select->jointree->fromlist)->rtindex)
        ->subquery;
}

bool is_one_aggregation(const Rel& select) {
    const Query* query = select.query();
    return select.kind == Rel::Kind::select && select.stages().size() == 1 && query->hasAggs &&
           query->groupingSets == NIL && !query->hasTargetSRFs &&
           (query->groupClause == NIL || select.stages().front().is_plain_grouping);
}

// Whether each of the table's rows contributes to the aggregation's input by itself.
bool contributes_row_by_row(const Rel& table, const Rel& aggregation) {
    for (const Rel* rel = &table; rel != &aggregation; rel = rel->parent) {
        if (rel->is_nullable_side() || !rel->stages().empty() || rel->kind == Rel::Kind::sublink ||
            rel->kind == Rel::Kind::set_operation) {
            return false;
        }
    }
    return table.entry->inh;
}

// Whether it joins a subquery that groups or limits its rows. The planner cannot look the partners
// of a few changed rows up in one, and computes all of it.
bool joins_closed_subquery(const Rel& rel) {
    return std::ranges::any_of(rel.children, [](const Rel* child) {
        return !child->is_run_for_each_row() &&
               (!child->stages().empty() || joins_closed_subquery(*child));
    });
}

int index_in(const std::vector<Node*>& expressions, Node* wanted) {
    const auto found =
        std::ranges::find_if(expressions, [&](Node* known) { return equal(known, wanted); });
    return found == expressions.end() ? -1 : static_cast<int>(found - expressions.begin());
}

// The pieces that an aggregation's expressions are made of: its groups, and outside those its
// aggregates, columns and subqueries.
struct Pieces {
    const std::vector<Node*>& groups;
    List* found;
};

bool pieces_walker(Node* node, void* context) {
    auto* pieces = static_cast<Pieces*>(context);
    if (node == nullptr) {
        return false;
    }
    if (index_in(pieces->groups, node) >= 0 || IsA(node, Aggref) || IsA(node, Var) ||
        IsA(node, SubLink) || IsA(node, GroupingFunc) ||
        shape::parameter_of(node) != shape::Parameter::none) {
        pieces->found = lappend(pieces->found, node);
        return false;
    }
    return pg::compat::walk_expression(node, pieces_walker, context);
}

// Guarded. Leaves out the entries that serve only for sorting.
List* shown_targets(const Query* query) {
    List* targets = NIL;
    for (int n = 0; n < list_length(query->targetList); ++n) {
        TargetEntry* target = list_nth_node(TargetEntry, query->targetList, n);
        targets = target->resjunk ? targets : lappend(targets, target);
    }
    return targets;
}

std::vector<Node*> pieces_of(const Query* aggregation, const std::vector<Node*>& groups) {
    Pieces pieces{groups, NIL};
    pg::call([&] {
        pieces_walker(pg::as_node(shown_targets(aggregation)), &pieces);
        pieces_walker(aggregation->havingQual, &pieces);
    });
    return pg::elements<Node>(pieces.found);
}

void stop_aggregating(Query* query) {
    query->hasAggs = false;
    query->groupClause = query->sortClause = NIL;
    query->havingQual = nullptr;
}

void put_subquery_for_spool(RangeTblEntry* entry, Query* subquery) {
    entry->rtekind = RTE_SUBQUERY;
    entry->subquery = subquery;
    entry->enrname = nullptr;
    entry->enrtuples = 0;
    entry->coltypes = entry->coltypmods = entry->colcollations = NIL;
}

// Guarded.
void describe_column(TupleDesc columns, int index, const char* name, Oid type, Oid collation) {
    TupleDescInitEntry(columns, static_cast<AttrNumber>(index + 1), name, type, -1, 0);
    TupleDescInitEntryCollation(columns, static_cast<AttrNumber>(index + 1), collation);
}

Node* column_of_first_entry(int index, Node* like) {
    return pg::as_node(pg::call([&] {
        return makeVar(1, static_cast<AttrNumber>(index + 1), exprType(like), exprTypmod(like),
                       exprCollation(like), 0);
    }));
}

} // namespace

std::optional<Merge> Merge::of(const Model& model, const Split& split) {
    Merge merge;
    merge.query_ = &split.query();
    const shape::Shape& shape = split.query().shape();
    const Rel* top = &shape.root();
    for (; only_source(*top) != nullptr; top = only_source(*top)) {
        merge.shows_every_group_ &= top->query()->jointree->quals == nullptr;
        merge.depth_ += 1;
    }
    if (!is_one_aggregation(*top) || (!split.key().empty() && joins_closed_subquery(*top)) ||
        (model.time_axis && !bounds::is_batchable(split.query(), *model.time_axis))) {
        return std::nullopt;
    }
    merge.tree_ = split.query().copy_of_query();
    if (!merge.take_apart(merge.aggregation_in(merge.tree_)) || !merge.find_outputs()) {
        return std::nullopt;
    }
    const auto is_grouped = [&](int position) {
        return std::ranges::count(merge.group_columns_, position - 1) != 0;
    };
    if ((model.time_axis && !is_grouped(model.time_axis->column)) ||
        !std::ranges::all_of(split.key(), is_grouped)) {
        return std::nullopt;
    }
    merge.lay_out(model);

    // A column that the groups decide must be the same for the old rows as for the changed ones.
    shape::ReadColumns read = split.query().origins().read_columns();
    for (const catalog::Input& input : model.inputs) {
        const std::vector<const Rel*>& scans = shape.scans_of(input.input);
        const Rel* table =
            scans.size() == 1 && scans.front()->is_below(*top) ? scans.front() : nullptr;
        std::set<AttrNumber>& columns = read[input.input];
        const bool can_merge =
            table != nullptr && contributes_row_by_row(*table, *top) && !columns.contains(0) &&
            split.obstacles_to_reading(*table, columns).empty() &&
            std::ranges::none_of(merge.decided_, [&](Node* column) {
                return shape::entry_at(top->query(), castNode(Var, column)->varno)->relid ==
                       input.input;
            });
        merge.columns_[input.input] =
            can_merge ? std::optional(std::vector(columns.begin(), columns.end())) : std::nullopt;
    }
    return std::ranges::any_of(merge.columns_,
                               [](const auto& input) { return input.second.has_value(); })
               ? std::optional(std::move(merge))
               : std::nullopt;
}

Query* Merge::aggregation_in(Query* root) const {
    for (int level = 0; level < depth_; ++level) {
        root = subquery_of(root);
    }
    pg::call([&] { pg::compat::expand_grouped_columns(root); });
    return root;
}

// Groups are told apart by the bytes of their values, so equal values must be the same.
bool Merge::take_apart(Query* aggregation) {
    shows_every_group_ &= aggregation->havingQual == nullptr;
    for (SortGroupClause* clause : pg::elements<SortGroupClause>(aggregation->groupClause)) {
        groups_.push_back(
            pg::call([&] { return get_sortgroupclause_expr(clause, aggregation->targetList); }));
        if (!pg::call([&] { return shape::equal_means_same(groups_.back()); })) {
            return false;
        }
    }
    std::vector<Node*> known = groups_;
    for (Node* piece : pieces_of(aggregation, groups_)) {
        if (pg::call([&] { return index_in(known, piece); }) >= 0) {
            continue;
        }
        known.push_back(piece);
        if (const auto aggregate =
                IsA(piece, Aggref)
                    ? Aggregate::of(castNode(Aggref, piece), static_cast<int>(aggregates_.size()))
                    : std::nullopt) {
            aggregates_.push_back(*aggregate);
            calls_.push_back(piece);
        } else if (IsA(piece, Var) &&
                   shape::entry_at(aggregation, castNode(Var, piece)->varno)->rtekind ==
                       RTE_RELATION &&
                   castNode(Var, piece)->varattno > 0 &&
                   pg::call([&] { return shape::default_equality(piece); }) != InvalidOid) {
            decided_.push_back(piece);
        } else {
            return false;
        }
    }
    return true;
}

bool Merge::find_outputs() {
    group_columns_.assign(groups_.size(), -1);
    aggregate_columns_.assign(aggregates_.size(), -1);

    for (AttrNumber position = 1; Node* output = shape::output_at(tree_, position); ++position) {
        const Query* query = tree_;
        for (int level = 0; level < depth_ && output != nullptr; ++level) {
            query = subquery_of(query);
            output = IsA(output, Var) && castNode(Var, output)->varattno > 0
                         ? shape::output_at(query, castNode(Var, output)->varattno)
                         : nullptr;
        }
        for (const auto& [expressions, columns] :
             {std::pair(&groups_, &group_columns_), std::pair(&calls_, &aggregate_columns_)}) {
            if (const int index =
                    pg::call([&, from = expressions] { return index_in(*from, output); });
                index >= 0 && (*columns)[index] < 0) {
                (*columns)[index] = position - 1;
            }
        }
    }
    return std::ranges::count(group_columns_, -1) == 0;
}

void Merge::lay_out(const Model& model) {
    struct Column {
        std::string name;
        Oid type;
        Oid collation;
    };
    std::vector<Column> columns;
    const auto add_like = [&](const std::string& name, Node* value) {
        columns.push_back({name, pg::call([&] { return exprType(value); }),
                           pg::call([&] { return exprCollation(value); })});
    };
    const auto describe = [&] {
        return pg::call([&] {
            TupleDesc shape = CreateTemplateTupleDesc(static_cast<int>(columns.size()));
            for (int n = 0; n < shape->natts; ++n) {
                describe_column(shape, n, columns[n].name.c_str(), columns[n].type,
                                columns[n].collation);
            }
            return shape;
        });
    };
    first_decided_ = model.columns().count();
    for (int n = 0; n < first_decided_; ++n) {
        const auto group = std::ranges::find(group_columns_, n);
        group == group_columns_.end()
            ? columns.push_back({fmt("c{}", n), BOOLOID, InvalidOid})
            : add_like(fmt("c{}", n), groups_[group - group_columns_.begin()]);
    }
    for (Node* column : decided_) {
        add_like(fmt("c{}", columns.size()), column);
    }
    row_count_ = static_cast<int>(columns.size());
    columns.push_back({"row_count", INT8OID, InvalidOid});
    for (const Aggregate& aggregate : aggregates_) {
        first_partials_.push_back(static_cast<int>(columns.size()));
        for (const Partial& partial : aggregate.partials()) {
            columns.push_back({partial.name, partial.type, partial.collation});
        }
    }
    columns.insert(columns.end(),
                   {{"sign", INT4OID, InvalidOid}, {"is_complete", BOOLOID, InvalidOid}});
    subtotal_columns_ = describe();
    columns.push_back({"is_exact", BOOLOID, InvalidOid});
    for (Node* call : calls_) {
        add_like(fmt("value{}", columns.size()), call);
    }
    sum_columns_ = describe();
}

bool Merge::can_resume() const {
    return shows_every_group_ && std::ranges::all_of(aggregates_, &Aggregate::can_resume) &&
           std::ranges::count(aggregate_columns_, -1) == 0;
}

void Merge::resume(TupleTableSlot* stored, Datum* subtotal, bool* nulls) const {
    std::fill(nulls + row_count_, nulls + sign(), true);
    subtotal[row_count_] = Int64GetDatum(1);
    nulls[row_count_] = false;
    for (std::size_t n = 0; n < aggregates_.size(); ++n) {
        const int column = aggregate_columns_[n];
        aggregates_[n].partials_for(stored->tts_values[column], stored->tts_isnull[column],
                                    subtotal + first_partials_[n], nulls + first_partials_[n]);
    }
}

// The aggregation becomes a plain select of its groups and arguments, under an aggregation of ours.
Query* Merge::subtotals_query(Query* copy) const {
    Query* rows = aggregation_in(copy);
    stop_aggregating(rows);
    rows->targetList = NIL;
    const auto add = [&](const std::string& name, Node* value) {
        pg::call([&] {
            shape::add_output(rows, shape::copy_of(value));
            llast_node(TargetEntry, rows->targetList)->resname = pstrdup(name.c_str());
        });
    };
    std::vector<std::string> outputs;
    std::vector<std::string> groups;
    for (int n = 0; n < row_count_; ++n) {
        const auto group = std::ranges::find(group_columns_, n);
        const bool is_set = n >= first_decided_ || group != group_columns_.end();
        outputs.push_back(is_set ? fmt("c{}", n) : "NULL::bool");
        if (is_set) {
            add(outputs.back(), n >= first_decided_ ? decided_[n - first_decided_]
                                                    : groups_[group - group_columns_.begin()]);
            groups.push_back(outputs.back());
        }
    }
    outputs.emplace_back("count(*)");
    for (std::size_t n = 0; n < aggregates_.size(); ++n) {
        add(fmt("x{}", n), pg::call([&] { return aggregates_[n].argument(); }));
        for (const Partial& partial : aggregates_[n].partials()) {
            outputs.push_back(partial.of_rows);
        }
    }
    const pg::Spool stand_in(pg::call([&] { return ExecCleanTypeFromTL(rows->targetList); }), 0);
    Query* subtotals =
        pg::prepare({.text = fmt("SELECT {}, 1, true FROM stand_in {}", join(outputs, ", "),
                                 groups.empty() ? "" : "GROUP BY " + join(groups, ", ")),
                     .tables = {{"stand_in", stand_in}}});
    put_subquery_for_spool(shape::entry_at(subtotals, 1), rows);
    subtotals->hasRowSecurity = copy->hasRowSecurity;
    return subtotals;
}

Query* Merge::subtotals_query(Oid input, const pg::Statement& statement) const {
    shape::Edit edit(query_->shape());
    edit.replace(*query_->shape().scans_of(input).front(), *columns_of(input),
                 pg::prepare({.text = "SELECT FROM changed", .tables = statement.tables}));
    return subtotals_query(edit.query());
}

// A group that is left with no rows is exact whatever it has lost.
void Merge::add_up(pg::Spool subtotals, pg::RowSink sink) const {
    std::vector<std::string> outputs;
    for (int n = 0; n < row_count_; ++n) {
        outputs.push_back(fmt("c{}", n));
    }
    const std::string groups = join(outputs, ", ");
    outputs.emplace_back("sum(row_count * sign)::int8 AS row_count");
    std::vector<std::string> conditions{"bool_and(is_complete)"};
    std::vector<std::string> values{"*"};
    for (const Aggregate& aggregate : aggregates_) {
        for (const Partial& partial : aggregate.partials()) {
            outputs.push_back(fmt("{} AS {}", partial.of_subtotals, partial.name));
        }
        if (const std::string condition = aggregate.can_subtract(); !condition.empty()) {
            conditions.push_back(condition);
        }
        values.push_back(aggregate.value());
    }
    pg::stream(
        {.text = fmt(
             "SELECT {} FROM (SELECT {}, 1 AS sign, bool_and(is_complete) AS is_complete, "
             "bool_and(sign > 0 OR row_count = 0) OR (bool_and(is_complete) AND sum(row_count * sign) = 0) OR ({}) AS is_exact "
             "FROM subtotals GROUP BY {}) AS sums",
             join(values, ", "), join(outputs, ", "), join(conditions, " AND "), groups),
         .tables = {{"subtotals", subtotals}},
         .snapshot = SnapshotMode::statement},
        sink);
}

// The aggregation reads the sums in place of its FROM, and everything above it stays as it is.
void Merge::finish(pg::Spool sums, pg::RowSink sink) const {
    const pg::Statement statement{.text = groups_.empty() ? "SELECT FROM sums"
                                                          : "SELECT FROM sums WHERE row_count > 0",
                                  .tables = {{"sums", sums}},
                                  .snapshot = SnapshotMode::statement};
    Query* root = pg::call([&] { return shape::copy_of(tree_); });
    Query* aggregation = aggregation_in(root);

    std::map<Node*, Node*> columns;
    for (Node* piece : pieces_of(aggregation, groups_)) {
        columns[piece] = column_of_first_entry(
            pg::call([&] {
                const int group = index_in(groups_, piece);
                return group >= 0        ? group_columns_[group]
                       : IsA(piece, Var) ? first_decided_ + index_in(decided_, piece)
                                         : subtotal_columns_->natts + 1 + index_in(calls_, piece);
            }),
            piece);
    }
    Query* finished = pg::prepare(statement);
    for (TargetEntry* target :
         pg::elements<TargetEntry>(pg::call([&] { return shown_targets(aggregation); }))) {
        Node* value = shape::with_replacements(pg::as_node(target->expr), columns);
        pg::call([&] { shape::add_output(finished, value); });
    }
    Node* having = shape::with_replacements(aggregation->havingQual, columns);
    finished->jointree->quals =
        pg::call([&] { return make_and_qual(finished->jointree->quals, having); });
    *aggregation = *finished;
    pg::stream(root, statement, sink);
}

} // namespace strata
