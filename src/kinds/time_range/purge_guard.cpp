#include "kinds/time_range/purge_guard.h"

#include "kinds/time_range/census.h"
#include "kinds/time_range/lost_partitions.h"
#include "kinds/time_range/partners.h"
#include "kinds/time_range/removals.h"
#include "kinds/time_range/shrinkage.h"
#include "model/access.h"
#include "model/input_mapping.h"
#include "pg/partitioning.h"
#include "pg/relation.h"
#include "plan/watched_tables.h"
#include "publish/direct_writes.h"

namespace strata {
namespace {

using core::Holding;
using core::TimeKey;

// A table with fewer rows than this is counted again at every change, and so many are looked for
// after any removal.
constexpr std::int64_t kFewRows = 100;

// A model that was adopted, or built with another query, has no record of a table's past. Its own
// oldest row shows that the table once went back that far.
void presume_past(const Model& model, const WatchedTable& table, Holding& holding) {
    if (const auto oldest =
            holding.oldest_needed ? std::nullopt : oldest_occupied(model, {}, model.ledger.built)) {
        const core::Period period = *model.period(core::only(*oldest));
        holding.since = period.to - 1;
        holding.oldest_needed = table.gives_time ? period.from : core::kDistantPast;
    }
}

// Intervals that read rows which a table has lost.
struct Loss {
    WatchedTable table;
    RangeSet intervals;
};

// One look at a model's tables, for a build. It begins while the model still has its old rows.
class Inspection {
public:
    Inspection(const Model& model, const Assessor& assessor, const Scope& scope)
        : model_(model), grid_(model.time_axis->grid), assessor_(assessor.afresh()), scope_(scope) {
        for (const WatchedTable& table : watched_tables(model)) {
            tables_.emplace_back(table, removals_from(model, table));
        }
        const core::Ledger& ledger = model.ledger;
        weigh_history((scope.all() & ledger.built).empty()
                          ? RangeSet()
                          : scope.all() | ledger.changed | ledger.refined | ledger.restated);
        for (const auto& [table, removals] : tables_) {
            shrunk_[table.input.input] |= purged_in_part(table, removals);
        }
    }

    // For when the build has changed and emptied some intervals of its scope.
    void finish(RangeSet changed, RangeSet emptied) {
        assessor_ = assessor_.afresh();
        changed_ = std::move(changed);
        emptied_ = std::move(emptied);
        if (!emptied_.empty() && !has_weighed_) {
            weigh_history(core::kAllIntervals);
        }
        for (const auto& [table, removals] : tables_) {
            inspect(table, removals);
        }
        judge_emptied(emptied_ - model_.ledger.discardable);
    }

    std::vector<Holding> holdings; // as they are now
    std::vector<Loss> losses;

private:
    Holding recall(Oid table, Instant since) const;
    RangeSet unvouched(const WatchedTable& table, const Removals& removals, const RangeSet& owed);
    IntervalNo first_with_timed_rows() const;
    bool is_to_blame(const WatchedTable& table, Range shrunk, std::int64_t removed) const;
    RangeSet unsealed();
    void weigh_history(const RangeSet& owed);
    Range purged_in_part(const WatchedTable& table, const Removals& removals);
    void inspect(const WatchedTable& table, const Removals& removals);
    void judge_emptied(const RangeSet& emptied);
    RangeSet recount(const WatchedTable& table, const InputMapping& mapping, Instant since,
                     const Removals& removals, Holding& holding);

