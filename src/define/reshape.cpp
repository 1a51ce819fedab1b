#include "define/reshape.h"

#include "capture/marks.h"
#include "catalog/change_log.h"
#include "catalog/input_columns.h"
#include "catalog/log.h"
#include "define/alter.h"
#include "define/audits.h"
#include "define/carried_history.h"
#include "define/carried_rows.h"
#include "define/kept_seals.h"
#include "define/moving_in.h"
#include "define/successor.h"
#include "kinds/time_range/purge_guard.h"
#include "model/access.h"
#include "model/lock_order.h"
#include "model/options.h"
#include "pg/locks.h"
#include "pg/relation.h"

namespace strata {
namespace {

catalog::Definition reshaped(const Model& old, const Shape& shape) {
    catalog::Definition wanted = old.definition;
    if (!old.time_axis && (shape.time_column || shape.grain || shape.origin)) {
        refuse_value(fmt("{} model \"{}\" has no intervals", old.definition.kind, old.name()),
                     "Leave out time_column, grain and origin. A model keeps its kind.");
    }
    wanted.query = shape.query;
    wanted.query_version += 1;
    wanted.unique_key = {};
    wanted.grain = shape.grain ? shape.grain : wanted.grain;
    wanted.origin = shape.origin ? shape.origin : wanted.origin;
    if (shape.time_zone) {
        wanted.time_zone = pg::TimeZone::typed(*shape.time_zone).name();
    }
    if (shape.grain && wanted.partition_width && !core::check_grain(*shape.grain) &&
        !core::is_multiple_of(*wanted.partition_width, *shape.grain)) {
        wanted.partition_width = std::nullopt;
    }
    return wanted;
}

// The columns that have a role keep it by name.
ColumnNames roles_of_columns(const Model& old, const Shape& shape) {
    const catalog::Definition& definition = old.definition;
    ColumnNames names;
    if (definition.time_column) {
        names.time_column = shape.time_column.value_or(old.columns().name(*definition.time_column));
    }
    if (definition.cursor_column) {
        names.cursor_column = old.columns().name(*definition.cursor_column);
    }
    for (const std::int64_t position : definition.unique_key) {
        (names.unique_key ? *names.unique_key : names.unique_key.emplace())
            .push_back(old.columns().name(static_cast<int>(position)));
    }
    return names;
}

// Whether an interval's number means the same to both.
bool has_same_grid(const Model& a, const Model& b) {
    return !a.time_axis || (a.definition.grain == b.definition.grain &&
                            a.definition.time_zone == b.definition.time_zone &&
                            a.time_axis->grid.origin() == b.time_axis->grid.origin());
}

// The intervals of one model that overlap these of another.
RangeSet overlapping(const Model& model, const Model& other, const RangeSet& intervals) {
    if (has_same_grid(model, other)) {
        return intervals;
    }
    RangeSet found;
    for (const Range range : intervals.ranges()) {
        found.add(model.time_axis->grid.covering(*other.period(range)));
    }
    return found;
}

class Reshaping {
public:
    Reshaping(const Model& old, Model& model, Loss loss)
        : old_(old), model_(model), loss_(loss),
          orphaned_(sealed_by(old, inputs_not_in(old.inputs, model.inputs))) {}

    void copy_records();
    void carry_rows();
    void build();
    void owe_changes_made_meanwhile();
    void report_carried() const;

private:
    bool discards() const { return loss_ == Loss::rows; }
    void inherit_progress();
    RangeSet find_irreplaceable() const;
    std::optional<std::string> try_to_carry(const RangeSet& intervals);
    bool has_rows_in(const RangeSet& intervals) const;
    void require_values_kept() const;
    void give_up(const RangeSet& intervals, const std::string& reason);
    void guard_oldest_rows() const;
    bool has_heard_for(const catalog::Input& input) const;

