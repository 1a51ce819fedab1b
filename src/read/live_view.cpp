#include "read/live_view.h"

#include "bounds/condition.h"
#include "core/chain.h"
#include "model/access.h"
#include "model/distribution.h"
#include "model/input_mapping.h"
#include "pg/compat.h"
#include "pg/locks.h"
#include "pg/new_partitions.h"
#include "pg/privileges.h"
#include "pg/relation.h"
#include "pg/row_security.h"
#include "plan/limits.h"
#include "query/chain.h"
#include "query/range_query.h"
#include "query/stored_query.h"
#include "read/live_input.h"
#include "refresh/refresh.h"
#include "storage/parts.h"

extern "C" {
#include <utils/multirangetypes.h>
#include <utils/typcache.h>
}

namespace strata {
namespace {

void require_intervals(const Model& model) {
    if (!model.time_axis) {
        pg::raise(
            {.code = ERRCODE_WRONG_OBJECT_TYPE,
             .message = fmt("{} model \"{}\" cannot have a live view", model.definition.kind,
                            model.name()),
             .hint =
                 "A live view needs a time-range model. An ordinary view of the query is always live."});
    }
}

std::string live_select(const Model& model) {
    const Oid time_type = pg::type_oid(model.time_axis->type);
    const char* multirange = time_type == DATEOID        ? "datemultirange"
                             : time_type == TIMESTAMPOID ? "tsmultirange"
                                                         : "tstzmultirange";
    const std::string table = pg::sql_name(model.id());
    return fmt(
        "SELECT * FROM {} WHERE NOT (SELECT strata.stale_times(NULL::{}, NULL::pg_catalog.{})) "
        "OPERATOR(pg_catalog.@>) {}::{} UNION ALL SELECT * FROM strata.live_rows(NULL::{})",
        table, table, multirange, model.columns().quoted(model.time_axis->column),
        pg::type_name(time_type), table);
}

class Staleness {
public:
    Staleness() { assessor_.follow_joins(); }

    const ModelState& state(Oid relid) { return assessor_.of(relid); }

