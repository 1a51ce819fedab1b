// The server's time zones and time types, as the core's.
#pragma once

#include "core/grid.h"
#include "pg/guard.h"

struct pg_tz;

namespace strata::pg {

class TimeZone final : public core::Zone {
public:
    // Takes what SET TIME ZONE takes by name, in any letter case. Lives as long as the process.
    static const TimeZone& named(const std::string& name);
    static const TimeZone& of_session();

    // For a name that a user has typed. It also refuses the likes of 'UTC+2', which is to the west.
    static const TimeZone& typed(const std::string& name);

    std::string name() const;
    std::int64_t offset_at(core::Instant time) const override;

    // Whether the offset ever changes after the given time.
    bool changes_after(core::Instant time) const;

private:
    TimeZone(pg_tz* rules, const TimeZone* next) : rules_(rules), next_(next) {}
    static const TimeZone& of(pg_tz* rules);

    pg_tz* rules_;
    const TimeZone* next_;
};

// Nothing, unless the type is timestamptz, timestamp or date, or a domain over one.
std::optional<core::TimeType> time_type_of(Oid type);
Oid type_oid(core::TimeType type);

constexpr core::Instant kUnixEpoch = -10'957 * core::kDay;

// Whether it is smallint, integer or bigint, or a domain over one.
bool is_integer_type(Oid type);

// How a column's values become keys. The keys of an integer that counts from 1970 are instants.
struct TimeEncoding {
    TimeEncoding(core::TimeType time_type)
        : type(time_type) {} // NOLINT(google-explicit-constructor)

    // Nothing, unless it is a time type, or an integer type and there is a unit.
    static std::optional<TimeEncoding> of(Oid column_type, std::optional<core::Span> unit);

    // For an integer: the least value that stands for this time or a later one. An infinity stays
    // what it is.
    std::int64_t count_from(core::Instant time) const;

    core::TimeType type;
    std::int64_t unit = 0; // of an integer, in microseconds
    int width = 0;         // of an integer, in bytes
};

// These never raise, and so may be used in a guarded body.
core::TimeKey time_key(Datum value, core::TimeType type);
core::TimeKey time_key(Datum value, TimeEncoding encoding);
Datum time_datum(core::TimeKey key, core::TimeType type);

core::Span span_of(Datum interval);
Datum span_datum(core::Span span);
Datum period_datum(core::Period period);

// For messages, on the zone's clock.
std::string describe(core::Instant time, const core::Zone& zone);
std::string describe(core::Period period, const core::Zone& zone);
std::string describe(core::Span span);

core::Instant transaction_start();
core::Instant clock_now();

} // namespace strata::pg
