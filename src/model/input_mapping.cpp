#include "model/input_mapping.h"

#include "catalog/models.h"
#include "pg/relation.h"

namespace strata {

InputMapping::InputMapping(const std::optional<TimeAxis>& reader, const core::Zone& zone,
                           const catalog::Input& input)
    : zone_(input.time_zone ? &pg::TimeZone::named(*input.time_zone) : &zone) {
    if (reader) {
        reach_.emplace(reader->grid, core::Margins{input.before, input.after});
    }
    if (input.time_column) {
        const AttrNumber column =
            pg::call([&] { return get_attnum(input.input, input.time_column->c_str()); });
        const auto type =
            column > 0 ? pg::TimeEncoding::of(pg::column_type(input.input, column), input.unit)
                       : std::nullopt;
        if (type) {
            column_ = column;
            type_ = *type;
        }
    }
}

core::TimeKey InputMapping::first_key(Instant time) const {
    if (type_.type == core::TimeType::instant || !core::is_finite(time)) {
        return time;
    }
    const core::WallClock reading = zone_->wall_clock(time);
    const core::TimeKey day = core::floor_div(reading, core::kDay);
    return type_.type == core::TimeType::date ? day + (instant(day) < time ? 1 : 0) : reading;
}

Range InputMapping::touched_by(core::TimeKey key) {
    const Instant time = instant(key);
    if (!core::is_finite(time)) {
        return {};
    }
    if (type_.type == core::TimeType::wall_clock) {
        // PostgreSQL takes a reading that a clock change repeats for its second occurrence.
        const Instant later = key - zone_->offset_at(time + core::kDay);
        if (later > time && zone_->wall_clock(later) == key) {
            return reach_->touched_by({time, later + 1});
        }
    }
    for (const Answer& answer : recent_) {
        if (answer.period.from <= time && time < answer.period.to) {
            return answer.intervals;
        }
    }
    const Range found = reach_->touched_by({time, time + 1});
    const auto reads = [&](IntervalNo n) { return reach_->reads(core::only(n)); };
    recent_[oldest_++ % recent_.size()] = {
        {std::max(reads(found.first - 1).to, reads(found.end - 1).from),
         std::min(reads(found.first).to, reads(found.end).from)},
        found};
    return found;
}

bool InputMapping::follows(const Model& upstream) const {
    return is_timed() && upstream.time_axis &&
           upstream.time_axis->column == upstream.columns().position(column_);
}

RangeSet InputMapping::touched_by(const Model& upstream, const RangeSet& intervals) const {
    const core::Grid& grid = upstream.time_axis->grid;
    RangeSet touched;
    for (const Range range : intervals.ranges()) {
        touched.add(reach_->touched_by({instant(grid.key(range.first, type_.type)),
                                        instant(grid.key(range.end, type_.type))}));
    }
    return touched;
}

RangeSet InputMapping::read_by(const Model& upstream, const RangeSet& intervals) const {
    // Two zones take the same timestamp or date for instants that are less than two days apart.
    const bool is_agreed = type_.type == core::TimeType::instant || zone_ == &upstream.zone();
    const core::Span slack{.days = is_agreed ? 0 : 2};
    RangeSet read;
    for (const Range range : intervals.ranges()) {
        const core::Period period = reach_->reads(range);
        read.add(upstream.time_axis->grid.covering(
            {core::advance(period.from, slack, -1), core::advance(period.to, slack)}));
    }
    return read;
}

Instant InputMapping::first_read(const Model& upstream, IntervalNo interval) const {
    const Instant from = reach_->reads(core::only(interval)).from;
    const bool is_reading = follows(upstream) && type_.type != core::TimeType::instant;
    return is_reading ? upstream.zone().instant(zone_->wall_clock(from)) : from;
}

InputMapping load_input_mapping(const catalog::Input& input) {
    const auto reader = catalog::find_definition(input.model);
    if (!reader || pg::relation_kind(input.model) == '\0') {
        return {std::nullopt, pg::TimeZone::of_session(), input};
    }
    return {time_axis_of(*reader), pg::TimeZone::named(reader->time_zone), input};
}

void take_proof(catalog::Input& input, const bounds::InputUse& use) {
    input.time_column = use.time_column;
    input.time_zone = use.time_zone;
    input.unit = use.unit;
    input.before = use.margins.before;
    input.after = use.margins.after;
}

} // namespace strata
