#include "engine/tracking/triggers.h"

#include <set>

#include "engine/tracking/family.h"
#include "pg/locks.h"
#include "pg/relation.h"
#include "pg/sql.h"

extern "C" {
#include <catalog/dependency.h>
#include <catalog/pg_authid.h>
#include <catalog/pg_depend.h>
#include <catalog/pg_trigger.h>
#include <commands/trigger.h>
#include <optimizer/optimizer.h>
#include <tcop/tcopprot.h>
#include <utils/inval.h>
}

namespace strata::tracking {
namespace {

struct Kind {
    const char* name;
    const char* event;
    bool sees_old;
    bool sees_new;

    bool is_for_rows() const { return sees_old || sees_new; }
};

constexpr std::array<Kind, 4> kKinds{{{"strata_track_insert", "AFTER INSERT", false, true},
                                      {"strata_track_update", "AFTER UPDATE", true, true},
                                      {"strata_track_delete", "AFTER DELETE", true, false},
                                      {"strata_track_truncate", "BEFORE TRUNCATE", false, false}}};

using Columns = std::set<AttrNumber>;

struct Existing {
    Oid id = InvalidOid;
    char fires = TRIGGER_DISABLED;
    Columns columns{};
};

std::optional<Existing> find_trigger(Oid table, const Kind& kind) {
    Existing found;
    List* variables = NIL;
    pg::with_relation(table, AccessShareLock, [&](Relation opened) {
        for (int i = 0; opened->trigdesc != nullptr && i < opened->trigdesc->numtriggers; ++i) {
            const Trigger& trigger = opened->trigdesc->triggers[i];
            if (strcmp(trigger.tgname, kind.name) == 0) {
                found.id = trigger.tgoid;
                found.fires = trigger.tgenabled;
                if (trigger.tgqual != nullptr) {
                    variables =
                        pull_var_clause(static_cast<Node*>(stringToNode(trigger.tgqual)), 0);
                }
            }
        }
    });
    for (int i = 0; i < list_length(variables); ++i) {
        if (const AttrNumber column = list_nth_node(Var, variables, i)->varattno; column > 0) {
            found.columns.insert(column);
        }
    }
    return found.id == InvalidOid ? std::nullopt : std::optional(found);
}

// The columns that its readers go by; nothing if it has no readers.
std::optional<Columns> wanted_columns(Oid table) {
    const std::vector<catalog::Input> trackers = trackers_of(table);
    if (trackers.empty()) {
        return std::nullopt;
    }
    Columns columns;
    for (const catalog::Input& input : trackers) {
        if (input.time_column) {
            columns.insert(pg::call([&] { return get_attnum(table, input.time_column->c_str()); }));
        }
    }
    columns.erase(InvalidAttrNumber);
    return columns;
}

bool fits(const std::optional<Existing>& trigger, const Kind& kind,
          const std::optional<Columns>& wanted) {
    if (!trigger || !wanted) {
        return !trigger && !wanted;
    }
    return trigger->fires == TRIGGER_FIRES_ALWAYS &&
           (!kind.is_for_rows() || trigger->columns == *wanted);
}

std::string definition(Oid table, const Kind& kind, const Columns& columns) {
    std::vector<std::string> arguments{kind.sees_new ? "NEW.tableoid" : "OLD.tableoid"};
    for (const AttrNumber column : columns) {
        const std::string name = pg::quoted(pg::column_name(table, column));
        if (kind.sees_old) {
            arguments.push_back("OLD." + name);
        }
        if (kind.sees_new) {
            arguments.push_back("NEW." + name);
        }
    }
    return fmt("CREATE OR REPLACE TRIGGER {} {} ON {} {} EXECUTE FUNCTION strata.track_table()",
               kind.name, kind.event, pg::sql_name(table),
               kind.is_for_rows()
                   ? fmt("FOR EACH ROW WHEN (strata.track_row({}))", join(arguments, ", "))
                   : "FOR EACH STATEMENT");
}

// Whoever adds a partition, or drops the last model, may have no right to the table's triggers. So
// this is done as the bootstrap superuser, and below SQL, where no event trigger runs as that role.
void create_trigger(Oid table, const Kind& kind, const Columns& columns) {
    const std::string text = definition(table, kind, columns);
    pg::as_role(BOOTSTRAP_SUPERUSERID, {{"search_path", "pg_catalog, pg_temp"}}, [&] {
        pg::call([&] {
            Node* statement = linitial_node(RawStmt, pg_parse_query(text.c_str()))->stmt;
            CreateTriggerFiringOn(castNode(CreateTrigStmt, statement), text.c_str(), table,
                                  InvalidOid, InvalidOid, InvalidOid, InvalidOid, InvalidOid,
                                  nullptr, false, false, TRIGGER_FIRES_ALWAYS);
            CommandCounterIncrement();
        });
    });
}

void drop_trigger(Oid trigger) {
    pg::call([&] {
        const ObjectAddress address{TriggerRelationId, trigger, 0};
        performDeletion(&address, DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
        CommandCounterIncrement();
    });
}

} // namespace

bool is_tracking_trigger(std::string_view name) {
    return std::ranges::any_of(kKinds, [&](const Kind& kind) { return name == kind.name; });
}

void fit_triggers(Oid table) {
    if (pg::relation_kind(table) != RELKIND_RELATION) {
        return;
    }
    pg::call([&] {
        CacheInvalidateRelcacheByRelid(table);
        CommandCounterIncrement();
    });
    std::optional<Columns> wanted = wanted_columns(table);
    if (std::ranges::all_of(kKinds, [&](const Kind& kind) {
            return fits(find_trigger(table, kind), kind, wanted);
        })) {
        return;
    }

    // A reader may come or go while we wait.
    pg::lock_relation(table, wanted ? ShareRowExclusiveLock : AccessExclusiveLock);
    wanted = wanted_columns(table);
    for (const Kind& kind : kKinds) {
        const std::optional<Existing> trigger = find_trigger(table, kind);
        if (wanted && !fits(trigger, kind, wanted)) {
            create_trigger(table, kind, *wanted);
        } else if (!wanted && trigger) {
            drop_trigger(trigger->id);
        }
    }
}

void rearm_triggers(Oid table, bool even_disabled) {
    for (const Kind& kind : kKinds) {
        const std::optional<Existing> trigger = find_trigger(table, kind);
        if (trigger && trigger->fires != TRIGGER_FIRES_ALWAYS &&
            (even_disabled || trigger->fires != TRIGGER_DISABLED)) {
            create_trigger(table, kind, trigger->columns);
        }
    }
}

} // namespace strata::tracking
