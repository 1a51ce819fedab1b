#include "pg/rows.h"

extern "C" {
#include <access/detoast.h>
#include <utils/resowner.h>
#include <utils/tuplestore.h>
}

namespace strata::pg {

// A spool takes its memory and its temporary file from its scratch, and not from whichever
// subtransaction makes it. Otherwise that subtransaction's end would free a spool that the scratch
// has yet to close.
struct Scratch {
    MemoryContext memory;
    ResourceOwner owner;
    Spool::State* spools; // newest first
};

namespace {

Scratch* innermost_scratch = nullptr;

// Guarded.
const char* list_types(TupleDesc columns) {
    StringInfoData list;
    initStringInfo(&list);
    for (int i = 0; i < columns->natts; ++i) {
        const auto* column = TupleDescAttr(columns, i);
        appendStringInfo(&list, "%s%s", i == 0 ? "" : ", ",
                         column->attisdropped ? "a dropped column"
                                              : format_type_be(column->atttypid));
    }
    return list.data;
}

void close_spool(Spool::State* spool) {
    if (spool->store != nullptr) {
        call([&] { tuplestore_end(spool->store); });
        spool->store = nullptr;
    }
}

} // namespace

bool begins_with(TupleDesc given, TupleDesc wanted) {
    bool fits = given->natts >= wanted->natts;
    for (int i = 0; fits && i < wanted->natts; ++i) {
        fits = TupleDescAttr(given, i)->atttypid == TupleDescAttr(wanted, i)->atttypid;
    }
    return fits;
}

void require_shape(const TupleTableSlot* row, TupleDesc wanted) {
    TupleDesc given = row->tts_tupleDescriptor;
    if (given != wanted && !begins_with(given, wanted)) {
        ereport(
            ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
            errmsg("a row does not have the columns of its model"),
            errdetail("It has (%s), where (%s) is expected.", list_types(given),
                      list_types(wanted)),
            errhint(
                "Undo the change to the columns of the model or of its parts, or drop the model and create it again."));
    }
}

void with_scratch(Body body) {
    // A child of the transaction's context, so that an abort frees it.
    MemoryContext memory = call([] {
        return AllocSetContextCreate(CurTransactionContext, "pg_strata", ALLOCSET_DEFAULT_SIZES);
    });
    {
        Scratch scratch{memory, CurrentResourceOwner, nullptr};
        const Override<MemoryContext> current(CurrentMemoryContext, memory);
        const Override<Scratch*> innermost(innermost_scratch, &scratch);
        body();
        for (Spool::State* spool = scratch.spools; spool != nullptr; spool = spool->older) {
            close_spool(spool);
        }
    }
    call([&] { MemoryContextDelete(memory); });
}

Scratch* current_scratch() {
    return innermost_scratch;
}

Spool::Spool(TupleDesc columns, int memory_kb, Scratch* home) : state_(nullptr) {
    Scratch unscoped{CurrentMemoryContext, CurrentResourceOwner, nullptr};
    Scratch& scratch = home != nullptr ? *home : unscoped;
    const Override<MemoryContext> memory(CurrentMemoryContext, scratch.memory);
    const Override<ResourceOwner> owner(CurrentResourceOwner, scratch.owner);
    state_ = call([&] {
        auto* state = static_cast<State*>(palloc0(sizeof(State)));
        state->columns = columns;
        state->store = tuplestore_begin_heap(false, false, std::max(memory_kb, 64));
        state->older = std::exchange(scratch.spools, state);
        return state;
    });
}

void Spool::put(const Datum* values, const bool* nulls) const {
    TupleDesc columns = state_->columns;
    auto* stored = const_cast<Datum*>(values);
    std::int64_t size = SizeofMinimalTupleHeader;
    for (int i = 0; i < columns->natts; ++i) {
        const int length = TupleDescAttr(columns, i)->attlen;
        if (length != -1 || nulls[i]) {
            size += std::max(length, 0);
            continue;
        }
        auto* value = reinterpret_cast<varlena*>(DatumGetPointer(values[i]));
        if (VARATT_IS_EXTERNAL(value)) {
            if (stored == values) {
                stored = static_cast<Datum*>(palloc(sizeof(Datum) * columns->natts));
                std::copy_n(values, columns->natts, stored);
            }
            value = detoast_external_attr(value);
            stored[i] = PointerGetDatum(value);
        }
        size += static_cast<std::int64_t>(toast_raw_datum_size(PointerGetDatum(value)));
    }
    tuplestore_putvalues(state_->store, columns, stored, const_cast<bool*>(nulls));
    state_->rows += 1;
    state_->bytes += size;
}

void Spool::put(TupleTableSlot* row) const {
    require_shape(row, state_->columns);
    put(row->tts_values, row->tts_isnull);
}

void Spool::fill(RowSource source) const {
    source([&](TupleTableSlot* row) {
        put(row);
        return true;
    });
}

void Spool::operator()(RowSink sink) const {
    if (state_->rows == 0) {
        return;
    }
    call([&] {
        MemoryContext outer = CurrentMemoryContext;
        MemoryContext per_row = AllocSetContextCreate(outer, "row", ALLOCSET_DEFAULT_SIZES);
        TupleTableSlot* row = MakeSingleTupleTableSlot(state_->columns, &TTSOpsMinimalTuple);
        tuplestore_select_read_pointer(state_->store, 0);
        tuplestore_rescan(state_->store);
        for (bool more = true; more && tuplestore_gettupleslot(state_->store, true, false, row);) {
            CHECK_FOR_INTERRUPTS();
            slot_getallattrs(row);
            MemoryContextSwitchTo(per_row);
            more = sink(row);
            MemoryContextSwitchTo(outer);
            MemoryContextReset(per_row);
        }
        ExecDropSingleTupleTableSlot(row);
        MemoryContextDelete(per_row);
    });
}

void Spool::release() const {
    close_spool(state_);
}

TupleDesc extend_columns(TupleDesc columns, const std::vector<std::pair<const char*, Oid>>& more) {
    return call([&] {
        TupleDesc result = CreateTemplateTupleDesc(columns->natts + static_cast<int>(more.size()));
        for (int position = 1; position <= columns->natts; ++position) {
            TupleDescCopyEntry(result, static_cast<AttrNumber>(position), columns,
                               static_cast<AttrNumber>(position));
        }
        auto next = static_cast<AttrNumber>(columns->natts);
        for (const auto& [name, type] : more) {
            TupleDescInitEntry(result, ++next, name, type, -1, 0);
        }
        return result;
    });
}

} // namespace strata::pg
