#include "pg/statement.h"

namespace strata::pg {

Arg Arg::parse(Oid type, const std::optional<std::string>& text) {
    if (!text) {
        return {type, 0, true};
    }
    return {type, call([&] {
                Oid function = InvalidOid;
                Oid io_param = InvalidOid;
                getTypeInputInfo(type, &function, &io_param);
                return OidInputFunctionCall(function, pstrdup(text->c_str()), io_param, -1);
            })};
}

} // namespace strata::pg