    const Model& old_;
    Model& model_;
    Loss loss_;
    RangeSet orphaned_;      // sealed by inputs that only the old model has
    RangeSet irreplaceable_; // of the old model
    RangeSet carried_;
};

void Reshaping::copy_records() {
    catalog::store_schedule(model_.id(), catalog::load_schedule(old_.id(), model_.zone()));
    catalog::append_log(model_.id(), catalog::log_of(old_.id()));
    catalog::append_builds(model_.id(), catalog::builds_of(old_.id(), SnapshotMode::latest));
    for (const catalog::Audit& audit : catalog::audits_of(old_.id())) {
        const std::optional<pg::Report> error = pg::attempt([&] {
            pg::with_settings(
                {{"search_path", old_.definition.search_path}, {"client_min_messages", "error"}},
                [&] { add_audit(model_.id(), audit.name, audit.query, audit.blocking); });
        });
        if (error) {
            raise_if_transient(*error);
            refuse_to_carry(fmt("audit \"{}\"", audit.name), error->message);
        }
    }
}

void Reshaping::inherit_progress() {
    catalog::Progress& progress = model_.progress;
    progress.version = old_.progress.version + 1;
    progress.served_until = old_.progress.served_until;
    if (model_.time_axis) {
        progress.since = old_.progress.since;
    }
    if (has_same_grid(old_, model_) && !model_.traits().mirrors_inputs) {
        const bool is_chained = model_.ledger.is_chained;
        model_.ledger = old_.ledger;
        model_.ledger.is_chained = is_chained;
        model_.ledger.needs_reshape = false;
    }
    model_.ledger.has_open_start = old_.ledger.has_open_start;
    model_.ledger.holdings = discards() ? std::vector<core::Holding>{} : old_.ledger.holdings;
    model_.ledger.may_lose_past |= discards() && model_.time_axis;
}

// The old model's intervals whose rows the new query cannot be trusted to give again.
RangeSet Reshaping::find_irreplaceable() const {
    if (!model_.time_axis) {
        return model_.traits().accumulates ? old_.ledger.built : RangeSet{};
    }
    Assessor assessor(pg::transaction_start(), SnapshotMode::latest, {});
    const RangeSet unbuildable =
        assessor.assess(model_).uncovered | Range{model_.lifetime().end, core::kAfterAll};
    return old_.ledger.built & (old_.ledger.sealed | old_.ledger.closed | orphaned_ |
                                overlapping(old_, model_, unbuildable));
}

// Returns why not, if the rows cannot be carried.
std::optional<std::string> Reshaping::try_to_carry(const RangeSet& intervals) {
    if (!has_same_grid(old_, model_)) {
        return "the new grid has other intervals";
    }
    if (model_.time_axis && old_.columns().name(old_.time_axis->column) !=
                                model_.columns().name(model_.time_axis->column)) {
        return "the time column is another one";
    }
    const pg::Spool rows(model_.columns().row());
    const std::optional<pg::Report> error = pg::attempt([&] {
        for (const Range range : intervals.ranges()) {
            pg::Statement how;
            const std::string condition = within(old_, range, how);
            read_by_name(old_.id(), condition, how, rows);
        }
    });
    if (error) {
        raise_if_transient(*error);
        return error->message;
    }
    bool stay = true;
    if (model_.time_axis) {
        rows([&](TupleTableSlot* row) {
            return stay =
                       intervals.contains(model_.time_axis->grid.floor(time_of_row(model_, row)));
        });
    }
    if (!stay) {
        return "the time column's new type moves rows to other intervals";
    }
    load_carried(model_, rows);
    carried_ = intervals;
    return std::nullopt;
}

bool Reshaping::has_rows_in(const RangeSet& intervals) const {
    return !old_.time_axis ||
           oldest_occupied(old_, RangeSet(core::kAllIntervals) - intervals, intervals);
}

void Reshaping::require_values_kept() const {
    TupleDesc held = old_.columns().row();
    TupleDesc given = model_.columns().row();
    for (int position = 1; position <= held->natts; ++position) {
        const std::string name = pg::column_name(held, position);
        const int twin = pg::position_named(given, name);
        if (twin == 0 ||
            !keeps_values(*TupleDescAttr(held, position - 1), *TupleDescAttr(given, twin - 1))) {
            pg::raise(
                {.code = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                 .message = fmt("the new query would lose values of column \"{}\" of model \"{}\"",
                                name, old_.name()),
                 .detail = fmt(
                     "It {} that column, and the {}rows cannot be rebuilt from its inputs.",
                     twin == 0 ? "drops" : "changes the type of", old_.time_axis ? "sealed " : ""),
                 .hint = fmt(
                     "To accept that, call strata.reshape({}, query). To rename a column, use ALTER TABLE.",
                     pg::regclass_literal(old_.id()))});
        }
    }
}

void Reshaping::give_up(const RangeSet& intervals, const std::string& reason) {
    if (has_rows_in(intervals) && !discards()) {
        pg::raise(
            {.code = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
             .message = fmt("cannot carry over the {}rows of {}", old_.time_axis ? "sealed " : "",
                            old_.describe(intervals.hull())),
             .detail = fmt("They cannot be rebuilt from its inputs, and {}.", reason),
             .hint =
                 "Nothing has changed. To lose those rows, pass discard => true to strata.reshape(). To keep them, create a second model with the new shape."});
    }

    // No frontier covers these, and what is left of the source would make intervals that look
    // whole.
    if (const RangeSet sealed = old_.ledger.sealed | orphaned_; !sealed.empty()) {
        model_.progress.since = std::max(model_.progress.since, old_.period(sealed.hull())->to);
    }
}

void Reshaping::carry_rows() {
    inherit_progress();
    irreplaceable_ = find_irreplaceable();
    if (!irreplaceable_.empty()) {
        as_owner(model_.definition, [&] {
            if (loss_ == Loss::none && has_rows_in(irreplaceable_)) {
                require_values_kept();
            }
            pg::with_scratch([&] {
                if (const std::optional<std::string> reason = try_to_carry(irreplaceable_)) {
                    give_up(irreplaceable_, *reason);
                }
            });
        });
    }

    core::Ledger& ledger = model_.ledger;
    ledger.forget(RangeSet(core::kAllIntervals) - carried_);
    if (model_.time_axis) {
        ledger.restate(carried_, false); // in case they are reopened
        keep_seals(model_, orphaned_ & carried_, inputs_not_in(model_.inputs, old_.inputs));
    }
    if (model_.traits().accumulates && !carried_.empty()) {
        // It goes on from its floor, as after alter_model.
        model_.progress.since = old_.progress.since;
        model_.progress.floor = old_.progress.floor;
        ledger.note_change(kWhole);
    }
    model_.save();
}

// The purge guard of a refresh sees nothing here, since the new model has no rows to lose.
void Reshaping::guard_oldest_rows() const {
    const char* hint =
        "To keep that history, say from when the source is complete: strata.set_frontier(source, since => ...). To let it go, pass discard => true to strata.reshape().";
    if (const std::optional<Oid> source = suspected_of_purge(
            old_, old_.ledger.built - irreplaceable_ - old_.ledger.discardable)) {
        pg::raise(
            {.code = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
             .message = fmt("a reshape could change the history of model \"{}\"", old_.name()),
             .detail = fmt("\"{}\" has lost its oldest rows, which looks like a purge.",
                           pg::name_of(*source)),
             .hint = hint});
    }
    const std::optional<IntervalNo> oldest =
        oldest_occupied(old_, irreplaceable_, old_.ledger.built);
    if (!oldest) {
        return;
    }
    const RangeSet twins = overlapping(model_, old_, core::only(*oldest));
    const bool has_rows_there =
        has_same_grid(old_, model_) && oldest_occupied(model_, carried_, twins);
    if (!has_rows_there && find_source_start(model_, twins.hull()).oldest_row >=
                               old_.period(core::only(*oldest))->to) {
        pg::raise({.code = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                   .message = fmt("a reshape would lose the rows of {}",
                                  old_.describe(core::only(*oldest))),
                   .detail = "Its source has no rows that old, which looks like a purge.",
                   .hint = hint});
    }
}

void Reshaping::build() {
    refresh_now(model_.id());
    model_ = load_model(model_.id(), SnapshotMode::latest);

    Assessor assessor(pg::transaction_start(), SnapshotMode::latest, {});
    const ModelState& state = assessor.assess(model_);
    if (const RangeSet holes = state.waiting() & overlapping(model_, old_, old_.ledger.built);
        !holes.empty()) {
        pg::raise({.code = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                   .message = fmt("cannot reshape model \"{}\" while it waits for \"{}\"",
                                  old_.name(), pg::name_of(state.waits_for)),
                   .detail = "Rows that it holds could not be built again.",
                   .hint = "Bring that input up to date first."});
    }
    as_owner(model_.definition, [&] {
        if (model_.time_axis && !discards()) {
            guard_oldest_rows();
        }
        freeze_built(model_, model_.time_axis ? carried_ : RangeSet{});
    });
}

// Whether the writers of a source have told the old model of every change that the new one reads.
bool Reshaping::has_heard_for(const catalog::Input& input) const {
    const auto watched_by = [&](const Model& model) {
        const std::vector<catalog::InputColumns> told = catalog::input_columns_of(model.id());
        const auto found = std::ranges::find(told, input.input, &catalog::InputColumns::input);
        return found == told.end() ? std::nullopt : found->read;
    };
    const auto was = std::ranges::find(old_.inputs, input.input, &catalog::Input::input);
    const auto watched = watched_by(old_);
    const auto needed = watched_by(model_);
    return was != old_.inputs.end() && was->tracked &&
           (!watched || (needed && std::ranges::includes(*watched, *needed)));
}

// The writers of the sources knew only of the old model. Their marks say what the build may have
// missed, and none of them is open any more.
void Reshaping::owe_changes_made_meanwhile() {
    RangeSet changed =
        core::all_intervals_of(catalog::peek_changes(old_.id(), SnapshotMode::latest));
    pg::with_snapshot(SnapshotMode::latest, [&] {
        changed |= core::all_intervals_of(capture::changes_in(capture::marks_of(old_.id())));
    });
    for (catalog::Input input : model_.inputs) {
        if (!input.tracked || catalog::is_model(input.input)) {
            continue;
        }
        input.model = old_.id();
        const bool is_marked_alike = std::ranges::count(old_.inputs, input) != 0;
        if (!has_heard_for(input) ||
            (!changed.empty() && (!is_marked_alike || !has_same_grid(old_, model_)))) {
            changed = core::kAllIntervals;
        }
    }
    model_.ledger.note_change(changed - (model_.time_axis ? carried_ : RangeSet{}));
}

void Reshaping::report_carried() const {
    if (model_.time_axis && !carried_.empty()) {
        pg::notice(
            {.message = fmt("model \"{}\" keeps the rows of {}", model_.name(),
                            counted(carried_.size(), "sealed interval")),
             .detail = "They were carried over by column name. A new column is NULL in them."});
    }
}

// The index that materialize made goes with its key, if the new query lacks a column of that.
Oid index_of_lost_key(const Model& old, const Model& model) {
    const bool is_lost = std::ranges::any_of(old.definition.key, [&](std::int64_t position) {
        return pg::position_named(model.columns().row(),
                                  old.columns().name(static_cast<int>(position))) == 0;
    });
    return is_lost ? find_key_index(old) : InvalidOid;
}

// PostgreSQL does not replicate a table rewrite either.
void warn_subscribers(Oid model) {
    if (pg::select_value(
            {.text =
                 "SELECT true FROM pg_publication_tables JOIN pg_namespace n ON nspname = schemaname "
                 "JOIN pg_class c ON relnamespace = n.oid AND relname = tablename "
                 "WHERE c.oid = $1 OR pg_partition_root(c.oid) = $1 LIMIT 1",
             .args = {{OIDOID, model}}})) {
        pg::warn({.code = ERRCODE_WARNING,
                  .message = fmt("subscribers to model \"{}\" keep its old rows and columns",
                                 pg::name_of(model)),
                  .hint = "Give their tables the new shape, and have them copy the rows again."});
    }
}

} // namespace

void reshape(Oid relid, const Shape& shape) {
    require_own_model(relid, "reshape");
    pg::require_read_committed("reshape");
    lock_for_succession(relid);
    const Model old = lock_to_change(relid);
    pg::lock_relation(relid, ShareUpdateExclusiveLock); // no index or constraint may come meanwhile

    // The build sees every change so far. From here on, the old model's marks are those it may
    // miss.
    capture::forget_marks(relid);

    std::optional<Successor> successor;
    pg::with_settings(settings_for_text(old.definition, shape.query), [&] {
        successor.emplace(reshaped(old, shape), roles_of_columns(old, shape));
    });
    Reshaping reshaping(old, successor->model(), shape.loss);
    reshaping.copy_records();
    reshaping.carry_rows();
    const bool carries_history =
        can_carry_history(old, successor->model(), shape.loss == Loss::rows);
    reshaping.build();
    const Oid key_index = index_of_lost_key(old, successor->model());
    const auto take_over = [&] {
        successor->prepare(key_index);
        reshaping.owe_changes_made_meanwhile();
        successor->take_over();
    };
    if (carries_history) {
        carry_history(old, successor->model(), take_over);
    } else {
        take_over();
    }
    if (key_index != InvalidOid) {
        index_key(successor->model());
    }
    reshaping.report_carried();
    warn_subscribers(successor->model().id());
}

} // namespace strata
