#include "storage/layer_tables.h"

#include "catalog/blobs.h"
#include "catalog/experience.h"
#include "catalog/layers.h"
#include "catalog/update.h"
#include "core/format.h"
#include "pg/compat.h"
#include "pg/guard.h"
#include "pg/relation.h"
#include "storage/write_guard.h"

extern "C" {
#include <access/table.h>
#include <access/tableam.h>
#include <catalog/dependency.h>
#include <catalog/heap.h>
#include <catalog/indexing.h>
#include <catalog/namespace.h>
#include <catalog/pg_am.h>
#include <catalog/pg_extension.h>
#include <catalog/toasting.h>
#include <commands/extension.h>
#include <executor/executor.h>
#include <parser/parse_utilcmd.h>
#include <tcop/tcopprot.h>
#include <utils/syscache.h>
}

namespace strata {
namespace {

Oid schema_of_layers() {
    return pg::call([] { return get_namespace_oid(kSchemaOfLayers, true); });
}

std::string name_of_layer(Oid model, std::size_t number) {
    return fmt("layer_{}_{}", model, number);
}

// Guarded.
void enable_row_security(Oid table) {
    Relation classes = table_open(RelationRelationId, RowExclusiveLock);
    HeapTuple row = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(table));
    reinterpret_cast<Form_pg_class>(GETSTRUCT(row))->relrowsecurity = true;
    CatalogTupleUpdate(classes, &row->t_self, row);
    table_close(classes, RowExclusiveLock);
    CommandCounterIncrement();
}

} // namespace

Oid model_of_layer(Oid table) {
    const FormData_pg_class row = pg::class_row(table);
    Oid model = InvalidOid;
    return row.relkind == RELKIND_RELATION && row.relnamespace == schema_of_layers() &&
                   sscanf(row.relname.data, "layer_%u_", &model) == 1
               ? model
               : InvalidOid;
}

std::vector<Oid> layer_tables_of(Oid model) {
    const Oid schema = schema_of_layers();
    std::vector<Oid> tables;
    for (std::size_t number = 1; number <= kMostLayers; ++number) {
        tables.push_back(pg::find_relation(schema, name_of_layer(model, number)));
    }
    std::erase(tables, InvalidOid);
    return tables;
}

void refuse_change_to_layer(const std::string& name) {
    pg::raise({.code = ERRCODE_WRONG_OBJECT_TYPE,
               .message = fmt("cannot change layer \"{}\"", name),
               .detail = "It holds a part of a model's query, and only a refresh changes it.",
               .hint = "Leave out the schema strata_parts. To drop a model's layers, call "
                       "strata.set_upkeep(model, 'flat')."});
}

Oid create_layer_table(Oid model, TupleDesc columns) {
    const Oid schema = schema_of_layers();
    const Oid owner = pg::owner_of(model);
    std::size_t number = 1;
    while (pg::find_relation(schema, name_of_layer(model, number)) != InvalidOid) {
        ++number;
    }
    pg::assume(number <= kMostLayers, "the model has room for a layer");
    const std::string name = name_of_layer(model, number);
    const Oid table = pg::call([&] {
        const Oid made = heap_create_with_catalog(
            name.c_str(), schema, InvalidOid, InvalidOid, InvalidOid, InvalidOid, owner,
            HEAP_TABLE_AM_OID, columns, NIL, RELKIND_RELATION, RELPERSISTENCE_UNLOGGED, false,
            false, ONCOMMIT_NOOP, 0, false, false, true, InvalidOid, nullptr);
        const ObjectAddress member{RelationRelationId, made, 0};
        const ObjectAddress extension{ExtensionRelationId, get_extension_oid("pg_strata", false),
                                      0};
        recordDependencyOn(&member, &extension, DEPENDENCY_EXTENSION);
        CommandCounterIncrement();
        NewRelationCreateToastTable(made, 0);
        enable_row_security(made);
        return made;
    });
    arm_write_guard(table, false);
    return table;
}

// The owner has no right to create anything in the schema, so this goes below the command.
void index_layer(Oid table, const std::vector<std::string>& columns, bool is_unique) {
    const std::string text = fmt("CREATE {} INDEX ON {} ({})", is_unique ? "UNIQUE" : "",
                                 pg::sql_name(table), join(columns, ", "));
    pg::call([&] {
        Node* parsed = linitial_node(RawStmt, pg_parse_query(text.c_str()))->stmt;
        pg::compat::define_index(
            table, transformIndexStmt(table, castNode(IndexStmt, parsed), text.c_str()));
        CommandCounterIncrement();
    });
}

// Nobody else writes to a layer or watches it, so no statement is needed.
void write_to_layer(Oid table, pg::Spool removed, pg::Spool added) {
    EState* state = nullptr;
    ResultRelInfo* target = nullptr;
    TupleTableSlot* slot = nullptr;
    pg::call([&] {
        state = CreateExecutorState();
        target = makeNode(ResultRelInfo);
        InitResultRelInfo(target, table_open(table, RowExclusiveLock), 0, nullptr, 0);
        ExecOpenIndices(target, false);
        slot = table_slot_create(target->ri_RelationDesc, &state->es_tupleTable);
    });
    removed([&](TupleTableSlot* row) {
        const Datum address = row->tts_values[row->tts_tupleDescriptor->natts - 1];
        simple_table_tuple_delete(target->ri_RelationDesc,
                                  reinterpret_cast<ItemPointer>(DatumGetPointer(address)),
                                  GetActiveSnapshot());
        return true;
    });
    added([&](TupleTableSlot* row) {
        pg::require_shape(row, slot->tts_tupleDescriptor);
        ExecSimpleRelationInsert(target, state, ExecCopySlot(slot, row));
        ResetPerTupleExprContext(state);
        return true;
    });
    pg::call([&] {
        ExecCloseIndices(target);
        ExecResetTupleTable(state->es_tupleTable, false);
        table_close(target->ri_RelationDesc, NoLock);
        FreeExecutorState(state);
        CommandCounterIncrement();
    });
}

void drop_layer_table(Oid table) {
    catalog::kPartials.erase_all(table);
    catalog::erase_experience(table);
    const ObjectAddress address{RelationRelationId, table, 0};
    pg::call([&] {
        AcquireDeletionLock(&address, 0);
        deleteDependencyRecordsForClass(RelationRelationId, table, ExtensionRelationId,
                                        DEPENDENCY_EXTENSION);

        // From version 17 on, pg_upgrade makes the table's types members too.
        const Oid row_type = get_rel_type_id(table);
        for (const Oid type : {row_type, get_array_type(row_type)}) {
            deleteDependencyRecordsForClass(TypeRelationId, type, ExtensionRelationId,
                                            DEPENDENCY_EXTENSION);
        }
        CommandCounterIncrement();
        performDeletion(&address, DROP_CASCADE,
                        PERFORM_DELETION_INTERNAL | PERFORM_DELETION_QUIETLY);
        CommandCounterIncrement();
    });
}

void drop_layers(Oid model) {
    if (!catalog::awaits_update()) {
        std::ranges::for_each(layer_tables_of(model), drop_layer_table);
        catalog::erase_layers(model);
    }
}

} // namespace strata
