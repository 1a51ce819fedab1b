#include "keys/merge.h"

#include "pg/compat.h"
#include "pg/subqueries.h"
#include "shape/edits.h"

extern "C" {
#include <catalog/pg_inherits.h>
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
                          select.query()->cteList == NIL &&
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
    return select.kind == Rel::Kind::select && select.stages().size() == 1 &&
           (query->hasAggs || query->groupClause != NIL) && query->groupingSets == NIL &&
           !query->hasTargetSRFs &&
           (query->groupClause == NIL || select.stages().front().is_plain_grouping);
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

// Rows that inherit from a table are not bound by its primary key, which then decides nothing.
bool is_decided_column(Node* piece, const Query* aggregation) {
    const RangeTblEntry* entry = IsA(piece, Var) && castNode(Var, piece)->varattno > 0
                                     ? shape::entry_at(aggregation, castNode(Var, piece)->varno)
                                     : nullptr;
    return entry != nullptr && entry->rtekind == RTE_RELATION && can_identify(piece) &&
           pg::call(
               [&] { return entry->relkind != RELKIND_RELATION || !has_subclass(entry->relid); });
}

std::string group_by(std::vector<std::string> expressions) {
    std::erase(expressions, "");
    return expressions.empty() ? "" : "GROUP BY " + join(expressions, ", ");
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

// A bag takes every column of the changed rows, where a key takes a few. So it serves only a model
// that keys do not.
std::optional<Merge> Merge::of(const Model& model, const Split& split) {
    Merge merge;
    merge.query_ = &split.query();
    const shape::Shape& shape = split.query().shape();
    if (!merge.find_groups(model, split)) {
        if (!shape.root().stages().empty()) {
            return std::nullopt;
        }
        merge = Merge();
        merge.query_ = &split.query();
        merge.top_ = &shape.root();
        merge.row_columns_ = model.columns().row();
    }
    shape::ReadColumns read = split.query().origins().read_columns();
    WholeRows whole_rows;
    bool serves = false;
    for (const catalog::Input& input : model.inputs) {
        const std::vector<const Rel*>& scans = shape.scans_of(input.input);
        const std::set<AttrNumber>& columns = read[input.input];
        const bool can_merge = !scans.empty() && !columns.contains(0) &&
                               std::ranges::all_of(scans, [&](const Rel* table) {
                                   return has_terms(*table, *merge.top_, whole_rows) &&
                                          split.obstacles_to_reading(*table, columns).empty();
                               });
        merge.columns_[input.input] =
            can_merge ? std::optional(std::vector(columns.begin(), columns.end())) : std::nullopt;
        serves |= can_merge &&
                  (!merge.is_bag() || split.extent_of(input.input).extent > core::Extent::keys);
    }
    return serves && (!model.time_axis || bounds::is_batchable(split.query(), *model.time_axis))
               ? std::optional(std::move(merge))
               : std::nullopt;
}

bool Merge::find_groups(const Model& model, const Split& split) {
    for (top_ = &query_->shape().root(); only_source(*top_) != nullptr; top_ = only_source(*top_)) {
        shows_every_group_ &= top_->query()->jointree->quals == nullptr;
        depth_ += 1;
    }
    if (!is_one_aggregation(*top_) || (!split.key().empty() && joins_closed_subquery(*top_))) {
        return false;
    }
    tree_ = depth_ == 0 ? query_->copy_of_query() : query_->copy_without_unread_outputs();
    const auto is_grouped = [&](int position) {
        return std::ranges::count(group_columns_, position - 1) != 0;
    };
    if (!take_apart(aggregation_in(tree_)) || !find_outputs() ||
        (model.time_axis && !is_grouped(model.time_axis->column)) ||
        !std::ranges::all_of(split.key(), is_grouped)) {
        return false;
    }
    lay_out(model);
    judge_stored_rows();
    return true;
}

Query* Merge::aggregation_in(Query* root) const {
    for (int level = 0; level < depth_; ++level) {
        root = subquery_of(root);
    }
    pg::call([&] { pg::compat::expand_grouped_columns(root); });
    return root;
}

bool Merge::take_apart(Query* aggregation) {
    shows_every_group_ &= aggregation->havingQual == nullptr;
    for (SortGroupClause* clause : pg::elements<SortGroupClause>(aggregation->groupClause)) {
        groups_.push_back(
            pg::call([&] { return get_sortgroupclause_expr(clause, aggregation->targetList); }));
        if (!can_identify(groups_.back())) {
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
        } else if (is_decided_column(piece, aggregation)) {
            decided_.push_back(piece);
        } else {
            return false;
        }
    }
    return true;
}

// A group that the output shows twice is taken for two.
bool Merge::find_outputs() {
    group_columns_.assign(groups_.size(), -1);
    decided_columns_.assign(decided_.size(), -1);
    aggregate_columns_.assign(aggregates_.size(), -1);

    for (AttrNumber position = 1; Node* output = shape::output_at(tree_, position); ++position) {
        const Query* query = tree_;
        for (int level = 0; level < depth_ && output != nullptr; ++level) {
            query = subquery_of(query);
            output = IsA(output, Var) && castNode(Var, output)->varattno > 0
                         ? shape::output_at(query, castNode(Var, output)->varattno)
                         : nullptr;
        }
        const auto note = [&](const std::vector<Node*>& expressions, std::vector<int>& columns) {
            bool is_among = false;
            bool is_noted = false;
            for (std::size_t n = 0; n < expressions.size(); ++n) {
                if (pg::call([&] { return equal(expressions[n], output); })) {
                    is_among = true;
                    is_noted |= columns[n] < 0;
                    columns[n] = columns[n] < 0 ? position - 1 : columns[n];
                }
            }
            return is_among && !is_noted;
        };
        note(calls_, aggregate_columns_);
        note(decided_, decided_columns_);
        if (note(groups_, group_columns_)) {
            groups_.push_back(output);
            group_columns_.push_back(position - 1);
        }
    }
    return std::ranges::count(group_columns_, -1) == 0 && !(groups_.empty() && calls_.empty());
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
    const int model_columns = model.columns().count();
    for (int n = 0; n < model_columns; ++n) {
        const auto group = std::ranges::find(group_columns_, n);
        labels_.push_back(group == group_columns_.end() ? nullptr
                                                        : groups_[group - group_columns_.begin()]);
    }
    labels_.insert(labels_.end(), decided_.begin(), decided_.end());
    for (Node* label : labels_) {
        const std::string name = fmt("c{}", columns.size());
        label == nullptr ? columns.push_back({name, BOOLOID, InvalidOid}) : add_like(name, label);
    }
    for (std::size_t n = 0; n < aggregates_.size(); ++n) {
        add_like(fmt("x{}", n), pg::call([&] { return aggregates_[n].argument(); }));
    }
    row_columns_ = describe();

    columns.resize(labels_.size());
    columns.push_back({"row_count", INT8OID, InvalidOid});
    for (const Aggregate& aggregate : aggregates_) {
        first_partials_.push_back(static_cast<int>(columns.size()));
        for (const Partial& partial : aggregate.partials()) {
            columns.push_back({partial.name, partial.type, partial.collation});
        }
    }
    columns.push_back({"sign", INT4OID, InvalidOid});
    subtotal_columns_ = describe();
}

int Merge::column_showing(pg::FunctionRef<bool(const Aggregate&)> is_wanted) const {
    for (std::size_t n = 0; n < aggregates_.size(); ++n) {
        if (aggregate_columns_[n] >= 0 && is_wanted(aggregates_[n])) {
            return aggregate_columns_[n];
        }
    }
    return -1;
}

// The stored row tells all if it shows how many rows the group has, and how many terms each sum.
void Merge::judge_stored_rows() {
    can_resume_ = shows_every_group_ && std::ranges::all_of(aggregates_, &Aggregate::can_resume) &&
                  std::ranges::count(aggregate_columns_, -1) == 0 &&
                  std::ranges::count(decided_columns_, -1) == 0;
    row_count_column_ = column_showing([](const Aggregate& each) { return each.counts_rows(); });
    needs_partials_ =
        !can_resume_ || row_count_column_ < 0 || !std::ranges::all_of(groups_, has_one_spelling);
    can_subtract_unless_zero_ = !needs_partials_;
    for (const Aggregate& aggregate : aggregates_) {
        count_columns_.push_back(
            column_showing([&](const Aggregate& other) { return aggregate.is_counted_by(other); }));
        if (!aggregate.is_own_partial() && count_columns_.back() < 0) {
            needs_partials_ = true;
            can_subtract_unless_zero_ &= aggregate.is_sum_of_one_scale();
        }
    }
}

void Merge::resume(TupleTableSlot* stored, Datum* subtotal, bool* nulls) const {
    const auto take = [&](std::size_t to, int from) {
        subtotal[to] = stored->tts_values[from];
        nulls[to] = stored->tts_isnull[from];
    };
    const auto count_in = [&](int column) {
        return column < 0 ? std::nullopt : std::optional(stored->tts_values[column]);
    };
    std::fill_n(nulls, row_count(), true);
    for (const int column : group_columns_) {
        take(column, column);
    }
    for (std::size_t n = 0; n < decided_.size(); ++n) {
        take(labels_.size() - decided_.size() + n, decided_columns_[n]);
    }
    subtotal[row_count()] = count_in(row_count_column_).value_or(Int64GetDatum(1));
    subtotal[sign()] = Int32GetDatum(1);
    nulls[row_count()] = nulls[sign()] = false;
    for (std::size_t n = 0; n < aggregates_.size(); ++n) {
        const int column = aggregate_columns_[n];

        // A sum has no more terms than its group has rows, so this count cannot run out too soon.
        const bool is_bounded =
            can_subtract_unless_zero_ && count_columns_[n] < 0 && !stored->tts_isnull[column];
        aggregates_[n].partials_for(stored->tts_values[column], stored->tts_isnull[column],
                                    count_in(is_bounded ? row_count_column_ : count_columns_[n]),
                                    subtotal + first_partials_[n], nulls + first_partials_[n]);
    }
}

std::optional<Terms> Merge::terms_of(const Changes& changes) const {
    return Terms::of(query_->shape(), *top_, changes);
}

// The aggregation becomes a plain select of its groups and arguments.
Query* Merge::rows_query(Query* copy) const {
    if (is_bag()) {
        return copy;
    }
    Query* rows = aggregation_in(copy);
    rows->hasAggs = false;
    rows->hasRowSecurity = copy->hasRowSecurity;
    rows->groupClause = rows->sortClause = rows->targetList = NIL;
    rows->havingQual = nullptr;
    pg::call([&] {
        for (std::size_t n = 0; n < labels_.size() + aggregates_.size(); ++n) {
            shape::add_output(rows, n >= labels_.size() ? aggregates_[n - labels_.size()].argument()
                                    : labels_[n] != nullptr ? shape::copy_of(labels_[n])
                                                            : makeBoolConst(false, true));
            llast_node(TargetEntry, rows->targetList)->resname =
                pstrdup(NameStr(TupleDescAttr(row_columns_, n)->attname));
        }
    });
    return rows;
}

std::vector<std::string> Merge::label_outputs() const {
    std::vector<std::string> outputs;
    outputs.reserve(labels_.size());
    for (Node* label : labels_) {
        outputs.push_back(fmt("{}c{}", label == nullptr ? "NULL::bool AS " : "", outputs.size()));
    }
    return outputs;
}

std::vector<std::string> Merge::grouping(bool tells_spellings) const {
    std::vector<std::string> expressions;
    for (std::size_t n = 0; n < labels_.size(); ++n) {
        if (labels_[n] != nullptr) {
            expressions.push_back(fmt("c{}", n));
            if (tells_spellings && !has_one_spelling(labels_[n])) {
                expressions.push_back(fmt("ROW(c{})::text COLLATE \"C\"", n));
            }
        }
    }
    return expressions;
}

std::string Merge::subtotals_sql(const std::string& rows, int sign) const {
    std::vector<std::string> outputs = label_outputs();
    std::vector<std::string> groups = grouping(true);
    outputs.emplace_back("count(*)");
    for (const Aggregate& aggregate : aggregates_) {
        groups.push_back(aggregate.kind_of_row());
        for (const Partial& partial : aggregate.partials()) {
            outputs.push_back(partial.of_rows);
        }
    }
    return fmt("SELECT {}, {} FROM {} {}", join(outputs, ", "), sign, rows, group_by(groups));
}

Query* Merge::subtotals_query(Query* copy) const {
    return pg::prepare_over({.text = subtotals_sql("input", 1)}, {{"input", rows_query(copy)}});
}

void Merge::subtotal(pg::Spool rows, int sign, pg::RowSink sink) const {
    if (rows.rows() > 0) {
        pg::stream({.text = subtotals_sql("input", sign),
                    .tables = {{"input", rows}},
                    .snapshot = SnapshotMode::statement},
                   sink);
    }
}

// A subtotal that is left with no rows is exact whatever it has lost.
void Merge::add_up(pg::Spool subtotals, pg::RowSink sink) const {
    std::vector<std::string> outputs = label_outputs();
    std::vector<std::string> groups = grouping(true);
    outputs.emplace_back("sum(row_count * sign)::int8");
    std::vector<std::string> conditions{"sum(row_count * sign) > 0"};
    for (const Aggregate& aggregate : aggregates_) {
        groups.push_back(aggregate.kind_of_subtotal());
        for (const Partial& partial : aggregate.partials()) {
            outputs.push_back(partial.of_subtotals);
        }
        conditions.push_back(aggregate.can_subtract());
    }
    std::erase(conditions, "");
    std::vector<std::string> zeros{"false"};
    for (std::size_t n = 0; can_subtract_unless_zero_ && n < aggregates_.size(); ++n) {
        if (aggregates_[n].is_sum_of_one_scale() && count_columns_[n] < 0) {
            zeros.push_back(aggregates_[n].partials().back().of_subtotals + " = 0");
        }
    }
    pg::stream({.text = fmt("SELECT {}, 1, sum(row_count * sign) = 0 OR ({}), "
                            "sum(row_count * sign) > 0 AND ({}) IS TRUE FROM subtotals {}",
                            join(outputs, ", "), join(conditions, " AND "), join(zeros, " OR "),
                            group_by(groups)),
                .tables = {{"subtotals", subtotals}},
                .snapshot = SnapshotMode::statement},
               sink);
}

// The aggregation reads each group's values in place of its FROM, and everything above it stays as
// it is.
void Merge::finish(pg::Spool subtotals, pg::RowSink sink) const {
    std::vector<std::string> outputs = label_outputs();
    for (const Aggregate& aggregate : aggregates_) {
        outputs.push_back(aggregate.value());
    }
    const pg::Statement statement{
        .text = fmt("SELECT FROM (SELECT {} FROM subtotals WHERE row_count > 0 {}) AS totals",
                    join(outputs, ", "), group_by(grouping(false))),
        .tables = {{"subtotals", subtotals}},
        .snapshot = SnapshotMode::statement};
    Query* root = pg::call([&] { return shape::copy_of(tree_); });
    Query* aggregation = aggregation_in(root);

    std::map<Node*, Node*> columns;
    for (Node* piece : pieces_of(aggregation, groups_)) {
        const int index = pg::call([&] {
            return IsA(piece, Aggref) ? row_count() + index_in(calls_, piece)
                                      : index_in(labels_, piece);
        });
        columns[piece] = column_of_first_entry(index, piece);
    }
    Query* finished = pg::prepare(statement);
    for (TargetEntry* target :
         pg::elements<TargetEntry>(pg::call([&] { return shown_targets(aggregation); }))) {
        Node* value = shape::with_replacements(pg::as_node(target->expr), columns);
        pg::call([&] { shape::add_output(finished, value); });
    }
    finished->jointree->quals = shape::with_replacements(aggregation->havingQual, columns);
    *aggregation = *finished;
    pg::stream(root, statement, sink);
}

} // namespace strata
