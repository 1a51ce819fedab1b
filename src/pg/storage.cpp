#include "pg/storage.h"

#include "pg/class_rows.h"
#include "pg/columns.h"
#include "pg/compat.h"
#include "pg/relation.h"
#include "pg/session.h"
#include "pg/shards.h"
#include "pg/sql.h"

extern "C" {
#include <access/attmap.h>
#include <access/heapam.h>
#include <access/relation.h>
#include <access/tableam.h>
#include <access/toast_internals.h>
#include <access/xlog.h>
#include <catalog/dependency.h>
#include <catalog/indexing.h>
#include <catalog/objectaccess.h>
#include <commands/cluster.h>
#include <commands/tablecmds.h>
#include <commands/trigger.h>
#include <commands/vacuum.h>
#include <parser/parse_utilcmd.h>
#include <pgstat.h>
#include <storage/bufmgr.h>
#include <storage/predicate.h>
#include <utils/syscache.h>
}

namespace strata::pg {
namespace {

// Writes rows a few pages at a time, with one WAL record a page. Its methods are guarded bodies.
class Loader {
public:
    void open(Oid table, Oid checked_as, Visibility visibility) {
        options_ =
            TABLE_INSERT_SKIP_FSM | (visibility == Visibility::frozen ? TABLE_INSERT_FROZEN : 0);
        memory_ = CurrentMemoryContext;
        table_ = table_open(table, AccessExclusiveLock);
        rules_ = table_open(checked_as, AccessShareLock);
        columns_ = CreateTupleDescCopy(RelationGetDescr(table_));
        executor_ = CreateExecutorState();
        checks_ = makeNode(ResultRelInfo);
        InitResultRelInfo(checks_, rules_, 0, nullptr, 0);
        bulk_ = GetBulkInsertState();
    }

    void add(TupleTableSlot* row) {
        require_shape(row, columns_);
        MemoryContext outer = MemoryContextSwitchTo(memory_);
        TupleTableSlot*& slot = slots_[buffered_++];
        if (slot == nullptr) {
            slot = MakeSingleTupleTableSlot(columns_, &TTSOpsHeapTuple);
        }
        // A spooled row is already formed.
        const bool is_formed =
            TTS_IS_MINIMALTUPLE(row) && row->tts_tupleDescriptor->natts == columns_->natts;
        HeapTuple tuple = is_formed ? ExecCopySlotHeapTuple(row)
                                    : heap_form_tuple(columns_, row->tts_values, row->tts_isnull);
        ExecStoreHeapTuple(tuple, slot, true);
        if (RelationGetDescr(rules_)->constr != nullptr) {
            ExecConstraints(checks_, slot, executor_);
            ResetPerTupleExprContext(executor_);
        }
        MemoryContextSwitchTo(outer);

        // A value stored out of line is copied only as it is written, so it cannot wait.
        bytes_ += tuple->t_len;
        if (buffered_ == kMostRows || bytes_ >= kMostBytes || HeapTupleHasExternal(tuple)) {
            flush();
        }
    }

    void close() {
        flush();
        FreeBulkInsertState(bulk_);
        table_finish_bulk_insert(table_, options_);
        FreeExecutorState(executor_);
        table_close(rules_, NoLock);
        table_close(table_, NoLock);
        CommandCounterIncrement();
    }

private:
    static constexpr int kMostRows = 1'000;
    static constexpr std::size_t kMostBytes = 65'536;

    void flush() {
        MemoryContext outer = MemoryContextSwitchTo(GetPerTupleMemoryContext(executor_));
        table_multi_insert(table_, slots_.data(), buffered_, GetCurrentCommandId(true), options_,
                           bulk_);
        MemoryContextSwitchTo(outer);
        ResetPerTupleExprContext(executor_);
        buffered_ = 0;
        bytes_ = 0;
    }

