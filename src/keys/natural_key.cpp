#include "keys/natural_key.h"

#include "catalog/models.h"
#include "pg/relation.h"

extern "C" {
#include <access/genam.h>
#include <catalog/pg_index.h>
#include <nodes/nodeFuncs.h>
}

namespace strata {
namespace {

using Positions = std::vector<AttrNumber>;

// A column of something in FROM.
struct Source {
    const Rel* rel;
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
    JoinKey(const shape::Shape& shape, const Rel& select) : shape_(shape), select_(select) {
        gather(*select.children.front(), false);
        for (const TargetEntry* target : pg::elements<TargetEntry>(select.query()->targetList)) {
            for (const Source& source :
                 target->resjunk ? std::vector<Source>{} : sources_of(pg::as_node(target->expr))) {
                shown_.emplace(source, target->resno);
            }
        }
    }

    // The finest key is that of a rel which is not itself looked up by its key.
    Positions find() const {
        Positions best;
        int best_rank = INT_MAX;
        for (const auto& [rel, is_nullable] : leaves_) {
            const bool is_table = rel->kind == Rel::Kind::table;
            for (const Positions& key :
                 is_table ? unique_keys(rel->entry->relid)
                          : std::vector<Positions>(1, natural_key(shape_, *rel))) {
                const Positions shown = in_output(*rel, key);
                const bool is_looked_up =
                    std::ranges::all_of(key, [&, of = rel](AttrNumber column) {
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
    void gather(const Rel& rel, bool is_nullable) {
        if (rel.is_join()) {
            for (const OpExpr* equality : rel.equalities) {
                for (const Source& a : sources_of(static_cast<Node*>(linitial(equality->args)))) {
                    for (const Source& b :
                         sources_of(static_cast<Node*>(lsecond(equality->args)))) {
                        equals_.insert({{a, b}, {b, a}});
                    }
                }
            }
            for (const Rel* child : rel.children) {
                gather(*child, is_nullable || child->is_nullable_side());
            }
        } else if (rel.kind != Rel::Kind::sublink && rel.kind != Rel::Kind::other) {
            leaves_.emplace_back(&rel, is_nullable);
        }
    }

    // The columns that an expression shows: itself, cast or not, or those of a COALESCE.
    std::vector<Source> sources_of(Node* expression) const {
        expression = shape::without_relabeling(expression);
        std::vector<Node*> arguments;
        if (IsA(expression, Var) && castNode(Var, expression)->varlevelsup == 0 &&
            castNode(Var, expression)->varattno > 0) {
            const Var* var = castNode(Var, expression);
            const RangeTblEntry* entry = shape::entry_at(select_.query(), var->varno);
            Node* alias = shape::alias_of(entry, var->varattno);
            if (alias == nullptr) {
                return {{shape_.rel_of(entry), var->varattno}};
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

    // Where the output shows each of the rel's columns, or else a column that is equal to it.
    Positions in_output(const Rel& rel, const Positions& columns) const {
        Positions positions;
        for (const AttrNumber column : columns) {
            std::vector<Source> wanted{{&rel, column}};
            for (auto [equal, end] = equals_.equal_range(wanted.front()); equal != end; ++equal) {
                wanted.push_back(equal->second);
            }
            for (const Source& source : wanted) {
                if (const auto shown = shown_.find(source); shown != shown_.end()) {
                    positions.push_back(shown->second);
                    break;
                }
            }
        }
        return positions;
    }

    const shape::Shape& shape_;
    const Rel& select_;
    std::vector<std::pair<const Rel*, bool>> leaves_; // each with whether it may be padded
    std::multimap<Source, Source> equals_;
    std::map<Source, AttrNumber> shown_; // where the output first has each
};

bool is_of_many_rows(Node* output) {
    return !pg::find_nodes(output, pg::Depth::this_query, [](Node* node) {
                return IsA(node, Aggref) || IsA(node, WindowFunc) || IsA(node, GroupingFunc) ||
                       IsA(node, SubLink);
            }).empty();
}

// The outputs that every stage keeps apart, and that are not merely decided by such outputs.
Positions key_of_stages(const Rel& select) {
    Positions key;
    for (const TargetEntry* target : pg::elements<TargetEntry>(select.query()->targetList)) {
        Node* output = pg::as_node(target->expr);
        if (!target->resjunk && !shape::columns_in(output).empty() && !is_of_many_rows(output) &&
            shape::how_it_follows(select.stages(), output) != shape::Following::not_at_all) {
            key.push_back(target->resno);
        }
    }
    Positions named = key;
    std::erase_if(named, [&](AttrNumber column) {
        return std::ranges::none_of(select.stages().back().keys, [&](Node* named_key) {
            return pg::call(
                [&] { return equal(named_key, shape::output_at(select.query(), column)); });
        });
    });
    return named.empty() ? key : named;
}

} // namespace

std::vector<AttrNumber> natural_key(const shape::Shape& shape, const Rel& select) {
    std::set<AttrNumber> key;
    const auto add = [&](const Positions& positions) {
        key.insert(positions.begin(), positions.end());
    };
    if (!select.stages().empty()) {
        add(key_of_stages(select));
    } else if (select.kind == Rel::Kind::select) {
        add(JoinKey(shape, select).find());
    } else {
        for (const Rel* arm : select.children) {
            add(natural_key(shape, *arm));
        }
    }
    return {key.begin(), key.end()};
}

// A select without stages of its own could have taken the key of a subquery, so the cause may lie
// there.
Obstacles explain_lack_of_key(const Rel& select) {
    Obstacles found;
    for (const shape::Stage& stage : select.stages()) {
        found.add(stage.keys.empty() ? shape::obstacle_at(stage) : Obstacles());
    }
    if (!select.stages().empty()) {
        return !found.empty()               ? found
               : select.stages().size() > 1 ? shape::obstacle_at(select.stages().back())
                                            : Obstacle{Obstacle::Kind::key_not_in_output};
    }

    for (const Rel* child : select.children) {
        if (child->kind != Rel::Kind::sublink) {
            if (found = explain_lack_of_key(*child); !found.has(Obstacle::Kind::no_unique_key)) {
                return found;
            }
        }
    }
    return Obstacle{Obstacle::Kind::no_unique_key};
}

} // namespace strata
