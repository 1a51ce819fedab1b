// Defining models.
#include "api/call.h"
#include "define/alter.h"
#include "define/create.h"
#include "define/inputs.h"
#include "model/options.h"

namespace strata::api {
namespace {

using core::Instant;
using core::Span;
using Names = std::vector<std::string>;

// The arguments that all three create_ functions have.
Request common_request(const Call& call, const char* kind) {
    return {.name = call.required<std::string>("name"),
            .definition = {.kind = kind,
                           .query = call.required<std::string>("query"),
                           .history = call.optional<Span>("history")},
            .time_zone = call.optional<std::string>("time_zone"),
            .or_replace = call.required<bool>("or_replace")};
}

} // namespace

STRATA_ENTRY(create_model) {
    Request request = common_request(call, "time_range");
    catalog::Definition& definition = request.definition;
    request.columns.time_column = call.required<std::string>("time_column");
    definition.grain = call.required<Span>("grain");
    definition.start = call.required<Instant>("start");
    definition.lookback = call.required<int>("lookback");
    definition.origin = call.optional<Instant>("origin");
    definition.stop = call.optional<Instant>("stop");
    definition.delay = call.required<Span>("delay");
    definition.allow_partial = call.required<bool>("allow_partial");
    definition.batch_size = call.optional<int>("batch_size");
    definition.partition_width = call.optional<Span>("partition_width");
    definition.publish = call.required<std::string>("publish");
    definition.retention = call.optional<Span>("retention");
    definition.track = call.required<bool>("track");
    call.returns(relation(create_model(request)));
}

STRATA_ENTRY(create_cursor_model) {
    Request request = common_request(call, "cursor");
    request.columns.cursor_column = call.required<std::string>("cursor_column");
    request.columns.unique_key = call.optional<Names>("unique_key");
    request.definition.overlap = call.optional<std::string>("overlap");
    call.returns(relation(create_model(request)));
}

STRATA_ENTRY(create_full_model) {
    call.returns(relation(create_model(common_request(call, "full"))));
}

STRATA_ENTRY(alter_model) {
    const Names reset = call.optional<Names>("reset").value_or(Names{});
    const Redefinition how{.has_query = call.optional<std::string>("query").has_value(),
                           .forward_only = call.required<bool>("forward_only")};
    alter_model(call.required<Oid>("model"), how, [&](catalog::Definition& definition) {
        for (const std::string& option : reset) {
            reset_option(definition, option);
        }
        const auto take = [&]<typename T>(const char* option, T /*type*/, auto& member) {
            if (const std::optional<T> value = call.optional<T>(option)) {
                const auto is_option = [&](const std::string& name) {
                    return pg_strcasecmp(name.c_str(), option) == 0;
                };
                if (std::any_of(reset.begin(), reset.end(), is_option)) {
                    refuse_value(fmt("{} is both given and reset", option), "Do one or the other.");
                }
                member = *value;
            }
        };
        take("query", std::string{}, definition.query);
        take("lookback", int{}, definition.lookback);
        take("stop", Instant{}, definition.stop);
        take("delay", Span{}, definition.delay);
        take("allow_partial", bool{}, definition.allow_partial);
        take("batch_size", int{}, definition.batch_size);
        take("publish", std::string{}, definition.publish);
        take("retention", Span{}, definition.retention);
        take("track", bool{}, definition.track);
        take("history", Span{}, definition.history);
        take("start", Instant{}, definition.start);
        take("overlap", std::string{}, definition.overlap);
        take("paused", bool{}, definition.paused);
        take("partition_width", Span{}, definition.partition_width);
    });
}

STRATA_ENTRY(set_input) {
    set_input(call.required<Oid>("model"), call.required<Oid>("input"),
              {call.optional<std::string>("time_column"), call.optional<Span>("before"),
               call.optional<Span>("after"), call.optional<bool>("track")});
}

STRATA_ENTRY(set_frontier) {
    set_frontier(call.required<Oid>("source"), call.optional<Instant>("since"),
                 call.optional<Instant>("upper"));
}

STRATA_ENTRY(add_audit) {
    add_audit(call.required<Oid>("model"), call.required<std::string>("name"),
              call.required<std::string>("query"), call.required<bool>("blocking"));
}

STRATA_ENTRY(drop_audit) {
    drop_audit(call.required<Oid>("model"), call.required<std::string>("name"));
}

STRATA_ENTRY(range_bound) {
    pg::raise({.code = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
               .message = "a model's $1 and $2 have no value outside a refresh",
               .hint = "Read the model itself. strata.explain() shows its query's plan."});
}

} // namespace strata::api
