// Defining models.
#include "api/call.h"
#include "define/alter.h"
#include "define/audits.h"
#include "define/deploy.h"
#include "define/frontiers.h"
#include "define/inputs.h"
#include "define/script.h"
#include "model/option_table.h"
#include "model/options.h"

namespace strata::api {
namespace {

using core::Instant;
using core::Span;
using Names = std::vector<std::string>;

// Sets an option to its argument. NULL means none, where the option may have none.
template <typename T>
void read_option(const Call& call, const Option& option, T& field) {
    field = call.required<T>(option.name);
}

template <typename T>
void read_option(const Call& call, const Option& option, std::optional<T>& field) {
    field = option.is_required ? call.required<T>(option.name) : call.optional<T>(option.name);
}

void read_option(const Call& call, const Option& option, catalog::Definition& definition) {
    std::visit([&](auto member) { read_option(call, option, definition.*member); }, option.field);
}

// The arguments of a create_ function, apart from those that name columns.
Request request_of(const Call& call, const Traits& kind) {
    Request request{.name = call.required<std::string>("name"),
                    .definition = {.kind = kind.name, .query = call.required<std::string>("query")},
                    .time_zone = call.optional<std::string>("time_zone"),
                    .or_replace = call.required<bool>("or_replace")};
    for (const Option& option : all_options()) {
        // Under or_replace these keep their values if left out, or versions and rows would be lost.
        const bool is_kept = &option == find_option("history") || &option == find_option("overlap");
        if (!call.has(option.name) || (is_kept && call.is_null(option.name))) {
            continue;
        }
        if (&option == find_option("track") && call.is_null(option.name)) {
            // A lookback is the other way to catch late rows. Under or_replace, this is not used.
            request.definition.track = call.required<int>("lookback") == 0;
        } else {
            read_option(call, option, request.definition);
            request.arguments.push_back(&option);
        }
    }
    return request;
}

} // namespace

STRATA_ENTRY(create_model) {
    Request request = request_of(call, kTimeRange);
    request.columns.time_column = call.required<std::string>("time_column");
    call.returns(relation(deploy(request)));
}

STRATA_ENTRY(create_cursor_model) {
    Request request = request_of(call, kCursor);
    request.columns.cursor_column = call.required<std::string>("cursor_column");
    request.columns.unique_key = call.optional<Names>("unique_key");

    call.returns(relation(deploy(request)));
}

STRATA_ENTRY(create_full_model) {
    call.returns(relation(deploy(request_of(call, kFull))));
}

STRATA_ENTRY(alter_model) {
    const Names reset = call.optional<Names>("reset").value_or(Names{});
    const Redefinition how{.has_query = call.optional<std::string>("query").has_value(),
                           .forward_only = call.required<bool>("forward_only"),
                           .asks_to_track = call.optional<bool>("track").value_or(false)};
    alter_model(call.required<Oid>("model"), how, [&](catalog::Definition& definition) {
        for (const std::string& option : reset) {
            reset_option(definition, option);
        }
        definition.query = call.optional<std::string>("query").value_or(definition.query);
        for (const Option& option : all_options()) {
            if (!call.has(option.name) || call.is_null(option.name)) {
                continue;
            }
            if (std::ranges::count(reset, &option, find_option) != 0) {
                refuse_value(fmt("{} is both given and reset", option.name),
                             "Do one or the other.");
            }
            read_option(call, option, definition);
        }
    });
}

STRATA_ENTRY(definition) {
    call.returns(text(script_of(call.required<Oid>("model"))));
}

STRATA_ENTRY(set_upkeep) {
    set_upkeep(call.required<Oid>("model"), call.required<std::string>("upkeep"));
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
