#include "kinds/time_range/partition_guard.h"

#include "kinds/time_range/losses.h"
#include "model/access.h"
#include "model/input_mapping.h"
#include "model/lock_order.h"
#include "pg/locks.h"
#include "pg/partitioning.h"
#include "pg/relation.h"
#include "plan/graph.h"
#include "plan/whole_past.h"

namespace strata {
namespace {

// The tables at or below this one whose lowest partition may hold its oldest rows. Below a list or
// a hash these are those of every branch, provided that all branches are partitioned.
std::vector<Oid> range_levels(Oid table) {
    const std::vector<Oid> partitions = pg::partitions_of(table);
    std::vector<Oid> levels;
    if (!pg::range_key(table).empty()) {
        levels = partitions.empty() ? levels : range_levels(partitions.front());
        levels.push_back(table);
        return levels;
    }
    for (const Oid partition : partitions) {
        if (pg::relation_kind(partition) != RELKIND_PARTITIONED_TABLE) {
            return {};
        }
        std::ranges::copy(range_levels(partition), std::back_inserter(levels));
    }
    return levels;
}

// Empty if the table has no range partition.
std::string lowest_bound_text(Oid table) {
    const std::vector<Oid> partitions = pg::partitions_of(table);
    return partitions.empty() ? "" : pg::lower_bound_text(partitions.front()).value_or("");
}

bool has_lost_lowest_partition(const core::Ledger& ledger, Oid table) {
    const auto known = ledger.lowest_partitions.find(pg::sql_name(table));
    return known != ledger.lowest_partitions.end() && !known->second.bound.empty() &&
           std::ranges::none_of(pg::partitions_of(table), [&](Oid partition) {
               return pg::lower_bound_text(partition) == known->second.bound;
           });
}

// Whether its lowest partition gives the source a frontier.
bool is_cut_by_time(const catalog::Input& source) {
    const std::vector<int> key = pg::range_key(source.input);
    const InputMapping mapping = load_input_mapping(source);
    if (key.size() != 1 || key.front() == 0 || pg::has_only_default_partition(source.input)) {
        return false;
    }
    return source.time_column || mapping.reach()
               ? mapping.column() == key.front()
               : pg::time_type_of(pg::column_type(source.input, key.front())).has_value();
}

// The partitioned sources that are not cut by time, also behind full models, which pass a loss on.
std::vector<catalog::Input> sources_without_frontier(const Model& model) {
    std::vector<catalog::Input> pending = model.inputs;
    std::vector<catalog::Input> sources;
    std::set<Oid> passed;
    for (std::size_t n = 0; n < pending.size(); ++n) {
        const catalog::Input input = pending[n];
        if (!passed.insert(input.input).second) {
            continue;
        }
        if (const auto upstream = catalog::find_definition(input.input)) {
            if (traits_of(*upstream).mirrors_inputs) {
                std::ranges::copy(catalog::inputs_of(input.input), std::back_inserter(pending));
            }
        } else if (pg::relation_kind(input.input) == RELKIND_PARTITIONED_TABLE &&
                   !is_cut_by_time(input)) {
            sources.push_back(input);
        }
    }
    return sources;
}

// Says whether the model had a loss of that source to account for.
bool accept_losses(Model& model, Oid source, Instant since) {
    bool had_losses = false;
    as_owner(model.definition, [&] {
        for (const Oid table : range_levels(source)) {
            const auto known = model.ledger.lowest_partitions.find(pg::sql_name(table));
            if (known != model.ledger.lowest_partitions.end() &&
                (!known->second.suspect.empty() ||
                 has_lost_lowest_partition(model.ledger, table))) {
                known->second = {lowest_bound_text(table), since};
                had_losses = true;
            }
        }
    });
    return had_losses;
}

// What the ledger is to record now. Reports the intervals that each source may have lost rows of.
std::map<std::string, core::LowestPartition>
look_at_partitions(const Model& model,
                   pg::FunctionRef<void(Oid source, const RangeSet& suspect)> report) {
    const core::Ledger& ledger = model.ledger;
    std::map<std::string, core::LowestPartition> seen;
    for (const catalog::Input& source : sources_without_frontier(model)) {
        const Instant since = catalog::declared_frontier(source.input).since;
        for (const Oid table : range_levels(source.input)) {
            const std::string name = pg::sql_name(table);
            const auto known = ledger.lowest_partitions.find(name);
            core::LowestPartition lowest = known == ledger.lowest_partitions.end()
                                               ? core::LowestPartition{"", since}
                                               : known->second;

            // A frontier that has risen answers for one loss, whether it came before or after.
            const bool has_lost = has_lost_lowest_partition(ledger, table) &&
                                  !has_seen_no_removal(model, source.input);
            if (has_lost) {
                lowest.suspect = ledger.built;
            }
            if (since > lowest.since && (has_lost || !lowest.suspect.empty())) {
                lowest.suspect = {};
                lowest.since = since;
            }
            lowest.since = std::min(lowest.since, since);
            lowest.bound = lowest_bound_text(table);
            report(source.input, lowest.suspect);
            seen[name] = std::move(lowest);
        }
    }
    return seen;
}

// The intervals that lie wholly between two partitions of a source that is cut by time.
RangeSet in_partition_gaps(const Model& model, const catalog::Input& source) {
    const InputMapping mapping(model.time_axis, model.zone(), source);
    if (!mapping.is_timed() || catalog::is_model(source.input) ||
        pg::range_key(source.input).empty() || pg::default_partition(source.input) != InvalidOid) {
        return {};
    }
    const std::vector<pg::Partition> partitions =
        pg::range_partitions(source.input, mapping.column(), mapping.type());
    RangeSet gaps;
    for (std::size_t n = 1; n < partitions.size(); ++n) {
        gaps.add({mapping.reach()->first_covered(mapping.instant(partitions[n - 1].keys.to)),
                  mapping.reach()->first_beyond(mapping.instant(partitions[n].keys.from))});
    }
    return gaps;
}

// A table that is joined by id may yet be cut by time, and lose a partition every day.
std::string hint_to_follow_partitions(const Model& model, Oid source) {
    const auto input = std::ranges::find(model.inputs, source, &catalog::Input::input);
    const std::vector<int> key = pg::range_key(source);
    if (input == model.inputs.end() || input->time_column || key.size() != 1 || key.front() == 0 ||
        !pg::time_type_of(pg::column_type(source, key.front())) ||
        reads_whole_past(model, *input)) {
        return "";
    }
    return fmt(
        " If an interval reads only the rows of its own time there, say so once and for all: strata.set_input({}, {}, time_column => {}).",
        pg::regclass_literal(model.id()), pg::regclass_literal(source),
        pg::literal(pg::column_name(source, key.front())));
}

[[noreturn]] void refuse_rewrite(Build& build, Oid source, const RangeSet& rewritten,
                                 const char* loss) {
    const Model& model = build.model;
    const core::Period period = model.time_axis->grid.period(rewritten.hull());
    build.result.held_back = rewritten;
    pg::raise(
        {.code = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
         .message = fmt("a rebuild would change the history of model \"{}\" after \"{}\" {}",
                        model.name(), pg::name_of(source), loss),
         .detail =
             fmt("The query now gives other rows for {}, which looks like a purge of that source.",
                 pg::describe(period, model.zone())),
         .hint = fmt(
             "To keep that history, say from when the source is now complete: strata.set_frontier({}, since => ...). "
             "To let it go: strata.restate({}, {}, {}, discard => true).{}",
             pg::regclass_literal(source), pg::regclass_literal(model.id()),
             pg::literal(pg::describe(period.from, model.zone())),
             pg::literal(pg::describe(period.to, model.zone())),
             hint_to_follow_partitions(model, source))});
}

} // namespace

bool has_lost_a_lowest_partition(const Model& model, Oid source) {
    return std::ranges::any_of(range_levels(source), [&](Oid table) {
        return has_lost_lowest_partition(model.ledger, table);
    });
}

void guard_lowest_partitions(Build& build) {
    const RangeSet rewritten = rewritten_by(build);
    build.model.ledger.lowest_partitions =
        look_at_partitions(build.model, [&](Oid source, const RangeSet& suspect) {
            if (const RangeSet held = rewritten & suspect; !held.empty()) {
                refuse_rewrite(build, source, held, "lost its lowest partition");
            }
        });
}

void guard_partition_gaps(Build& build) {
    const Model& model = build.model;
    RangeSet emptied;
    for (const Slice& slice : build.publisher.outcomes()) {
        if (slice.changed() && slice.fresh == 0 && build.scope.whole.contains(slice.number)) {
            emptied.add(core::only(slice.number));
        }
    }
    emptied -= model.ledger.discardable;
    for (const catalog::Input& input :
         emptied.empty() ? std::vector<catalog::Input>{} : model.inputs) {
        RangeSet held = emptied & in_partition_gaps(model, input);
        for (const auto& [cause, intervals] : model.ledger.causes) {
            held -= cause.is_of(input.input) && cause.may_remove_rows() ? intervals : RangeSet();
        }
        if (!held.empty()) {
            refuse_rewrite(build, input.input, held, "lost its partitions of that time");
        }
    }
}

std::optional<Oid> suspected_of_purge(const Model& model, const RangeSet& intervals) {
    std::optional<Oid> found;
    look_at_partitions(model, [&](Oid source, const RangeSet& suspect) {
        found = (intervals & suspect).empty() ? found : source;
    });
    return found;
}

void accept_lost_partitions(Oid source, Instant since) {
    for (const catalog::Input& input : readers_through_full_models(source)) {
        std::optional<Model> trial = find_model(input.model, SnapshotMode::latest);
        if (trial && !trial->ledger.lowest_partitions.empty() &&
            accept_losses(*trial, source, since) &&
            pg::try_lock(input.model, pg::ModelLock::work) && catalog::is_model(input.model)) {
            Model reader = lock_model(input.model);
            accept_losses(reader, source, since);
            reader.save();
        }
    }
}

} // namespace strata
