// strata.bucket(). It is called for every row of a query, so it remembers its last interval.
#include "api/call.h"
#include "model/options.h"

namespace strata::api {
namespace {

struct Recent {
    core::Span grain;
    std::optional<core::Instant> origin;
    const pg::TimeZone* zone;
    std::array<char, 256> zone_name;
    std::size_t zone_name_length;
    core::Period interval;
};

} // namespace

STRATA_ENTRY_BEFORE_UPDATE(bucket) {
    FunctionCallInfo fcinfo = call.info();
    if (PG_ARGISNULL(0) || PG_ARGISNULL(1) || PG_ARGISNULL(2)) {
        call.returns({});
        return;
    }
    const core::Span grain = pg::span_of(PG_GETARG_DATUM(0));
    const core::Instant time = PG_GETARG_INT64(1);
    const auto origin =
        PG_ARGISNULL(3) ? std::nullopt : std::optional<core::Instant>(PG_GETARG_INT64(3));

    const varlena* zone_text = pg::call([&] {
        if (fcinfo->flinfo->fn_extra == nullptr) {
            fcinfo->flinfo->fn_extra =
                new (MemoryContextAlloc(fcinfo->flinfo->fn_mcxt, sizeof(Recent))) Recent{};
        }
        return PG_DETOAST_DATUM_PACKED(PG_GETARG_DATUM(2));
    });
    Recent& recent = *static_cast<Recent*>(fcinfo->flinfo->fn_extra);
    const std::string_view zone(VARDATA_ANY(zone_text), VARSIZE_ANY_EXHDR(zone_text));
    if (recent.zone == nullptr || recent.grain != grain || recent.origin != origin ||
        zone != std::string_view(recent.zone_name.data(), recent.zone_name_length)) {
        require_grain("grain", grain);
        require_finite("origin", origin);
        recent = {grain, origin, &pg::TimeZone::named(std::string(zone)), {}, 0, {0, 0}};
        recent.zone_name_length = zone.copy(recent.zone_name.data(), recent.zone_name.size());
    }

    if (core::is_finite(time) && (time < recent.interval.from || time >= recent.interval.to)) {
        const core::Grid grid(grain, *recent.zone, origin);
        recent.interval = grid.period(core::only(grid.floor(time)));
    }
    call.returns(integer(core::is_finite(time) ? recent.interval.from : time));
}

} // namespace strata::api
