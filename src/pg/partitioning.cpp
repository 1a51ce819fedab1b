#include "pg/partitioning.h"

#include "pg/relation.h"
#include "pg/time.h"

extern "C" {
#include <catalog/partition.h>
#include <catalog/pg_inherits.h>
#include <catalog/pg_partitioned_table.h>
#include <partitioning/partbounds.h>
#include <partitioning/partdesc.h>
#include <storage/lmgr.h>
#include <utils/partcache.h>
#include <utils/ruleutils.h>
#include <utils/syscache.h>
}

namespace strata::pg {
namespace {

core::TimeKey key_of(PartitionRangeDatumKind kind, Datum value, TimeEncoding type) {
    if (kind == PARTITION_RANGE_DATUM_VALUE) {
        return time_key(value, type);
    }
    return kind == PARTITION_RANGE_DATUM_MINVALUE ? core::kDistantPast : core::kDistantFuture;
}

std::vector<Oid> children_of(Oid relid) {
    return to_vector(call([&] { return find_inheritance_children(relid, NoLock); }));
}

// Quick, since the relation cache keeps the bounds sorted.
std::vector<Partition> from_cache(Oid relid, TimeEncoding type) {
    std::vector<Partition> partitions;
    with_relation(relid, AccessShareLock, [&](Relation table) {
        const PartitionDescData* members = RelationGetPartitionDesc(table, true);
        const PartitionBoundInfoData* bounds = members->boundinfo;
        const auto bound = [&](int i) {
            return key_of(bounds->kind[i][0], bounds->datums[i][0], type);
        };
        // indexes[i] is the partition that ends at bound i, if one does.
        for (int i = 1; bounds != nullptr && i < bounds->ndatums; ++i) {
            if (bounds->indexes[i] >= 0) {
                partitions.push_back({members->oids[bounds->indexes[i]], {bound(i - 1), bound(i)}});
            }
        }
    });
    return partitions;
}

// Needs no lock. A partition that is dropped meanwhile has no bound.
std::vector<Partition> from_catalogs(Oid relid, TimeEncoding type) {
    std::vector<Partition> partitions;
    for (const Oid child : children_of(relid)) {
        const std::optional<std::string> bound = partition_bound(child);
        if (const std::optional<Keys> keys = bound ? keys_of(*bound, type) : std::nullopt) {
            partitions.push_back({child, *keys});
        }
    }
    std::sort(partitions.begin(), partitions.end(),
              [](const Partition& a, const Partition& b) { return a.keys.from < b.keys.from; });
    return partitions;
}

} // namespace

std::vector<int> range_key(Oid relid) {
    std::vector<int> columns;
    call([&] {
        HeapTuple row = SearchSysCache1(PARTRELID, ObjectIdGetDatum(relid));
        if (!HeapTupleIsValid(row)) {
            return;
        }
        const auto* key = reinterpret_cast<Form_pg_partitioned_table>(GETSTRUCT(row));
        if (key->partstrat == PARTITION_STRATEGY_RANGE) {
            columns.assign(key->partattrs.values, key->partattrs.values + key->partnatts);
        }
        ReleaseSysCache(row);
    });
    return columns;
}

std::optional<std::string> partition_bound(Oid relid) {
    const char* bound = call([&]() -> const char* {
        HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
        if (!HeapTupleIsValid(row)) {
            return nullptr;
        }
        bool is_null = false;
        const Datum value = SysCacheGetAttr(RELOID, row, Anum_pg_class_relpartbound, &is_null);
        const char* found = is_null ? nullptr : TextDatumGetCString(value);
        ReleaseSysCache(row);
        return found;
    });
    return bound == nullptr ? std::nullopt : std::optional<std::string>(bound);
}

std::optional<Keys> keys_of(const std::string& bound, TimeEncoding type) {
    std::optional<Keys> keys;
    call([&] {
        const auto* spec = castNode(PartitionBoundSpec, stringToNode(bound.c_str()));
        const auto first_of = [&](List* datums) {
            const auto* first = linitial_node(PartitionRangeDatum, datums);
            const auto* value = castNode(Const, first->value);
            return key_of(first->kind, value == nullptr ? 0 : value->constvalue, type);
        };
        if (spec->lowerdatums != NIL) {
            keys = Keys{first_of(spec->lowerdatums), first_of(spec->upperdatums)};
        }
    });
    return keys;
}

bool has_partitions(Oid relid) {
    return !children_of(relid).empty();
}

Oid default_partition(Oid relid) {
    return call([&] { return get_default_partition_oid(relid); });
}

std::vector<Oid> partitions_of(Oid relid) {
    std::vector<Oid> partitions;
    if (relation_kind(relid) == RELKIND_PARTITIONED_TABLE) {
        with_relation(relid, AccessShareLock, [&](Relation table) {
            const PartitionDescData* members = RelationGetPartitionDesc(table, true);
            partitions.assign(members->oids, members->oids + members->nparts);
        });
    }
    return partitions;
}

bool has_only_default_partition(Oid relid) {
    return default_partition(relid) != InvalidOid && partitions_of(relid).size() == 1;
}

bool was_lowest(Oid relid, const std::string& bound) {
    bool is_lowest = false;
    with_relation(relid, AccessShareLock, [&](Relation table) {
        const auto* spec = castNode(PartitionBoundSpec, stringToNode(bound.c_str()));
        const PartitionBoundInfoData* rest = RelationGetPartitionDesc(table, true)->boundinfo;
        if (spec->lowerdatums == NIL || rest == nullptr || rest->ndatums == 0) {
            is_lowest = spec->lowerdatums != NIL;
            return;
        }
        const PartitionKeyData* key = RelationGetPartitionKey(table);
        int order = 0;
        for (int i = 0; order == 0 && i < key->partnatts; ++i) {
            const auto* gone = list_nth_node(PartitionRangeDatum, spec->lowerdatums, i);
            order = gone->kind - rest->kind[0][i];
            if (order == 0 && gone->kind == PARTITION_RANGE_DATUM_VALUE) {
                order = DatumGetInt32(FunctionCall2Coll(&key->partsupfunc[i], key->partcollation[i],
                                                        castNode(Const, gone->value)->constvalue,
                                                        rest->datums[0][i]));
            }
        }
        is_lowest = order < 0;
    });
    return is_lowest;
}

std::optional<std::string> lower_bound_text(Oid partition) {
    const std::optional<std::string> bound = partition_bound(partition);
    const Override<int> standard(DateStyle, USE_ISO_DATES);
    const char* text = !bound ? nullptr : call([&]() -> const char* {
        const auto* spec = castNode(PartitionBoundSpec, stringToNode(bound->c_str()));
        return spec->lowerdatums == NIL ? nullptr : get_range_partbound_string(spec->lowerdatums);
    });
    return text == nullptr ? std::nullopt : std::optional<std::string>(text);
}

std::vector<Partition> range_partitions(Oid relid, int column, TimeEncoding type) {
    if (range_key(relid) != std::vector{column}) {
        return {};
    }
    return from_cache(relid, type);
}

std::vector<Partition> peek_at_partitions(Oid relid, int column, TimeEncoding type) {
    if (call([&] { return ConditionalLockRelationOid(relid, AccessShareLock); })) {
        return range_partitions(relid, column, type);
    }
    if (range_key(relid) != std::vector{column}) {
        return {};
    }
    return from_catalogs(relid, type);
}

} // namespace strata::pg
