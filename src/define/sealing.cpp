#include "define/sealing.h"

#include "define/alter.h"
#include "define/inputs.h"
#include "model/access.h"
#include "model/options.h"

namespace strata {

void seal_after(Oid relid, std::optional<core::Span> age) {
    require_own_model(relid, "seal_after");
    require_length("age", age, true);
    Model model = lock_with_upstream(relid);
    catalog::Definition wanted = model.definition;
    wanted.seal_after = age;
    redefine(model, wanted, {});
    if (!age && !model.ledger.closed.empty()) {
        pg::notice(
            {.message = fmt("reopening {} of model \"{}\"",
                            counted(model.ledger.closed.size(), "sealed interval"), model.name()),
             .detail = "The next refresh makes up for the changes that were ignored."});
        model.ledger.closed = {};
        model.save();
    }
}

} // namespace strata
