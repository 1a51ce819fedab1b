// Full models: recomputed whole.
#include "kinds/kind.h"
#include "model/distribution.h"
#include "pg/fixed_clock.h"
#include "plan/input_notices.h"
#include "query/parse.h"
#include "query/stored_query.h"

namespace strata {
namespace {

void tell_of_expiry(const Build& build) {
    Assessor assessor = build.assessor.afresh();
    for (const catalog::Input& input : build.model.inputs) {
        if (frontier_of(assessor, input).since == build.model.progress.since) {
            pg::notice(follows_expiry(build.model, input.input));
        }
    }
}

void follow_since(Build& build) {
    const Instant earlier_since = build.model.progress.since;
    inherit_since(build);
    if (!build.model.ledger.built.empty() && build.model.progress.since > earlier_since) {
        tell_of_expiry(build);
    }
}

class Full final : public Kind {
public:
    const Traits& traits() const override { return kFull; }

    Query* parse(catalog::Definition& definition, const ColumnNames& /*names*/) const override {
        return parse_query(definition.query, std::nullopt);
    }

    void check_query(const Model& model, const Description& query, bool is_new) const override {
        if (is_new) {
            explain_inputs(model, query);
        }
    }

    bool build(Build& build) const override {
        if (is_distributed(build.model)) {
            replace_on_shards(build, kWhole);
            follow_since(build);
            return true;
        }
        const pg::Spool fresh =
            build.computed ? *build.computed : pg::Spool(build.model.columns().row());
        const bool is_whole = !build.scope.whole.empty();
        if (is_whole && !build.computed) {
            build.timed([&] {
                fresh.fill([&](pg::RowSink sink) { run(build.model, build.snapshot(), sink); });
            });
        }
        follow_since(build);
        is_whole ? replace_all(build, fresh) : publish_patches(build);
        return true;
    }

    void expected_rows(const Model& model, Range /*intervals*/, pg::RowSink sink) const override {
        pg::with_clock(model.ledger.clock,
                       [&] { run(model, SnapshotMode::unless_reloaded, sink); });
    }

    std::vector<std::string> explain(const Model& model, Range /*intervals*/) const override {
        return pg::explain(load_query(*model.definition.stored_query));
    }

private:
    static void run(const Model& model, SnapshotMode snapshot, pg::RowSink sink) {
        pg::stream(load_query(*model.definition.stored_query),
                   {.text = model.definition.query, .snapshot = snapshot, .parallel = true}, sink);
    }
};

} // namespace

const Kind& full_kind() {
    static constexpr Full kKind;
    return kKind;
}

} // namespace strata
