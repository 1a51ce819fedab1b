#include "layers/layering.h"

#include "core/layers.h"
#include "layers/finer_groups.h"
#include "layers/levels.h"
#include "layers/partial_aggregates.h"
#include "pg/compat.h"
#include "pg/guard.h"
#include "pg/nodes.h"
#include "shape/edits.h"
#include "shape/expressions.h"

extern "C" {
#include <nodes/makefuncs.h>
}

namespace strata::layers {
namespace {

using core::Cut;
using pg::as_node;
using pg::elements;

// Guarded. SELECT * FROM the entry, which is a function or a CTE. Null if a column was dropped.
Query* select_all_of(const RangeTblEntry* entry) {
    Query* select = makeNode(Query);
    select->commandType = CMD_SELECT;
    select->canSetTag = true;
    select->rtable = lappend(NIL, shape::copy_of(entry));
    RangeTblRef* source = makeNode(RangeTblRef);
    source->rtindex = 1;
    select->jointree = makeFromExpr(lappend(NIL, source), nullptr);
    List* columns = pg::compat::columns_of_entry(linitial_node(RangeTblEntry, select->rtable), 1);
    for (int n = 0; n < list_length(columns); ++n) {
        shape::add_output(select, as_node(list_nth(columns, n)));
    }
    return list_length(columns) == list_length(entry->eref->colnames) ? select : nullptr;
}

void put_subquery_in(RangeTblEntry* entry, Query* subquery) {
    RangeTblEntry* replacement = pg::call([] { return makeNode(RangeTblEntry); });
    replacement->rtekind = RTE_SUBQUERY;
    replacement->subquery = subquery;
    replacement->alias = entry->alias;
    replacement->eref = entry->eref;
    replacement->inFromCl = entry->inFromCl;
    *entry = *replacement;
}

std::vector<RangeTblEntry*> entries_under(Node* root) {
    return shape::nodes_tagged<RangeTblEntry>(T_RangeTblEntry, root, pg::Depth::all_queries);
}

class Cutter {
public:
    explicit Cutter(TableSource table_for) : table_for_(table_for) {}

    void cut(Query* level, const Place& place) {
        pg::call([] { check_stack_depth(); });
        pg::check_for_interrupts();
        const bool is_order_used =
            relies_on_order(level) || (place.is_order_used && level->sortClause == NIL);
        cut_recursive_ctes(level, is_order_used);
        cut_from(level, place, is_order_used);
        cut_sublinks(level);
        if (pg::call([&] { return is_closed(level); })) {
            cut_level(level, place);
        }
    }

private:
    Oid table_for(const Candidate& candidate) {
        const Oid table = table_for_(candidate);
        layers_.insert(table);
        return table;
    }

    // Counts the reads of the user's tables.
    std::int64_t sources_under(Node* root) const {
        return std::ranges::count_if(entries_under(root), [&](const RangeTblEntry* entry) {
            return entry->rtekind == RTE_RELATION && entry->relkind != RELKIND_VIEW &&
                   !layers_.contains(entry->relid);
        });
    }

    // The level's columns are shown as far as a level that does nothing but compute and filter
    // hands them on.
    static Place place_of_only_subquery(Query* level, const Place& place) {
        const bool is_plain = place.shown && !has_stages(level) && !level->hasSubLinks &&
                              !level->hasTargetSRFs && level->setOperations == nullptr &&
                              list_length(level->jointree->fromlist) == 1 &&
                              IsA(linitial(level->jointree->fromlist), RangeTblRef);
        if (!is_plain || !pg::call([&] { return is_closed(level); }) ||
            OpenLevel(level).has_moving_values()) {
            return {};
        }
        std::set<AttrNumber> shown;
        for (const TargetEntry* target : elements<TargetEntry>(level->targetList)) {
            if (place.shown->contains(target->resno) && IsA(target->expr, Var)) {
                shown.insert(castNode(Var, target->expr)->varattno);
            }
        }
        return {.shown = shown};
    }

    void cut_from(Query* level, const Place& place, bool is_order_used) {
        Place below = place_of_only_subquery(level, place);
        below.is_order_used = is_order_used;
        below.is_regrouped =
            level->hasAggs &&
            std::ranges::all_of(
                shape::nodes_tagged<Aggref>(T_Aggref, as_node(level)),
                [](Aggref* call) { return pg::call([&] { return can_regroup(call); }); });
        const std::vector<RangeTblEntry*> entries = elements<RangeTblEntry>(level->rtable);
        for (const RangeTblEntry* entry : entries) {
            if (entry->rtekind == RTE_SUBQUERY) {
                cut(entry->subquery, below);
            }
        }
        if (level->setOperations != nullptr) {
            return;
        }
        const std::int64_t sources = sources_under(as_node(level));
        for (RangeTblEntry* entry : entries) {
            Query* part = entry->rtekind == RTE_SUBQUERY ? entry->subquery
                          : entry->rtekind == RTE_FUNCTION && !entry->lateral
                              ? pg::call([&] { return select_all_of(entry); })
                              : nullptr;
            const std::int64_t own = part == nullptr ? sources : sources_under(as_node(part));
            if (own == sources || (is_order_used && part->sortClause == NIL)) {
                continue;
            }
            if (entry->rtekind == RTE_FUNCTION && cut_out(part)) {
                put_subquery_in(entry, part);
            } else if (entry->rtekind == RTE_SUBQUERY && is_opaque(part)) {
                cut_out(part);
            }
        }
    }

