#include "read/live_intervals.h"

#include "catalog/fingerprints.h"
#include "core/chain.h"
#include "keys/exactness.h"
#include "model/access.h"
#include "model/input_mapping.h"
#include "pg/relation.h"
#include "pg/transaction.h"
#include "plan/limits.h"
#include "query/chain.h"
#include "query/fingerprint.h"
#include "query/range_query.h"
#include "query/stored_query.h"
#include "shape/edits.h"

namespace strata {
namespace {

// The stale intervals of an upstream model that the given ones of its reader can read.
RangeSet stale_upstream(Staleness& staleness, const Model& model, const RangeSet& intervals,
                        const bounds::InputUse& use) {
    const Model& upstream = staleness.state(use.relid).model;

    // What set_input() declares does not limit what the query reads, so this goes by the proof.
    catalog::Input input{.model = model.id(), .input = use.relid};
    take_proof(input, use);
    const InputMapping mapping(model.time_axis, model.zone(), input);
    return staleness.of_input(use.relid) &
           (mapping.follows(upstream) ? mapping.read_by(upstream, intervals) : core::kAllIntervals);
}

// One call can cover all the future. One for each interval must stop at the open one.
RangeSet computable(const Model& model, const RangeQuery& query, const RangeSet& intervals) {
    const IntervalNo open = model.time_axis->grid.floor(pg::transaction_start());
    return query.is_batchable() ? intervals : intervals - Range{open + 1, core::kAfterAll};
}

// A chained model gets to an interval only by way of all the stale ones before it.
RangeSet with_stale_links(Staleness& staleness, const Model& model, const RangeSet& intervals) {
    const Range earlier{core::kBeforeAll, intervals.hull().end};
    return model.ledger.is_chained ? intervals | (staleness.of(model.id()) & earlier) : intervals;
}

// The reader's own writes are tracked for the model as it is now, whatever its snapshot sees.
bool is_redefined_since(const Model& model) {
    const std::optional<catalog::Definition> latest = catalog::find_definition(model.id());
    const auto is_tracked_as = [](const catalog::Input& now, const catalog::Input& then) {
        return now.tracked && now.input == then.input;
    };
    return !latest || latest->query_version != model.definition.query_version ||
           !std::ranges::equal(catalog::inputs_of(model.id()), model.inputs, is_tracked_as);
}

// No event tells when a role's memberships or attributes bring other policies to bear on it.
bool has_other_policies(const Model& model) {
    const auto is_secured = [](const catalog::Input& input) {
        return pg::class_row(input.input).relrowsecurity;
    };
    const auto row = std::ranges::any_of(model.inputs, is_secured) && model.definition.stored_query
                         ? catalog::find_fingerprints(model.id(), SnapshotMode::statement)
                         : std::nullopt;
    return row && !take_fingerprint(model.definition, Printing::skipped)
                       .is_unchanged_from(Fingerprint::of(row->seen));
}

// The rows that one read of a live view has to compute. Stale intervals of upstream models are
// computed too, each once, however many ways lead to that model.
class IntervalRead {
public:
    IntervalRead(Staleness& staleness, Oid relid, const RangeSet& wanted) : staleness_(staleness) {
        add_after_inputs(relid);
        needs_[relid].wanted = wanted;
        for (auto each = order_.rbegin(); each != order_.rend(); ++each) {
            with_query_of(*each, [&](const Model& model, RangeQuery& query, Need& need) {
                pass_need_upstream(model, query, need);
            });
        }
    }

    void lock_sources() {
        for (const Oid relid : order_) {
            with_query_of(relid, [&](const Model&, RangeQuery& query, Need& need) {
                if (!need.computed.empty()) {
                    pg::lock_what_is_read(query.bound(need.computed.hull()),
                                          {.snapshot = SnapshotMode::statement});
                }
            });
        }
    }

