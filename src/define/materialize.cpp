#include "define/materialize.h"

#include "define/deploy.h"
#include "define/forget.h"
#include "define/lag.h"
#include "define/row_security.h"
#include "model/access.h"
#include "model/lock_order.h"
#include "pg/relation.h"
#include "pg/storage.h"

namespace strata {
namespace {

// Says whether the model had an index on its key.
bool drop_key_index(Oid relid) {
    Oid index = InvalidOid;
    pg::with_snapshot(SnapshotMode::latest, [&] {
        index = find_key_index(lock_to_change(relid));
        if (index != InvalidOid) {
            pg::execute_ddl("DROP INDEX " + pg::sql_name(index));
        }
    });
    return index != InvalidOid;
}

// A model that was committed before its query failed is taken away again. One whose key turns out
// too wide for its index goes without that.
void fill_or_drop(Oid relid) {
    const auto fill = [&] { refresh_now(relid); };
    std::optional<pg::Report> error = pg::attempt(fill);
    if (error && error->code == ERRCODE_PROGRAM_LIMIT_EXCEEDED && drop_key_index(relid)) {
        error = pg::attempt(fill);
    }
    if (!error) {
        return;
    }
    pg::with_snapshot(SnapshotMode::latest, [&] {
        forget_model(lock_to_change(relid).definition);
        pg::drop_relation(relid);
    });
    pg::commit();
    pg::raise(*error);
}

} // namespace

void materialize(const std::string& name, const std::string& query, std::optional<core::Span> lag,
                 bool or_replace, Commits commits) {
    Oid model = InvalidOid;
    bool is_new = false;
    const auto define = [&] {
        is_new = pg::place_new_relation(name).existing == InvalidOid;
        pg::with_settings({{"client_min_messages", "warning"}}, [&] {
            model = deploy({.name = name,
                            .definition = {.kind = kFull.name, .query = query, .track = true},
                            .or_replace = or_replace,
                            .arguments = {find_option("track")}});
            if (lag != catalog::find_definition(model)->lag) {
                set_lag(model, lag);
            }
        });
        if (is_new) {
            explain_row_security(model);
        }
        if (is_new && commits == Commits::yes) {
            index_key_quietly(model);
        }
        return model;
    };
    define_and_fill("materialize", commits, define, [&] {
        if (is_new && commits == Commits::yes) {
            fill_or_drop(model);
        } else {
            refresh_now(model);
        }
        finish_moving_in(model);
    });
}

} // namespace strata
