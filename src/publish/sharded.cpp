#include "publish/sharded.h"

#include "model/access.h"
#include "model/distribution.h"
#include "pg/relation.h"
#include "pg/shards.h"
#include "pg/wait_point.h"
#include "query/insert_select.h"
#include "storage/partitions.h"
#include "storage/write_guard.h"

namespace strata {
namespace {

// A commit that is merely under way takes a round trip to each worker.
constexpr std::int64_t kCommitPatience = 2 * core::kSecond;
constexpr int kCommitPollMs = 50;

struct Contents {
    std::int64_t rows = 0;
    std::string digest{};

    bool operator==(const Contents&) const = default;
};

// An SQL expression for a row's place among the intervals, counting from 1.
std::string place_among(const Model& model, Range intervals) {
    if (!model.time_axis) {
        return "1";
    }
    std::vector<std::string> starts;
    for (IntervalNo n = intervals.first; n < intervals.end; ++n) {
        starts.push_back(boundary_literal(*model.time_axis, n));
    }
    const std::string type = pg::type_name(pg::type_oid(model.time_axis->type));
    return fmt("width_bucket({}::{}, ARRAY[{}]::{}[])",
               model.columns().quoted(model.time_axis->column), type, join(starts, ", "), type);
}

// What each of the intervals holds. The digest is the sum of a 64-bit hash of each row.
std::vector<Contents> contents_of(const Model& model, Range intervals, bool with_digest) {
    const std::string digest =
        with_digest
            ? fmt("sum(hashtextextended(ROW({})::text COLLATE \"C\", 0))", model.columns().list())
            : "0";
    pg::Statement select;
    select.text = fmt("SELECT {}, count(*), {} FROM {} WHERE {}{}", place_among(model, intervals),
                      digest, pg::sql_name(model.id()), within(model, intervals, select),
                      model.time_axis ? " GROUP BY 1" : "");
    std::vector<Contents> contents(intervals.size());
    for (const pg::TextRow& row : pg::select_rows(select)) {
        contents.at(std::stoll(*row[0]) - 1) = {std::stoll(*row[1]), row[2].value_or("")};
    }
    return contents;
}

pg::Spool fetch_rows(const Model& model, Range intervals) {
    const pg::Spool rows(model.columns().row());
    rows.fill([&](pg::RowSink sink) { read_stored(model, intervals, SnapshotMode::latest, sink); });
    return rows;
}

pg::Report stuck_commit(Oid model, const std::string& worker) {
    return {.code = ERRCODE_OBJECT_IN_USE,
            .message = fmt("worker {} has yet to finish an earlier commit of model \"{}\"", worker,
                           pg::name_of(model)),
            .detail = "A prepared transaction there holds a shard of the model.",
            .hint = "Citus finishes it within citus.recover_2pc_interval. To do so now, have a "
                    "superuser run SELECT recover_prepared_transactions()."};
}

} // namespace

std::optional<pg::Report> await_shard_commits(const Model& model) {
    for (const Oid relid : distributed_models_around(model)) {
        const Instant deadline = pg::clock_now() + kCommitPatience;
        while (const std::optional<std::string> worker = pg::worker_with_prepared_write(relid)) {
            if (pg::clock_now() > deadline) {
                return stuck_commit(relid, *worker);
            }
            pg::pause(kCommitPollMs);
        }
    }
    return std::nullopt;
}

void rewrite_shards(const Model& model, Range intervals, Slices& slices, Auditor& auditor) {
    assume_owner_and_work_lock(model);
    refuse_local_features(model);
    const std::vector<Contents> before = contents_of(model, intervals, true);
    pg::with_scratch([&] {
        const std::optional<pg::Spool> old_rows =
            auditor.has_audits() ? std::optional(fetch_rows(model, intervals)) : std::nullopt;
        delete_from_shards(model, intervals);
        pg::wait_point("deleted");
        insert_query_rows(model, intervals);
        if (old_rows) {
            auditor.check(intervals, fetch_rows(model, intervals), *old_rows);
        }
    });

    const auto has_rows = [](const Contents& contents) { return contents.rows > 0; };
    const std::vector<Contents> after =
        contents_of(model, intervals, std::ranges::any_of(before, has_rows));
    for (Slice& slice : slices.in(intervals)) {
        const Contents& old = before.at(slice.number - intervals.first);
        const Contents& fresh = after.at(slice.number - intervals.first);
        slice.fresh = fresh.rows;
        if (old != fresh) {
            slice.added = fresh.rows;
            slice.removed = old.rows;
        }
    }
}

void delete_from_shards(const Model& model, Range intervals) {
    pg::Statement remove;
    remove.text =
        fmt("DELETE FROM {} WHERE {}", pg::sql_name(model.id()), within(model, intervals, remove));
    with_writes_to_shards([&] { pg::execute(remove); });
}

} // namespace strata