    MemoryContext memory_ = nullptr;
    Relation table_ = nullptr;
    Relation rules_ = nullptr;
    TupleDesc columns_ = nullptr;
    EState* executor_ = nullptr;
    ResultRelInfo* checks_ = nullptr;
    BulkInsertState bulk_ = nullptr;
    std::array<TupleTableSlot*, kMostRows> slots_{};
    int options_ = 0;
    int buffered_ = 0;
    std::size_t bytes_ = 0;
};

std::vector<Oid> indexes_of(Oid table) {
    const List* list = NIL;
    with_relation(table, NoLock, [&](Relation relation) { list = RelationGetIndexList(relation); });
    return to_vector(list);
}

// Guarded.
Oid build_twin(Oid index, Oid staging) {
    Relation original = index_open(index, AccessShareLock);
    Relation table = table_open(staging, NoLock);
    AttrMap* same_columns = make_attrmap(RelationGetNumberOfAttributes(table));
    for (int i = 0; i < same_columns->maplen; ++i) {
        same_columns->attnums[i] = static_cast<AttrNumber>(i + 1);
    }
    IndexStmt* twin = generateClonedIndexStmt(nullptr, original, same_columns, nullptr);
    table_close(table, NoLock);
    index_close(original, NoLock);

    // Only the files are wanted. An exclusion, unlike uniqueness, is checked only as a constraint.
    twin->primary = false;
    twin->isconstraint = twin->excludeOpNames != NIL;
    const Oid built = compat::define_index(staging, twin);
    CommandCounterIncrement();
    return built;
}

// The user knows neither the staging table nor its indexes. So an error that names the twin, such
// as a duplicate key, is made to name the index and the table that a write in place would have
// named.
Oid build_twin_in_name_of(Oid index, const StagingTable& staging) {
    const std::string index_name = name_of(index);
    const std::string table_name = name_of(staging.table);
    const std::string staging_name = call([&] { return get_rel_name(staging.heap); });
    try {
        return call([&] { return build_twin(index, staging.heap); });
    } catch (const Error& caught) {
        ErrorData* error = caught.data;
        if (error->constraint_name == nullptr || error->table_name == nullptr ||
            error->table_name != staging_name) {
            throw;
        }
        std::string message = error->message;
        if (const std::size_t at = message.find(error->constraint_name); at != std::string::npos) {
            message.replace(at, strlen(error->constraint_name), index_name);
        }
        call([&] {
            MemoryContext memory = GetMemoryChunkContext(error);
            error->message = MemoryContextStrdup(memory, message.c_str());
            error->constraint_name = MemoryContextStrdup(memory, index_name.c_str());
            error->table_name = MemoryContextStrdup(memory, table_name.c_str());
        });
        throw;
    }
}

// Guarded. Makes a TOAST table, if there is one, belong to another table.
void reparent_toast(Oid toast, Oid table) {
    if (toast == InvalidOid) {
        return;
    }
    const ObjectAddress dependent{RelationRelationId, toast, 0};
    const ObjectAddress owner{RelationRelationId, table, 0};
    deleteDependencyRecordsFor(RelationRelationId, toast, false);
    recordDependencyOn(&dependent, &owner, DEPENDENCY_INTERNAL);
}

// Guarded. A TOAST table changes sides whole, because the rows point into it by its OID.
void exchange_files(Oid heir, Oid donor) {
    Relation classes = table_open(RelationRelationId, RowExclusiveLock);
    HeapTuple heir_tuple = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(heir));
    HeapTuple donor_tuple = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(donor));
    if (!HeapTupleIsValid(heir_tuple) || !HeapTupleIsValid(donor_tuple)) {
        elog(ERROR, "cache lookup failed for relation %u or %u", heir, donor);
    }
    auto* a = reinterpret_cast<Form_pg_class>(GETSTRUCT(heir_tuple));
    auto* b = reinterpret_cast<Form_pg_class>(GETSTRUCT(donor_tuple));
    std::swap(a->relfilenode, b->relfilenode);
    std::swap(a->reltablespace, b->reltablespace);
    std::swap(a->reltoastrelid, b->reltoastrelid);
    std::swap(a->relfrozenxid, b->relfrozenxid);
    std::swap(a->relminmxid, b->relminmxid);
    compat::swap_size_estimates(a, b);

    Relation heir_relation = relation_open(heir, NoLock);
    Relation donor_relation = relation_open(donor, NoLock);
    TransferPredicateLocksToHeapRelation(heir_relation);
    compat::note_storage_exchange(heir_relation, donor_relation);
    relation_close(heir_relation, NoLock);
    relation_close(donor_relation, NoLock);

    CatalogTupleUpdate(classes, &heir_tuple->t_self, heir_tuple);
    CatalogTupleUpdate(classes, &donor_tuple->t_self, donor_tuple);
    table_close(classes, RowExclusiveLock);
    reparent_toast(a->reltoastrelid, heir);
    reparent_toast(b->reltoastrelid, donor);
    InvokeObjectPostAlterHookArg(RelationRelationId, heir, 0, InvalidOid, true);
    CommandCounterIncrement();
}

// Guarded. Gives an inherited TOAST table the name that its new table's would have.
void adopt_toast(Relation table) {
    const Oid toast = table->rd_rel->reltoastrelid;
    if (toast == InvalidOid) {
        return;
    }
    const Oid index = toast_get_valid_index(toast, NoLock);
    RenameRelationInternal(toast, psprintf("pg_toast_%u", table->rd_id), true, false);
    RenameRelationInternal(index, psprintf("pg_toast_%u_index", table->rd_id), true, true);
    CommandCounterIncrement();
    ResetRelRewrite(toast);
    CommandCounterIncrement();
}

} // namespace

