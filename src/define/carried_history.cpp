#include "define/carried_history.h"

#include <memory>

#include "catalog/versions.h"
#include "define/carried_rows.h"
#include "model/access.h"
#include "pg/diff.h"
#include "pg/relation.h"
#include "publish/history_writer.h"
#include "storage/write_guard.h"

namespace strata {
namespace {

// The old model's differences in the new model's columns, each followed by its version and diff.
pg::Spool read_old_differences(const Model& old, const Model& model) {
    TupleDesc columns = model.columns().row();
    std::vector<std::string> values;
    for (int position = 1; position <= columns->natts; ++position) {
        const int was = pg::position_named(old.columns().row(), pg::column_name(columns, position));
        values.push_back(fmt("{}::{}", was != 0 ? fmt("c{}", was) : "NULL",
                             pg::column_type_sql(columns, position)));
    }
    const pg::Spool rows(
        pg::extend_columns(columns, {{"strata version", INT8OID}, {"strata diff", INT8OID}}));
    rows.fill([&](pg::RowSink sink) {
        pg::stream({.text = fmt("SELECT {}, version, diff FROM {}", join(values, ", "),
                                pg::sql_name(history_table(old)))},
                   sink);
    });
    return rows;
}

// Adds the difference between the two models' rows, as the version after the old model's last.
void add_reshape(const Model& old, const Model& model, pg::Spool differences) {
    const pg::Spool before(model.columns().row());
    read_by_name(old.id(), "true", {}, before);
    const pg::Spool after(before.columns());
    after.fill([&](pg::RowSink sink) {
        read_stored(model, core::kAllIntervals, SnapshotMode::latest, sink);
    });
    const int width = before.columns()->natts;
    std::vector<Datum> values(width + 2, Int64GetDatum(old.progress.version + 1));
    const auto nulls = std::make_unique<bool[]>(width + 2);
    const auto add = [&](TupleTableSlot* row, std::int64_t sign) {
        std::copy_n(row->tts_values, width, values.begin());
        std::copy_n(row->tts_isnull, width, nulls.get());
        values.back() = Int64GetDatum(sign);
        differences.put(values.data(), nulls.get());
        return true;
    };
    pg::diff(
        after, before, before.columns(), [&](TupleTableSlot* row) { return add(row, -1); },
        [&](TupleTableSlot* row) { return add(row, 1); });
}

} // namespace

bool can_carry_history(const Model& old, const Model& model, bool discard) {
    if (!old.definition.history || old.progress.version == 0) {
        return false;
    }
    std::string obstacle = history_has_columns_of(old) ? "" : "It has been altered by hand.";
    TupleDesc held = old.columns().row();
    TupleDesc given = model.columns().row();
    for (int position = 1; obstacle.empty() && position <= held->natts; ++position) {
        const std::string name = pg::column_name(held, position);
        if (const int twin = pg::position_named(given, name); twin == 0) {
            obstacle = fmt("The new query lacks column \"{}\".", name);
        } else if (!keeps_values(*TupleDescAttr(held, position - 1),
                                 *TupleDescAttr(given, twin - 1))) {
            obstacle = fmt("The new type of column \"{}\" may not hold its old values.", name);
        }
    }
    if (!obstacle.empty() && !discard) {
        pg::raise(
            {.code = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
             .message = fmt("cannot carry over the history of model \"{}\"", old.name()),
             .detail = obstacle,
             .hint =
                 "Nothing has changed. To start the history again, pass discard => true to strata.reshape()."});
    }
    return obstacle.empty();
}

void carry_history(const Model& old, Model& model, pg::Body take_over) {
    const std::vector<catalog::Version> versions = catalog::oldest_versions(old.id(), SIZE_MAX);
    pg::with_scratch([&] {
        std::optional<pg::Spool> differences;
        as_owner(model.definition, [&] {
            differences = read_old_differences(old, model);
            add_reshape(old, model, *differences);
        });

        take_over();

        catalog::forget_all_versions(model.id());
        for (const catalog::Version& version : versions) {
            catalog::add_version({model.id(), version.version, version.published_at});
        }
        model.progress.version = old.progress.version;
        as_owner(model.definition, [&] {
            const Oid table = history_table(model);
            with_writes_to(table, [&] {
                pg::execute({.text = fmt("INSERT INTO {} ({}, version, diff) TABLE differences",
                                         pg::sql_name(table), history_columns(model)),
                             .tables = {{"differences", *differences}}});
            });
            raise_version(model);
        });
        catalog::save_progress(model.progress);
    });
}

} // namespace strata