    const Model& model_;
    const core::Grid& grid_;
    Assessor assessor_;
    const Scope& scope_;
    std::vector<std::pair<WatchedTable, Removals>> tables_;
    bool has_weighed_ = false;
    std::map<Oid, RangeSet> shrunk_; // for each table that the model's own rows show to be purged
    RangeSet changed_;
    RangeSet emptied_;
    std::set<Oid> counted_; // the tables whose census reaches up from their frontier
};

// A source that is made again under its old name is judged as the old one.
Holding Inspection::recall(Oid table, Instant since) const {
    const std::vector<Holding>& known = model_.ledger.holdings;
    const std::string name = pg::sql_name(table);
    auto found = std::ranges::find(known, table, &Holding::table);
    found = found != known.end() ? found : std::ranges::find(known, name, &Holding::name);
    Holding holding = found != known.end() ? *found : Holding{.since = since};
    holding.table = table;
    holding.name = name;
    return holding;
}

// The intervals in which the table may have lost rows that no census would miss. They matter if
// they are owed, or if a census is about to be taken, which would vouch for them from then on.
RangeSet Inspection::unvouched(const WatchedTable& table, const Removals& removals,
                               const RangeSet& owed) {
    const Holding holding = recall(table.input.input, core::kDistantPast);
    const bool is_new = table.timed.time_column && holding.column.empty();
    if (table.whole_past != 0 || model_.ledger.built.empty() ||
        (!is_new && removals.possible.empty())) {
        return {};
    }
    if (const auto upstream = catalog::find_definition(table.input.input);
        upstream && !traits_of(*upstream).accumulates) {
        return {};
    }
    if (is_new) {
        // A table that a new query has brought in never had the rows of the older intervals.
        const bool is_first_census = std::ranges::all_of(
            model_.ledger.holdings, [](const Holding& each) { return each.column.empty(); });
        return is_first_census ? core::kAllIntervals : owed;
    }
    if (holding.census.empty() || !table.timed.time_column) {
        return removals.possible & owed;
    }
    const Instant since = frontier_of(assessor_, table.input).since;
    const InputMapping mapping(model_.time_axis, model_.zone(), table.timed);
    const bool is_cut = holding.census.front().time < mapping.first_key(since);
    return since > holding.since && (is_cut || !holding.suspect.empty()) ? removals.possible
                                                                         : RangeSet();
}

// The first interval for which any table that has a time column has a row.
IntervalNo Inspection::first_with_timed_rows() const {
    std::optional<IntervalNo> first;
    for (const auto& [table, removals] : tables_) {
        const InputMapping mapping(model_.time_axis, model_.zone(), table.timed);
        if (mapping.is_timed()) {
            const auto key = oldest_key(table.input.input, mapping.column(), table.timed.unit);
            first = std::min(first.value_or(core::kAfterAll),
                             key ? mapping.reach()->first_beyond(mapping.instant(*key))
                                 : core::kBeforeAll);
        }
    }
    return first.value_or(core::kBeforeAll);
}

// Whether intervals that would shrink show a purge of the table, which has lost at most so many
// rows. Those may belong to other intervals, or may have been loaded again.
bool Inspection::is_to_blame(const WatchedTable& table, Range shrunk, std::int64_t removed) const {
    const bool are_few = removed < core::kFewestPurged;
    if (shrunk.empty() || (are_few && shrunk.size() == 1)) {
        return false;
    }
    if (table.timed.time_column) {
        return true;
    }
    if (shrunk.end <= first_with_timed_rows()) {
        return false; // the tables with a time column have no rows left, so the loss is theirs
    }

    // A row that has many partners may have lost all but its newest. So to have kept a partner
    // clears the table only if there was just one, or if something else explains the loss.
    const bool is_explained =
        are_few || std::ranges::any_of(tables_, [&](const auto& other) {
            return other.first.timed.time_column && other.second.corrected.contains(shrunk.first);
        });
    const Partners partners = partners_in(model_, table.input.input, shrunk);
    return partners == Partners::gone || (partners == Partners::some && !is_explained);
}

// The built intervals that a rebuild could take history from.
RangeSet Inspection::unsealed() {
    return model_.ledger.built - model_.ledger.discardable - assessor_.assess(model_).uncovered;
}

// Lets the model's oldest rows stand in for the censuses that are lacking.
void Inspection::weigh_history(const RangeSet& owed) {
    struct Doubt {
        const WatchedTable& table;
        const Removals& removals;
        RangeSet intervals;
        std::int64_t removed;
    };
    const core::Ledger& ledger = model_.ledger;
    std::vector<Doubt> doubts;
    RangeSet doubted;
    for (const auto& [table, removals] : tables_) {
        const RangeSet intervals = unvouched(table, removals, owed);
        const std::int64_t removed =
            intervals.empty() ? 0 : count_removed(model_, table, intervals).value_or(INT64_MAX);

        // One row is never a purge, and its removal should cost little.
        if (removed > 1) {
            doubts.push_back({table, removals, intervals, removed});
            doubted |= intervals;
        }
    }
    if (doubted.empty() || !model_.definition.stored_query || ledger.needs_reshape) {
        return;
    }
    const RangeSet open = unsealed();
    const std::optional<IntervalNo> oldest =
        oldest_occupied(model_, RangeSet(core::kAllIntervals) - open, doubted);
    if (!oldest || is_corrected(model_, core::only(*oldest))) {
        return;
    }
    const bool has_new_query = ledger.query_versions.at(*oldest) != model_.definition.query_version;
    std::optional<core::Shrinkage> shrinkage;
    for (const auto& [table, removals, intervals, removed] : doubts) {
        if (!intervals.contains(*oldest) ||
            (has_new_query && table.input.tracked && !removals.seen.contains(*oldest))) {
            continue;
        }
        if (!shrinkage) {
            shrinkage = measure_shrinkage(model_, open & Range{*oldest, core::kAfterAll});
            has_weighed_ = true;
        }
        if (is_to_blame(table, shrinkage->lost, removed)) {
            shrunk_[table.input.input] |= shrinkage->reach;
        }
    }
}

// A census counts all of a table's rows, and so misses a purge of just those that the query reads.
// That leaves the table with rows in the model's oldest intervals, and the query with none.
Range Inspection::purged_in_part(const WatchedTable& table, const Removals& removals) {
    const InputMapping mapping(model_.time_axis, model_.zone(), table.input);
    const auto are_many = [&](const RangeSet& intervals) {
        return count_removed(model_, table, intervals).value_or(INT64_MAX) >= core::kFewestPurged;
    };
    if (!mapping.is_timed() || table.ways.size() > 1 || removals.deleted.empty() ||
        !model_.definition.stored_query || model_.ledger.needs_reshape ||
        !are_many(removals.deleted)) {
        return {};
    }
    const RangeSet open = unsealed();
    const std::optional<IntervalNo> oldest =
        oldest_occupied(model_, RangeSet(core::kAllIntervals) - open, removals.deleted);
    if (!oldest || !removals.deleted.contains(*oldest)) {
        return {};
    }
    const core::Period period = grid_.period(core::only(*oldest));
    const pg::Keys times{mapping.first_key(period.from), mapping.first_key(period.to)};
    bool has_rows = false;
    read_times(table.input, times, std::nullopt, [&](TimeKey) { return !(has_rows = true); });
    const core::Shrinkage emptied =
        has_rows ? measure_shrinkage(model_, open & Range{*oldest, core::kAfterAll}, false)
                 : core::Shrinkage();
    return !emptied.lost.empty() && are_many(emptied.lost) ? emptied.reach : Range{};
}

// Returns the intervals that read purged rows, and renews the census where that is due. A build by
// key or delta reads few of the table's rows for this, and mostly none.
RangeSet Inspection::recount(const WatchedTable& table, const InputMapping& mapping, Instant since,
                             const Removals& removals, Holding& holding) {
    if (holding.column != *table.timed.time_column && holding.column_number != mapping.column()) {
        holding.census = {};
    }
    const bool is_first = std::exchange(holding.column, *table.timed.time_column).empty();
    holding.column_number = mapping.column();

    // A census tells nothing if it ends before the rows that a rebuild can read.
    const IntervalNo first_kept =
        std::max(model_.lifetime().first, grid_.ceil(model_.progress.since));
    const RangeSet open =
        RangeSet({first_kept, core::kAfterAll}) - model_.ledger.sealed - model_.ledger.closed;
    const TimeKey first_read = mapping.first_key(mapping.reach()->reads(open.hull()).from);
    const auto is_too_old = [&](const core::Census& census) {
        return table.whole_past == 0 && !census.empty() &&
               census.back().rows >= core::kCensusRows && census.back().time < first_read;
    };
    const core::Census then = is_too_old(holding.census) ? core::Census{} : holding.census;
    const auto reading = [&](TimeKey through) {
        return mapping.reach()->touched_by(
            {mapping.instant(then.front().time),
             core::advance(mapping.instant(through), {.micros = 1})});
    };
    const TimeKey first = mapping.first_key(since);
    const std::int64_t rows = then.empty() ? 0 : then.back().rows;
    const Range reached =
        rows < core::kCensusRows ? core::kAllIntervals : reading(then.back().time);
    const IntervalNo oldest = rows == 0 ? 0 : grid_.floor(mapping.instant(then.front().time));
    const bool is_cut = rows > 0 && then.front().time < first;
    if (rows > 0 && !is_cut) {
        counted_.insert(holding.table);
    }
    const bool has_grown =
        !changed_.empty() &&
        (rows < kFewRows || changed_.hull().first < oldest ||
         (rows < core::kCensusRows && changed_.hull().end > reading(then.back().time).end));
    const bool has_shrunk =
        !(scope_.whole & reached & (removals.seen | model_.ledger.discardable | emptied_)).empty();
    const bool is_due = is_first || is_cut || since < holding.since || has_grown || has_shrunk ||
                        (rows == 0 && !scope_.whole.empty());
    const bool matters = !(changed_ & model_.ledger.built).empty() || holding.oldest_needed ||
                         !(removals.seen & reached).empty();

    const TimeKey first_day_end = rows == 0 ? first : day_end(grid_, mapping, then.front().time);
    std::optional<core::Recount::Purge> purge;
    if (rows > 0 && (is_due || matters) && !(removals.possible & reached).empty()) {
        const bool is_captured = !is_due && (removals.possible - scope_.patched).empty();
        core::Recount left(then, first, first_day_end,
                           mapping.first_key(grid_.boundary(oldest + 1)),
                           is_captured ? std::max(removals.bytes, kFewRows) : INT64_MAX);
        const pg::Keys times{left.from(), left.through() + 1};
        if (left.from() <= left.through() &&
            !read_times(table.timed, times, std::nullopt,
                        [&](TimeKey time) { return left.add(time); })) {
            counted_.erase(holding.table);
        } else {
            purge = left.purge();
        }
    }
    if (is_due || purge) {
        const bool remembers = !purge && !is_cut && !removals.possible.empty() &&
                               (scope_.whole & model_.ledger.discardable).empty();
        holding.census =
            take_census(table.timed, grid_, mapping, first, remembers ? then : core::Census{});
        if (is_too_old(holding.census)) {
            holding.census = take_census(table.timed, grid_, mapping, first_read, {});
        }
    }
    if (!purge || (!is_cut && std::min(purge->surely, then.back().time) < first_day_end &&
                   core::is_day_reloaded(then, first_day_end,
                                         count_rows(table.timed, {first, first_day_end})))) {
        return {};
    }
    if (purge->surely == core::kDistantFuture) {
        // It may have gone on for as long as the rows that are left are few beside those that went.
        const auto end = std::ranges::find_if(
            holding.census, [&](const core::Tally& tally) { return tally.rows * 10 > rows; });
        purge->surely = end == holding.census.end() ? core::kDistantFuture : end->time;
    }
    return (removals.possible & reading(purge->surely)) | (removals.seen & reading(purge->at_most));
}

void Inspection::inspect(const WatchedTable& table, const Removals& removals) {
    const Oid relid = table.input.input;
    const InputMapping mapping(model_.time_axis, model_.zone(), table.timed);
    core::Sighting now{frontier_of(assessor_, table.input).since};
    const IntervalNo first_covered = mapping.reach()->first_covered(now.since);
    Holding holding = recall(relid, now.since);
    if (table.whole_past != 0) {
        const auto type = pg::time_type_of(pg::column_type(relid, table.whole_past));
        const auto key = oldest_key(relid, table.whole_past);
        now.oldest_needed = key ? core::instant_of(*key, *type, model_.zone()) : core::kDistantPast;
        presume_past(model_, table, holding);
    } else {
        holding.oldest_needed = std::nullopt;
    }

    // A time-range model has this guard itself, and a full one passes on what its own inputs lose.
    const auto upstream = catalog::find_definition(relid);
    if (mapping.is_timed() && (!upstream || traits_of(*upstream).accumulates)) {
        const bool begins_later =
            holding.census.empty() && holding.oldest_needed > core::kDistantPast &&
            grid_.floor(*now.oldest_needed) > grid_.floor(*holding.oldest_needed);
        now.purged = recount(table, mapping, now.since, removals, holding) | shrunk_[relid] |
                     (begins_later ? removals.possible : RangeSet());
        now.bare = Range{first_covered, holding.census.empty()
                                            ? first_covered
                                            : mapping.reach()->first_beyond(
                                                  mapping.instant(holding.census.front().time))};
    }

    // Without a time column no census will hide the loss, so it need not go on record.
    RangeSet suspect = mapping.is_timed() ? RangeSet() : shrunk_[relid];
    for (const Oid level : upstream ? std::vector{relid} : range_levels(relid)) {
        Holding record = level == relid ? holding : recall(level, now.since);
        core::Sighting seen = level == relid ? now : core::Sighting{now.since, now.oldest_needed};
        if (!upstream && has_lost_partition(record) &&
            (level != relid ||
             partition_frontier(table.input, IfLocked::wait) == core::kDistantPast)) {
            seen.dropped = removals.possible;
        }
        suspect |= record.judge(seen);
        record.suspect = record.suspect & model_.ledger.built;
        holdings.push_back(std::move(record));
    }

    // The frontier of a table behind a full model does not seal what its margins reach.
    if (table.input.model != model_.id() &&
        model_.ledger.built.hull().first < grid_.ceil(now.since)) {
        suspect.add({core::kBeforeAll, first_covered});
    }
    losses.push_back(
        {table, table.whole_past != 0 && model_.ledger.may_lose_past ? RangeSet() : suspect});
}

// An emptied interval also shows the losses that weigh_history() does not look for: those of an
// upstream model, of a table that the query hides, and of a partition. It must be the oldest, for
// which a table has no rows either; or one of several, with all before them changed.
void Inspection::judge_emptied(const RangeSet& emptied) {
    const bool are_several = emptied.size() > 1;
    if (emptied.empty()) {
        return;
    }
    const IntervalNo first = emptied.hull().first;
    const RangeSet passed_over = (are_several ? changed_ : RangeSet()) | model_.ledger.discardable |
                                 assessor_.assess(model_).uncovered | Range{first, core::kAfterAll};
    const bool is_oldest = !is_corrected(model_, core::only(first)) &&
                           !oldest_occupied(model_, passed_over, core::kAllIntervals);
    if (losses.empty()) {
        losses.push_back({{{model_.id(), model_.id()}}, {}}); // its functions read all its tables
    }
    const bool knows_times = std::ranges::any_of(
        losses, [](const Loss& loss) { return loss.table.timed.time_column.has_value(); });
    for (auto& [table, suspect] : losses) {
        const InputMapping mapping(model_.time_axis, model_.zone(), table.timed);
        RangeSet in_gaps = emptied & in_partition_gaps(table.input.input, mapping);
        for (const auto& [cause, intervals] : model_.ledger.causes) {
            in_gaps -= cause.may_remove_rows() ? intervals : RangeSet();
        }
        suspect |= in_gaps;
        if (is_oldest && !counted_.contains(table.input.input) && !table.defers &&
            (table.timed.time_column || !knows_times)) {
            const auto key = mapping.is_timed()
                                 ? oldest_key(table.input.input, mapping.column(), table.timed.unit)
                                 : std::nullopt;
            const IntervalNo n = key ? grid_.floor(mapping.instant(*key)) : core::kAfterAll;
            suspect.add({first, n > first ? n + 1 : first});
            suspect.add(are_several ? Range{changed_.hull().first, emptied.hull().end + 1}
                                    : Range{});
        }
    }
}

[[noreturn]] void refuse(const Model& model, const Loss& loss) {
    const catalog::Input& source = loss.table.input;
    const core::Period period = model.time_axis->grid.period(loss.intervals.hull());
    const std::string self = pg::regclass_literal(model.id());
    std::string hint = fmt(
        "To keep that history, say from when the source is complete: strata.set_frontier({}, since => ...). "
        "To let it go: strata.restate({}, {}, {}, discard => true).",
        catalog::is_model(source.input) ? "source" : pg::regclass_literal(source.input), self,
        pg::literal(pg::describe(period.from, model.zone())),
        pg::literal(pg::describe(period.to, model.zone())));

    // A declaration may mend it once and for all.
    const catalog::Input& own = loss.table.ways.front();
    const std::vector<int> key = pg::range_key(source.input);
    if (loss.table.timed.before != own.before) {
        hint += fmt(
            " Declare the margin that a full model hides: strata.set_input({}, {}, before => {}).",
            self, pg::regclass_literal(own.input),
            pg::literal(pg::describe(loss.table.timed.before)));
    } else if (own == source && !own.time_column && key.size() == 1 && key.front() != 0 &&
               pg::time_type_of(pg::column_type(own.input, key.front()))) {
        hint += fmt(
            " If an interval reads only the rows of its own time there, say so: strata.set_input({}, {}, time_column => {}).",
            self, pg::regclass_literal(own.input),
            pg::literal(pg::column_name(own.input, key.front())));
    }
    const std::string name =
        source.input == model.id() ? "a source" : fmt("\"{}\"", pg::name_of(source.input));
    pg::raise(
        {.code = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
         .message =
             fmt("a rebuild would change the history of model \"{}\" after {} lost its oldest rows",
                 model.name(), name),
         .detail =
             fmt("That looks like a purge, and may reach {}.", pg::describe(period, model.zone())),
         .hint = hint});
}

// Whether the owner has taken all the rows away, by one of the writes that tools use.
bool was_emptied(const Model& model) {
    const auto written = model.ledger.causes.find(written_directly(model));
    return written != model.ledger.causes.end() && (model.ledger.built - written->second).empty() &&
           !oldest_occupied(model, {}, core::kAllIntervals);
}

} // namespace

bool guard_against_purge(Build& build, pg::FunctionRef<bool()> publish) {
    Model& model = build.model;
    if (was_emptied(model)) {
        model.ledger.holdings.clear(); // no history is left to protect
    }
    Inspection inspection(model, build.assessor, build.scope);
    if (!publish()) {
        return false;
    }
    core::Ledger& ledger = model.ledger;
    RangeSet changed;
    RangeSet emptied;
    for (const Slice& slice : build.publisher.outcomes()) {
        const Range interval = slice.changed() ? core::only(slice.number) : Range{};
        changed.add(interval);
        emptied.add(slice.fresh == 0 ? interval : Range{});
    }
    inspection.finish(changed, emptied & build.scope.whole & ledger.built);

    for (auto [table, suspect] : inspection.losses) {
        if (table.whole_past != 0 && !suspect.empty() && !ledger.built.empty()) {
            build.result.held_back = core::kAllIntervals;
            pg::raise(lost_past(model, table.input.input));
        }
        suspect = (suspect & ledger.built) - ledger.discardable;
        if (!(suspect & changed).empty()) {
            build.result.held_back = suspect - build.assessor.afresh().assess(model).uncovered;
            refuse(model, {table, build.result.held_back});
        }
    }
    ledger.holdings = std::move(inspection.holdings);
    ledger.may_lose_past = false;
    return true;
}

bool is_census_outdated(Assessor& assessor, const ModelState& state) {
    const Model& model = state.model;
    const std::vector<Holding>& holdings = model.ledger.holdings;

    // The record of a past that every interval needs must outlast a frontier that cuts it.
    if (!model.time_axis || model.ledger.built.empty() || !model.definition.stored_query ||
        model.ledger.needs_reshape || std::ranges::any_of(holdings, [](const Holding& each) {
            return each.oldest_needed.has_value();
        })) {
        return false;
    }
    const bool was_counted =
        std::ranges::any_of(holdings, [](const Holding& each) { return !each.column.empty(); });
    const bool has_rows =
        std::ranges::any_of(holdings, [](const Holding& each) { return !each.census.empty(); });
    return std::ranges::any_of(model.inputs, [&](const catalog::Input& input) {
        if (!was_counted) {
            return input.time_column && !catalog::is_model(input.input);
        }
        const auto found = std::ranges::find(holdings, input.input, &Holding::table);
        return has_rows && core::is_finite(state.inputs_since) && found != holdings.end() &&
               frontier_of(assessor, input).since > found->since;
    });
}

void renew_census(Model& model) {
    const Scope nothing;
    Inspection inspection(model, Assessor(pg::transaction_start(), SnapshotMode::latest, {}),
                          nothing);
    inspection.finish({}, {});
    model.ledger.holdings = std::move(inspection.holdings);
}

std::optional<Oid> suspected_of_purge(const Model& model, const RangeSet& intervals) {
    const Assessor assessor(pg::transaction_start(), SnapshotMode::latest, {});
    const Scope scope{.whole = intervals};
    Inspection inspection(model, assessor, scope);
    inspection.finish(intervals, {});
    for (const Loss& loss : inspection.losses) {
        if (!(loss.intervals & intervals).empty()) {
            return loss.table.input.input;
        }
    }
    return std::nullopt;
}

} // namespace strata
