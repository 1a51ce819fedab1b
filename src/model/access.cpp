#include "model/access.h"

#include "model/lock_order.h"
#include "model/pinned_settings.h"
#include "pg/locks.h"
#include "pg/privileges.h"
#include "pg/relation.h"
#include "pg/temporary_children.h"

namespace strata {
namespace {

[[noreturn]] void refuse_reader(Oid relid) {
    pg::raise({.code = ERRCODE_INSUFFICIENT_PRIVILEGE,
               .message = fmt("permission denied for model {}", pg::name_of(relid)),
               .hint = "Ask its owner to GRANT SELECT on it."});
}

void require_model(Oid relid) {
    if (!catalog::is_model(relid)) {
        not_a_model(relid);
    }
}

} // namespace

Model lock_own_model(Oid relid, const char* function) {
    require_own_model(relid, function);
    return lock_to_change(relid);
}

void require_own_model(Oid relid, const char* function) {
    pg::require_writable(function);
    require_model(relid);
    pg::require_owner(relid);
}

Model read_model(Oid relid) {
    Model model = load_model(relid, SnapshotMode::statement);
    if (!may_see(relid) && !may_refresh(relid)) {
        refuse_reader(relid);
    }
    return model;
}

bool may_see(Oid relid) {
    return pg::is_owner(relid) || pg::may_read_any_column(relid);
}

bool may_refresh(Oid relid) {
    return pg::is_owner(relid) || pg::has_privilege(relid, ACL_UPDATE);
}

void require_may_refresh(Oid relid) {
    require_model(relid);
    if (!may_refresh(relid)) {
        pg::raise({.code = ERRCODE_INSUFFICIENT_PRIVILEGE,
                   .message = fmt("permission denied to refresh model {}", pg::name_of(relid)),
                   .hint = "Ask its owner to GRANT UPDATE on it. If it is an upstream model, "
                           "strata.refresh(..., upstream => false) leaves it alone."});
    }
}

void require_may_select(Oid relid) {
    if (!pg::has_privilege(relid, ACL_SELECT)) {
        refuse_reader(relid);
    }
}

// A query may reach a table through someone else's view. Its owner then needs no SELECT on the
// table, and with TRIGGER could watch the written rows anyway.
bool may_learn_times(const catalog::Input& input) {
    const Oid owner = pg::owner_of(input.model);
    return input.time_column && pg::may_see_all_rows(input.input, owner) &&
           (pg::may_read_column(input.input, *input.time_column, owner) ||
            (!input.declared && pg::role_has_privilege(input.input, owner, ACL_TRIGGER)));
}

Oid source_with_row_security(Oid model) {
    std::set<Oid> seen{model};
    for (std::vector<Oid> pending{model}; !pending.empty();) {
        const std::vector<catalog::Input> inputs = catalog::inputs_of(pending.back());
        pending.pop_back();
        for (const catalog::Input& input : inputs) {
            if (pg::class_row(input.input).relrowsecurity) {
                return input.input;
            }
            if (seen.insert(input.input).second) {
                pending.push_back(input.input);
            }
        }
    }
    return InvalidOid;
}

void as_owner(const catalog::Definition& definition, pg::Body body) {
    const Oid owner = pg::owner_of(definition.model);
    if (owner == InvalidOid) {
        not_a_model(definition.model);
    }
    const pg::Settings settings = settings_for_query(definition);
    const auto switched = [&] {
        pg::as_role(owner, settings, [&] { pg::without_temporary_children(body); });
    };
    pg::is_owner(definition.model) ? switched() : pg::confidentially(switched);
}

void as_definer(const catalog::Definition& definition, pg::Body body) {
    const Oid owner = definition.model == InvalidOid ? GetUserId() : pg::owner_of(definition.model);
    pg::as_role(owner,
                {{"search_path", pg::effective_search_path()}, {"TimeZone", definition.time_zone}},
                body);
}

void assume_owner(const Model& model, const char* function) {
    pg::assume(InSecurityRestrictedOperation() && GetUserId() == pg::owner_of(model.id()),
               "running as the model's owner", function);
}

void assume_owner_and_work_lock(const Model& model, const char* function) {
    assume_owner(model, function);
    pg::assume(pg::holds_lock(model.id(), pg::ModelLock::work), "holding the model's work lock",
               function);
}

} // namespace strata
