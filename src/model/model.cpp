#include "model/model.h"

#include "capture/marks.h"
#include "catalog/change_log.h"
#include "catalog/fingerprints.h"
#include "model/lost_inputs.h"
#include "pg/locks.h"
#include "pg/relation.h"

namespace strata {
namespace {

[[noreturn]] void refuse_misfit(Oid relid) {
    pg::raise({.code = ERRCODE_DATA_CORRUPTED,
               .message =
                   fmt("the definition of model \"{}\" does not fit its table", pg::name_of(relid)),
               .hint = "Drop the model and create it again."});
}

// The rows may have come from a dump, and columns are looked up by these numbers unchecked.
void check_positions(const catalog::Definition& definition) {
    std::vector<std::int64_t> positions = definition.unique_key;
    if (definition.cursor_column) {
        positions.push_back(*definition.cursor_column);
    }
    for (const std::int64_t position : positions) {
        if (Columns(definition.model).type(position) == InvalidOid) {
            refuse_misfit(definition.model);
        }
    }
}

} // namespace

std::optional<TimeAxis> time_axis_of(const catalog::Definition& definition) {
    if (!traits_of(definition).has_intervals) {
        return std::nullopt;
    }
    const auto type =
        pg::time_type_of(Columns(definition.model).type(definition.time_column.value_or(0)));
    if (!type || !definition.grain || core::check_grain(*definition.grain) || !definition.start ||
        !core::is_finite(*definition.start) || !core::is_finite(definition.origin.value_or(0))) {
        refuse_misfit(definition.model);
    }
    return TimeAxis{
        core::Grid(*definition.grain, pg::TimeZone::named(definition.time_zone), definition.origin),
        static_cast<AttrNumber>(*definition.time_column), *type, *definition.start};
}

std::string Model::name() const {
    return pg::name_of(id());
}

Range Model::lifetime() const {
    if (!time_axis) {
        return kWhole;
    }
    return time_axis->grid.covering(
        {*definition.start, definition.stop.value_or(core::kDistantFuture)});
}

std::optional<core::Period> Model::period(Range intervals) const {
    return time_axis ? std::optional(time_axis->grid.period(intervals)) : std::nullopt;
}

std::string Model::describe(Range intervals) const {
    const std::string range = time_axis ? " for " + pg::describe(*period(intervals), zone()) : "";
    return fmt("model \"{}\"{}", name(), range);
}

bool Model::hears_every_change() const {
    return definition.self_contained && (!inputs.empty() || ledger.clock) &&
           std::all_of(inputs.begin(), inputs.end(),
                       [](const catalog::Input& input) { return input.tracked; });
}

void Model::save() const {
    pg::assume(pg::holds_lock(id(), pg::ModelLock::work), "holding the model's work lock");
    catalog::save_progress(progress);
    catalog::store_ledger(id(), ledger);
}

std::optional<Model> find_model(Oid relid, SnapshotMode snapshot) {
    std::optional<Model> found;

    // One snapshot for all its rows, or a refresh could commit between two of them.
    pg::with_snapshot(snapshot, [&] {
        auto progress = catalog::find_progress(relid, SnapshotMode::statement);
        auto definition =
            progress ? catalog::find_definition(relid, SnapshotMode::statement) : std::nullopt;
        if (!definition || pg::relation_kind(relid) == '\0') {
            return;
        }
        auto [ledger, intact] = catalog::load_ledger(relid, SnapshotMode::statement);
        std::vector<catalog::Input> inputs = catalog::inputs_of(relid, SnapshotMode::statement);
        const core::Changes logged =
            intact && !has_lost_inputs(*definition, inputs)
                ? catalog::peek_changes(relid, SnapshotMode::statement, &ledger.changed_at)
                : core::Changes{{{}, core::kAllIntervals}};
        ledger.note_changes(logged);
        const std::vector<capture::Mark> marks = capture::marks_of(relid);
        ledger.note_refined(capture::changes_in(marks));
        core::note_times(ledger.changed_at, capture::times_of(marks));
        if (const auto row = catalog::find_fingerprints(relid, SnapshotMode::statement);
            row && row->outdated_since) {
            ledger.refined |= ledger.built; // which is not stored
            core::note_time(ledger.changed_at, ledger.built, *row->outdated_since);
        }
        check_positions(*definition);
        if (ledger.has_open_start && ledger.earliest_mark) {
            const Instant marked =
                time_axis_of(*definition).value().grid.boundary(*ledger.earliest_mark);
            if (core::is_finite(marked) && marked < definition->start) {
                definition->start = marked;
            }
        }
        const std::optional<TimeAxis> time_axis = time_axis_of(*definition);
        found = Model{std::move(*definition),
                      std::move(*progress),
                      std::move(ledger),
                      std::move(inputs),
                      time_axis,
                      intact,
                      !logged.empty()};
    });
    return found;
}

bool is_corrected(const Model& model, const RangeSet& intervals) {
    return model.hears_every_change() &&
           model.ledger.has_lost_no_rows(intervals & model.ledger.filled());
}

void not_a_model(Oid relid) {
    if (pg::relation_kind(relid) == '\0') {
        pg::raise({.code = ERRCODE_UNDEFINED_TABLE,
                   .message = fmt("relation with OID {} does not exist", relid),
                   .hint = "strata.models lists the models."});
    }
    pg::raise({.code = ERRCODE_WRONG_OBJECT_TYPE,
               .message = fmt("\"{}\" is not a model", pg::name_of(relid)),
               .hint = "strata.models lists the models."});
}

Model load_model(Oid relid, SnapshotMode snapshot) {
    std::optional<Model> model = find_model(relid, snapshot);
    if (!model) {
        not_a_model(relid);
    }
    return std::move(*model);
}

Range intervals_in(const Model& model, std::optional<Instant> from, std::optional<Instant> to) {
    if (!model.time_axis) {
        if (from || to) {
            pg::raise({.code = ERRCODE_INVALID_PARAMETER_VALUE,
                       .message = fmt("{} model \"{}\" has no intervals", model.definition.kind,
                                      model.name()),
                       .hint = "Leave out from_time and to_time."});
        }
        return kWhole;
    }
    const core::Period period{from.value_or(core::kDistantPast), to.value_or(core::kDistantFuture)};
    if (period.from >= period.to) {
        pg::raise({.code = ERRCODE_INVALID_PARAMETER_VALUE,
                   .message = "from_time must be before to_time",
                   .hint = "The range includes from_time and excludes to_time."});
    }
    return model.time_axis->grid.covering(period);
}

} // namespace strata
