#include "model/lasting_warning.h"

#include "catalog/log.h"

namespace strata {

void warn_and_log_once(const Model& model, const pg::Report& report) {
    pg::warn(report);
    const auto is_same = [&](const catalog::LogEntry& entry) {
        return entry.message == report.message && entry.detail == report.detail;
    };
    if (std::ranges::none_of(catalog::log_of(model.id()), is_same)) {
        catalog::append_log(model.id(), {{.started_at = pg::clock_now(),
                                          .sqlstate = unpack_sql_state(report.code),
                                          .message = report.message,
                                          .detail = report.detail,
                                          .hint = report.hint}});
    }
}

} // namespace strata
