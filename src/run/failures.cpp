#include "run/failures.h"

#include "catalog/log.h"
#include "core/lag.h"
#include "core/schedule.h"
#include "model/access.h"
#include "pg/locks.h"
#include "pg/relation.h"
#include "refresh/log_entries.h"

namespace strata {
namespace {

core::Retry retry_of(const catalog::Progress& progress) {
    return {progress.failures, progress.retry_at.value_or(core::kDistantPast)};
}

std::optional<catalog::Progress> try_lock_progress(Oid model) {
    return pg::try_lock(model, pg::ModelLock::work) ? catalog::find_progress(model) : std::nullopt;
}

void save_with_pause(catalog::Progress progress, Instant began) {
    progress.retry_at = retry_of(progress).after_try(began, pg::clock_now()).by_tick;
    catalog::save_progress(progress);
}

} // namespace

void count_failure(catalog::Progress& progress, Instant started_at, Instant now) {
    progress.failures += 1;
    progress.failing_since = progress.failing_since.value_or(started_at);
    progress.retry_at = now + core::back_off(progress.failures);
}

std::string text_to_store(Oid model, const pg::Report& error) {
    if (error.message_may_quote &&
        (pg::class_row(model).relrowsecurity || source_with_row_security(model) != InvalidOid)) {
        return fmt("error {}, whose message is in strata.log", unpack_sql_state(error.code));
    }
    return error.message;
}

std::optional<Instant> time_of_retry(const catalog::Progress& progress) {
    return progress.failures > 0 ? std::optional(retry_of(progress).by_worker()) : std::nullopt;
}

bool pace_failure(Oid model, Instant began) {
    const std::optional<catalog::Progress> progress = try_lock_progress(model);
    if (!progress || !retry_of(*progress).has_failed_since(began)) {
        return false;
    }
    save_with_pause(*progress, began);
    return true;
}

void record_failure(Oid model, Instant began, const pg::Report& error) {
    if (std::optional<catalog::Progress> progress = try_lock_progress(model)) {
        count_failure(*progress, began, began);
        progress->last_error = text_to_store(model, error);
        save_with_pause(*progress, began);
        catalog::append_log(model, {log_entry(began, error)});
    }
}

} // namespace strata
