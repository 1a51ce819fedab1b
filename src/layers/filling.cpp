#include "layers/filling.h"

#include "core/format.h"
#include "core/layers.h"
#include "keys/exactness.h"
#include "keys/indexes.h"
#include "keys/merge.h"
#include "keys/split.h"
#include "layers/cut_queries.h"
#include "layers/layering.h"
#include "pg/columns.h"
#include "pg/guard.h"
#include "pg/moment.h"
#include "pg/nodes.h"
#include "pg/relation.h"
#include "pg/sql.h"
#include "pg/storage.h"
#include "shape/edits.h"
#include "storage/layer_tables.h"

extern "C" {
#include <catalog/pg_inherits.h>
#include <executor/executor.h>
#include <optimizer/optimizer.h>
#include <storage/bufmgr.h>
#include <utils/typcache.h>
}

namespace strata::layers {
namespace {

// For each input, whether its changes go by key or by delta.
std::vector<bool> followed_inputs(const Model& model, const Description& query) {
    const Split split(model, query);
    const std::optional<Merge> merge = Merge::of(model, split);
    std::vector<bool> followed;
    for (const catalog::Input& input : model.inputs) {
        followed.push_back((merge && merge->merges(input.input)) ||
                           split.extent_of(input.input).extent <= core::Extent::keys);
    }
    return followed;
}

core::Estimate estimate_of(const Query* query) {
    core::Estimate estimate{};
    pg::with_scratch(
        [&] { estimate = pg::estimate(pg::call([&] { return shape::copy_of(query); }), {}); });
    return estimate;
}

// None unless each column is in one of its type's own two orders.
std::vector<std::string> index_columns_for(Oid table, const List* order) {
    std::vector<std::string> columns;
    for (const SortGroupClause* clause : pg::elements<SortGroupClause>(order)) {
        const auto position = static_cast<int>(clause->tleSortGroupRef);
        const Oid type = pg::column_type(table, position);
        const TypeCacheEntry* known =
            pg::call([&] { return lookup_type_cache(type, TYPECACHE_LT_OPR | TYPECACHE_GT_OPR); });
        if (clause->sortop != known->lt_opr && clause->sortop != known->gt_opr) {
            return {};
        }
        columns.push_back(fmt("{} {} NULLS {}", pg::column_name(table, position),
                              clause->sortop == known->lt_opr ? "ASC" : "DESC",
                              clause->nulls_first ? "FIRST" : "LAST"));
    }
    columns.resize(std::min<std::size_t>(columns.size(), INDEX_MAX_KEYS));
    return columns;
}

// What reads the layer takes these for its key. None unless an index can hold them all.
std::vector<std::string> grouped_columns(Oid table, const Candidate& candidate) {
    const Query* query = candidate.query;
    if (!core::holds_groups(candidate.cut) || list_length(query->groupClause) > INDEX_MAX_KEYS) {
        return {};
    }
    std::vector<std::string> columns;
    for (SortGroupClause* clause : pg::elements<SortGroupClause>(query->groupClause)) {
        if (clause->sortop == InvalidOid) {
            return {};
        }
        columns.push_back(pg::column_name(
            table,
            pg::call([&] { return get_sortgroupclause_tle(clause, query->targetList)->resno; })));
    }
    return columns;
}

// A value may be too wide for an index. The layer is then scanned, which still costs less than its
// query.
void try_index(Oid table, const std::vector<std::string>& columns, bool is_unique = false) {
    std::ignore = pg::attempt([&] { index_layer(table, columns, is_unique); });
}

class Filler {
public:
    Filler(const Model& model, const Description& query, catalog::Layers& record,
           RowsOfLayer rows_of)
        : model_(model), query_(query), record_(record), rows_of_(rows_of),
          upkeep_(upkeep_of(model.definition)) {}

    std::optional<LayeredQuery> fill() {
        const Query* rest = cut_into_layers(query_, [this](const Candidate& candidate) {
            const auto [answer, is_new] = answers_.try_emplace(digest_of_candidate(candidate));
            if (is_new) {
                answer->second = consider(candidate);
            }
            return answer->second;
        });
        if (!answers_.empty()) {
            record_.sizes = sizes_of_inputs(model_);
        }
        if (filled_.empty()) {
            return std::nullopt;
        }
        filled_.push_back(
            make_step(model_, record_.digest, model_.id(), cut_.add(model_.id(), rest)));
        LayeredQuery layered = without_unread_layers();
        if (layered.steps.size() == 1) {
            return std::nullopt;
        }
        std::ranges::for_each(layered.steps, index_layers_for);
        for (const Step& layer : layered.layers()) {
            record_.tables.push_back(layer.model.id());
            record_.digests.push_back(
                std::ranges::find(answers_, layer.model.id(), &Answers::value_type::second)->first);
        }
        cut_.finish(record_.tables);
        return layered;
    }

private:
    using Answers = std::map<std::int64_t, Oid>; // by the candidate's digest