    pg::Spool compute(const Focus& focus) {
        for (const Oid relid : order_) {
            if (needs_.at(relid).wanted.empty()) {
                continue;
            }
            const LiveInputs& full = staleness_.full_inputs_of(staleness_.state(relid).model);
            with_query_of(relid, [&](const Model& model, RangeQuery& query, Need& need) {
                full.read([&] {
                    compute(model, query, need, relid == order_.back() ? focus : Focus(),
                            full.snapshot());
                });
            });
        }
        return needs_.at(order_.back()).rows.value();
    }

private:
    struct Need {
        RangeSet wanted{};
        RangeSet computed{};            // what it takes to get those intervals
        std::vector<Oid> live_inputs{}; // the upstream models of which it reads computed rows
        std::optional<pg::Spool> rows{};
    };

    void add_after_inputs(Oid relid) {
        if (!needs_.try_emplace(relid).second) {
            return;
        }
        for (const catalog::Input& input : staleness_.state(relid).model.inputs) {
            if (catalog::is_model(input.input, SnapshotMode::statement) &&
                staleness_.state(input.input).model.time_axis) {
                add_after_inputs(input.input);
            }
        }
        order_.push_back(relid);
    }

    // Runs the body as the model's owner, if anything is wanted of the model.
    void with_query_of(Oid relid, pg::FunctionRef<void(const Model&, RangeQuery&, Need&)> body) {
        const Model& model = staleness_.state(relid).model;
        if (Need& need = needs_.at(relid); !need.wanted.empty()) {
            as_owner(model.definition, [&] {
                check_stored_query(model);
                RangeQuery query(model);
                body(model, query, need);
            });
        }
    }

    // No upstream query is run for an owner who may not read its result.
    void pass_need_upstream(const Model& model, const RangeQuery& query, Need& need) {
        need.computed = with_stale_links(staleness_, model, computable(model, query, need.wanted));
        pg::check_privileges(query.description().query());
        if (!can_read_live(query.description())) {
            return;
        }
        for (const bounds::InputUse& use :
             bounds::find_inputs(query.description(), &*model.time_axis)) {
            if (const RangeSet stale = needs_.contains(use.relid)
                                           ? stale_upstream(staleness_, model, need.computed, use)
                                           : RangeSet();
                !stale.empty()) {
                needs_.at(use.relid).wanted |= stale;
                need.live_inputs.push_back(use.relid);
            }
        }
    }

    void compute(const Model& model, RangeQuery& query, Need& need, const Focus& focus,
                 SnapshotMode snapshot) {
        if (const std::optional<pg::Report>& cut_off = staleness_.state(model.id()).cut_off) {
            pg::raise(*cut_off);
        }
        if (!query.is_batchable()) {
            check_interval_count(model, need.computed);
        }
        std::vector<LiveInput> inputs;
        for (const Oid relid : need.live_inputs) {
            const Need& upstream = needs_.at(relid);
            const Model& input = staleness_.state(relid).model;
            as_owner(input.definition, [&] {
                inputs.emplace_back(input, Difference{upstream.wanted, upstream.rows});
            });
            query.provide(inputs.back().table().first, *upstream.rows);
        }
        const auto read_live = [&](Query* tree) {
            for (const LiveInput& input : inputs) {
                input.substitute_in(tree);
            }
        };
        const pg::Spool rows = need.rows.emplace(model.columns().row());
        if (!model.ledger.is_chained) {
            const auto adapt = [&](Query* tree) {
                read_live(tree);
                *tree = *focus.narrow(pg::call([&] { return shape::copy_of(tree); }));
            };
            rows.fill([&](pg::RowSink keep) { query.run(need.computed, snapshot, adapt, keep); });
            return;
        }
        Chain chain(model, query, snapshot);
        for (const Range range : need.computed.ranges()) {
            for (IntervalNo n = range.first; n < range.end; ++n) {
                const pg::Spool link = chain.compute(n, read_live);
                if (need.wanted.contains(n)) {
                    rows.fill(link);
                }
            }
        }
    }

