#include "read/history_reader.h"

#include <memory>

#include "catalog/versions.h"
#include "model/access.h"
#include "pg/diff.h"
#include "pg/locks.h"
#include "pg/new_partitions.h"
#include "pg/relation.h"
#include "pg/row_security.h"
#include "publish/history_writer.h"

namespace strata {
namespace {

using catalog::Version;

[[noreturn]] void refuse_mismatch(const Model& model, const char* detail) {
    pg::raise({.code = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
               .message = fmt("the history of model \"{}\" does not fit its rows", model.name()),
               .detail = detail,
               .hint = fmt("Discard the history with strata.alter_model({}, reset => '{}'), and "
                           "then start a new one.",
                           pg::regclass_literal(model.id()), "{history}")});
}

// A model whose history the current user may read, as the calling statement sees it.
Model open_history(Oid relid) {
    pg::lock_relation(relid, AccessShareLock);
    Model model = load_model(relid, SnapshotMode::statement);
    require_may_select(relid);
    if (model.definition.history_table) {
        pg::lock_relation(*model.definition.history_table, AccessShareLock);
    }
    if (!history_has_columns_of(model)) {
        refuse_mismatch(model,
                        "A column of the model or of its history table has been altered by hand.");
    }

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

TupleDesc with_version_and_diff(TupleDesc columns) {
    return pg::extend_columns(columns, {{"strata version", INT8OID}, {"strata diff", INT8OID}});
}

// The model's columns, then the version and the diff. Removals come before additions.
void read_differences(const Model& model, std::int64_t after, pg::RowSink sink) {
    pg::stream(
        {.text = fmt("SELECT {}, version, diff FROM {} WHERE version > $1 ORDER BY version, diff",
                     history_columns(model), pg::sql_name(history_table(model))),
         .args = {{INT8OID, Int64GetDatum(after)}},
         .snapshot = SnapshotMode::statement},
        sink);
}

// What the model holds or has lost since the version, less what it has gained.
void undo_differences(const Model& model, std::int64_t version, pg::RowSink sink) {
    TupleDesc columns = model.columns().row();
    TupleDesc difference = with_version_and_diff(columns);
    const pg::Spool lost(columns);
    const pg::Spool gained(columns);
    read_differences(model, version, [&](TupleTableSlot* row) {
        pg::require_shape(row, difference);
        (DatumGetInt64(row->tts_values[columns->natts + 1]) < 0 ? lost : gained).put(row);
        return true;
    });
    const auto held_or_lost = [&](pg::RowSink to) {
        read_stored(model, core::kAllIntervals, SnapshotMode::statement, to);
        lost(to);
    };
    bool fits = true;
    pg::diff(gained, held_or_lost, columns, sink, [&](TupleTableSlot*) { return fits = false; });
    if (!fits) {
        refuse_mismatch(model,
                        "It lacks a row that a refresh added. A trigger may have changed the row, "
                        "or a partition been dropped by hand.");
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

} // namespace

std::optional<std::int64_t> oldest_version(const Model& model) {
    const auto oldest = catalog::oldest_versions(model.id(), 1, SnapshotMode::statement);
    return oldest.empty() ? std::nullopt : std::optional(oldest.front().version);
}

std::int64_t version_at(Oid relid, Instant time) {
    const Model model = open_history(relid);
    const auto newest = catalog::newest_version(relid, SnapshotMode::statement);
    if (newest && newest->published_at <= time) {
        return newest->version;
    }
    const std::vector<Version> versions =
        catalog::oldest_versions(relid, SIZE_MAX, SnapshotMode::statement);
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
        const pg::Spool rows(Columns(relid).row());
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

        TupleDesc columns = Columns(relid).row();
        const int width = columns->natts;
        const pg::Spool rows(with_version_and_diff(columns));
        std::vector<Datum> values(width + 2);
        const auto nulls = std::make_unique<bool[]>(width + 2);
        values[width] = Int64GetDatum(from);
        values[width + 1] = Int64GetDatum(1);
        as_owner(model.definition, [&] {
            if (!after_version) {
                reconstruct(model, from, [&](TupleTableSlot* row) {
                    pg::require_shape(row, columns);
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
