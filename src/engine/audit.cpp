#include "engine/audit.h"

#include "engine/companions.h"
#include "engine/stored_query.h"
#include "pg/locks.h"
#include "pg/relation.h"
#include "pg/storage.h"

namespace strata::engine {
namespace {

struct Batch {
    pg::Spool new_rows;
    pg::RowSource old_rows;
};

const Batch* audited_batch = nullptr;

// The user's text is known to be one SELECT, so it cannot reach outside its parentheses.
std::string audit_sql(Oid model, const std::string& query) {
    TupleDesc columns = pg::columns_of(model);
    std::vector<std::string> definitions;
    for (int position = 1; position <= columns->natts; ++position) {
        definitions.push_back(pg::quoted(pg::column_name(columns, position)) + " " +
                              pg::column_type_sql(columns, position));
    }
    const auto rows = [&](const char* fresh) {
        return fmt("SELECT * FROM strata.audited_rows({}) AS batch({})", fresh,
                   join(definitions, ", "));
    };
    return fmt(
        "WITH new_rows AS ({}), old_rows AS ({})\n"
        "SELECT pg_catalog.row_to_json(offender.*)::pg_catalog.text AS sample FROM (\n{}\n) AS offender",
        rows("true"), rows("false"), single_select(query));
}

} // namespace

void add_audit(Oid relid, const std::string& name, const std::string& query, bool blocking) {
    if (name.empty() || name.size() >= NAMEDATALEN) {
        pg::raise({.code = ERRCODE_INVALID_NAME,
                   .message = name.empty() ? "an audit's name must not be empty"
                                           : "an audit's name is too long",
                   .hint = fmt("Give it a name of 1 to {} bytes.", NAMEDATALEN - 1)});
    }
    const Model model = lock_own_model(relid, "add_audit");
    catalog::Audit audit{relid, name, query, std::nullopt, blocking};
    as_definer(model.definition, [&] {
        audit.stored_query = store_query(relid, "audit", parse_query(audit_sql(relid, query), {}));
    });

    std::vector<catalog::Audit> audits = catalog::load<catalog::Audit>({.relation = relid});
    const auto same = std::find_if(audits.begin(), audits.end(),
                                   [&](const catalog::Audit& other) { return other.name == name; });
    if (same == audits.end()) {
        audits.push_back(audit);
    } else {
        if (same->stored_query) {
            if (stored_text(*same->stored_query) == stored_text(*audit.stored_query)) {
                std::swap(same->stored_query, audit.stored_query);
            }
            pg::drop_relation(*same->stored_query);
        }
        *same = audit;
    }
    catalog::store(relid, audits);
}

void drop_audit(Oid relid, const std::string& name) {
    const Model model = lock_own_model(relid, "drop_audit");
    std::vector<catalog::Audit> audits = catalog::load<catalog::Audit>({.relation = relid});
    const auto found = std::find_if(audits.begin(), audits.end(), [&](const catalog::Audit& audit) {
        return audit.name == name;
    });
    if (found == audits.end()) {
        pg::raise({.code = ERRCODE_UNDEFINED_OBJECT,
                   .message = fmt("model \"{}\" has no audit \"{}\"", model.name(), name),
                   .hint = "strata.audits lists the audits."});
    }
    if (found->stored_query) {
        pg::drop_relation(*found->stored_query);
    }
    audits.erase(found);
    catalog::store(relid, audits);
}

Auditor::Auditor(const Model& model)
    : model_(model), audits_(catalog::load<catalog::Audit>({.relation = model.id()})),
      shows_samples_(pg::is_owner(model.id())) {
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
        .detail = shows_samples_ ? fmt("An offending row is {}.", *sample) : "",
        .hint = audit.blocking ? "Nothing of the batch was published, and it stays owed. Correct "
                                 "the source, or the audit."
                               : "The audit is not blocking, so the batch is published."};
}

void Auditor::check(Range intervals, pg::Spool new_rows, pg::RowSource old_rows) {
    const Batch batch{new_rows, old_rows};
    const pg::Override<const Batch*> current(audited_batch, &batch);
    for (const catalog::Audit& audit : audits_) {
        if (const std::optional<pg::Report> finding = run(audit)) {
            if (audit.blocking) {
                pg::raise(*finding);
            }
            pg::warn(*finding);
            warnings_.emplace_back(intervals, *finding);
        }
    }
}

void read_audited_rows(bool fresh, TupleDesc columns, pg::RowSink sink) {
    TupleDesc actual = audited_batch == nullptr ? nullptr : audited_batch->new_rows.columns();
    bool fits = actual != nullptr && columns->natts <= actual->natts;
    for (int i = 0; fits && i < columns->natts; ++i) {
        fits = TupleDescAttr(columns, i)->atttypid == TupleDescAttr(actual, i)->atttypid;
    }
    if (!fits) {
        pg::raise({.code = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                   .message = "new_rows and old_rows exist only while their model is being audited",
                   .hint = "strata.refresh() runs the audits."});
    }
    if (fresh) {
        audited_batch->new_rows(sink);
    } else {
        audited_batch->old_rows(sink);
    }
}

} // namespace strata::engine
