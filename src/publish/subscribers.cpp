#include "publish/subscribers.h"

#include "pg/relation.h"
#include "pg/sql.h"

extern "C" {
#include <utils/typcache.h>
}

namespace strata {
namespace {

// A subscriber that was made from a dump has the model's key too.
bool is_published_without_key(const Model& model, Oid table) {
    bool sends_deletions = false;
    pg::with_relation(table, AccessShareLock, [&](Relation relation) {
        sends_deletions = published_actions(relation).pubdelete;
    });
    return sends_deletions &&
           !pg::select_value(
               {.text =
                    "SELECT 1 FROM pg_index WHERE indrelid IN ($1, $2) AND (indisprimary OR indisreplident)",
                .args = {{OIDOID, model.id()}, {OIDOID, table}}});
}

bool has_equality(Oid type) {
    return pg::call([&] { return lookup_type_cache(type, TYPECACHE_EQ_OPR)->eq_opr; }) !=
           InvalidOid;
}

// The columns of the model's narrowest unique index.
std::optional<std::string> unique_columns(const Model& model) {
    return pg::select_value(
        {.text =
             "SELECT (SELECT string_agg(pg_get_indexdef(indexrelid, n, false), ', ' ORDER BY n) "
             "FROM generate_series(1, indnkeyatts) n) FROM pg_index "
             "WHERE indrelid = $1 AND indisunique AND indexprs IS NULL AND indpred IS NULL "
             "ORDER BY indnkeyatts, indexrelid LIMIT 1",
         .args = {{OIDOID, model.id()}}});
}

} // namespace

PublicationActions published_actions(Relation table) {
    PublicationDesc published;
    RelationBuildPublicationDesc(table, &published);
    return published.pubactions;
}

void warn_if_subscribers_need_key(const Model& model, Oid table) {
    if (!is_published_without_key(model, table)) {
        return;
    }
    const Columns columns = model.columns();
    std::vector<std::string> comparable;
    std::optional<int> culprit;
    for (int position = 1, last = columns.count(); position <= last; ++position) {
        if (has_equality(columns.type(position))) {
            comparable.push_back(columns.quoted(position));
        } else if (!culprit) {
            culprit = position;
        }
    }
    if (!culprit) {
        return;
    }
    const std::string key =
        unique_columns(model).value_or(comparable.empty() ? "..." : join(comparable, ", "));
    pg::warn(
        {.code = ERRCODE_WARNING,
         .message =
             fmt("a subscriber to model \"{}\" needs a primary key index to apply its changes",
                 model.name()),
         .detail = fmt(
             "Column \"{}\" has type {}, which has no equality, so a subscriber cannot find a row by all its columns.",
             columns.name(*culprit), pg::type_name(columns.type(*culprit))),
         .hint = fmt(
             "On each subscriber and here, run ALTER TABLE {} ADD PRIMARY KEY ({}), or use other columns that identify a row.",
             pg::sql_name(model.id()), key)});
}

} // namespace strata
