#include "keys/terms.h"

#include <memory>

#include "capture/rows.h"
#include "pg/relation.h"

extern "C" {
#include <nodes/makefuncs.h>
#include <nodes/nodeFuncs.h>
#include <parser/parse_coerce.h>
#include <utils/fmgroids.h>
}

namespace strata {
namespace {

// Enough for six tables that are joined to each other and have all changed.
constexpr std::size_t kMostTerms = 63;

// A column for the sign would show in such a value.
bool is_read_as_whole_row(const shape::Rel& subquery, WholeRows& known) {
    const auto [indexes, is_new] = known.try_emplace(subquery.parent->query());
    if (is_new) {
        for (const Var* column : shape::nodes_tagged<Var>(
                 T_Var, pg::as_node(subquery.parent->query()), pg::Depth::all_queries)) {
            if (column->varattno == 0) {
                indexes->second.insert(column->varno);
            }
        }
    }
    return indexes->second.contains(subquery.index);
}

// The rows of both spools, each followed by its sign.
pg::Spool with_signs(const shape::Rel& table, const ChangedRows& changed) {
    const int count = static_cast<int>(changed.columns.size());
    const pg::Spool all(capture::captured_row_columns(table.entry->relid, changed.columns));
    std::vector<Datum> values(count + 1);
    const auto nulls = std::make_unique<bool[]>(count + 1);
    for (const int sign : {1, -1}) {
        values.back() = Int32GetDatum(sign);
        (sign > 0 ? changed.added : changed.removed)([&](TupleTableSlot* row) {
            std::copy_n(row->tts_values, count, values.begin());
            std::copy_n(row->tts_isnull, count, nulls.get());
            all.put(values.data(), nulls.get());
            return true;
        });
    }
    return all;
}

// Guarded. Adds a column after those that the query shows, and returns its number.
AttrNumber show(Query* query, Node* value) {
    int shown = 0;
    for (int n = 0; n < list_length(query->targetList); ++n) {
        TargetEntry* target = list_nth_node(TargetEntry, query->targetList, n);
        target->resjunk ? ++target->resno : ++shown;
    }
    const auto number = static_cast<AttrNumber>(shown + 1);
    query->targetList = list_insert_nth(
        query->targetList, shown,
        makeTargetEntry(reinterpret_cast<Expr*>(value), number, pstrdup("sign"), false));
    return number;
}

// Guarded. Makes a subquery show a sign to the query that has it in its range table.
Var* pass_up(Node* sign, Query* reader, int index) {
    RangeTblEntry* entry = shape::entry_at(reader, index);
    const AttrNumber number = show(entry->subquery, sign);
    while (list_length(entry->eref->colnames) < number) {
        entry->eref->colnames = lappend(entry->eref->colnames, makeString(pstrdup("sign")));
    }
    return makeVar(index, number, INT4OID, -1, InvalidOid, 0);
}

// Guarded. Turns a UNION ALL into a select from one arm, with the casts that it would apply.
void keep_only(const shape::Rel& arm, Query* query) {
    const Query* rows = shape::entry_at(query, arm.index)->subquery;
    for (int n = 0; n < list_length(query->targetList); ++n) {
        Node* value = pg::as_node(
            makeVarFromTargetEntry(arm.index, list_nth_node(TargetEntry, rows->targetList, n)));
        for (auto step = arm.operations.rbegin(); step != arm.operations.rend(); ++step) {
            const Oid type = list_nth_oid((*step)->colTypes, n);
            value = applyRelabelType(coerce_to_common_type(nullptr, value, type, "UNION"), type,
                                     list_nth_int((*step)->colTypmods, n),
                                     list_nth_oid((*step)->colCollations, n), COERCE_IMPLICIT_CAST,
                                     -1, false);
        }
        list_nth_node(TargetEntry, query->targetList, n)->expr = reinterpret_cast<Expr*>(value);
    }
    RangeTblRef* source = makeNode(RangeTblRef);
    source->rtindex = arm.index;
    query->jointree = makeFromExpr(lappend(NIL, source), nullptr);
    query->setOperations = nullptr;
}

} // namespace

bool has_terms(const shape::Rel& table, const shape::Rel& top, WholeRows& known) {
    if (!table.is_below(top) || !table.entry->inh) {
        return false;
    }
    for (const shape::Rel* rel = LeftJoin::of(table) ? table.parent->parent : &table; rel != &top;
         rel = rel->parent) {
        if (rel->is_nullable_side() || !rel->stages().empty() ||
            rel->kind == shape::Rel::Kind::sublink ||
            (rel->level->rel == rel && is_read_as_whole_row(*rel, known))) {
            return false;
        }
    }
    return true;
}

std::optional<Terms> Terms::of(const shape::Shape& shape, const shape::Rel& top,
                               const Changes& changes) {
    for (const auto& [table, rows] : changes) {
        pg::assume(table == &shape.rel(table->id), "a changed table is of the query's own shape");
    }
    Terms all(shape, top);
    all.terms_.emplace_back();
    for (const shape::Rel* table : shape.scans()) {
        const auto changed = changes.find(table);
        if (changed == changes.end()) {
            continue;
        }
        const std::size_t earlier = all.terms_.size();
        for (const Factor& factor : all.factors_of(*table, changed->second)) {
            for (std::size_t n = 0; n < earlier; ++n) {
                if (std::ranges::none_of(all.terms_[n], [&](const Factor& other) {
                        return table->is_in_other_arm_than(*other.table);
                    })) {
                    all.terms_.emplace_back(all.terms_[n]).push_back(factor);
                }
            }
        }
        if (all.terms_.size() > kMostTerms + 1) {
            return std::nullopt;
        }
    }
    all.terms_.erase(all.terms_.begin());
    return all;
}

// The change of the table is the sum of these.
std::vector<Terms::Factor> Terms::factors_of(const shape::Rel& table, const ChangedRows& changed) {
    std::vector<Factor> factors;
    const auto add = [&](pg::Spool rows, bool is_padding) {
        if (rows.rows() > 0) {
            const char* name =
                pg::call([&] { return psprintf("changed_%zu", statement_.tables.size() + 1); });
            statement_.tables.emplace_back(name, rows);
            factors.push_back({&table, &changed, name, is_padding});
        }
    };
    const pg::Spool rows = with_signs(table, changed);
    add(rows, false);
    if (const std::optional<LeftJoin> join = LeftJoin::of(table); join && rows.rows() > 0) {
        add(join->padding(changed.columns, rows), true);
    }
    return factors;
}

// Returns the factor's sign, as `top` sees it.
Node* Terms::put_in_place(const Factor& factor, shape::Edit& edit) const {
    const shape::Rel& table = *factor.table;
    const std::optional<LeftJoin> join = LeftJoin::of(table);
    Query* rows =
        pg::prepare({.text = fmt("SELECT {} FROM {}", factor.is_padding ? "*" : "", factor.name),
                     .tables = statement_.tables});
    Var* sign = nullptr;
    if (factor.is_padding) {
        sign = join->keep_padding(edit, rows);
    } else {
        const std::vector<AttrNumber>& columns = factor.changed->columns;
        edit.replace(table, columns, rows);
        sign = pg::call([&] {
            const auto last = static_cast<AttrNumber>(columns.size() + 1);
            return pass_up(pg::as_node(makeVar(1, last, INT4OID, -1, InvalidOid, 0)),
                           edit.query_of(*table.level), table.index);
        });
        sign = join ? join->keep_partners(edit, sign) : sign;
    }
    for (const shape::Rel* rel = table.level->rel; rel != top_; rel = rel->parent->level->rel) {
        Query* reader = edit.query_of(*rel->parent->level);
        sign = pg::call([&] {
            if (reader->setOperations != nullptr) {
                keep_only(*rel, reader);
            }
            return pass_up(pg::as_node(sign), reader, rel->index);
        });
    }
    return pg::as_node(sign);
}

std::string Terms::describe(std::size_t n) const {
    std::vector<std::string> names;
    for (const Factor& factor : terms_[n]) {
        names.push_back((factor.is_padding ? "the keys without " : "") +
                        pg::name_of(factor.table->entry->relid));
    }
    return join(names, " and ");
}

Query* Terms::query(std::size_t n, pg::FunctionRef<Query*(Query*)> select_rows) const {
    shape::Edit edit(*shape_);
    Query* rows = select_rows(edit.query());
    Node* product = pg::as_node(pg::call([&] {
        return makeConst(INT4OID, -1, InvalidOid, sizeof(int32),
                         Int32GetDatum(terms_[n].size() % 2 == 1 ? 1 : -1), false, true);
    }));
    for (const Factor& factor : terms_[n]) {
        Node* sign = put_in_place(factor, edit);
        product = pg::as_node(pg::call([&] {
            return makeFuncExpr(F_INT4MUL, INT4OID, lappend(lappend(NIL, product), sign),
                                InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL);
        }));
    }
    pg::call([&] { show(rows, product); });
    return rows;
}

} // namespace strata
