// The functions behind the views, and the others that only look.
#include "api/call.h"
#include "catalog/fingerprints.h"
#include "catalog/log.h"
#include "keys/exactness.h"
#include "model/access.h"
#include "model/option_table.h"
#include "pg/privileges.h"
#include "pg/remote.h"
#include "pg/text.h"
#include "read/advice.h"
#include "read/history_reader.h"
#include "read/layer_list.h"
#include "read/status.h"
#include "storage/partitions.h"
#include "tracking/triggers.h"

extern "C" {
#include <mb/pg_wchar.h>
#include <utils/array.h>
}

namespace strata::api {
namespace {

using core::Instant;

// Once the query is lost, the text as it was typed finds whatever has replaced its tables.
std::string query_text(const catalog::Definition& definition) {
    const auto row = catalog::find_fingerprints(definition.model, SnapshotMode::statement);
    return row && row->renamed_query && definition.stored_query ? *row->renamed_query
                                                                : definition.query;
}
using pg::SnapshotMode;

// NULL if it would be empty.
Cell array_of(const std::vector<Cell>& elements, Oid type) {
    if (elements.empty()) {
        return {};
    }
    return {pg::call([&] {
                ArrayBuildState* array = nullptr;
                for (const Cell& element : elements) {
                    array = accumArrayResult(array, element.value, element.is_null, type,
                                             CurrentMemoryContext);
                }
                return makeArrayResult(array, CurrentMemoryContext);
            }),
            false};
}

// Begins the rows about one model. There are none if the caller may not see it, or it has just
// gone.
std::optional<Model> begin_rows_about_model(Call& call) {
    call.begin_rows();
    const Oid relid = call.required<Oid>("relation");
    return may_see(relid) ? find_model(relid, SnapshotMode::statement) : std::nullopt;
}

// Error text can quote rows that the reader may not see.
Cell owners_text(const Model& model, const std::optional<std::string>& value) {
    return value && pg::is_owner(model.id()) ? text(*value) : Cell{};
}

// How many bytes of the text make its first line: whole words if it has any that fit.
std::size_t line_length(std::string_view text) {
    const int encoding = GetDatabaseEncoding();
    std::size_t length = 0;
    for (int columns = 0; length < text.size();
         length += pg_encoding_mblen(encoding, &text[length])) {
        columns += std::max(pg_encoding_dsplen(encoding, &text[length]), 0);
        if (columns > kStatusWidth) {
            const std::size_t space = text.rfind(' ', length);
            return space == std::string_view::npos || space == 0 ? length : space;
        }
    }
    return text.size();
}

// An error as a few short lines, since psql pads every row of its display to the longest.
std::optional<std::string> folded(std::optional<std::string> message) {
    constexpr std::size_t kMostLines = 6;
    if (!message) {
        return std::nullopt;
    }
    std::ranges::replace_if(
        *message, [](unsigned char c) { return c < ' ' || c == 0x7f; }, ' ');
    std::vector<std::string> lines;
    std::string_view rest = *message;
    while (!rest.empty() && lines.size() < kMostLines) {
        lines.emplace_back(rest.substr(0, line_length(rest)));
        rest.remove_prefix(std::min(rest.find_first_not_of(' ', lines.back().size()), rest.size()));
    }
    if (!rest.empty()) {
        lines.emplace_back("... (strata.log has more)");
    }
    return join(lines, "\n");
}

// A value with its type.
struct Setting {
    Cell cell{};
    Oid type = TEXTOID;
};

template <typename T>
Setting setting_of(const T& value) {
    if constexpr (std::is_same_v<T, bool>) {
        return {boolean(value), BOOLOID};
    } else if constexpr (std::is_integral_v<T>) {
        return {integer(value), std::is_same_v<T, Instant> ? Oid{TIMESTAMPTZOID} : Oid{INT4OID}};
    } else if constexpr (std::is_same_v<T, core::Span>) {
        return {span(value), INTERVALOID};
    } else {
        return {text(value)};
    }
}

template <typename T>
Setting setting_of(const std::optional<T>& value) {
    return value ? setting_of(*value) : Setting{};
}

// The options in force, by name. One that is not set is NULL.
std::map<std::string, Setting> options_of(const Model& model) {
    catalog::Definition d = model.definition;
    if (model.time_axis) {
        d.origin = model.time_axis->grid.origin();
    }
    if (upkeep_of(d) == core::Upkeep::whole) {
        d.upkeep = "whole";
    }
    const auto column = [&](std::int64_t position) {
        return name(model.columns().name(static_cast<int>(position)));
    };
    const auto columns = [&](const std::vector<std::int64_t>& positions) {
        std::vector<Cell> names;
        std::ranges::transform(positions, std::back_inserter(names), column);
        return Setting{array_of(names, NAMEOID), NAMEARRAYOID};
    };
    std::map<std::string, Setting> options{
        {"time_zone", {text(d.time_zone)}},
        {"time_column", {maybe(d.time_column, column), NAMEOID}},
        {"cursor_column", {maybe(d.cursor_column, column), NAMEOID}},
        {"unique_key", columns(d.unique_key)},
        {"distributed_by", {maybe(pg::distribution_column(model.id()), column), NAMEOID}},
        {"key", columns(d.key)}};
    for (const Option& option : all_options()) {
        if (option.applies_to(d)) {
            options[option.name] =
                std::visit([&](auto member) { return setting_of(d.*member); }, option.field);
        }
    }
    return options;
}

} // namespace

STRATA_ENTRY(visible_models) {
    call.begin_rows();
    for (const Oid model : visible_models()) {
        call.add_row([&] { return std::vector{relation(model)}; });
    }
}

STRATA_ENTRY(describe_model) {
    if (const std::optional<Model> model = begin_rows_about_model(call)) {
        call.add_row([&] {
            std::map<std::string, Setting> cells = options_of(*model);
            cells["kind"].cell = text(model->definition.kind);
            cells["query"].cell = text(query_text(model->definition));
            cells["query_version"].cell = integer(model->definition.query_version);
            std::vector<Cell> row;
            for (int position = 1; position <= call.row_columns()->natts; ++position) {
                row.push_back(cells[pg::column_name(call.row_columns(), position)].cell);
            }
            return row;
        });
    }
}

STRATA_ENTRY(describe_options) {
    const std::optional<Model> model = begin_rows_about_model(call);
    for (const auto& option : model ? options_of(*model) : std::map<std::string, Setting>{}) {
        const auto [cell, type] = option.second;
        if (!cell.is_null) {
            const std::string value = type != BOOLOID            ? pg::value_text(cell.value, type)
                                      : DatumGetBool(cell.value) ? "true"
                                                                 : "false";
            call.add_row([&] { return std::vector{text(option.first), text(value)}; });
        }
    }
}

STRATA_ENTRY(describe_builds) {
    const std::optional<Model> model = begin_rows_about_model(call);
    for (const catalog::BuildEntry& entry :
         model ? catalog::builds_of(model->id(), SnapshotMode::statement)
               : std::vector<catalog::BuildEntry>{}) {
        call.add_row([&] {
            std::vector<Cell> inputs;
            std::ranges::transform(entry.caused_by, std::back_inserter(inputs), relation);
            return std::vector{entry.from && entry.to ? period({*entry.from, *entry.to}) : Cell{},
                               integer(entry.started_at),
                               span(entry.duration),
                               span(entry.query_time),
                               text(entry.reason),
                               array_of(inputs, REGCLASSOID),
                               text(entry.scope),
                               text(entry.method),
                               integer(entry.rows)};
        });
    }
}

STRATA_ENTRY(advise) {
    call.begin_rows();
    for (const Advice& advice : advise(call.required<Oid>("model"))) {
        const bool is_best = advice.obstacle.empty();
        call.add_row([&] {
            return std::vector{relation(advice.relation), text(name_of(advice.extent)),
                               is_best ? Cell{} : text(advice.obstacle.what),
                               is_best ? Cell{} : text(advice.obstacle.remedy)};
        });
    }
}

STRATA_ENTRY(describe_status) {
    const std::optional<Model> model = begin_rows_about_model(call);
    if (!model) {
        return;
    }
    Assessor assessor = assessor_for_readers();
    assessor.assess(*model);
    const Status status = status_of(assessor, model->id());
    const catalog::Progress& progress = model->progress;
    std::vector<Cell> holds_up;
    std::transform(status.holds_up.begin(), status.holds_up.end(), std::back_inserter(holds_up),
                   relation);
    call.add_row([&] {
        return std::vector{text(status.state),
                           relation(status.blocked_by),
                           finite_time(status.since),
                           finite_time(status.upper),
                           integer(status.owed),
                           integer(progress.version),
                           maybe(oldest_version(*model), integer),
                           maybe(progress.last_success, integer),
                           maybe(status.next_refresh, integer),
                           owners_text(*model, folded(status.last_error)),
                           text(status.timeline),
                           maybe(progress.failing_since, integer),
                           maybe(status.retry_at, integer),
                           array_of(holds_up, REGCLASSOID)};
    });
}

STRATA_ENTRY(describe_intervals) {
    const std::optional<Model> model = begin_rows_about_model(call);
    if (!model) {
        return;
    }
    list_intervals(assessor_for_readers().assess(*model), [&](const IntervalStatus& interval) {
        const std::optional<core::Failure>& failure = interval.failure;
        call.add_row([&] {
            return std::vector{maybe(model->period(interval.intervals), period),
                               text(name_of(interval.state)),
                               interval.reason ? text(name_of(*interval.reason)) : Cell{},
                               maybe(interval.query_version, integer),
                               integer(failure ? failure->attempts : 0),
                               failure ? owners_text(*model, failure->message) : Cell{}};
        });
    });
}

STRATA_ENTRY(describe_inputs) {
    const std::optional<Model> model = begin_rows_about_model(call);
    if (!model) {
        return;
    }
    Assessor assessor = assessor_for_readers();
    for (const catalog::Input& input : model->inputs) {
        const catalog::Frontier frontier = frontier_of(assessor, input);
        const bool has_margins = input.time_column && model->time_axis;
        const bool is_tracked = input.tracked && tracking::unarmed_tables(input).empty();
        call.add_row([&] {
            return std::vector{relation(input.input),
                               maybe(input.time_column, name),
                               has_margins ? span(input.before) : Cell{},
                               has_margins ? span(input.after) : Cell{},
                               boolean(is_tracked),
                               finite_time(frontier.since),
                               finite_time(frontier.upper)};
        });
    }
}

// A dump must not fail for a model that is damaged.
STRATA_ENTRY(filled_ranges) {
    call.begin_rows();
    const Oid relid = call.required<Oid>("relation");
    std::vector<Range> ranges;
    pg::attempt([&] {
        ranges = may_see(relid) ? filled_ranges(load_model(relid, SnapshotMode::statement),
                                                SnapshotMode::statement)
                                : ranges;
    });
    for (const Range range : ranges) {
        call.add_row([&] { return std::vector{integer(range.first), integer(range.end)}; });
    }
}

STRATA_ENTRY(describe_layers) {
    const std::optional<Model> model = begin_rows_about_model(call);
    std::int64_t number = 0;
    for (const ListedLayer& layer : model ? list_layers(*model) : std::vector<ListedLayer>{}) {
        call.add_row([&] {
            std::vector<Cell> key;
            std::ranges::transform(layer.key, std::back_inserter(key), name);
            return std::vector{integer(++number), text(layer.query), array_of(key, NAMEOID),
                               integer(layer.rows), integer(layer.bytes)};
        });
    }
}

STRATA_ENTRY(describe_log) {
    const std::optional<Model> model = begin_rows_about_model(call);
    for (const catalog::LogEntry& entry :
         model ? catalog::log_of(model->id(), SnapshotMode::statement)
               : std::vector<catalog::LogEntry>{}) {
        call.add_row([&] {
            return std::vector{entry.from && entry.to ? period({*entry.from, *entry.to}) : Cell{},
                               integer(entry.started_at),
                               span(entry.duration),
                               maybe(entry.method, text),
                               maybe(entry.rows, integer),
                               maybe(entry.sqlstate, text),
                               owners_text(*model, entry.message),
                               owners_text(*model, entry.detail),
                               owners_text(*model, entry.hint)};
        });
    }
}

STRATA_ENTRY(describe_schedules) {
    const std::optional<Model> model = begin_rows_about_model(call);
    if (!model) {
        return;
    }
    const core::Schedule schedule =
        catalog::load_schedule(model->id(), model->zone(), SnapshotMode::statement);
    for (const core::ScheduleEntry& row : schedule.entries()) {
        call.add_row([&] {
            return std::vector{maybe(row.every, span), row.every ? integer(row.anchor) : Cell{},
                               row.every ? Cell{} : integer(row.anchor)};
        });
    }
}

STRATA_ENTRY(describe_audits) {
    const std::optional<Model> model = begin_rows_about_model(call);
    for (const catalog::Audit& row : model
                                         ? catalog::audits_of(model->id(), SnapshotMode::statement)
                                         : std::vector<catalog::Audit>{}) {
        call.add_row([&] {
            return std::vector{text(row.name), text(row.query), boolean(row.blocking)};
        });
    }
}

STRATA_ENTRY(gaps) {
    call.begin_rows();
    for (const Gap& gap : gaps(call.required<Oid>("model"))) {
        call.add_row([&] { return std::vector{period(gap.period), text(gap.reason)}; });
    }
}

STRATA_ENTRY(assert_covered) {
    assert_covered(call.required<Oid>("model"),
                   {call.required<Instant>("from_time"), call.required<Instant>("to_time")});
    call.returns(boolean(true));
}

} // namespace strata::api
