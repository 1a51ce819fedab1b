#include "ddl/shadowing.h"

#include "catalog/busy.h"
#include "catalog/models.h"
#include "ddl/ddl.h"
#include "pg/relation.h"
#include "pg/search_path.h"
#include "pg/sql.h"

extern "C" {
#include <catalog/namespace.h>
#include <catalog/pg_proc.h>
}

namespace strata {
namespace {

// The name that a statement gives to a relation. The schema is InvalidOid if there is none.
struct NewName {
    Oid schema = InvalidOid;
    const char* name = nullptr;
};

// A model's search path has the temporary schema last. The statement itself reports any error.
NewName name_of_created(const RangeVar* relation) {
    NewName created{.name = relation->relname};
    if (relation->relpersistence != RELPERSISTENCE_TEMP) {
        pg::attempt([&] {
            created.schema = pg::call([&] { return RangeVarGetCreationNamespace(relation); });
        });
    }
    return created;
}

NewName name_given_by(const Node* statement) {
    switch (nodeTag(statement)) {
    case T_CreateStmt:
    case T_CreateForeignTableStmt:
        return name_of_created(reinterpret_cast<const CreateStmt*>(statement)->relation);
    case T_CreateTableAsStmt:
        return name_of_created(reinterpret_cast<const CreateTableAsStmt*>(statement)->into->rel);
    case T_ViewStmt:
        return name_of_created(reinterpret_cast<const ViewStmt*>(statement)->view);
    case T_RenameStmt: {
        const auto* rename = reinterpret_cast<const RenameStmt*>(statement);
        const Oid relid = rename->subname == nullptr ? lookup(rename->relation) : InvalidOid;
        return {pg::call([&] { return get_rel_namespace(relid); }), rename->newname};
    }
    case T_AlterObjectSchemaStmt: {
        const auto* move = reinterpret_cast<const AlterObjectSchemaStmt*>(statement);
        return move->relation == nullptr
                   ? NewName{}
                   : NewName{pg::call([&] { return get_namespace_oid(move->newschema, true); }),
                             move->relation->relname};
    }
    default:
        return {};
    }
}

bool is_used_in_another_schema(const NewName& given) {
    return pg::select_value(
               {.text =
                    "SELECT true FROM pg_class WHERE relname = $1 AND relnamespace <> $2 LIMIT 1",
                .args = {pg::Arg::parse(NAMEOID, given.name), {OIDOID, given.schema}}})
        .has_value();
}

// The schemas on the search paths that the functions among the objects set for themselves.
std::set<std::string> schemas_set_by(const pg::Objects& objects) {
    std::set<std::string> schemas;
    for (const pg::Object& object : objects) {
        if (object.catalog != ProcedureRelationId) {
            continue;
        }
        for (const pg::TextRow& row : pg::select_rows(
                 {.text =
                      "SELECT option_value, CASE WHEN prosecdef THEN pg_get_userbyid(proowner) END "
                      "FROM pg_proc, pg_options_to_table(proconfig) "
                      "WHERE oid = $1 AND option_name = 'search_path'",
 .args = {{OIDOID, object.id}}})) {
            for (const std::string& schema : pg::schemas_in(row[0].value_or(""))) {
                schemas.insert(schema == "$user" ? row[1].value_or(schema) : schema);
            }
        }
    }
    return schemas;
}

} // namespace

// The models are going to be locked, whoever owns them. So a model counts only if the user may
// create in a schema that it searches.
Shadowing shadowing_by(const Node* statement) {
    const NewName given = catalog::is_busy() ? NewName{} : name_given_by(statement);
    if (given.schema == InvalidOid || !is_used_in_another_schema(given)) {
        return {};
    }
    const std::string schema = pg::call([&] { return get_namespace_name(given.schema); });
    const std::vector<catalog::Definition> definitions = catalog::all_definitions();
    if (definitions.empty() || !pg::has_schema_privilege(GetUserId(), schema, "CREATE")) {
        return {};
    }
    const std::vector<pg::Object> functions = pg::functions_naming(given.name);
    const pg::Objects users = pg::computed_from({functions.begin(), functions.end()});
    const std::set<std::string> of_functions = schemas_set_by(users);
    const auto searches_schema = [&](const catalog::Definition& definition) {
        return std::ranges::count(pg::schemas_in(definition.search_path), schema) != 0 ||
               of_functions.contains(schema) ||
               (of_functions.contains("$user") &&
                pg::role_name(pg::owner_of(definition.model)) == schema);
    };
    Shadowing found{given.name, {}};
    for (const catalog::Definition& definition : definitions) {
        if (users.contains({RelationRelationId, definition.stored_query.value_or(InvalidOid)}) &&
            searches_schema(definition)) {
            found.stored_queries.push_back(*definition.stored_query);
        }
    }
    return found;
}

} // namespace strata
