#include "kinds/kind.h"

namespace strata {

const Kind& Kind::of(const catalog::Definition& definition) {
    const Traits* traits = &traits_of(definition);
    const std::array<const Kind*, 3> kinds{&time_range_kind(), &cursor_kind(), &full_kind()};
    return **std::ranges::find(kinds, traits, [](const Kind* kind) { return &kind->traits(); });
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