    const RangeSet& of(Oid relid) {
        if (const auto known = known_.find(relid); known != known_.end()) {
            return known->second;
        }
        const ModelState& subject = state(relid);
        const core::Ledger& ledger = subject.model.ledger;
        const Range life = subject.outlook.lifetime;
        RangeSet stale = (RangeSet(life) - ledger.built) | subject.debt.keys() | ledger.restated |
                         ledger.changed | ledger.refined;
        for (const catalog::Input& input : subject.model.inputs) {
            const ModelState* upstream = assessor_.find(input.input);
            if (upstream == nullptr || !upstream->model.time_axis || !input.tracked ||
                of(input.input).empty()) {
                continue;
            }
            const InputMapping mapping(subject.model.time_axis, subject.model.zone(), input);
            stale |= mapping.follows(upstream->model)
                         ? mapping.touched_by(upstream->model, of(input.input))
                         : core::kAllIntervals;
        }
        if (ledger.is_chained) {
            stale = core::from_first_of((stale & life) - subject.uncovered);
        }
        return known_[relid] = (stale & life) - subject.uncovered;
    }

private:
    // With no transaction counted as open, whatever is unsettled is stale.
    Assessor assessor_{pg::transaction_start(), SnapshotMode::statement, {}};
    std::map<Oid, RangeSet> known_;
};

// The stale intervals of an upstream model that the given ones of its reader can read.
RangeSet stale_upstream(Staleness& staleness, const Model& model, const RangeSet& intervals,
                        const bounds::InputUse& use) {
    const Model& upstream = staleness.state(use.relid).model;

    // What set_input() declares does not limit what the query reads, so this goes by the proof.
    catalog::Input input{.model = model.id(), .input = use.relid};
    take_proof(input, use);
    const InputMapping mapping(model.time_axis, model.zone(), input);
    return staleness.of(use.relid) &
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

// The rows that one read of a live view has to compute. Stale intervals of upstream models are
// computed too, each once, however many ways lead to that model.
class LiveRead {
public:
    LiveRead(Staleness& staleness, Oid relid, const RangeSet& wanted) : staleness_(staleness) {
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

    pg::Spool compute() {
        for (const Oid relid : order_) {
            with_query_of(relid, [&](const Model& model, RangeQuery& query, Need& need) {
                compute(model, query, need);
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

    void compute(const Model& model, RangeQuery& query, Need& need) {
        if (const std::optional<pg::Report>& cut_off = staleness_.state(model.id()).cut_off) {
            pg::raise(*cut_off);
        }
        if (!query.is_batchable()) {
            check_interval_count(model, need.computed);
        }
        std::vector<LiveInput> inputs;
        for (const Oid relid : need.live_inputs) {
            const Need& upstream = needs_.at(relid);
            inputs.emplace_back(staleness_.state(relid).model, upstream.wanted, *upstream.rows);
            query.provide(inputs.back().name(), *upstream.rows);
        }
        const auto read_live = [&](Query* tree) {
            for (const LiveInput& input : inputs) {
                input.substitute_in(tree);
            }
        };
        const pg::Spool rows = need.rows.emplace(model.columns().row());
        if (!model.ledger.is_chained) {
            rows.fill([&](pg::RowSink keep) {
                query.run(need.computed, SnapshotMode::unless_reloaded, read_live, keep);
            });
            return;
        }
        Chain chain(model, query, SnapshotMode::unless_reloaded);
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

RangeSet intervals_outside(const Model& model, std::vector<Oid> partitions) {
    std::ranges::sort(partitions);
    pg::learn_partitions(model.id());
    RangeSet intervals;
    for (const Leaf& leaf : leaves_of(model)) {
        if (!std::ranges::binary_search(partitions, leaf.table)) {
            intervals.add(leaf.intervals);
        }
    }
    return intervals;
}

void open_to_read(Oid relid) {
    pg::lock_relation(relid, AccessShareLock);
    require_intervals(load_model(relid, SnapshotMode::statement));
    require_may_select(relid);
}

} // namespace

Oid create_live_view(Oid relid, const std::string& name) {
    const Model model = lock_own_model(relid, "create_live_view");
    require_intervals(model);
    const pg::NewName place = pg::place_new_relation(name);
    for (const catalog::LiveView& row : catalog::live_views_of(relid)) {
        if (row.view == place.existing) {
            return row.view;
        }
    }
    if (place.existing != InvalidOid) {
        pg::raise({.code = ERRCODE_DUPLICATE_TABLE,
                   .message = fmt("relation \"{}\" already exists", place.name),
                   .hint = "Give the live view another name, or drop that relation first."});
    }
    pg::execute_ddl(fmt("CREATE VIEW {} WITH (security_invoker = true) AS {}",
                        pg::sql_name(place.schema, place.name), live_select(model)));
    const Oid view = pg::find_relation(place.schema, place.name);
    give_to_owner_of(view, relid);
    catalog::add_live_view(relid, view);
    refuse_local_features(model);
    return view;
}

void widen_live_views(const Model& model) {
    for (const catalog::LiveView& row : catalog::live_views_of(model.id())) {
        pg::execute_ddl(fmt("CREATE OR REPLACE VIEW {} ({}) WITH (security_invoker = true) AS {}",
                            pg::sql_name(row.view), pg::column_list(pg::columns_of(row.view)),
                            live_select(model)));
    }
}

Datum stale_times(Oid relid, Oid multirange_type) {
    open_to_read(relid);
    Staleness staleness;
    const TimeAxis& time_axis = *staleness.state(relid).model.time_axis;
    TypeCacheEntry* range_type = pg::call(
        [&] { return lookup_type_cache(multirange_type, TYPECACHE_MULTIRANGE_INFO)->rngtype; });
    if (range_type->rngelemtype->type_id != pg::type_oid(time_axis.type)) {
        pg::raise({.code = ERRCODE_DATATYPE_MISMATCH,
                   .message = fmt("type {} does not fit the model's time column",
                                  pg::type_name(multirange_type)),
                   .hint = "Use strata.create_live_view()."});
    }

    std::vector<RangeType*> ranges;
    for (const Range range : staleness.of(relid).ranges()) {
        RangeBound from{
            pg::time_datum(time_axis.grid.key(range.first, time_axis.type), time_axis.type), false,
            true, true};
        RangeBound to{pg::time_datum(time_axis.grid.key(range.end, time_axis.type), time_axis.type),
                      false, false, false};
        ranges.push_back(pg::call([&] { return pg::compat::make_range(range_type, &from, &to); }));
    }
    return pg::call([&] {
        return PointerGetDatum(make_multirange(multirange_type, range_type,
                                               static_cast<int>(ranges.size()), ranges.data()));
    });
}

void lock_live_sources(Oid relid, const LivePlan& plan) {
    if (!pg::has_privilege(relid, ACL_SELECT) ||
        !catalog::is_model(relid, SnapshotMode::statement)) {
        return;
    }
    Staleness staleness;
    const Model& model = staleness.state(relid).model;
    if (!model.time_axis) {
        return;
    }
    RangeSet stale = staleness.of(relid);
    if (plan.condition != nullptr) {
        stale = stale & bounds::intervals_meeting(plan.condition, plan.values, *model.time_axis);
    }
    pg::with_scratch([&] { LiveRead(staleness, relid, stale).lock_sources(); });
}

void read_live_rows(Oid relid, const LivePlan& plan, pg::RowSink sink) {
    open_to_read(relid);
    Staleness staleness;
    const ModelState& state = staleness.state(relid);
    const Model& model = state.model;
    RangeSet stale = staleness.of(relid);
    if (plan.partitions) {
        stale |=
            (intervals_outside(model, *plan.partitions) & model.ledger.built) - state.uncovered;
    }
    if (plan.condition != nullptr) {
        stale = stale & bounds::intervals_meeting(plan.condition, plan.values, *model.time_axis);
    }
    if (stale.empty()) {
        return;
    }
    pg::with_scratch([&] {
        pg::filter_by_row_security(relid, LiveRead(staleness, relid, stale).compute(), sink);
    });
}

} // namespace strata
