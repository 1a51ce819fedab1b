#include "model/model.h"

#include "catalog/change_log.h"
#include "pg/locks.h"
#include "pg/relation.h"

namespace strata {
namespace {

[[noreturn]] void not_a_model(Oid relid) {
    if (pg::relation_kind(relid) == '\0') {
        pg::raise({.code = ERRCODE_UNDEFINED_TABLE,
                   .message = fmt("relation with OID {} does not exist", relid),
                   .hint = "strata.models lists the models."});
    }
    pg::raise({.code = ERRCODE_WRONG_OBJECT_TYPE,
               .message = fmt("\"{}\" is not a model", pg::name_of(relid)),
               .hint = "strata.models lists the models."});
}

[[noreturn]] void refuse_reader(Oid relid) {
    pg::raise({.code = ERRCODE_INSUFFICIENT_PRIVILEGE,
               .message = fmt("permission denied for model {}", pg::name_of(relid)),
               .hint = "Ask its owner to GRANT SELECT on it."});
}

void require_model(Oid relid) {
    if (!catalog::is_model(relid)) {
        not_a_model(relid);
    }
}

[[noreturn]] void refuse_misfit(Oid relid) {
    pg::raise({.code = ERRCODE_DATA_CORRUPTED,
               .message =
                   fmt("the definition of model \"{}\" does not fit its table", pg::name_of(relid)),
               .hint = "Drop the model and create it again."});
}

Oid type_at(Oid relid, std::int64_t position) {
    return position < 1 || position > MaxHeapAttributeNumber
               ? InvalidOid
               : pg::column_type(relid, static_cast<int>(position));
}

// The rows may have come from a dump, and columns are looked up by these numbers unchecked.
void check_positions(const catalog::Definition& definition) {
    std::vector<std::int64_t> positions = definition.unique_key;
    if (definition.cursor_column) {
        positions.push_back(*definition.cursor_column);
    }
    for (const std::int64_t position : positions) {
        if (type_at(definition.model, position) == InvalidOid) {
            refuse_misfit(definition.model);
        }
    }
}

} // namespace

std::optional<TimeAxis> time_axis_of(const catalog::Definition& definition) {
    if (!definition.time_column) {
        return std::nullopt;
    }
    const auto type = pg::time_type_of(type_at(definition.model, *definition.time_column));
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
    return definition.self_contained && !inputs.empty() &&
           std::all_of(inputs.begin(), inputs.end(),
                       [](const catalog::Input& input) { return input.tracked; });
}

void Model::save() const {
    catalog::store(id(), std::vector{progress});
    catalog::store_ledger(id(), ledger);
}

std::optional<Model> find_model(Oid relid, SnapshotMode snapshot) {
    std::optional<Model> found;

    // One snapshot for all its rows, or a refresh could commit between two of them.
    pg::with_snapshot(snapshot, [&] {
        const catalog::Search search{.relation = relid, .snapshot = SnapshotMode::statement};
        auto progress = catalog::load_one<catalog::Progress>(search);
        auto definition = progress ? catalog::load_one<catalog::Definition>(search) : std::nullopt;
        if (!definition || pg::relation_kind(relid) == '\0') {
            return;
        }
        auto [ledger, intact] = catalog::load_ledger(relid, SnapshotMode::statement);
        const RangeSet logged =
            intact ? catalog::peek_changes(relid, SnapshotMode::statement) : core::kAllIntervals;
        ledger.note_change(logged);
        check_positions(*definition);
        const std::optional<TimeAxis> time_axis = time_axis_of(*definition);
        found = Model{std::move(*definition),
                      std::move(*progress),
                      std::move(ledger),
                      catalog::load<catalog::Input>(search),
                      time_axis,
                      intact,
                      !logged.empty()};
    });
    return found;
}

Model load_model(Oid relid, SnapshotMode snapshot) {
    std::optional<Model> model = find_model(relid, snapshot);
    if (!model) {
        not_a_model(relid);
    }
    return std::move(*model);
}

Model lock_model(Oid relid) {
    pg::lock(relid, pg::ModelLock::work);
    pg::lock_relation(relid, AccessShareLock);
    Model model = load_model(relid, SnapshotMode::latest);
    if (!model.intact) {
        for (const catalog::Input& reader : catalog::readers_of(relid)) {
            if (reader.tracked) {
                catalog::log_change(reader.model, core::kAllIntervals);
            }
        }
    }
    if (model.has_logged_changes) {
        model.ledger.note_change(catalog::take_changes(relid));
        catalog::store_ledger(relid, model.ledger);
    }
    model.intact = true;
    model.has_logged_changes = false;
    return model;
}

void require_own_model(Oid relid, const char* function) {
    pg::require_writable(function);
    require_model(relid);
    pg::require_owner(relid);
}

Model lock_own_model(Oid relid, const char* function) {
    require_own_model(relid, function);
    return lock_model(relid);
}

Model read_model(Oid relid) {
    Model model = load_model(relid, SnapshotMode::statement);
    if (!may_see(relid) && !may_refresh(relid)) {
        refuse_reader(relid);
    }
    return model;
}

bool may_see(Oid relid) {
    return pg::is_owner(relid) || pg::may_read_any_column(relid);
}

bool may_refresh(Oid relid) {
    return pg::is_owner(relid) || pg::has_privilege(relid, ACL_UPDATE);
}

void require_may_refresh(Oid relid) {
    require_model(relid);
    if (!may_refresh(relid)) {
        pg::raise({.code = ERRCODE_INSUFFICIENT_PRIVILEGE,
                   .message = fmt("permission denied to refresh model {}", pg::name_of(relid)),
                   .hint = "Ask its owner to GRANT UPDATE on it. If it is an upstream model, "
                           "strata.refresh(..., upstream => false) leaves it alone."});
    }
}

void require_may_select(Oid relid) {
    if (!pg::has_privilege(relid, ACL_SELECT)) {
        refuse_reader(relid);
    }
}

void as_definer(const catalog::Definition& definition, pg::Body body) {
    const Oid owner = definition.model == InvalidOid ? GetUserId() : pg::owner_of(definition.model);
    pg::as_role(owner,
                {{"search_path", pg::effective_search_path()}, {"TimeZone", definition.time_zone}},
                body);
}

void as_owner(const catalog::Definition& definition, pg::Body body) {
    const Oid owner = pg::owner_of(definition.model);
    if (owner == InvalidOid) {
        not_a_model(definition.model);
    }
    pg::as_role(owner,
                {{"search_path", definition.search_path},
                 {"TimeZone", definition.time_zone},
                 {"DateStyle", "ISO, MDY"},
                 {"IntervalStyle", "postgres"},
                 {"extra_float_digits", "1"},
                 {"bytea_output", "hex"},
                 {"row_security", "on"},
                 {"default_tablespace", ""},
                 {"default_table_access_method", "heap"}},
                body);
}

} // namespace strata