    // The cheap questions come first.
    Oid consider(const Candidate& candidate) {
        if (!whole_) {
            whole_ = estimate_of(query_.query());
            is_query_followed_ = query_.inlined().clock().free_calls().empty() &&
                                 std::ranges::count(followed_inputs(model_, query_), false) == 0;
        }
        if (!core::is_worth_cutting(upkeep_, *whole_) || filled_.size() == kMostLayers) {
            return InvalidOid;
        }
        core::LayerProspect prospect{.cut = candidate.cut,
                                     .is_query_followed = is_query_followed_,
                                     .reads_source = reads_source(candidate.query),
                                     .layer = estimate_of(candidate.query),
                                     .query = *whole_};
        if (!core::is_worth_filling(upkeep_, prospect)) {
            return InvalidOid;
        }
        const Oid table = create_layer_table(
            model_.id(),
            pg::call([&] { return ExecCleanTypeFromTL(candidate.query->targetList); }));
        Step layer = make_step(model_, record_.digest, table, cut_.add(table, candidate.query));
        layer.model.ledger.built = {};
        if (!fill(layer, prospect)) {
            drop_layer_table(table);
            return InvalidOid;
        }
        if (const auto groups = grouped_columns(table, candidate); !groups.empty()) {
            try_index(table, groups, true);
        }
        if (const auto order = index_columns_for(table, candidate.order); !order.empty()) {
            try_index(table, order);
        }
        filled_.push_back(std::move(layer));
        return table;
    }

    bool fill(const Step& layer, core::LayerProspect prospect) const {
        if (prospect.cut != core::Cut::result &&
            std::ranges::count(followed_inputs(layer.model, layer.query), true) == 0) {
            return false;
        }
        bool is_kept = false;
        pg::with_scratch([&] {
            pg::with_own_writes([&] {
                const pg::Spool rows = rows_of_(layer);
                prospect.layer.rows = static_cast<double>(rows.rows());
                is_kept = core::is_worth_keeping(upkeep_, prospect);
                if (is_kept) {
                    pg::load(layer.model.id(), layer.model.id(), pg::Visibility::on_commit, rows);
                }
            });
        });
        if (is_kept) {
            pg::analyze_roughly(layer.model.id());
        }
        return is_kept;
    }

    bool reads_source(Query* query) const {
        return std::ranges::any_of(Description(query).dependencies().tables,
                                   [](Oid table) { return model_of_layer(table) == InvalidOid; });
    }

    // A cut that takes several layers is given up if one of them is declined.
    LayeredQuery without_unread_layers() {
        LayeredQuery layered;
        for (; !filled_.empty(); filled_.pop_back()) {
            const Oid table = filled_.back().model.id();
            if (table == model_.id() || std::ranges::any_of(layered.steps, [&](const Step& step) {
                    return step.reads(table);
                })) {
                layered.steps.push_front(std::move(filled_.back()));
            } else {
                drop_layer_table(table);
            }
        }
        return layered;
    }

    // The indexes that advise would name for a model, as far as they are on layers.
    static void index_layers_for(const Step& step) {
        const Split split(step.model, step.query);
        const std::optional<Merge> merge = Merge::of(step.model, split);
        for (const MissingIndex& index :
             find_missing_indexes(step.model, split, merge && merge->is_bag())) {
            if (model_of_layer(index.table) != InvalidOid) {
                try_index(index.table, index.columns);
            }
        }
    }

    const Model& model_;
    const Description& query_;
    catalog::Layers& record_;
    RowsOfLayer rows_of_;
    core::Upkeep upkeep_;
    std::optional<core::Estimate> whole_;
    bool is_query_followed_ = false;
    CutQueries& cut_ = CutQueries::begin(query_);
    Answers answers_;
    std::deque<Step> filled_;
};

} // namespace

std::vector<std::int64_t> sizes_of_inputs(const Model& model) {
    std::vector<std::int64_t> sizes;
    for (const catalog::Input& input : model.inputs) {
        std::int64_t& pages = sizes.emplace_back(0);
        for (const Oid table : pg::to_vector(pg::call(
                 [&] { return find_all_inheritors(input.input, AccessShareLock, nullptr); }))) {
            pg::with_relation(table, NoLock, [&](Relation relation) {
                if (RELKIND_HAS_STORAGE(relation->rd_rel->relkind) &&
                    !RELATION_IS_OTHER_TEMP(relation)) {
                    pages += RelationGetNumberOfBlocks(relation);
                }
            });
        }
    }
    return sizes;
}

std::optional<LayeredQuery> fill_layers(const Model& model, const Description& query,
                                        catalog::Layers& record, RowsOfLayer rows_of) {
    return Filler(model, query, record, rows_of).fill();
}

} // namespace strata::layers
