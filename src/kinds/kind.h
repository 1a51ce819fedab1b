// What differs between time-range, cursor and full models.
#pragma once

#include "plan/assessor.h"
#include "publish/publisher.h"
#include "query/auditor.h"

namespace strata {

// The columns that a create_ function names, before the query has given them positions.
struct ColumnNames {
    std::optional<std::string> time_column{};
    std::optional<std::string> cursor_column{};
    std::optional<std::vector<std::string>> unique_key{};
};

struct BuildOptions {
    bool is_last = true;     // the transaction has nothing to do after the build
    bool may_resume = false; // the build may do a part of its work, which the caller commits
    bool is_poll = false;    // a tick or the worker has asked for it, and will ask again
};

// Filled in as the build goes, so that the caller has it after an error too.
struct BuildResult {
    bool is_unfinished = false; // it did only a part

    // If its error is known to concern certain intervals, in this build or not: those. There is no
    // point in trying them again in smaller batches.
    RangeSet held_back{};
};

// One build of some of a model's intervals.
struct Build {
    Model& model;
    const Assessor& assessor;
    const Scope& scope;
    BuildOptions options;
    BuildResult& result;
    core::Outlook outlook; // under which its success is recorded
    Auditor auditor;
    Publisher publisher;
    std::int64_t query_micros = 0; // spent in calls of the query

    // The rows of the whole intervals, if they have been computed already. They are for a chained
    // model, whose scope is known only then, and for one that has layers.
    std::optional<pg::Spool> computed{};

    // What the query reads. If the model hears of every change, that must be just what its marks
    // were read under. Any other may read a table in a function, which was not locked beforehand.
    SnapshotMode snapshot() const {
        return model.hears_every_change() ? SnapshotMode::statement : SnapshotMode::unless_reloaded;
    }

    // Runs a body that calls the query.
    void timed(pg::Body body);
};

// Every method runs as the model's owner.
class Kind {
public:
    static const Kind& of(const catalog::Definition& definition);

    virtual const Traits& traits() const = 0;

    // Defining a model.

    // Parses the definition's query, and gives the named columns their positions.
    virtual Query* parse(catalog::Definition& definition, const ColumnNames& names) const = 0;

    // Refuses options that do not fit each other or the columns.
    virtual void check_options(catalog::Definition& /*definition*/, TupleDesc /*columns*/) const {}

    // What follows the columns in CREATE TABLE, and what the new table needs besides.
    virtual std::string table_clause(const catalog::Definition&, TupleDesc) const { return ""; }
    virtual void create_indexes(const Model& /*model*/) const {}

    // Refuses a stored query that cannot keep the kind's promises. If the query is new, also says
    // what the owner should know about it.
    virtual void check_query(const Model& /*model*/, const Description& /*query*/,
                             bool /*is_new*/) const {}

    // Sets the options that are not given, and whose defaults depend on the query.
    virtual void choose_defaults(Model& /*model*/) const {}

    // Refreshing it.

    // Computes, audits and hands the rows to the publication. Returns false, having published
    // nothing, if the inputs turned out no longer to cover the intervals.
    virtual bool build(Build& build) const = 0;

    // The rows that the intervals should hold, as the calling statement sees the inputs.
    virtual void expected_rows(const Model& model, Range intervals, pg::RowSink sink) const = 0;

    // The plan of the query that a refresh would run.
    virtual std::vector<std::string> explain(const Model& model, Range intervals) const = 0;

protected:
    ~Kind() = default;
};

const Kind& time_range_kind();
const Kind& cursor_kind();
const Kind& full_kind();

// For the kinds without a time column.

// Sets the model's `since` to what its inputs cover, now that the query holds their locks.
void inherit_since(Build& build);

// Audits the rows against all that the model holds, and publishes them in its place.
void replace_all(Build& build, pg::Spool fresh);

// For a distributed model: has the workers replace the intervals' rows.
void replace_on_shards(Build& build, Range intervals);

// Audits the patched intervals as they will be, and writes the patches.
void publish_patches(Build& build);

} // namespace strata
