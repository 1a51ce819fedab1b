// Moving in, and changing a model's shape.
#include "api/call.h"
#include "define/adopt.h"
#include "define/distribute.h"
#include "define/materialize.h"
#include "define/reshape.h"
#include "read/preview.h"

namespace strata::api {
namespace {

Commits commits_of(const Call& call) {
    const Node* context = call.info()->context;
    return context != nullptr && IsA(context, CallContext) &&
                   !reinterpret_cast<const CallContext*>(context)->atomic
               ? Commits::yes
               : Commits::no;
}

} // namespace

STRATA_ENTRY(materialize) {
    materialize(call.required<std::string>("name"), call.required<std::string>("query"),
                call.optional<core::Span>("lag"), call.required<bool>("or_replace"),
                commits_of(call));
}

STRATA_ENTRY(adopt) {
    adopt({call.required<Oid>("relation"), call.optional<std::string>("query"),
           call.optional<std::string>("time_column"), call.optional<core::Span>("grain"),
           call.optional<std::string>("time_zone")},
          commits_of(call));
}

STRATA_ENTRY(reshape) {
    reshape(call.required<Oid>("model"),
            {call.required<std::string>("query"), call.optional<std::string>("time_column"),
             call.optional<core::Span>("grain"), call.optional<std::string>("time_zone"),
             call.optional<core::Instant>("origin"),
             call.required<bool>("discard") ? Loss::rows : Loss::values});
}

STRATA_ENTRY(distribute) {
    distribute(call.required<Oid>("model"), call.required<std::string>("by_column"),
               call.optional<Oid>("colocate_with"));
}

STRATA_ENTRY(preview) {
    call.begin_rows();
    const auto with_diff = [&](std::int64_t diff) {
        return [&call, diff](TupleTableSlot* row) {
            Datum values[] = {Int64GetDatum(diff), row->tts_values[0]};
            bool nulls[] = {false, false};
            call.add_row(values, nulls);
            return true;
        };
    };
    preview(call.required<Oid>("model"), call.required<std::string>("query"),
            call.optional<core::Instant>("from_time"), call.optional<core::Instant>("to_time"),
            with_diff(-1), with_diff(1));
}

} // namespace strata::api
