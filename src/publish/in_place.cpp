#include "publish/in_place.h"

#include <bit>

#include "model/access.h"
#include "pg/relation.h"
#include "publish/subscribers.h"
#include "storage/write_guard.h"

extern "C" {
#include <utils/array.h>
}

namespace strata {
namespace {

// The planner takes some hundred bytes for each.
constexpr std::size_t kAddressesPerStatement = 5'000;
constexpr std::size_t kFewAddresses = 64;

bool triggers_can_alter_writes(Oid table) {
    bool can_alter = false;
    pg::with_relation(table, AccessShareLock, [&](Relation relation) {
        const TriggerDesc* triggers = relation->trigdesc;
        can_alter = triggers != nullptr &&
                    (triggers->trig_insert_before_row || triggers->trig_delete_before_row);
    });
    return can_alter;
}

// Runs the statement. If there is a spool, it gets these columns of the rows that were written.
void execute_into(pg::Statement statement, const char* columns, std::optional<pg::Spool> written) {
    if (written) {
        statement.text += fmt(" RETURNING {}", columns);
        written->fill([&](pg::RowSink sink) { pg::stream(statement, sink); });
    } else {
        pg::execute(statement);
    }
}

// Returns the array as SQL. A few addresses are a parameter each, so that the planner knows how
// many they are and yet makes a plan that can be kept. The last is repeated up to a power of two.
std::string bind_addresses(std::vector<ItemPointerData>& addresses, pg::Statement& statement) {
    if (addresses.size() <= kFewAddresses) {
        std::vector<std::string> names;
        for (std::size_t i = 0; i < std::bit_ceil(addresses.size()); ++i) {
            statement.args.push_back(
                {.type = TIDOID,
                 .value = PointerGetDatum(&addresses[std::min(i, addresses.size() - 1)]),
                 .is_constant = false});
            names.push_back(fmt("${}", statement.args.size()));
        }
        return fmt("ARRAY[{}]", join(names, ", "));
    }
    const ArrayType* array = pg::call([&] {
        auto* elements = static_cast<Datum*>(palloc(sizeof(Datum) * addresses.size()));
        for (std::size_t i = 0; i < addresses.size(); ++i) {
            elements[i] = PointerGetDatum(&addresses[i]);
        }
        return construct_array(elements, static_cast<int>(addresses.size()), TIDOID,
                               sizeof(ItemPointerData), false, TYPALIGN_SHORT);
    });
    statement.args.push_back({TIDARRAYOID, PointerGetDatum(array)});
    return fmt("${}", statement.args.size());
}

void delete_at(const Model& model, const Leaf& leaf, std::vector<ItemPointerData>& addresses,
               std::optional<pg::Spool> deleted) {
    if (pg::relation_kind(leaf.table) == RELKIND_PARTITIONED_TABLE) {
        pg::raise(
            {.code = ERRCODE_WRONG_OBJECT_TYPE,
             .message = fmt("partition \"{}\" of model \"{}\" is itself partitioned",
                            pg::name_of(leaf.table), model.name()),
             .hint =
                 "Under strata.allow_writes, detach it and attach a plain table with the same rows."});
    }
    pg::with_scratch([&] {
        // An address means something only within one partition, which the range picks out.
        pg::Statement remove;
        const std::string list = bind_addresses(addresses, remove);
        remove.text = fmt("DELETE FROM {} WHERE ctid = ANY ({}) AND {}", own_rows_of(model.id()),
                          list, within(model, leaf.intervals, remove));
        execute_into(remove, "*, ctid", deleted);
    });
    addresses.clear();
}

} // namespace

Delta::Delta(const Model& model, int memory_kb)
    : removed(model.columns().addressed_row(), memory_kb), added(model.columns().row(), memory_kb) {
}

void Delta::release() const {
    removed.release();
    added.release();
}

Delta write_in_place(const Model& model, const Leaf& leaf, const Delta& delta) {
    assume_owner_and_work_lock(model);
    const bool may_differ = triggers_can_alter_writes(leaf.table);
    const Delta made = may_differ ? Delta(model) : delta;
    const auto deleted = may_differ ? std::optional(made.removed) : std::nullopt;
    const auto inserted = may_differ ? std::optional(made.added) : std::nullopt;
    with_writes_to(model.id(), [&] {
        const int address = delta.removed.columns()->natts - 1;
        std::vector<ItemPointerData> addresses;
        delta.removed([&](TupleTableSlot* row) {
            addresses.push_back(
                *reinterpret_cast<ItemPointer>(DatumGetPointer(row->tts_values[address])));
            if (addresses.size() == kAddressesPerStatement) {
                delete_at(model, leaf, addresses, deleted);
            }
            return true;
        });
        if (!addresses.empty()) {
            delete_at(model, leaf, addresses, deleted);
        }
        if (delta.added.rows() > 0) {
            execute_into(
                {.text = fmt("INSERT INTO {} SELECT * FROM added", pg::sql_name(model.id())),
                 .tables = {{"added", delta.added}},
                 .routed = delta.added},
                "*", inserted);
        }
    });
    return made;
}

bool is_observed(Oid table) {
    bool observed = false;
    pg::with_relation(table, AccessShareLock, [&](Relation relation) {
        const PublicationActions actions = published_actions(relation);
        observed =
            actions.pubinsert || actions.pubupdate || actions.pubdelete || actions.pubtruncate;

        for (int i = 0; relation->trigdesc != nullptr && i < relation->trigdesc->numtriggers; ++i) {
            observed = observed || !is_write_guard(relation->trigdesc->triggers[i].tgfoid);
        }
    });
    return observed;
}

} // namespace strata
