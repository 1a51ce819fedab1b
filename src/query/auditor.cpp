#include "query/auditor.h"

#include "pg/locks.h"
#include "pg/relation.h"
#include "query/stored_query.h"
#include "storage/parts.h"

namespace strata {
namespace {

struct Batch {
    Oid owner;
    pg::Spool new_rows;
    pg::RowSource old_rows;
};

const Batch* audited_batch = nullptr;

constexpr const char* kNotBlocking = "The audit is not blocking, so the batch is published.";

} // namespace

Auditor::Auditor(const Model& model) : model_(model), audits_(catalog::audits_of(model.id())) {
}

std::optional<pg::Report> Auditor::run(const catalog::Audit& audit) const {
    if (!audit.stored_query) {
        return pg::Report{
            .code = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
            .message = fmt("the query of audit \"{}\" of model \"{}\" has been dropped", audit.name,
                           model_.name()),
            .detail = "Something that it read was dropped with CASCADE.",
            .hint = "Add it again with strata.add_audit(), or remove it with strata.drop_audit()."};
    }
    pg::lock_relation(*audit.stored_query, AccessShareLock);
    require_same_owner(model_.id(), *audit.stored_query);

    // Planned for all its rows, as it usually finds none; stopped at the first.
    std::optional<std::string> sample;
    pg::with_context(fmt("audit \"{}\"", audit.name), [&] {
        pg::stream(
            {.text = "SELECT left(sample::text, 1000) FROM " + pg::sql_name(*audit.stored_query)},
            [&](TupleTableSlot* row) {
                sample = row->tts_isnull[0] ? "" : pg::value_text(row->tts_values[0], TEXTOID);
                return false;
            });
    });
    if (!sample) {
        return std::nullopt;
    }
    return pg::Report{
        .code = ERRCODE_CHECK_VIOLATION,
        .message = fmt("audit \"{}\" of model \"{}\" failed", audit.name, model_.name()),
        .detail = fmt("An offending row is {}.", *sample),
        .hint = audit.blocking ? "Nothing of the batch was published, and it stays owed. Correct "
                                 "the source, or the audit."
                               : kNotBlocking};
}

// An audit that is not blocking holds nothing back, even by being broken.
std::optional<pg::Report> Auditor::run_leniently(const catalog::Audit& audit) const {
    std::optional<pg::Report> finding;
    if (std::optional<pg::Report> error = pg::attempt([&] { finding = run(audit); })) {
        error->message = fmt("could not run audit \"{}\" of model \"{}\": {}", audit.name,
                             model_.name(), error->message);
        error->hint = kNotBlocking;
        return error;
    }
    return finding;
}

void Auditor::check(Range intervals, pg::Spool new_rows, pg::RowSource old_rows) {
    const Batch batch{GetUserId(), new_rows, old_rows};
    const pg::Override<const Batch*> current(audited_batch, &batch);

    // The blocking ones go first, so that no warning speaks of a batch that is then refused.
    for (const catalog::Audit& audit : audits_) {
        if (const auto finding = audit.blocking ? run(audit) : std::nullopt) {
            pg::raise(*finding);
        }
    }
    for (const catalog::Audit& audit : audits_) {
        if (const auto finding = audit.blocking ? std::nullopt : run_leniently(audit)) {
            pg::warn(*finding);
            warnings_.emplace_back(intervals, *finding);
        }
    }
}

// An audit may call code that runs as another role, such as the query behind a live view. That role
// has no right to the batch.
void read_audited_rows(bool fresh, TupleDesc columns, pg::RowSink sink) {
    if (audited_batch == nullptr || audited_batch->owner != GetUserId() ||
        !pg::begins_with(audited_batch->new_rows.columns(), columns)) {
        pg::raise({.code = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                   .message = "new_rows and old_rows exist only while their model is being audited",
                   .hint = "strata.refresh() runs the audits."});
    }
    if (fresh) {
        audited_batch->new_rows(sink);
    } else {
        audited_batch->old_rows([&](TupleTableSlot* row) {
            pg::require_shape(row, columns);
            return sink(row);
        });
    }
}

} // namespace strata
