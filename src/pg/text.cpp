#include "pg/text.h"

namespace strata::pg {

std::string quoted(const std::string& identifier) {
    return call([&] { return quote_identifier(identifier.c_str()); });
}

std::string literal(const std::string& text) {
    return call([&] { return quote_literal_cstr(text.c_str()); });
}

std::string value_text(Datum value, Oid type) {
    const bool is_for_owner = InSecurityRestrictedOperation();
    const Override<int> dates(DateStyle, is_for_owner ? USE_ISO_DATES : DateStyle);
    const Override<int> intervals(IntervalStyle, is_for_owner ? INTSTYLE_POSTGRES : IntervalStyle);
    return call([&] {
        Oid function = InvalidOid;
        bool is_varlena = false;
        getTypeOutputInfo(type, &function, &is_varlena);
        return OidOutputFunctionCall(function, value);
    });
}

} // namespace strata::pg
