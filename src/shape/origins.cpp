#include "shape/origins.h"

namespace strata::shape {
namespace {

template <typename T>
void append(std::vector<T>& all, const std::vector<T>& more) {
    all.insert(all.end(), more.begin(), more.end());
}

} // namespace

Provenance Origins::of(std::vector<Placed> values) const {
    std::set<const Node*> seen;
    return follow(std::move(values), false, seen);
}

Provenance Origins::follow_result(std::set<const Node*>& seen) const {
    std::vector<Placed> result = outputs_of(shape_.query(), 0);
    result.push_back({shape_.query(), as_node(shape_.query())});
    return follow(std::move(result), true, seen);
}

const ReadColumns& Origins::read_columns() const {
    if (!read_columns_) {
        std::set<const Node*> seen;
        ReadColumns read;
        for (const Origin& origin : follow_result(seen).columns) {
            if (origin.entry->rtekind == RTE_RELATION) {
                read[origin.entry->relid].insert(std::max<AttrNumber>(origin.column, 0));
            }
        }
        read_columns_ = std::move(read);
    }
    return *read_columns_;
}

std::vector<TargetEntry*> Origins::unread_outputs() const {
    std::set<const Node*> seen;
    follow_result(seen);
    std::vector<TargetEntry*> unread;
    for (const Level& level : shape_.levels()) {
        for (TargetEntry* target : elements<TargetEntry>(level.query->targetList)) {
            if (level.query->setOperations == nullptr && seen.contains(as_node(level.query)) &&
                !seen.contains(as_node(target->expr))) {
                unread.push_back(target);
            }
        }
    }
    return unread;
}

const std::set<Equality>& Origins::equalities_on(const Rel& table) const {
    if (!equalities_) {
        std::map<const RangeTblEntry*, std::set<Equality>> found;
        for (int id = 1; id <= shape_.root().last; ++id) {
            const Rel& rel = shape_.rel(id);
            for (int position = 0; position < std::ssize(rel.equalities); ++position) {
                std::vector<Placed> sides{{rel.query(), as_node(rel.equalities[position])}};
                if (rel.kind == Rel::Kind::sublink) {
                    append(sides, outputs_of(rel.children.front()->query(), 0));
                }
                for (const Origin& origin : of(std::move(sides)).columns) {
                    found[origin.entry].insert({id, position});
                }
            }
        }
        equalities_ = std::move(found);
    }
    return (*equalities_)[table.entry];
}

Provenance Origins::follow(std::vector<Placed> pending, bool enters_subqueries,
                           std::set<const Node*>& seen) const {
    Provenance all;
    for (std::size_t n = 0; n < pending.size(); ++n) {
        if (!seen.insert(pending[n].expression).second) {
            continue;
        }
        pg::check_for_interrupts();
        const Contents& contents = contents_of(pending[n]);
        append(all.columns, contents.own.columns);
        append(all.operations, contents.own.operations);
        append(pending, contents.sources);
        if (enters_subqueries) {
            append(pending, contents.subqueries);
        }
    }
    return all;
}

// A whole query stands for all that decides which rows it gives. Of its output, that takes only
// what it groups, sorts or compares by, and any function that returns a set.
const Origins::Contents& Origins::contents_of(Placed placed) const {
    if (const auto known = contents_.find(placed.expression); known != contents_.end()) {
        return known->second;
    }
    Contents contents;
    if (Query* query = placed.scope; placed.expression == as_node(query)) {
        Query rest = *query;
        rest.targetList = NIL;
        take_apart(query, as_node(&rest), contents);
        for (const TargetEntry* target : elements<TargetEntry>(query->targetList)) {
            if (target->ressortgroupref != 0 || query->hasTargetSRFs) {
                contents.sources.push_back({query, as_node(target->expr)});
            }
        }
        if (query->setOperations != nullptr) {
            append(contents.sources, outputs_of(query, 0));
        }
    } else {
        take_apart(placed.scope, placed.expression, contents);
    }
    return contents_[placed.expression] = std::move(contents);
}

void Origins::take_apart(Query* scope, Node* root, Contents& contents) const {
    for (Node* node : find_nodes(root, Depth::this_query, [](Node*) { return true; })) {
        if (IsA(node, Var)) {
            add_column(scope, castNode(Var, node), contents);
        } else if (!IsA(node, Query)) {
            contents.own.operations.push_back(node);
        } else if (node != root) {
            contents.subqueries.push_back({castNode(Query, node), node});
        }
        if (IsA(node, SubLink) && castNode(SubLink, node)->subLinkType != EXISTS_SUBLINK) {
            append(contents.sources,
                   outputs_of(castNode(Query, castNode(SubLink, node)->subselect), 0));
        }
    }
}

void Origins::add_column(Query* scope, const Var* var, Contents& contents) const {
    scope = shape_.ancestor(scope, var->varlevelsup);
    const RangeTblEntry* entry = entry_at(scope, var->varno);
    if (entry->rtekind == RTE_RELATION || entry->rtekind == RTE_FUNCTION) {
        contents.own.columns.push_back({entry, var->varattno, var->vartype});
    }
    if (Query* body = shape_.body_of(scope, entry)) {
        append(contents.sources, outputs_of(body, var->varattno));
    } else if (Node* alias = alias_of(entry, var->varattno)) {
        contents.sources.push_back({scope, alias});
    } else if (entry->rtekind == RTE_FUNCTION) {
        contents.sources.push_back({scope, as_node(entry->functions)});
    } else if (entry->rtekind == RTE_TABLEFUNC) {
        contents.sources.push_back({scope, as_node(entry->tablefunc)});
    } else if (entry->rtekind == RTE_VALUES) {
        for (List* row : elements<List>(entry->values_lists)) {
            contents.sources.push_back({scope, var->varattno > 0
                                                   ? as_node(list_nth(row, var->varattno - 1))
                                                   : as_node(row)});
        }
    }
}

} // namespace strata::shape