    // A change within an uncorrelated subquery reaches every row of the level, unless the subquery
    // is joined to them by IN.
    void cut_sublinks(Query* level) {
        const std::vector<SubLink*> links = shape::nodes_tagged<SubLink>(T_SubLink, as_node(level));
        for (const SubLink* link : links) {
            cut(castNode(Query, link->subselect),
                {.is_order_used = link->subLinkType == ARRAY_SUBLINK});
        }
        const std::int64_t sources = links.empty() ? 0 : sources_under(as_node(level));
        for (const SubLink* link : links) {
            Query* part = castNode(Query, link->subselect);
            const std::int64_t own = sources_under(as_node(part));
            const bool is_value = link->subLinkType == EXPR_SUBLINK && own > 0;
            if (own < sources && (is_value || has_stages(part)) &&
                (link->subLinkType != ARRAY_SUBLINK || part->sortClause != NIL)) {
                cut_out(part);
            }
        }
    }

    // A name that an inner WITH gives again would need scopes to tell apart, so it is left alone.
    void cut_recursive_ctes(Query* level, bool is_order_used) {
        for (CommonTableExpr* cte : elements<CommonTableExpr>(level->cteList)) {
            const auto is_its_name = [&](const char* name) {
                return name != nullptr && strcmp(name, cte->ctename) == 0;
            };
            std::vector<RangeTblEntry*> uses = entries_under(as_node(level));
            std::erase_if(uses, [&](const RangeTblEntry* entry) {
                return entry->self_reference || !is_its_name(entry->ctename);
            });
            const std::size_t namesakes =
                pg::find_nodes(as_node(level), pg::Depth::all_queries, [&](Node* node) {
                    return IsA(node, CommonTableExpr) &&
                           is_its_name(castNode(CommonTableExpr, node)->ctename);
                }).size();
            if (!cte->cterecursive || is_order_used || uses.empty() || namesakes > 1 ||
                sources_under(as_node(cte)) == sources_under(as_node(level))) {
                continue;
            }
            Query* part = pg::call([&] {
                Query* select = select_all_of(uses.front());
                linitial_node(RangeTblEntry, select->rtable)->ctelevelsup = 0;
                select->cteList = lappend(NIL, cte);
                select->hasRecursive = true;
                return select;
            });
            if (cut_out(part)) {
                for (RangeTblEntry* use : uses) {
                    put_subquery_in(use, pg::call([&] { return shape::copy_of(part); }));
                }
                level->cteList = pg::call([&] { return list_delete_ptr(level->cteList, cte); });
            }
        }
    }

    // Whether no equality leads through the subquery: it has a stage left, recurses, or makes its
    // own rows.
    static bool is_opaque(Query* part) {
        return has_stages(part) || part->hasRecursive ||
               std::ranges::none_of(entries_under(as_node(part)), [](const RangeTblEntry* entry) {
                   return entry->rtekind == RTE_RELATION && entry->relkind != RELKIND_VIEW;
               });
    }

    // Makes a layer of all that the part gives, so that only its difference reaches what reads it.
    bool cut_out(Query* part) {
        const auto source = [this](const Candidate& candidate) { return table_for(candidate); };
        const Query* rest = pg::call([&] { return is_closed(part); })
                                ? cut_above_stages(part, Cut::result, source)
                                : nullptr;
        *part = rest != nullptr ? *rest : *part;
        return rest != nullptr;
    }

    void cut_level(Query* level, const Place& place) {
        const auto source = [this](const Candidate& candidate) { return table_for(candidate); };
        std::optional<OpenLevel> open(std::in_place, level);
        core::LevelFacts facts = open->facts(place, layers_);
        for (const Cut cut : core::kCutsOfLevel) {
            if (!core::calls_for(cut, facts)) {
                continue;
            }
            const Query* rest = cut == Cut::finer_groups ? cut_into_finer_groups(*open, source)
                                : cut == Cut::keyed_rows ? cut_above_stages(level, cut, source)
                                                         : cut_below_stages(*open, cut, source);
            const bool had_probes = !open->probed_columns().empty();
            if (rest != nullptr) {
                *level = *rest;
                facts = open.emplace(level).facts(place, layers_);
            }
            facts.needs_finer_groups &= rest != nullptr && had_probes && !facts.has_grouping_sets;
        }
    }

    TableSource table_for_;
    std::set<Oid> layers_;
};

} // namespace

Query* cut_into_layers(const shape::Description& query, TableSource table_for) {
    Query* rest = query.inlined().copy_without_unread_outputs();
    std::set<AttrNumber> all;
    for (const TargetEntry* target : elements<TargetEntry>(rest->targetList)) {
        all.insert(target->resno);
    }
    Cutter(table_for).cut(rest, {.shown = all});
    return rest;
}

} // namespace strata::layers
