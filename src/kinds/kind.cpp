#include "kinds/kind.h"

namespace strata {

const Kind& Kind::of(const catalog::Definition& definition) {
    if (definition.kind == "cursor") {
        return cursor_kind();
    }
    return definition.kind == "time_range" ? time_range_kind() : full_kind();
}

void refuse_option(const catalog::Definition& definition, const char* option, bool is_set) {
    if (is_set) {
        const std::string kind = definition.kind == "time_range" ? "time-range" : definition.kind;
        pg::raise({.code = ERRCODE_INVALID_PARAMETER_VALUE,
                   .message = fmt("option \"{}\" does not apply to a {} model", option, kind),
                   .hint = "Leave it out."});
    }
}

void refuse_interval_options(const catalog::Definition& definition) {
    refuse_option(definition, "start", definition.start.has_value());
    refuse_option(definition, "stop", definition.stop.has_value());
    refuse_option(definition, "lookback", definition.lookback != 0);
    refuse_option(definition, "delay", !definition.delay.is_zero());
    refuse_option(definition, "allow_partial", definition.allow_partial);
    refuse_option(definition, "partition_width", definition.partition_width.has_value());
    refuse_option(definition, "retention", definition.retention.has_value());
}

void inherit_since(Build& build) {
    build.model.progress.since = build.assessor.afresh().assess(build.model).inputs_since;
}

void replace_all(Build& build, pg::Spool fresh) {
    const Leaf whole{build.model.id(), kWhole};
    build.auditor.check(kWhole, fresh, [&](pg::RowSink sink) {
        read_stored(build.model, whole, kWhole, SnapshotMode::latest, sink);
    });
    build.publisher.slices().all().front().fresh = fresh.rows();
    build.publisher.replace(whole, fresh);
}

} // namespace strata
