#include "pg/time.h"

#include "pg/compat.h"
#include "pg/text.h"

extern "C" {
#include <pgtime.h>
#include <utils/date.h>
#include <utils/datetime.h>
#include <utils/rangetypes.h>
#include <utils/timestamp.h>
#include <utils/typcache.h>
}

namespace strata::pg {
namespace {

const TimeZone* known_zones = nullptr;

pg_time_t unix_seconds(core::Instant time) {
    return core::floor_div(time, core::kSecond) - kUnixEpoch / core::kSecond;
}

bool is_bare_offset(const std::string& name) {
    return name.find_first_of("+-.0123456789 ") == 0;
}

// Guarded. It reads every zone's file.
bool is_in_zone_database(const char* name) {
    pg_tzenum* zones = pg_tzenumerate_start();
    pg_tz* zone = pg_tzenumerate_next(zones);
    while (zone != nullptr && pg_strcasecmp(pg_get_timezone_name(zone), name) != 0) {
        zone = pg_tzenumerate_next(zones);
    }
    pg_tzenumerate_end(zones);
    return zone != nullptr;
}

// As in '02' or '05:30'.
std::string hours_and_minutes(std::int64_t offset) {
    const int minutes = static_cast<int>(std::abs(offset) / core::kMinute);
    char text[32];
    snprintf(text, sizeof(text), minutes % 60 == 0 ? "%02d" : "%02d:%02d", minutes / 60,
             minutes % 60);
    return text;
}

} // namespace

const TimeZone& TimeZone::of(pg_tz* rules) {
    for (const TimeZone* zone = known_zones; zone != nullptr; zone = zone->next_) {
        if (zone->rules_ == rules) {
            return *zone;
        }
    }
    known_zones = new TimeZone(rules, known_zones);
    return *known_zones;
}

const TimeZone& TimeZone::named(const std::string& name) {
    // SET TIME ZONE and AT TIME ZONE give a bare offset opposite signs, so it is not guessed at.
    const bool is_name = !name.empty() && !is_bare_offset(name);
    pg_tz* rules = call([&] {
        pg_tz* found = is_name ? pg_tzset(name.c_str()) : nullptr;
        return found != nullptr && pg_tz_acceptable(found) ? found : nullptr;
    });
    if (rules == nullptr) {
        raise({.code = ERRCODE_INVALID_PARAMETER_VALUE,
               .message = fmt("time zone \"{}\" not recognized", name),
               .hint = "Use a name from pg_timezone_names, such as 'UTC' or 'Europe/Vienna'."});
    }
    return of(rules);
}

// The server takes any word with a number after it for POSIX rules, which count westwards. Rules
// with an abbreviation in angle brackets, or with dates of change, are written by those who know.
const TimeZone& TimeZone::typed(const std::string& name) {
    const TimeZone& zone = named(name);
    const std::int64_t offset = zone.offset_at(0);
    if (offset == 0 || name.find_first_of("0123456789") == std::string::npos ||
        name.find_first_of("<,") != std::string::npos ||
        call([&] { return is_in_zone_database(name.c_str()); })) {
        return zone;
    }
    const std::string amount = hours_and_minutes(offset);
    raise({.code = ERRCODE_INVALID_PARAMETER_VALUE,
           .message = fmt("time zone \"{}\" is ambiguous", name),
           .detail = fmt("PostgreSQL would read it as {} of Greenwich, and ISO 8601 as {}.",
                         offset < 0 ? "west" : "east", offset < 0 ? "east" : "west"),
           .hint = fmt("Use a name from pg_timezone_names, such as 'Europe/Vienna'. For a fixed "
                       "offset, write '<+{}>-{}' for east or '<-{}>+{}' for west.",
                       amount, amount, amount, amount)});
}

// The server reads a setting such as '+05:30' as POSIX rules whose abbreviation is empty.
const TimeZone& TimeZone::of_session() {
    const TimeZone& zone = of(session_timezone);
    return is_bare_offset(zone.name()) ? named("UTC" + zone.name()) : zone;
}

std::string TimeZone::name() const {
    return pg_get_timezone_name(rules_);
}

std::int64_t TimeZone::offset_at(core::Instant time) const {
    const pg_time_t seconds = unix_seconds(time);
    const pg_tm* local = pg_localtime(&seconds, rules_);
    return local == nullptr ? 0 : local->tm_gmtoff * core::kSecond;
}

bool TimeZone::changes_after(core::Instant time) const {
    pg_time_t seconds = unix_seconds(time);
    long before = 0;
    long after = 0;
    int was_summer = 0;
    int is_summer = 0;
    pg_time_t change = 0;

    // Zone files also hold transitions that change only the abbreviation, or nothing.
    for (int n = 0; n < 100; ++n, seconds = change) {
        if (pg_next_dst_boundary(&seconds, &before, &was_summer, &change, &after, &is_summer,
                                 rules_) != 1) {
            break;
        }
        if (before != after) {
            return true;
        }
    }
    return false;
}

std::optional<core::TimeType> time_type_of(Oid type) {
    switch (call([&] { return getBaseType(type); })) {
    case TIMESTAMPTZOID:
        return core::TimeType::instant;
    case TIMESTAMPOID:
        return core::TimeType::wall_clock;
    case DATEOID:
        return core::TimeType::date;
    default:
        return std::nullopt;
    }
}

bool is_integer_type(Oid type) {
    const Oid base = call([&] { return getBaseType(type); });
    return base == INT2OID || base == INT4OID || base == INT8OID;
}

std::optional<TimeEncoding> TimeEncoding::of(Oid column_type, std::optional<core::Span> unit) {
    if (const std::optional<core::TimeType> type = time_type_of(column_type)) {
        return *type;
    }
    if (!unit || unit->micros <= 0 || !is_integer_type(column_type)) {
        return std::nullopt;
    }
    TimeEncoding encoding(core::TimeType::instant);
    encoding.unit = unit->micros;
    encoding.width = call([&] { return get_typlen(column_type); });
    return encoding;
}

std::int64_t TimeEncoding::count_from(core::Instant time) const {
    if (!core::is_finite(time)) {
        return time;
    }
    const core::Wide count = -core::floor_div(core::Wide{kUnixEpoch} - time, unit);
    return static_cast<std::int64_t>(std::min<core::Wide>(count, core::kDistantFuture));
}

Oid type_oid(core::TimeType type) {
    if (type == core::TimeType::date) {
        return DATEOID;
    }
    return type == core::TimeType::instant ? TIMESTAMPTZOID : TIMESTAMPOID;
}

core::TimeKey time_key(Datum value, core::TimeType type) {
    if (type != core::TimeType::date) {
        return DatumGetTimestamp(value);
    }
    const DateADT date = DatumGetDateADT(value);
    if (DATE_NOT_FINITE(date)) {
        return date < 0 ? core::kDistantPast : core::kDistantFuture;
    }
    return date;
}

core::TimeKey time_key(Datum value, TimeEncoding encoding) {
    if (encoding.unit == 0) {
        return time_key(value, encoding.type);
    }
    const std::int64_t count = encoding.width == sizeof(int64)   ? DatumGetInt64(value)
                               : encoding.width == sizeof(int32) ? DatumGetInt32(value)
                                                                 : DatumGetInt16(value);
    return core::advance(kUnixEpoch, {.micros = encoding.unit}, count);
}

Datum time_datum(core::TimeKey key, core::TimeType type) {
    static_assert(FLOAT8PASSBYVAL, "pg_strata needs a 64-bit server");
    if (type != core::TimeType::date) {
        return TimestampGetDatum(key);
    }
    return DateADTGetDatum(
        static_cast<DateADT>(std::clamp<core::TimeKey>(key, DATEVAL_NOBEGIN, DATEVAL_NOEND)));
}

core::Span span_of(Datum interval) {
    const Interval* value = DatumGetIntervalP(interval);
    return {value->month, value->day, value->time};
}

Datum span_datum(core::Span span) {
    auto* value = call([] { return static_cast<Interval*>(palloc(sizeof(Interval))); });
    value->month = span.months;
    value->day = span.days;
    value->time = span.micros;
    return IntervalPGetDatum(value);
}

Datum period_datum(core::Period period) {
    return call([&] {
        RangeBound from{TimestampTzGetDatum(period.from), false, true, true};
        RangeBound to{TimestampTzGetDatum(period.to), false, false, false};
        return PointerGetDatum(
            compat::make_range(lookup_type_cache(TSTZRANGEOID, TYPECACHE_RANGE_INFO), &from, &to));
    });
}

std::string describe(core::Instant time, const core::Zone& zone) {
    const core::WallClock reading = zone.wall_clock(time);
    pg_tm fields{};
    fsec_t fraction = 0;
    if (!core::is_finite(reading) ||
        timestamp2tm(reading, nullptr, &fields, &fraction, nullptr, nullptr) != 0) {
        return time < 0 ? "-infinity" : "infinity";
    }
    char text[MAXDATELEN + 1];
    fields.tm_isdst = 0;
    const auto west = static_cast<int>(-zone.offset_at(time) / core::kSecond);
    EncodeDateTime(&fields, fraction, true, west, nullptr, USE_ISO_DATES, text);
    return text;
}

std::string describe(core::Period period, const core::Zone& zone) {
    return fmt("[{}, {})", describe(period.from, zone), describe(period.to, zone));
}

std::string describe(core::Span span) {
    return value_text(span_datum(span), INTERVALOID);
}

core::Instant transaction_start() {
    return GetCurrentTransactionStartTimestamp();
}

core::Instant clock_now() {
    return GetCurrentTimestamp();
}

} // namespace strata::pg
