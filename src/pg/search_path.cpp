#include "pg/search_path.h"

#include "pg/nodes.h"

extern "C" {
#include <catalog/namespace.h>
#include <utils/fmgroids.h>
#include <utils/varlena.h>
}

namespace strata::pg {

std::vector<std::string> schemas_in(const std::string& path) {
    List* names = NIL;
    call([&] { SplitIdentifierString(pstrdup(path.c_str()), ',', &names); });
    const std::vector<char*> found = elements<char>(names);
    return {found.begin(), found.end()};
}

bool has_schema_privilege(Oid role, const std::string& schema, const char* privilege) {
    return call([&] {
        const Oid id = get_namespace_oid(schema.c_str(), true);
        return id != InvalidOid && DatumGetBool(OidFunctionCall3(
                                       F_HAS_SCHEMA_PRIVILEGE_OID_OID_TEXT, ObjectIdGetDatum(role),
                                       ObjectIdGetDatum(id), CStringGetTextDatum(privilege)));
    });
}

// If the role may use none of the schemas, the temporary one would be current, and be created.
std::string with_implicit_catalog(const std::string& path, Oid role) {
    constexpr std::string_view kCatalog = "pg_catalog, ";
    if (!path.starts_with(kCatalog)) {
        return path;
    }
    const std::string rest = path.substr(kCatalog.size());
    const auto is_usable = [&](const std::string& schema) {
        return has_schema_privilege(role, schema, "USAGE");
    };
    return std::ranges::any_of(schemas_in(rest), is_usable) ? rest : path;
}

} // namespace strata::pg
