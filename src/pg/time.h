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

// These two never raise, and so may be used in a guarded body.
core::TimeKey time_key(Datum value, core::TimeType type);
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
