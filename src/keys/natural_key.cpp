#include "keys/natural_key.h"

#include "catalog/models.h"
#include "keys/routes.h"
#include "keys/trees.h"
#include "pg/relation.h"

extern "C" {
#include <access/genam.h>
#include <catalog/pg_index.h>
#include <nodes/nodeFuncs.h>
}

namespace strata {
namespace {

using Positions = std::vector<AttrNumber>;

constexpr const char* kNoUniqueKey = "the output has no unique key of an input";

// A column of something in FROM.
struct Source {
    const Part* part;
    AttrNumber column;

    auto operator<=>(const Source&) const = default;
};

// The primary key first. A model's own key picks out few rows too, though no index may say so.
std::vector<Positions> unique_keys(Oid table) {
    std::vector<Positions> keys;
    pg::with_relation(table, AccessShareLock, [&](Relation relation) {
        const List* indexes = RelationGetIndexList(relation);
        for (int n = 0; n < list_length(indexes); ++n) {
            Relation index = index_open(list_nth_oid(indexes, n), AccessShareLock);
            const FormData_pg_index* row = index->rd_index;
            if (row->indisunique && RelationGetIndexExpressions(index) == NIL) {
                keys.emplace(row->indisprimary ? keys.begin() : keys.end(), row->indkey.values,
                             row->indkey.values + row->indnkeyatts);
            }
            index_close(index, NoLock);
        }
    });
    if (const auto model = catalog::find_definition(table); model && !model->key.empty()) {
        keys.emplace_back(model->key.begin(), model->key.end());
    }
    return keys;
}

// Finds the key of a select that only joins and filters among the keys of what it joins.
class JoinKey {
public:
    JoinKey(const Lineage& lineage, const Part& select) : lineage_(lineage), select_(select) {
        gather(*select.children.front(), false);
    }

    // The finest key is that of a part which is not itself looked up by its key.
    Positions find() const {
        Positions best;
        int best_rank = INT_MAX;
        for (const auto& [part, is_nullable] : leaves_) {
            const bool is_table = part->kind == Part::Kind::table;
            for (const Positions& key :
                 is_table ? unique_keys(part->entry->relid)
                          : std::vector<Positions>(1, natural_key(lineage_, *part))) {
                const Positions shown = in_output(*part, key);
                const bool is_looked_up =
                    std::ranges::all_of(key, [&, of = part](AttrNumber column) {
                        return equals_.contains({of, column});
                    });
                const int rank = (is_nullable ? 2 : 0) + (is_looked_up ? 1 : 0);
                if (!shown.empty() && (!is_table || shown.size() == key.size()) &&
                    rank < best_rank) {
                    best = shown;
                    best_rank = rank;
                }
            }
        }
        return best;
    }

private:
    void gather(const Part& part, bool is_nullable) {
        if (part.kind == Part::Kind::join || part.kind == Part::Kind::outer_join) {
            for (const OpExpr* equality : part.equalities) {
                for (const Source& a : sources_of(static_cast<Node*>(linitial(equality->args)))) {
                    for (const Source& b :
                         sources_of(static_cast<Node*>(lsecond(equality->args)))) {
                        equals_.insert({{a, b}, {b, a}});
                    }
                }
            }
            for (const Part* child : part.children) {
                gather(*child, is_nullable || child->is_nullable_side());
            }
        } else if (part.kind != Part::Kind::sublink && part.kind != Part::Kind::opaque) {
            leaves_.emplace_back(&part, is_nullable);
        }
    }