void load(Oid table, Oid checked_as, Visibility visibility, RowSource rows) {
    with_scratch([&] {
        Loader loader;
        call([&] { loader.open(table, checked_as, visibility); });
        rows([&](TupleTableSlot* row) {
            loader.add(row);
            return true;
        });
        call([&] { loader.close(); });
    });
}

bool can_exchange(Oid table) {
    bool idle = false;
    with_relation(table, RowExclusiveLock, [&](Relation relation) {
        idle = relation->rd_refcnt == 1 && !AfterTriggerPendingOnRel(table) &&
               relation->rd_tableam == GetHeapamTableAmRoutine();
    });
    const std::vector<Oid> indexes = indexes_of(table);
    return idle && std::all_of(indexes.begin(), indexes.end(), [](Oid index) {
               return call([&] { return get_index_isvalid(index); });
           });
}

StagingTable build_staging_table(Oid table, Visibility visibility, RowSource rows) {
    StagingTable staging{.table = table};
    const std::string name = unused_name(table, "stage");
    with_relation(table, RowExclusiveLock, [&](Relation relation) {
        const FormData_pg_class* row = relation->rd_rel;
        staging.heap = make_new_heap(table, row->reltablespace, row->relam, row->relpersistence,
                                     RowExclusiveLock);
        // So that an error in building its indexes names something that the user knows.
        RenameRelationInternal(staging.heap, name.c_str(), true, false);
        CommandCounterIncrement();
    });
    load(staging.heap, table, visibility, [&](RowSink sink) {
        rows([&](TupleTableSlot* row) {
            ++staging.rows;
            return sink(row);
        });
    });
    for (const Oid index : indexes_of(table)) {
        staging.indexes.emplace_back(index, build_twin_in_name_of(index, staging));
    }
    with_relation(staging.heap, NoLock, [&](Relation relation) {
        const BlockNumber pages = RelationGetNumberOfBlocks(relation);
        compat::set_size_estimates(relation, pages, static_cast<double>(staging.rows));
        CommandCounterIncrement();
    });
    return staging;
}

bool is_current(const StagingTable& staging) {
    const std::vector<Oid> indexes = indexes_of(staging.table);
    TupleDesc columns = columns_of(staging.table);
    TupleDesc staged = columns_of(staging.heap);
    return columns->natts == staged->natts && begins_with(staged, columns) &&
           std::equal(indexes.begin(), indexes.end(), staging.indexes.begin(),
                      staging.indexes.end(),
                      [](Oid index, const auto& twins) { return index == twins.first; });
}

void flush_wal() {
    if (synchronous_commit != SYNCHRONOUS_COMMIT_OFF) {
        call([] { XLogFlush(XactLastRecEnd); });
    }
}

void exchange_storage(const StagingTable& staging) {
    call([&] {
        exchange_files(staging.table, staging.heap);
        for (const auto& [index, twin] : staging.indexes) {
            exchange_files(index, twin);
        }
    });
    drop_relation(staging.heap);
    with_relation(staging.table, NoLock, [&](Relation table) {
        adopt_toast(table);

        // Autovacuum then sees a table that was emptied and refilled, and analyzes it again.
        pgstat_count_truncate(table);
        pgstat_count_heap_insert(table, staging.rows);
    });
}

void drop_relation(Oid relid) {
    if (is_on_workers(relid)) {
        execute_ddl(fmt("DROP {} {}", relation_kind(relid) == RELKIND_VIEW ? "VIEW" : "TABLE",
                        sql_name(relid)));
        return;
    }
    const ObjectAddress relation{RelationRelationId, relid, 0};
    call([&] {
        performDeletion(&relation, DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
        CommandCounterIncrement();
    });
}

// A tenth of the usual sample, in a few milliseconds. Autovacuum improves on it for a partition.
void analyze_roughly(Oid table) {
    if (is_class_row_busy(table)) {
        return;
    }
    with_settings({{"default_statistics_target", "10"}}, [&] {
        with_snapshot(SnapshotMode::latest, [&] {
            call([&] {
                VacuumParams params{};
                params.options = VACOPT_ANALYZE | VACOPT_SKIP_LOCKED;
                params.log_min_duration = -1;
                analyze_rel(table, nullptr, &params, NIL, true, nullptr);
                CommandCounterIncrement();
            });
        });
    });
}

} // namespace strata::pg
