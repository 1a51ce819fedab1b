#include "publish/history_writer.h"

#include "pg/locks.h"
#include "pg/new_partitions.h"
#include "pg/relation.h"
#include "pg/row_security.h"
#include "pg/storage.h"
#include "publish/diff.h"
#include "storage/parts.h"

extern "C" {
#include <commands/async.h>
#include <utils/json.h>
}

namespace strata {
namespace {

using catalog::Version;

constexpr int kLeadingColumns = 2;
constexpr std::size_t kVersionsAtOnce = 64;

// "c1, c2, ...". They are positional so that renaming a column of the model is nothing to them.
std::string data_columns(const Model& model) {
    std::vector<std::string> names;
    for (int position = 1, last = pg::columns_of(model.id())->natts; position <= last; ++position) {
        names.push_back(fmt("c{}", position));
    }
    return join(names, ", ");
}

Oid history_table(const Model& model) {
    const Oid table = model.definition.history_table.value_or(InvalidOid);
    if (!model.definition.history || pg::relation_kind(table) == '\0') {
        pg::raise({.code = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                   .message = fmt("model \"{}\" keeps no history", model.name()),
                   .hint = fmt("Start one with strata.alter_model({}, history => '7 days').",
                               pg::regclass_literal(model.id()))});
    }
    require_same_owner(model.id(), table);
    return table;
}

Oid create_history_table(const Model& model) {
    const std::string name = pg::unused_name(model.id(), "strata_history");
    const Oid schema = pg::schema_of(model.id());
    pg::execute_ddl(fmt("CREATE TABLE {} (version bigint NOT NULL, diff bigint NOT NULL)",
                        pg::sql_name(schema, name)));
    const Oid table = pg::find_relation(schema, name);
    pg::execute_ddl(fmt("CREATE INDEX ON {} (version)", pg::sql_name(table)));
    add_write_guard(table, model.id());
    return table;
}

Instant cutoff(const Model& model) {
    return core::advance(pg::clock_now(), model.zone(), *model.definition.history, -1);
}

void notify_listeners(const Model& model) {
    const std::string name = pg::sql_name(model.id());
    pg::call([&] {
        StringInfoData payload;
        initStringInfo(&payload);
        appendStringInfoString(&payload, "{\"model\": ");
        escape_json(&payload, name.c_str());
        appendStringInfo(&payload, ", \"version\": " INT64_FORMAT "}", model.progress.version);
        Async_Notify("strata", payload.data);
    });
}

// A model whose history the current user may read, as the calling statement sees it.
Model open_history(Oid relid) {
    pg::lock_relation(relid, AccessShareLock);
    Model model = load_model(relid, SnapshotMode::statement);
    require_may_select(relid);
    if (model.definition.history_table) {
        pg::lock_relation(*model.definition.history_table, AccessShareLock);
    }
    history_table(model);

    // So that the table, too, is at this version when the caller next reads it.
    pg::learn_partitions(relid);
    return model;
}

void require_kept(const Model& model, std::int64_t version) {
    const std::int64_t oldest = oldest_version(model).value_or(model.progress.version);
    if (version < oldest) {
        pg::raise({.code = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                   .message =
                       fmt("version {} of model \"{}\" is no longer kept: its oldest_version is {}",
                           version, model.name(), oldest),
                   .hint = "Start again from strata.changes() without after_version, which begins "
                           "with a snapshot. A longer history keeps more versions."});
    }
    if (version > model.progress.version) {
        pg::raise(
            {.code = ERRCODE_INVALID_PARAMETER_VALUE,
             .message = fmt("version {} of model \"{}\" does not exist yet: its version is {}",
                            version, model.name(), model.progress.version),
             .hint = "strata.status shows each model's version and oldest_version."});
    }
}

// The model's columns, then the version and the diff. Removals come before additions.
void read_differences(const Model& model, std::int64_t after, pg::RowSink sink) {
    pg::stream(
        {.text = fmt("SELECT {}, version, diff FROM {} WHERE version > $1 ORDER BY version, diff",
                     data_columns(model), pg::sql_name(history_table(model))),
         .args = {{INT8OID, Int64GetDatum(after)}},
         .snapshot = SnapshotMode::statement},
        sink);
}

[[noreturn]] void refuse_mismatch(const Model& model) {
    pg::raise({.code = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
               .message = fmt("the history of model \"{}\" does not fit its rows", model.name()),
               .detail = "It lacks a row that a refresh added. A trigger may have changed the row, "
                         "or a partition been dropped by hand.",
               .hint = fmt("Discard the history with strata.alter_model({}, reset => '{}'), and "
                           "then start a new one.",
                           pg::regclass_literal(model.id()), "{history}")});
}

// What the model holds or has lost since the version, less what it has gained.
void undo_differences(const Model& model, std::int64_t version, pg::RowSink sink) {
    TupleDesc columns = pg::columns_of(model.id());
    const pg::Spool lost(columns);
    const pg::Spool gained(columns);
    read_differences(model, version, [&](TupleTableSlot* row) {
        (DatumGetInt64(row->tts_values[columns->natts + 1]) < 0 ? lost : gained).put(row);
        return true;
    });
    const auto held_or_lost = [&](pg::RowSink to) {
        read_stored(model, core::kAllIntervals, SnapshotMode::statement, to);
        lost(to);
    };
    bool fits = true;
    diff(gained, held_or_lost, columns, sink, [&](TupleTableSlot*) { return fits = false; });
    if (!fits) {
        refuse_mismatch(model);
    }
}

// A partition that retention drops is gone for older snapshots too, and they cannot see the
// differences that stand for its rows. A version is the same from whichever later one it is worked
// out, so such a reader works it out from the latest.
void reconstruct(const Model& model, std::int64_t version, pg::RowSink sink) {
    const bool has_expired =
        model.time_axis &&
        load_model(model.id(), SnapshotMode::latest).progress.since != model.progress.since;
    pg::with_snapshot(has_expired ? SnapshotMode::latest : SnapshotMode::statement, [&] {
        if (oldest_version(model) > version) {
            pg::raise({.code = ERRCODE_T_R_SERIALIZATION_FAILURE,
                       .message = fmt("version {} of model \"{}\" has expired since this "
                                      "transaction took its snapshot",
                                      version, model.name()),
                       .hint = "Try again in a new transaction."});
        }
        undo_differences(model, version, sink);
    });
}

void delete_differences(const Model& model, std::int64_t through) {
    const Oid table = history_table(model);
    with_writes_to(table, [&] {
        pg::execute({.text = fmt("DELETE FROM {} WHERE version <= $1", pg::sql_name(table)),
                     .args = {{INT8OID, Int64GetDatum(through)}}});
    });
}

} // namespace

void fit_history(Model& model) {
    std::optional<Oid>& table = model.definition.history_table;
    if (!model.definition.history) {
        if (table) {
            pg::drop_relation(*std::exchange(table, std::nullopt));
            catalog::take<Version>({.relation = model.id()});
        }
        return;
    }
    if (!table) {
        table = create_history_table(model);
        catalog::store<Version>(model.id(),
                                {{model.id(), model.progress.version, pg::clock_now()}});
    }
    TupleDesc columns = pg::columns_of(model.id());
    for (int position = pg::columns_of(*table)->natts - kLeadingColumns + 1;
         position <= columns->natts; ++position) {
        pg::execute_ddl(fmt("ALTER TABLE {} ADD COLUMN c{} {}", pg::sql_name(*table), position,
                            pg::column_type_sql(columns, position)));
    }
}

void record_history(const Model& model, const Delta& delta) {
    if (!model.definition.history || delta.size() == 0) {
        return;
    }
    const Oid table = history_table(model);
    const std::string columns = pg::column_list(delta.added.columns());
    with_writes_to(table, [&] {
        pg::execute({.text = fmt("INSERT INTO {} SELECT $1, -1, {} FROM removed "
                                 "UNION ALL SELECT $1, 1, {} FROM added",
                                 pg::sql_name(table), columns, columns),
                     .args = {{INT8OID, Int64GetDatum(model.progress.version + 1)}},
                     .tables = {{"removed", delta.removed}, {"added", delta.added}}});
    });
}

void raise_version(Model& model) {
    model.progress.version += 1;
    if (model.definition.history) {
        catalog::insert(Version{model.id(), model.progress.version, pg::clock_now()});
        notify_listeners(model);
    }
}

// A version is kept for as long as it was the current one at some moment within `history`.
bool has_stale_history(const Model& model) {
    if (!model.definition.history) {
        return false;
    }
    const auto oldest = catalog::load<Version>({.relation = model.id(), .limit = 2});
    return oldest.size() == 2 && oldest.back().published_at <= cutoff(model);
}

void compact_history(const Model& model) {
    if (!has_stale_history(model)) {
        return;
    }
    // A long history has many versions, of which one or two are due.
    const Instant limit = cutoff(model);
    std::int64_t oldest = 0;
    for (bool more = true; more;) {
        const auto page =
            catalog::load<Version>({.relation = model.id(), .limit = kVersionsAtOnce});
        const auto recent = std::find_if(page.begin() + 1, page.end(), [&](const Version& version) {
            return version.published_at > limit;
        });
        oldest = std::prev(recent)->version;
        catalog::take<Version>({.relation = model.id(), .up_to = oldest - 1});
        more = recent == page.end() && page.size() == kVersionsAtOnce;
    }
    delete_differences(model, oldest);
}

void restart_history(Oid relid, Oid written) {
    const auto definition = catalog::load_one<catalog::Definition>({.relation = relid});
    if (!definition || !definition->history) {
        return;
    }
    Model model = lock_model(relid);
    catalog::take<Version>({.relation = relid});
    raise_version(model);
    model.save();

    // The caller's statement would trip over rows deleted from its own table. Compaction gets them.
    if (written != model.definition.history_table) {
        as_owner(model.definition, [&] { delete_differences(model, model.progress.version); });
    }
}

std::optional<std::int64_t> oldest_version(const Model& model) {
    const auto oldest = catalog::load_one<Version>({model.id(), SnapshotMode::statement});
    return oldest ? std::optional(oldest->version) : std::nullopt;
}

std::int64_t version_at(Oid relid, Instant time) {
    const Model model = open_history(relid);
    const auto newest = catalog::load_one<Version>(
        {.relation = relid, .snapshot = SnapshotMode::statement, .backward = true});
    if (newest && newest->published_at <= time) {
        return newest->version;
    }
    const std::vector<Version> versions = catalog::load<Version>({relid, SnapshotMode::statement});
    for (auto version = versions.rbegin(); version != versions.rend(); ++version) {
        if (version->published_at <= time) {
            return version->version;
        }
    }
    const Version& oldest = versions.at(0);
    pg::raise(
        {.code = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
         .message = fmt("the history of model \"{}\" does not reach back to {}: its "
                        "oldest_version is {}",
                        model.name(), pg::describe(time, model.zone()), oldest.version),
         .hint = fmt("Ask for {} or later.", pg::describe(oldest.published_at, model.zone()))});
}

void read_as_of(Oid relid, std::int64_t version, pg::RowSink sink) {
    pg::with_scratch([&] {
        const Model model = open_history(relid);
        require_kept(model, version);
        const pg::Spool rows(pg::columns_of(relid));
        as_owner(model.definition,
                 [&] { rows.fill([&](pg::RowSink to) { reconstruct(model, version, to); }); });
        pg::filter_by_row_security(relid, rows, sink);
    });
}

void read_changes(Oid relid, std::optional<std::int64_t> after_version, pg::RowSink sink) {
    pg::with_scratch([&] {
        const Model model = open_history(relid);
        const std::int64_t from =
            after_version ? *after_version : oldest_version(model).value_or(0);
        require_kept(model, from);

        TupleDesc columns = pg::columns_of(relid);
        const int width = columns->natts;
        const pg::Spool rows(
            pg::extend_columns(columns, {{"strata version", INT8OID}, {"strata diff", INT8OID}}));
        std::vector<Datum> values(width + 2);
        const auto nulls = std::make_unique<bool[]>(width + 2);
        values[width] = Int64GetDatum(from);
        values[width + 1] = Int64GetDatum(1);
        as_owner(model.definition, [&] {
            if (!after_version) {
                reconstruct(model, from, [&](TupleTableSlot* row) {
                    std::copy_n(row->tts_values, width, values.begin());
                    std::copy_n(row->tts_isnull, width, nulls.get());
                    rows.put(values.data(), nulls.get());
                    return true;
                });
            }
            rows.fill([&](pg::RowSink to) { read_differences(model, from, to); });
        });
        pg::filter_by_row_security(relid, rows, sink);
    });
}

} // namespace strata