    // The columns that an expression shows: itself, cast or not, or those of a COALESCE.
    std::vector<Source> sources_of(Node* expression) const {
        expression = without_relabeling(expression);
        std::vector<Node*> arguments;
        if (IsA(expression, Var) && castNode(Var, expression)->varlevelsup == 0 &&
            castNode(Var, expression)->varattno > 0) {
            const Var* var = castNode(Var, expression);
            const RangeTblEntry* entry = analysis::entry_at(select_.query, var->varno);
            Node* alias = analysis::alias_of(entry, var->varattno);
            if (alias == nullptr) {
                return {{lineage_.part_of(entry), var->varattno}};
            }
            arguments = {alias};
        } else if (IsA(expression, CoalesceExpr)) {
            arguments = pg::elements<Node>(castNode(CoalesceExpr, expression)->args);
        } else if (IsA(expression, FuncExpr) &&
                   castNode(FuncExpr, expression)->funcformat != COERCE_EXPLICIT_CALL) {
            arguments = pg::elements<Node>(castNode(FuncExpr, expression)->args);
        }
        std::vector<Source> sources;
        for (Node* argument : arguments) {
            std::ranges::copy(sources_of(argument), std::back_inserter(sources));
        }
        return sources;
    }

    // Where the output shows each of the part's columns, or else a column that is equal to it.
    Positions in_output(const Part& part, const Positions& columns) const {
        Positions positions;
        for (const AttrNumber column : columns) {
            std::vector<Source> wanted{{&part, column}};
            for (auto [equal, end] = equals_.equal_range(wanted.front()); equal != end; ++equal) {
                wanted.push_back(equal->second);
            }
            for (const Source& source : wanted) {
                if (const AttrNumber position = position_of(source)) {
                    positions.push_back(position);
                    break;
                }
            }
        }
        return positions;
    }

    AttrNumber position_of(const Source& source) const {
        for (const TargetEntry* target : pg::elements<TargetEntry>(select_.query->targetList)) {
            if (!target->resjunk &&
                std::ranges::count(sources_of(pg::as_node(target->expr)), source) != 0) {
                return target->resno;
            }
        }
        return InvalidAttrNumber;
    }

    const Lineage& lineage_;
    const Part& select_;
    std::vector<std::pair<const Part*, bool>> leaves_; // each with whether it may be padded
    std::multimap<Source, Source> equals_;
};

bool is_of_many_rows(Node* output) {
    return !pg::find_nodes(output, pg::Depth::this_query, [](Node* node) {
                return IsA(node, Aggref) || IsA(node, WindowFunc) || IsA(node, GroupingFunc) ||
                       IsA(node, SubLink);
            }).empty();
}

// The outputs that every stage keeps apart, and that are not merely decided by such outputs.
Positions key_of_stages(const Part& select) {
    Positions key;
    for (const TargetEntry* target : pg::elements<TargetEntry>(select.query->targetList)) {
        Node* output = pg::as_node(target->expr);
        if (!target->resjunk && !columns_in(output).empty() && !is_of_many_rows(output) &&
            how_it_follows(select, output) != Following::not_at_all) {
            key.push_back(target->resno);
        }
    }
    Positions named = key;
    std::erase_if(named, [&](AttrNumber column) {
        return std::ranges::none_of(select.stages.back().keys, [&](Node* named_key) {
            return pg::call(
                [&] { return equal(named_key, analysis::output_at(select.query, column)); });
        });
    });
    return named.empty() ? key : named;
}

} // namespace

std::vector<AttrNumber> natural_key(const Lineage& lineage, const Part& select) {
    std::set<AttrNumber> key;
    const auto add = [&](const Positions& positions) {
        key.insert(positions.begin(), positions.end());
    };
    if (!select.stages.empty()) {
        add(key_of_stages(select));
    } else if (select.kind == Part::Kind::select) {
        add(JoinKey(lineage, select).find());
    } else {
        for (const Part* arm : select.children) {
            add(natural_key(lineage, *arm));
        }
    }
    return {key.begin(), key.end()};
}

std::string explain_lack_of_key(const Part& select) {
    for (const Stage& stage : select.stages) {
        if (stage.keys.empty()) {
            return stage.obstacle;
        }
    }
    if (select.stages.size() > 1) {
        return select.stages.back().obstacle;
    }
    if (!select.stages.empty()) {
        return "the output lacks what the query groups or partitions by";
    }
    for (const Part* child : select.children) {
        if (child->kind != Part::Kind::sublink) {
            if (std::string obstacle = explain_lack_of_key(*child); obstacle != kNoUniqueKey) {
                return obstacle;
            }
        }
    }
    return kNoUniqueKey;
}

} // namespace strata
