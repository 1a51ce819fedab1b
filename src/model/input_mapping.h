// How a model reads one of its inputs: the translation between the input's time and its intervals.
#pragma once

#include "model/model.h"

namespace strata {

// Plain data. Nothing but the constructor calls the backend.
class InputMapping {
public:
    InputMapping(const std::optional<TimeAxis>& reader, const core::Zone& zone,
                 const catalog::Input& input);

    // The input's time column, or 0 if none is known.
    AttrNumber column() const { return column_; }
    pg::TimeEncoding type() const { return type_; }

    // Whether a change to a row touches only the intervals near its time, and not all of them.
    bool is_timed() const { return reach_ && column_ != 0; }

    // Nothing if the reader has no intervals.
    const std::optional<core::Reach>& reach() const { return reach_; }

    // A value of the time column, as the reader understands it.
    Instant instant(core::TimeKey key) const { return core::instant_of(key, type_.type, *zone_); }

    // The first value of the column that stands for this time or a later one.
    core::TimeKey first_key(Instant time) const;

    // The intervals that read a row with this time. Quick if it lies near one of the last few
    // asked for.
    Range touched_by(core::TimeKey key);

    // The same for a value of the column, which must not be NULL.
    Range touched_by_value(Datum value) { return touched_by(pg::time_key(value, type_)); }

    // Whether the input's time column is the one by which the upstream model has its intervals.
    bool follows(const Model& upstream) const;

    // If so: the reader's intervals that read any of these of the upstream model's, and the
    // reverse.
    RangeSet touched_by(const Model& upstream, const RangeSet& intervals) const;
    RangeSet read_by(const Model& upstream, const RangeSet& intervals) const;

    // From when an interval reads an upstream model, as that model understands the time.
    Instant first_read(const Model& upstream, IntervalNo interval) const;

private:
    std::optional<core::Reach> reach_;
    const core::Zone* zone_;
    AttrNumber column_ = 0;
    pg::TimeEncoding type_ = core::TimeType::instant;

    // Every time in the period touches these intervals. A load often mixes a month's days.
    struct Answer {
        core::Period period{0, 0};
        Range intervals;
    };
    std::array<Answer, 32> recent_{};
    std::size_t oldest_ = 0;
};

// The mapping for a row of the catalog's inputs, for a caller that has not loaded the reading
// model.
InputMapping load_input_mapping(const catalog::Input& input);

// Gives an input the time column and margins that are proved for it.
void take_proof(catalog::Input& input, const bounds::InputUse& use);

} // namespace strata
