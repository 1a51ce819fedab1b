#include "catalog/released_ledger.h"

#include "catalog/change_times.h"
#include "catalog/records.h"
#include "catalog/table.h"
#include "pg/relation.h"

namespace strata::catalog {
namespace {

// Most tags give a range of intervals, and some a value for it. These use the columns otherwise:
//
//   mark              value   first_interval  end_interval  message
//   last_look         at      oldest_running
//   empty_since       a time
//   undated           key     earliest start
//   past              since   a number        oldest_row    the input's name
//   lowest_partition  since   a number                      the table's name
//   lowest_bound              that number                   the bound
//   suspect           that number, and a range of intervals
//   default_rows      a key                                 (on a source, not a model)
struct TaggedRow {
    static constexpr const char* kTable = "catalog_intervals";
    static constexpr int kKeyColumns = 4;

    Oid model = InvalidOid;
    std::string tag{};
    std::int64_t value = 0;
    std::int64_t first = 0;
    std::int64_t end = 0;
    std::optional<std::string> message{};

    void each_column(auto&& visit) {
        visit("model", model);
        visit("mark", tag);
        visit("value", value);
        visit("first_interval", first);
        visit("end_interval", end);
        visit("message", message);
    }
};

// The time of some plain entries of the change log.
struct DatedRow {
    static constexpr const char* kTable = "catalog_change_times";
    static constexpr int kKeyColumns = 2;

    Oid model = InvalidOid;
    std::int64_t first = 0;
    std::int64_t end = 0;
    Instant changed_at = 0;

    void each_column(auto&& visit) {
        visit("model", model);
        visit("first_interval", first);
        visit("end_interval", end);
        visit("changed_at", changed_at);
    }
};

// Without an input it was a doubt.
struct RefinedRow : DatedRow {
    static constexpr const char* kTable = "catalog_refined_marks";

    std::int64_t id = 0; // odd if rows were removed
    std::optional<Oid> input{};

    void each_column(auto&& visit) {
        DatedRow::each_column(visit);
        visit("id", id);
        visit("input", input);
    }
};

core::Range range_of(const auto& row) {
    return core::overlap({row.first, row.end}, core::kAllIntervals);
}

// The code was twice a hash of the input, plus one if rows were removed; or 0 for no input.
core::Cause released_cause(std::int64_t code, const std::vector<Input>& inputs) {
    const auto input = std::ranges::find_if(
        inputs, [&](const Input& candidate) { return 1 + candidate.input % 8191 == code / 2; });
    return {input == inputs.end() ? InvalidOid : input->input, code % 2 != 0 || code == 0};
}

void read_tagged_row(const TaggedRow& row, const std::vector<Input>& inputs, core::Ledger& ledger) {
    const std::map<std::string_view, core::RangeSet*> sets = {
        {"built", &ledger.built},     {"restated", &ledger.restated},
        {"changed", &ledger.changed}, {"discardable", &ledger.discardable},
        {"sealed", &ledger.sealed},   {"chain_start", &ledger.chain_starts},
        {"closed", &ledger.closed}};
    const std::map<std::string_view, core::RangeMap<std::int64_t>*> maps = {
        {"changed_at", &ledger.changed_at},
        {"provisional", &ledger.provisional},
        {"query_version", &ledger.query_versions}};
    const std::map<std::string_view, bool*> flags = {{"may_lose_past", &ledger.may_lose_past},
                                                     {"chained", &ledger.is_chained},
                                                     {"needs_reshape", &ledger.needs_reshape}};
    if (sets.contains(row.tag)) {
        sets.at(row.tag)->add(range_of(row));
    } else if (maps.contains(row.tag)) {
        maps.at(row.tag)->set(range_of(row), row.value);
    } else if (flags.contains(row.tag)) {
        *flags.at(row.tag) = true;
    } else if (row.tag == "caused_by") {
        ledger.causes[released_cause(row.value, inputs)].add(range_of(row));
    } else if (row.tag == "awaiting") {
        ledger.awaiting[row.value].add(range_of(row));
    } else if (row.tag == "failed") {
        ledger.failures.set(range_of(row), {row.value, row.message.value_or("")});
    } else if (row.tag == "empty_since") {
        ledger.empty_since = row.value;
    } else if (row.tag == "last_look") {
        ledger.last_look.at = row.value;
        ledger.last_look.oldest_running = row.first;
    } else if (row.tag == "undated") {
        ledger.last_look.undated[row.value] = row.first;
    }
}

// Those releases knew a table by its name.
std::vector<core::Holding> read_holdings(const std::vector<TaggedRow>& rows,
                                         const std::vector<Input>& inputs) {
    std::map<std::string, core::Holding> named;
    std::map<std::int64_t, core::Holding*> numbered;
    for (const TaggedRow& row : rows) {
        if (row.tag == "past" || row.tag == "lowest_partition") {
            core::Holding& holding = *(numbered[row.first] = &named[row.message.value_or("")]);
            holding.since = std::max(holding.since, row.value);
            holding.oldest_needed = row.tag == "past" ? row.end : holding.oldest_needed;
        }
    }
    for (const TaggedRow& row : rows) {
        if (row.tag == "lowest_bound" && numbered.contains(row.first)) {
            numbered[row.first]->lowest_bound = row.message.value_or("");
        } else if (row.tag == "suspect" && numbered.contains(row.value)) {
            numbered[row.value]->suspect.add(range_of(row));
        }
    }
    std::vector<core::Holding> holdings;
    for (auto& [name, holding] : named) {
        holding.name = name;
        for (const Input& input : inputs) {
            if (pg::relation_kind(input.input) != '\0' && pg::sql_name(input.input) == name) {
                holding.table = input.input;
            }
        }
        holdings.push_back(holding);
    }
    return holdings;
}

} // namespace

bool load_released_ledger(Oid model, SnapshotMode snapshot, core::Ledger& ledger) {
    const std::vector<Input> inputs = load<Input>({model, snapshot});
    const std::vector<TaggedRow> rows = load<TaggedRow>({model, snapshot});
    for (const TaggedRow& row : rows) {
        read_tagged_row(row, inputs, ledger);
    }
    ledger.holdings = read_holdings(rows, inputs);
    core::Changes changes;
    std::vector<core::ChangeTimes::Entry> times;
    for (const RefinedRow& row : load<RefinedRow>({model, snapshot})) {
        if (row.input) {
            changes[{*row.input, row.id % 2 != 0}].add(range_of(row));
            times.push_back({range_of(row), row.changed_at});
        }
    }
    for (const DatedRow& row : load<DatedRow>({model, snapshot})) {
        times.push_back({range_of(row), row.changed_at});
    }
    ledger.note_changes(changes);
    core::note_times(ledger.changed_at, core::earliest_times(times, kMostDatedRanges));
    return std::ranges::count(rows, "intact", &TaggedRow::tag) != 0;
}

std::optional<core::TimeKey> load_released_default_rows(Oid source, SnapshotMode snapshot) {
    const std::optional<TaggedRow> row = load_one<TaggedRow>({source, snapshot});
    return row && row->tag == "default_rows" ? std::optional(row->value) : std::nullopt;
}

void erase_released_ledger(Oid relation) {
    take<TaggedRow>({relation});
    take<RefinedRow>({relation});
    take<DatedRow>({relation});
}

} // namespace strata::catalog