    Staleness& staleness_;
    std::map<Oid, Need> needs_;
    std::vector<Oid> order_; // each model after those that it reads
};

} // namespace

void refuse_old_snapshot(Oid model) {
    pg::raise({.code = ERRCODE_T_R_SERIALIZATION_FAILURE,
               .message = fmt(
                   "model \"{}\" or an input of it has been replaced since the snapshot was taken",
                   pg::name_of(model)),
               .hint = "Try the transaction again."});
}

// Under SERIALIZABLE the reader must take the locks that the query would, so that a write to a
// source conflicts with it.
bool are_marks_in_doubt(const Model& model) {
    for (const catalog::Input& input : model.inputs) {
        if (pg::relation_kind(input.input) == '\0') {
            refuse_old_snapshot(model.id());
        }
    }
    return IsolationIsSerializable() || has_unreported_writes(model) ||
           pg::may_see_write_before_its_report() || has_other_policies(model) ||
           (IsolationUsesXactSnapshot() && is_redefined_since(model));
}

Staleness::Staleness(FullInputs full_inputs) : full_inputs_(std::move(full_inputs)) {
    assessor_.follow_joins();
}

RangeSet Staleness::of_input(Oid relid) {
    const Model& model = state(relid).model;
    const RangeSet stale =
        of(relid) |
        swapped_intervals(model, model.hears_every_change() ? unsealed(relid) : RangeSet());
    return stale.empty() || may_alter_new_rows(model) ? RangeSet() : stale;
}

const Staleness::Stale& Staleness::find(Oid relid) {
    if (const auto known = known_.find(relid); known != known_.end()) {
        return known->second;
    }
    const ModelState& subject = state(relid);
    const Model& model = subject.model;
    const core::Ledger& ledger = model.ledger;
    const Range life = subject.outlook.lifetime;
    RangeSet marked = (RangeSet(life) - ledger.built) | subject.debt.keys() | ledger.restated |
                      ledger.changed | ledger.refined;
    RangeSet unmarked = model.hears_every_change() && are_marks_in_doubt(model) ? life : Range{};
    for (const catalog::Input& input : model.inputs) {
        const ModelState* upstream = assessor_.find(input.input);
        if (upstream == nullptr || !input.tracked) {
            continue;
        }
        if (!upstream->model.time_axis) {
            const std::vector<capture::Mark>& marks = full_inputs_(model).marks;
            marked |=
                std::ranges::count(marks, input.input, &capture::Mark::input) != 0 ? life : Range{};
            continue;
        }
        if (const RangeSet stale = of_input(input.input); !stale.empty()) {
            const InputMapping mapping(model.time_axis, model.zone(), input);
            unmarked |= mapping.follows(upstream->model)
                            ? mapping.touched_by(upstream->model, stale)
                            : core::kAllIntervals;
        }
    }
    RangeSet all = ((marked | unmarked) & life) - subject.uncovered;
    if (ledger.is_chained) {
        all = (RangeSet(core::from_first_of(all)) & life) - subject.uncovered;
    }
    return known_[relid] = {all, subject.cut_off ? RangeSet() : (all & marked) - unmarked};
}

pg::Spool compute_intervals(Staleness& staleness, Oid relid, const RangeSet& intervals,
                            const Focus& focus) {
    return IntervalRead(staleness, relid, intervals).compute(focus);
}

void lock_sources_of_intervals(Oid relid, pg::FunctionRef<RangeSet(const Model&)> wanted) {
    const LiveInputs stored;
    Staleness staleness([&](const Model&) -> const LiveInputs& { return stored; });
    if (const Model& model = staleness.state(relid).model; model.time_axis) {
        IntervalRead(staleness, relid, staleness.of(relid) & wanted(model)).lock_sources();
    }
}

} // namespace strata
