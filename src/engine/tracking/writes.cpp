#include "engine/tracking/writes.h"

#include "catalog/change_log.h"
#include "engine/link.h"
#include "engine/tracking/family.h"

extern "C" {
#include <access/sysattr.h>
#include <utils/inval.h>
}

namespace strata::tracking {
namespace {

struct Reader {
    Oid model;
    engine::Link link; // to the table itself, whose columns may not be numbered as the source's
};

struct Audience {
    std::vector<Reader> readers;
    bool valid = false;
};

// By table. An invalidation can arrive at any backend call, so it only marks entries.
std::map<Oid, Audience>* audiences = nullptr;

void invalidate(Datum /*unused*/, Oid table) {
    if (table == InvalidOid) {
        for (auto& [each, audience] : *audiences) {
            audience.valid = false;
        }
    } else if (const auto found = audiences->find(table); found != audiences->end()) {
        found->second.valid = false;
    }
}

std::vector<Reader> load_readers(Oid table) {
    std::vector<Reader> readers;
    if (catalog::is_installed()) {
        for (catalog::Input& input : trackers_of(table)) {
            input.input = table;
            readers.push_back({input.model, engine::load_link(input)});
        }
    }
    return readers;
}

// No reader can be added while the caller holds its lock on the table. One can leave, which makes
// the result invalid for the next row but does no harm to this one.
std::vector<Reader>& readers_of(Oid table) {
    if (audiences == nullptr) {
        audiences = new std::map<Oid, Audience>;
        pg::call([] { CacheRegisterRelcacheCallback(invalidate, 0); });
    }
    if (const auto found = audiences->find(table);
        found != audiences->end() && found->second.valid) {
        return found->second.readers;
    }
    std::erase_if(*audiences, [](const auto& entry) { return !entry.second.valid; });
    (*audiences)[table].valid = true;
    try {
        return (*audiences)[table].readers = load_readers(table);
    } catch (...) {
        audiences->erase(table);
        throw;
    }
}

// The column of the old or the new row that the argument is, or 0.
AttrNumber column_of(const List* arguments, int position) {
    const auto* variable = static_cast<const Var*>(list_nth(arguments, position));
    const bool of_row =
        IsA(variable, Var) && (variable->varno == INNER_VAR || variable->varno == OUTER_VAR);
    return of_row ? variable->varattno : AttrNumber{0};
}

// Only a trigger's WHEN clause refers to a system column in this way, so the table is a genuine one
// that the caller is writing to.
const List* trigger_arguments(FunctionCallInfo call) {
    const auto* expression = reinterpret_cast<const FuncExpr*>(call->flinfo->fn_expr);
    if (expression == nullptr || !IsA(expression, FuncExpr) || call->nargs == 0 ||
        column_of(expression->args, 0) != TableOidAttributeNumber) {
        pg::raise({.code = ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED,
                   .message = "strata.track_row() can be called only by a tracking trigger",
                   .hint = "To have intervals rebuilt, use strata.restate()."});
    }
    return expression->args;
}

} // namespace

void note_row(FunctionCallInfo call) {
    const List* arguments = trigger_arguments(call);
    for (auto& [model, link] : readers_of(DatumGetObjectId(call->args[0].value))) {
        bool placed = false;
        for (int i = 1; link.is_timed() && i < call->nargs; ++i) {
            if (column_of(arguments, i) != link.column()) {
                continue;
            }
            placed = true;
            if (const NullableDatum time = call->args[i]; !time.isnull) {
                catalog::log_change(model, link.touched_by(pg::time_key(time.value, link.type())));
            }
        }
        if (!placed) {
            catalog::log_change(model, core::kAllIntervals);
        }
    }
}

} // namespace strata::tracking
