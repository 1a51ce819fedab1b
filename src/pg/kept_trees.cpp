#include "pg/kept_trees.h"

#include <bit>
#include <cmath>
#include <set>

#include "pg/images.h"
#include "pg/invalidation.h"
#include "pg/nodes.h"

extern "C" {
#include <access/relation.h>
#include <common/hashfn.h>
#include <jit/jit.h>
#include <nodes/pathnodes.h>
#include <optimizer/cost.h>
#include <optimizer/optimizer.h>
#include <storage/bufmgr.h>
#include <storage/lmgr.h>
#include <utils/bytea.h>
#include <utils/guc_tables.h>
#include <utils/syscache.h>
}

namespace strata::pg {
namespace {

constexpr std::size_t kMostKeptBytes = 8 << 20;

struct UsedRelation {
    Oid relid;
    LOCKMODE lock;
    int size; // see size_of_relation()
};

struct KeptTree {
    MemoryContext memory = nullptr;
    const Node* tree = nullptr;
    const Query* source = nullptr; // of a plan
    std::string constants{};       // the images of the arguments that a plan was made for
    std::vector<UsedRelation> relations{};
    std::uint64_t last_use = 0;
    bool is_valid = true;
};

// A message can arrive within any backend call, so it only marks entries.
struct KeptTrees {
    std::map<std::string, KeptTree> entries;
    std::multiset<Oid> relations; // of all the entries
    std::size_t bytes = 0;
    std::uint64_t uses = 0;
    std::uint64_t messages = 0;
};

KeptTrees* kept_trees = nullptr;
const std::string* session_settings = nullptr; // within with_kept_trees()

void note_changed_relation(Oid relid) {
    kept_trees->messages += 1;
    if (relid != InvalidOid && !kept_trees->relations.contains(relid)) {
        return;
    }
    for (auto& [name, entry] : kept_trees->entries) {
        entry.is_valid &= relid != InvalidOid &&
                          std::ranges::count(entry.relations, relid, &UsedRelation::relid) == 0;
    }
}

// Types and schemas come and go with every temporary table. They bear only on what names mean.
void note_changed_object(int cache) {
    kept_trees->messages += 1;
    for (auto& [name, entry] : kept_trees->entries) {
        entry.is_valid &= entry.source != nullptr && (cache == TYPEOID || cache == NAMESPACEOID);
    }
}

void discard(const std::string& name) {
    if (const auto entry = kept_trees->entries.extract(name)) {
        for (const UsedRelation& relation : entry.mapped().relations) {
            kept_trees->relations.erase(kept_trees->relations.find(relation.relid));
        }
        kept_trees->bytes -= MemoryContextMemAllocated(entry.mapped().memory, false);
        call([&] { MemoryContextDelete(entry.mapped().memory); });
    }
}

// Guarded. The number of binary digits in its number of pages. A view that only an inlined
// function reads may not be locked yet.
int size_of_relation(Oid relid) {
    Relation relation = relation_open(relid, AccessShareLock);
    const BlockNumber pages =
        RELKIND_HAS_STORAGE(relation->rd_rel->relkind) ? RelationGetNumberOfBlocks(relation) : 0;
    relation_close(relation, NoLock);
    return std::bit_width(pages);
}

// Takes the locks that making the tree would have taken. Null if the entry turns out to be stale.
Node* use(KeptTree& entry) {
    entry.last_use = ++kept_trees->uses;
    return call([&] {
        for (const UsedRelation& relation : entry.relations) {
            if (entry.is_valid) {
                LockRelationOid(relation.relid, relation.lock);
            }
            if (entry.is_valid && entry.source != nullptr &&
                size_of_relation(relation.relid) != relation.size) {
                entry.is_valid = false;
            }
        }
        return entry.is_valid ? static_cast<Node*>(copyObjectImpl(entry.tree)) : nullptr;
    });
}

// Keeps copies of the entry's trees, unless a message has come since the count was taken.
void keep(const std::string& name, KeptTree entry, const std::vector<RangeTblEntry*>& tables,
          std::uint64_t messages) {
    for (const RangeTblEntry* table : tables) {
        if (table->relid != InvalidOid) {
            const LOCKMODE lock = std::max(table->rellockmode, AccessShareLock);
            entry.relations.push_back(
                {table->relid, lock, call([&] { return size_of_relation(table->relid); })});
        }
    }
    discard(name);
    if (kept_trees->messages != messages) {
        return;
    }

    // Until the copies are complete, their memory is the caller's, which an error frees.
    call([&] {
        entry.memory = AllocSetContextCreate(CurrentMemoryContext, "pg_strata kept tree",
                                             ALLOCSET_START_SMALL_SIZES);
        MemoryContext outer = MemoryContextSwitchTo(entry.memory);
        entry.tree = static_cast<Node*>(copyObjectImpl(entry.tree));
        entry.source = static_cast<Query*>(copyObjectImpl(entry.source));
        MemoryContextSwitchTo(outer);
        MemoryContextSetParent(entry.memory, CacheMemoryContext);
    });
    for (const UsedRelation& relation : entry.relations) {
        kept_trees->relations.insert(relation.relid);
    }
    kept_trees->bytes += MemoryContextMemAllocated(entry.memory, false);
    entry.last_use = ++kept_trees->uses;
    kept_trees->entries.emplace(name, std::move(entry));
    while (kept_trees->bytes > kMostKeptBytes) {
        discard(std::string(std::ranges::min_element(kept_trees->entries, {}, [](const auto& each) {
                                return each.second.last_use;
                            })->first));
    }
}

template <typename T>
void append_bytes(std::string& name, T value) {
    name.append(reinterpret_cast<const char*>(&value), sizeof(value));
}

// Enough of a tree to tell it from the others that a build makes.
std::uint64_t rough_hash(Query* query) {
    std::uint64_t hash = 0;
    find_nodes(as_node(query), Depth::all_queries, [&](Node* node) {
        std::uint64_t detail = 0;
        if (IsA(node, Var)) {
            detail = castNode(Var, node)->varno * 2'000 + castNode(Var, node)->varattno;
        } else if (IsA(node, Const) && castNode(Const, node)->constbyval) {
            detail = castNode(Const, node)->constvalue;
        } else if (IsA(node, RangeTblEntry)) {
            const RangeTblEntry* entry = castNode(RangeTblEntry, node);
            detail = entry->relid + static_cast<std::uint64_t>(entry->enrtuples);
        }
        hash = hash_combine64(hash_combine64(hash, nodeTag(node)), detail);
        return false;
    });
    return hash;
}

// The session's settings for the planner, as far as they have been changed.
std::string planner_settings() {
    std::string settings;
    call([&] {
        int count = 0;
        config_generic** changed = get_explain_guc_options(&count);
        for (int n = 0; n < count; ++n) {
            settings.append(changed[n]->name).push_back('=');
            settings.append(GetConfigOptionByName(changed[n]->name, nullptr, false));
        }
    });
    return settings;
}

// A build has its own values for a few settings. bytea_output bears on an immutable function.
void append_settings(std::string& name) {
    name += *session_settings;
    append_bytes(name, random_page_cost);
    append_bytes(name, enable_sort);
    append_bytes(name, jit_enabled);
    append_bytes(name, bytea_output);
}

bool has_users_function(Query* query) {
    return call([&] {
        List* relations = NIL;
        List* functions = NIL;
        bool has_row_security = false;
        extract_query_dependencies(as_node(query), &relations, &functions, &has_row_security);
        return functions != NIL;
    });
}

bool can_be_kept(const PlannedStmt* plan) {
    const auto is_expanded = [](const RangeTblEntry* entry) {
        return entry->rtekind == RTE_RELATION &&
               (entry->inh || entry->relkind == RELKIND_FOREIGN_TABLE);
    };
    const auto is_child = [](const AppendRelInfo* part) {
        return part->parent_reloid != InvalidOid;
    };
    return !plan->transientPlan && plan->invalItems == NIL &&
           std::ranges::none_of(elements<RangeTblEntry>(plan->rtable), is_expanded) &&
           std::ranges::none_of(elements<AppendRelInfo>(plan->appendRelations), is_child);
}

} // namespace

void with_kept_trees(Body body) {
    if (kept_trees == nullptr) {
        kept_trees = new KeptTrees;
        watch_relations(note_changed_relation);
        watch_catalogs({PROCOID, OPEROID, AMOPOPID, CASTSOURCETARGET, COLLOID, TYPEOID,
                        NAMESPACEOID, AUTHOID, AUTHMEMROLEMEM},
                       note_changed_object);
    }
    const std::string settings = planner_settings();
    const Override<const std::string*> keeping(session_settings, &settings);
    body();
}

Query* kept_query(const Statement& statement, FunctionRef<Query*()> make) {
    // What a literal means can depend on settings, and on the time.
    if (session_settings == nullptr || statement.text.find('\'') != std::string::npos) {
        return make();
    }
    std::string name = statement.text + '\0';
    append_bytes(name, GetUserId());
    for (const Arg& arg : statement.args) {
        append_bytes(name, arg.type);
    }
    for (const auto& [table, rows] : statement.tables) {
        name.append(table).push_back('\0');
        append_bytes(name, planned_rows(rows));
        for (int n = 0; n < rows.columns()->natts; ++n) {
            const auto* column = TupleDescAttr(rows.columns(), n);
            name.append(NameStr(column->attname)).push_back('\0');
            append_bytes(name, std::array{column->atttypid, static_cast<Oid>(column->atttypmod),
                                          column->attcollation});
        }
    }
    const auto known = kept_trees->entries.find(name);
    if (Node* tree = known == kept_trees->entries.end() ? nullptr : use(known->second)) {
        return castNode(Query, tree);
    }
    const std::uint64_t messages = kept_trees->messages;
    Query* query = make();
    std::vector<RangeTblEntry*> tables;
    bool has_row_security = false;
    find_nodes(as_node(query), Depth::all_queries, [&](Node* node) {
        has_row_security |= IsA(node, Query) && castNode(Query, node)->hasRowSecurity;
        if (IsA(node, RangeTblEntry)) {
            tables.push_back(castNode(RangeTblEntry, node));
        }
        return false;
    });
    if (!has_row_security && query->commandType != CMD_UTILITY) {
        keep(name, {.tree = as_node(query)}, tables, messages);
    }
    return query;
}

PlannedStmt* kept_plan(Query* query, const Statement& statement, FunctionRef<PlannedStmt*()> make) {
    if (session_settings == nullptr || query->commandType == CMD_UTILITY) {
        return make();
    }
    std::string name(1, '\0'); // as no statement's text begins
    append_bytes(name, rough_hash(query));
    append_bytes(name, GetUserId());
    append_bytes(name, statement.parallel);
    append_settings(name);
    std::string constants;
    call([&] {
        for (const Arg& arg : statement.args) {
            if (arg.is_constant) {
                Storage storage{};
                get_typlenbyval(arg.type, &storage.length, &storage.by_value);
                append_image(constants, arg.value, arg.is_null, storage);
            }
        }
    });
    const auto known = kept_trees->entries.find(name);
    if (known != kept_trees->entries.end() && known->second.constants == constants &&
        call([&] { return equal(known->second.source, query); })) {
        if (Node* tree = use(known->second)) {
            return castNode(PlannedStmt, tree);
        }
    }
    const std::uint64_t messages = kept_trees->messages;
    auto* source = static_cast<Query*>(call([&] { return copyObjectImpl(query); }));
    PlannedStmt* plan = make();
    if (can_be_kept(plan) && !has_users_function(source)) {
        keep(name, {.tree = as_node(plan), .source = source, .constants = constants},
             elements<RangeTblEntry>(plan->rtable), messages);
    }
    return plan;
}

double planned_rows(Spool rows) {
    return rows.rows() == 0 ? 0 : std::exp2(std::round(std::log2(rows.rows())));
}

} // namespace strata::pg
