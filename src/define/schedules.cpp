#include "define/schedules.h"

#include "model/access.h"
#include "model/options.h"
#include "pg/relation.h"

namespace strata {

void add_schedule(Oid relid, std::optional<core::Span> every, std::optional<Instant> aligned_to,
                  std::optional<Instant> at) {
    if (every.has_value() == at.has_value()) {
        refuse_value(every ? "every and at cannot both be given"
                           : "either every or at must be given",
                     "Give every to repeat, or at for a single time. Call again to add another.");
    }
    if (at && aligned_to) {
        refuse_value("aligned_to cannot be given with at",
                     "It is the phase of every. Leave it out.");
    }
    if (every && !core::is_valid_every(*every)) {
        refuse_value(fmt("every is out of range: {}", pg::describe(*every)),
                     "Give from one second to 1000 years, with no negative part.");
    }
    require_finite("at", at);
    require_finite("aligned_to", aligned_to);

    const Model model = lock_own_model(relid, "add_schedule");
    if (model.definition.lag) {
        pg::raise(
            {.code = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
             .message = fmt("model \"{}\" has a lag, and so cannot have a schedule", model.name()),
             .hint = fmt("Clear it first, with strata.set_lag({}, NULL).",
                         pg::regclass_literal(relid))});
    }
    core::Schedule schedule = catalog::load_schedule(relid, model.zone());
    if (every && !aligned_to && schedule.repeats_every(*every)) {
        return;
    }
    schedule.add({every, at.value_or(aligned_to.value_or(pg::transaction_start()))});
    catalog::store_schedule(relid, schedule);
}

void clear_schedules(Oid relid) {
    const Model model = lock_own_model(relid, "clear_schedules");
    catalog::store_schedule(relid, {{}, model.zone()});
}

std::optional<Instant> next_refresh(Oid relid, Instant after) {
    return catalog::load_schedule(relid, read_model(relid).zone(), SnapshotMode::statement)
        .next(after);
}

} // namespace strata
