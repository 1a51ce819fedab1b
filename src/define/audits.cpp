#include "define/audits.h"

#include "model/access.h"
#include "model/distribution.h"
#include "pg/relation.h"
#include "pg/storage.h"
#include "query/parse.h"
#include "query/stored_query.h"

extern "C" {
#include <mb/pg_wchar.h>
}

namespace strata {
namespace {

// What goes before the user's SELECT in the stored query.
std::string preamble(Oid model) {
    TupleDesc columns = Columns(model).row();
    std::vector<std::string> definitions;
    for (int position = 1; position <= columns->natts; ++position) {
        definitions.push_back(pg::quoted(pg::column_name(columns, position)) + " " +
                              pg::column_type_sql(columns, position));
    }
    const auto rows = [&](const char* fresh) {
        return fmt("SELECT * FROM strata.audited_rows({}) AS batch({})", fresh,
                   join(definitions, ", "));
    };
    return fmt("WITH new_rows AS ({}), old_rows AS ({}) "
               "SELECT pg_catalog.row_to_json(offender.*)::pg_catalog.text AS sample FROM (",
               rows("true"), rows("false"));
}

int characters_in(const std::string& text) {
    return pg::call([&] { return pg_mbstrlen(text.c_str()); });
}

// The user's text is known to be one SELECT, so it cannot reach outside its parentheses. An error
// in it is shown in that text, and not in the statement around it.
Query* parse_audit(Oid model, const std::string& text) {
    const std::string select = single_select(text);
    const std::string before = preamble(model);
    struct Origin {
        const char* text;
        int shift;
    } origin{text.c_str(),
             characters_in(before) - characters_in(text.substr(0, text.find(select)))};

    ErrorContextCallback callback{};
    callback.previous = error_context_stack;
    callback.arg = &origin;
    callback.callback = [](void* argument) {
        const auto* from = static_cast<Origin*>(argument);
        if (const int position = getinternalerrposition(); position > from->shift) {
            internalerrposition(position - from->shift);
            internalerrquery(from->text);
        }
    };
    const pg::Override<ErrorContextCallback*> pushed(error_context_stack, &callback);
    return parse_query(before + select + "\n) AS offender", {});
}

// Two slips that would otherwise show only once a refresh fails, or a bad row is published.
void check_sense(const std::string& name, const Query* audit) {
    const Query* select = static_cast<RangeTblEntry*>(linitial(audit->rtable))->subquery;
    if (select->hasAggs && select->groupClause == NIL && select->havingQual == nullptr &&
        select->limitCount == nullptr && !select->hasTargetSRFs) {
        pg::raise({.code = ERRCODE_INVALID_OBJECT_DEFINITION,
                   .message = fmt("audit \"{}\" would fail every batch", name),
                   .detail = "Any row that an audit returns is an offender, and an aggregate "
                             "without GROUP BY or HAVING always returns one.",
                   .hint = "Select the offending rows themselves, or put the test in HAVING."});
    }
    const auto is_read = [&](int cte) {
        return static_cast<CommonTableExpr*>(list_nth(audit->cteList, cte))->cterefcount > 0;
    };
    if (!is_read(0) && !is_read(1)) {
        pg::warn({.code = ERRCODE_WARNING,
                  .message = fmt("audit \"{}\" reads neither new_rows nor old_rows", name),
                  .hint = "An audit runs before the batch is in the model. To check the batch, "
                          "select from new_rows."});
    }
}

// The audit may be what the model has been failing on, so the next run need not wait.
void store_audits(Model& model, const std::vector<catalog::Audit>& audits) {
    catalog::save_audits(model.id(), audits);
    model.progress.retry_at = std::nullopt;
    model.save();
}

void define_audit(Model& model, const std::string& name, const std::string& query, bool blocking) {
    const Oid relid = model.id();
    catalog::Audit audit{relid, name, query, std::nullopt, blocking};
    as_definer(model.definition, [&] {
        Query* parsed = parse_audit(relid, query);
        check_sense(name, parsed);
        audit.stored_query = store_query(relid, "audit", parsed);
    });
    as_owner(model.definition, [&] { pg::check_privileges(load_query(*audit.stored_query)); });

    std::vector<catalog::Audit> audits = catalog::audits_of(relid);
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
        if (*same == audit) {
            return;
        }
        *same = audit;
    }
    store_audits(model, audits);
    refuse_local_features(model);
}

} // namespace

void add_audit(Oid relid, const std::string& name, const std::string& query, bool blocking) {
    if (name.empty() || name.size() >= NAMEDATALEN) {
        pg::raise({.code = ERRCODE_INVALID_NAME,
                   .message = name.empty() ? "an audit's name must not be empty"
                                           : "an audit's name is too long",
                   .hint = fmt("Give it a name of 1 to {} bytes.", NAMEDATALEN - 1)});
    }
    Model model = lock_own_model(relid, "add_audit");
    define_audit(model, name, query, blocking);
}

void renew_audit(Model& model, const catalog::Audit& audit) {
    pg::as_role(pg::owner_of(model.id()),
                {{"search_path", model.definition.search_path}, {"client_min_messages", "error"}},
                [&] { define_audit(model, audit.name, audit.query, audit.blocking); });
}

void drop_audit(Oid relid, const std::string& name) {
    Model model = lock_own_model(relid, "drop_audit");
    std::vector<catalog::Audit> audits = catalog::audits_of(relid);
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
    store_audits(model, audits);
}

} // namespace strata
