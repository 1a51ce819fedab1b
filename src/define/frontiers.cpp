#include "define/frontiers.h"

#include "catalog/lags.h"
#include "model/options.h"
#include "pg/locks.h"
#include "pg/privileges.h"
#include "pg/relation.h"
#include "plan/graph.h"
#include "plan/input_notices.h"
#include "plan/source_frontier.h"

namespace strata {
namespace {

// A `since` below the lowest partition vouches for the old rows in the default one. To repeat it
// after partitions have gone vouches for nothing more.
void vouch_for_default_rows(Oid source, Instant earlier, Instant since) {
    if (since >= earlier && core::is_finite(since) &&
        catalog::load_default_rows(source, SnapshotMode::latest)) {
        return;
    }
    const std::optional<DefaultRows> rows =
        core::is_finite(since) ? find_default_rows(source, catalog::readers_of(source))
                               : std::nullopt;
    catalog::store_default_rows(source, rows ? std::optional(rows->end) : std::nullopt);
}

// A model that somebody holds is being tried right now.
void end_pause_after_failure(Oid model) {
    const auto is_pausing = [](const std::optional<catalog::Progress>& progress) {
        return progress && progress->retry_at;
    };
    if (!is_pausing(catalog::find_progress(model)) || !pg::try_lock(model, pg::ModelLock::work)) {
        return;
    }
    if (std::optional<catalog::Progress> progress = catalog::find_progress(model);
        is_pausing(progress)) {
        progress->retry_at = std::nullopt;
        catalog::save_progress(*progress);
    }
}

} // namespace

void set_frontier(Oid source, std::optional<Instant> since, std::optional<Instant> upper) {
    pg::require_writable("set_frontier");
    if (pg::relation_kind(source) == '\0') {
        pg::raise({.code = ERRCODE_UNDEFINED_TABLE,
                   .message = fmt("relation with OID {} does not exist", source),
                   .hint = "strata.inputs lists the sources."});
    }
    pg::require_owner(source);
    pg::lock_relation(source, AccessShareLock);
    const char kind = pg::relation_kind(source);
    if (catalog::is_model(source)) {
        pg::raise(
            {.code = ERRCODE_WRONG_OBJECT_TYPE,
             .message = fmt("\"{}\" is a model, whose frontiers follow from what it has built",
                            pg::name_of(source)),
             .hint = "Set the frontier of its source, or give it a retention."});
    }
    if ((kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE &&
         kind != RELKIND_FOREIGN_TABLE && kind != RELKIND_MATVIEW) ||
        pg::class_row(source).relpersistence == RELPERSISTENCE_TEMP) {
        pg::raise({.code = ERRCODE_WRONG_OBJECT_TYPE,
                   .message =
                       fmt("\"{}\" cannot be an input, so it has no frontier", pg::name_of(source)),
                   .hint = "Name a permanent table. For a view, name the tables that it reads."});
    }

    pg::lock(source, pg::ModelLock::work);
    catalog::Frontier frontier = catalog::declared_frontier(source);
    const Instant earlier = frontier.since;
    if (since) {
        frontier.since = core::is_finite(*since) ? *since : core::kDistantPast;
    }
    if (upper) {
        frontier.upper = core::is_finite(*upper) ? *upper : core::kDistantFuture;
    }
    if (frontier.since > frontier.upper) {
        refuse_value("since must not be after upper",
                     "Move both in one call, or clear one with 'infinity'.");
    }
    catalog::save_frontier(frontier);
    for (const catalog::Input& reader : catalog::readers_of(source)) {
        catalog::call_worker_for(reader.model);
    }
    if (frontier.since != earlier) {
        for (const catalog::Input& reader : readers_through_full_models(source)) {
            end_pause_after_failure(reader.model);
        }
    }
    if (since) {
        vouch_for_default_rows(source, earlier, frontier.since);
    }
    if (frontier.since > earlier) {
        explain_expiry(source);
    }
}

} // namespace strata
