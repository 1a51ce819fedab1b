#include "model/options.h"

#include "core/upkeep.h"
#include "model/option_table.h"

namespace strata {
namespace {

std::string lowercase(std::string text) {
    for (char& c : text) {
        c = static_cast<char>(pg_ascii_tolower(static_cast<unsigned char>(c)));
    }
    return text;
}

// A column of this type must be able to tell every boundary from every other.
void check_resolution(const core::Grid& grid, core::TimeType type, Instant start) {
    const auto& zone = static_cast<const pg::TimeZone&>(grid.zone());
    if (type == core::TimeType::date) {
        if (!grid.follows_calendar()) {
            refuse_value(
                fmt("a time column of type date cannot have a grain of {}",
                    pg::describe(grid.grain())),
                "Use whole days or months, such as '1 day', or make the column a timestamptz.");
        }
        if (grid.key(0, core::TimeType::wall_clock) % core::kDay != 0) {
            refuse_value(
                "a time column of type date needs an origin at midnight",
                fmt("Give an origin that is midnight in {}, the model's time zone.", zone.name()));
        }
    }
    if (type == core::TimeType::wall_clock && !grid.follows_calendar() &&
        zone.changes_after(start)) {
        refuse_value(
            fmt("a grain of {} on a timestamp column is ambiguous in time zone \"{}\", where clocks change",
                pg::describe(grid.grain()), zone.name()),
            "Make the time column a timestamptz, or use time_zone => 'UTC'.");
    }
}

} // namespace

void refuse_value(const std::string& message, const std::string& hint) {
    pg::raise({.code = ERRCODE_INVALID_PARAMETER_VALUE, .message = message, .hint = hint});
}

void require_finite(const char* option, std::optional<Instant> time) {
    if (time && !core::is_finite(*time)) {
        refuse_value(fmt("{} must be finite", option), "Give a date or a time.");
    }
}

void require_grain(const char* option, core::Span grain) {
    const std::optional<core::GrainFault> fault = core::check_grain(grain);
    if (!fault) {
        return;
    }
    constexpr std::array<const char*, 4> kFaults = {
        "is not positive", "mixes months, days and time", "has a fraction of a second",
        "is longer than 1000 years"};
    refuse_value(
        fmt("{} \"{}\" {}", option, pg::describe(grain),
            kFaults.at(static_cast<std::size_t>(*fault))),
        "Give whole months, whole days or a time, such as '1 month', '7 days' or '15 minutes'.");
}

void require_length(const char* option, std::optional<core::Span> length, bool may_be_zero) {
    if (!length) {
        return;
    }
    if (length->has_negative_part() || (length->is_zero() && !may_be_zero)) {
        refuse_value(fmt("{} must {}", option, may_be_zero ? "not be negative" : "be positive"),
                     "Give a length of time, such as '2 days'.");
    }
    if (length->nominal() > core::Span{.months = 12'000}.nominal()) {
        refuse_value(fmt("{} is longer than 1000 years", option), "Give a shorter one, or none.");
    }
}

void check_common_options(catalog::Definition& definition) {
    if (!core::parse_publish(lowercase(definition.publish))) {
        refuse_value(fmt("\"{}\" is not a way to publish", definition.publish),
                     "Use 'auto', 'swap' or 'rows'.");
    }
    definition.publish = lowercase(definition.publish);
    if (!core::parse_upkeep(lowercase(definition.upkeep))) {
        refuse_value(fmt("\"{}\" is not an upkeep", definition.upkeep),
                     "Use 'auto', 'finest', 'flat' or 'whole'.");
    }
    definition.upkeep = lowercase(definition.upkeep);
    if (definition.batch_size.value_or(1) < 1) {
        refuse_value("batch_size must be positive", "Leave it out to have it chosen.");
    }
    require_length("history", definition.history, false);
    refuse_foreign_options(definition);
}

void check_interval_options(catalog::Definition& definition, core::TimeType type) {
    require_grain("grain", *definition.grain);
    require_finite("start", definition.start);
    require_finite("origin", definition.origin);
    require_length("delay", definition.delay, true);
    require_length("retention", definition.retention, false);
    if (definition.retention && definition.retention->nominal() < definition.grain->nominal()) {
        refuse_value(fmt("retention \"{}\" is shorter than the grain of {}",
                         pg::describe(*definition.retention), pg::describe(*definition.grain)),
                     "Spell out the unit, as in '6 months' or '30 days'. '6m' means six minutes, "
                     "and '30' thirty seconds.");
    }
    if (definition.lookback < 0) {
        refuse_value("lookback must not be negative",
                     "Give the number of earlier intervals to rebuild, or 0 for none.");
    }
    if (const std::optional<core::Span> width = definition.partition_width) {
        require_grain("partition_width", *width);
        if (!core::is_multiple_of(*width, *definition.grain)) {
            refuse_value(fmt("partition_width \"{}\" is not a whole number of intervals of {}",
                             pg::describe(*width), pg::describe(*definition.grain)),
                         "Give a multiple of the grain, or leave it out to have it chosen.");
        }
    }

    if (definition.stop == core::kDistantFuture) {
        definition.stop = std::nullopt;
    }
    if (definition.stop && *definition.stop <= *definition.start) {
        refuse_value("stop must be after start", "Leave it out for a model that goes on.");
    }
    const core::Grid grid(*definition.grain, pg::TimeZone::named(definition.time_zone),
                          definition.origin);
    definition.start = grid.boundary(grid.floor(*definition.start));
    if (!core::is_finite(*definition.start)) {
        refuse_value("start lies in an interval that begins before the earliest timestamp",
                     "Give the time of the first row that the model is to hold.");
    }
    if (definition.stop) {
        definition.stop = grid.boundary(grid.ceil(*definition.stop));
    }
    check_resolution(grid, type, *definition.start);
}

} // namespace strata
