#include "read/live_input.h"

#include "bounds/limits.h"
#include "pg/class_rows.h"
#include "pg/compat.h"
#include "pg/diff.h"
#include "pg/moment.h"
#include "pg/relation.h"
#include "pg/sql.h"
#include "pg/stand_ins.h"
#include "refresh/layered_build.h"
#include "shape/edits.h"

extern "C" {
#include <nodes/makefuncs.h>
#include <rewrite/rewriteDefine.h>
}

namespace strata {
namespace {

// A condition that a row is not one that the patches remove. Computed rows have no address.
std::string is_not_removed(const std::vector<Patch>& patches) {
    std::vector<std::string> tests;
    for (const Patch& patch : patches) {
        std::vector<std::string> addresses;
        patch.delta.removed([&](TupleTableSlot* row) {
            const ItemPointerData address = address_in(row);
            addresses.push_back(fmt("\"({},{})\"", ItemPointerGetBlockNumber(&address),
                                    int{ItemPointerGetOffsetNumber(&address)}));
            return true;
        });
        tests.push_back(fmt(R"(("strata table" <> {}::oid OR "strata address" <> ALL ({})))",
                            patch.leaf.table, pg::literal("{" + join(addresses, ",") + "}")));
    }
    return tests.empty() ? "true" : "\"strata address\" IS NULL OR " + join(tests, " AND ");
}

} // namespace

// The planner joins to a UNION ALL through an index only if no arm has a WHERE, and if it can pass
// a parameter to each. It can to a subquery, but not to a spool.
LiveInput::LiveInput(const Model& model, const Difference& difference)
    : model_(model.id()), name_(pg::call([&] { return psprintf("strata_live_%u", model.id()); })),
      rows_(difference.rows ? *difference.rows : pg::Spool(model.columns().row())) {
    for (const Patch& patch : difference.patches) {
        rows_.fill(patch.delta.added);
    }
    const std::string text = fmt(
        R"(SELECT * FROM (SELECT {} FROM (SELECT *, tableoid AS "strata table", ctid AS "strata address" )"
        "FROM {} UNION ALL (SELECT *, NULL::oid, NULL::tid FROM {} OFFSET 0)) AS every WHERE {}) AS live",
        model.columns().list(), own_rows_of(model_), name_, is_not_removed(difference.patches));

    // The rewriter then adds no policy.
    pg::without_forced_row_security(
        [&] { select_ = pg::prepare({.text = text, .tables = {table()}}); });
    const Oid owner = pg::owner_of(model_);
    pg::call([&] { setRuleCheckAsUser(pg::as_node(select_), owner); });

    if (!difference.whole.empty()) {
        const Query* both = shape::entry_at(shape::entry_at(select_, 1)->subquery, 1)->subquery;
        Query* stored = shape::entry_at(both, 1)->subquery;
        stored->jointree->quals =
            model.time_axis ? bounds::make_limits(shape::output_at(stored, model.time_axis->column),
                                                  *model.time_axis,
                                                  RangeSet(core::kAllIntervals) - difference.whole)
                            : pg::call([] { return makeBoolConst(false, false); });
    }
}

bool LiveInput::substitute_in(Query* tree) const {
    bool is_read = false;
    for (Query* reader :
         shape::nodes_tagged<Query>(T_Query, pg::as_node(tree), pg::Depth::all_queries)) {
        for (int index = list_length(reader->rtable); index > 0; --index) {
            const RangeTblEntry* entry = shape::entry_at(reader, index);
            if (entry->rtekind == RTE_RELATION && entry->relid == model_ && entry->inh) {
                substitute(reader, index);
                is_read = true;
            }
        }
    }
    return is_read;
}

void LiveInput::substitute(Query* reader, int index) const {
    RangeTblEntry* entry = shape::entry_at(reader, index);
    pg::call([&] {
        auto* select = shape::copy_of(select_);
        if (List* policies = std::exchange(entry->securityQuals, NIL)) {
            // In place, because a policy's own subqueries may be waiting their turn.
            ChangeVarNodes(pg::as_node(policies), index, 1, 0);
            select->jointree->quals = pg::as_node(make_ands_explicit(policies));
            select->hasSubLinks = checkExprHasSubLink(pg::as_node(policies));
        }

        // The executor checks the privileges of every entry, also of one that nothing reads.
        auto* checked = shape::copy_of(entry);
        checked->inh = false;
        reader->rtable = lappend(reader->rtable, checked);

        pg::compat::replace_with_subquery(entry, select);
        entry->security_barrier = select->jointree->quals != nullptr;
    });
}

// A mark continues the story that the reader's own marks tell, up to the stored rows. After a swap,
// or in the middle of a build, those rows are ahead of that story, and the mark must reach all.
void LiveInputs::add(const Model& input, const Difference& difference) {
    const Delta delta(input);
    if (!difference.whole.empty()) {
        const auto stored = [&](pg::RowSink sink) {
            read_stored(input, difference.whole, SnapshotMode::statement, sink);
        };
        delta.added.fill([&](pg::RowSink come) {
            delta.removed.fill([&](pg::RowSink gone) {
                pg::diff(difference.rows.value(), stored, delta.removed.columns(), gone, come);
            });
        });
    }
    for (const Patch& patch : difference.patches) {
        delta.removed.fill(patch.delta.removed);
        delta.added.fill(patch.delta.added);
    }
    const bool is_ahead = pg::is_in_moment() || !swapped_intervals(input, difference.whole).empty();
    if (delta.size() > 0 || is_ahead) {
        tables.emplace_back(input, difference);
        marks.push_back(mark_for(input, delta));
        marks.back().intervals = core::kAllIntervals;
        marks.back().held = is_ahead ? nullptr : marks.back().held;
    }
}

void LiveInputs::add(const LiveInputs& others) {
    tables.insert(tables.end(), others.tables.begin(), others.tables.end());
    marks.insert(marks.end(), others.marks.begin(), others.marks.end());
}

void LiveInputs::read(pg::Body body) const {
    const auto substitute = [&](Query* tree, pg::Statement& statement) {
        for (const LiveInput& input : tables) {
            if (input.substitute_in(tree)) {
                statement.tables.push_back(input.table());
            }
        }
    };
    const pg::StandIns stand_ins = substitute;
    pg::with_stand_ins(&stand_ins, body);
}

ItemPointerData address_in(const TupleTableSlot* removed) {
    const Datum address = removed->tts_values[removed->tts_tupleDescriptor->natts - 1];
    return *reinterpret_cast<ItemPointer>(DatumGetPointer(address));
}

RangeSet swapped_intervals(const Model& model, const RangeSet& intervals) {
    RangeSet swapped;
    for (const Leaf& leaf : intervals.empty() ? std::vector<Leaf>{} : leaves_of(model)) {
        if (const RangeSet own = intervals & leaf.intervals;
            !own.empty() && pg::has_new_files(leaf.table)) {
            swapped |= own;
        }
    }
    return swapped;
}

bool can_read_live(const shape::Description& query) {
    const auto is_model = [](const auto& read) { return catalog::is_model(read.first); };
    return std::ranges::none_of(query.dependencies().tables_in_functions, is_model) &&
           std::ranges::none_of(
               shape::nodes_tagged<Var>(T_Var, pg::as_node(query.query()), pg::Depth::all_queries),
               [](const Var* column) { return column->varattno < 0; });
}

} // namespace strata
