#include "define/script.h"

#include "catalog/settings.h"
#include "define/moving_in.h"
#include "define/rebinding.h"
#include "model/access.h"
#include "model/option_table.h"
#include "model/pinned_settings.h"
#include "pg/relation.h"
#include "pg/remote.h"
#include "pg/server_settings.h"
#include "pg/sql.h"
#include "pg/text.h"

namespace strata {
namespace {

std::string dollar_quoted(const std::string& text, std::string tag) {
    while ((text + "$").find("$" + tag + "$") != std::string::npos) {
        tag += "_";
    }
    return fmt("${}${}${}$", tag, text, tag);
}

class Script {
public:
    explicit Script(const Model& model) : model_(model), definition_(model.definition) {
        create();
        set_inputs();
        set_other_options();
        add_parts();
        if (definition_.lag) {
            call("set_lag", {literal(*definition_.lag)});
        }
    }

    const std::vector<std::string>& statements() const { return statements_; }

private:
    using Arguments = std::vector<std::string>;

    std::string literal(const std::string& text) const { return pg::literal(text); }
    std::string literal(bool value) const { return value ? "true" : "false"; }
    std::string literal(int value) const { return std::to_string(value); }
    std::string literal(core::Span span) const { return pg::literal(pg::describe(span)); }
    std::string literal(Instant time) const {
        return pg::literal(pg::describe(time, model_.zone()));
    }

    template <typename T>
    std::string literal(const std::optional<T>& value) const {
        return value ? literal(*value) : "NULL";
    }

    std::string column(std::int64_t position) const {
        return literal(model_.columns().name(static_cast<int>(position)));
    }

    // Its first argument is the model.
    void call(const std::string& function, Arguments arguments) {
        arguments.insert(arguments.begin(), literal(pg::sql_name(model_.id())));
        statements_.push_back(fmt("PERFORM strata.{}({});", function, join(arguments, ", ")));
    }

    // Adds those of the options that do not have their defaults.
    void add_options(Arguments& arguments, std::initializer_list<const char*> names) const {
        for (const char* name : names) {
            if (const Option& option = *find_option(name); !option.is_same_in(definition_, {})) {
                const auto value = [&](auto member) { return literal(definition_.*member); };
                arguments.push_back(fmt("{} => {}", name, std::visit(value, option.field)));
            }
        }
    }

    void create() {
        Arguments arguments{dollar_quoted(text_in_force(model_), "query")};
        if (definition_.time_column) {
            arguments.push_back("time_column => " + column(*definition_.time_column));
            add_options(arguments,
                        {"grain", "start", "origin", "stop", "lookback", "delay", "allow_partial",
                         "batch_size", "partition_width", "publish", "retention"});

            // To ask for tracking is an error where the default only gives a notice.
            const auto is_waiting = [&](const catalog::Input& input) {
                return !input.tracked && !catalog::is_model(input.input);
            };
            if (!definition_.track || definition_.lookback > 0 ||
                std::ranges::none_of(model_.inputs, is_waiting)) {
                arguments.push_back("track => " + literal(definition_.track));
            }
        }
        if (definition_.cursor_column) {
            arguments.push_back("cursor_column => " + column(*definition_.cursor_column));
        }
        if (!definition_.unique_key.empty()) {
            Arguments key;
            std::ranges::transform(definition_.unique_key, std::back_inserter(key),
                                   [&](std::int64_t position) { return column(position); });
            arguments.push_back(fmt("unique_key => ARRAY[{}]::name[]", join(key, ", ")));
        }
        add_options(arguments, {"overlap", "history"});
        arguments.push_back("time_zone => " + literal(definition_.time_zone));
        arguments.emplace_back("or_replace => true");
        call(model_.traits().creator, arguments);
    }

    void set_inputs() {
        for (const catalog::Input& input : model_.inputs) {
            Arguments arguments{literal(pg::sql_name(input.input))};
            if (input.declared) {
                arguments.push_back("time_column => " + literal(input.time_column));
            }
            if (input.declared && model_.time_axis) {
                arguments.push_back(
                    fmt("before => {}, after => {}", literal(input.before), literal(input.after)));
            }
            if (input.track) {
                arguments.push_back("track => " + literal(input.track));
            }
            if (arguments.size() > 1) {
                call("set_input", arguments);
            }
        }
    }

    // Those for which the model's create_ function has no argument.
    void set_other_options() {
        Arguments arguments;
        if (!model_.time_axis) {
            add_options(arguments, {"track", "batch_size", "publish"});
        }
        add_options(arguments, {"paused"});
        if (!arguments.empty()) {
            call("alter_model", arguments);
        }
        if (definition_.upkeep != "auto") {
            call("set_upkeep", {literal(definition_.upkeep)});
        }
        if (definition_.seal_after) {
            call("seal_after", {literal(definition_.seal_after)});
        }
        if (const auto position = pg::distribution_column(model_.id())) {
            call("distribute", {column(*position)});
        }
    }

    void add_parts() {
        if (const Oid index = find_key_index(model_); index != InvalidOid) {
            const std::string_view verb = "CREATE INDEX ";
            std::string command = *pg::select_value(
                {.text = "SELECT pg_get_indexdef($1)", .args = {{OIDOID, index}}});
            statements_.push_back(command.insert(verb.size(), "IF NOT EXISTS ") + ";");
        }
        for (const catalog::Audit& audit : catalog::audits_of(model_.id())) {
            call("add_audit", {literal(audit.name), dollar_quoted(audit.query, "query"),
                               "blocking => " + literal(audit.blocking)});
        }
        const core::Schedule schedule = catalog::load_schedule(model_.id(), model_.zone());
        for (const core::ScheduleEntry& entry : schedule.entries()) {
            call("add_schedule", {entry.every ? fmt("every => {}, aligned_to => {}",
                                                    literal(entry.every), literal(entry.anchor))
                                              : "at => " + literal(entry.anchor)});
        }
        for (const catalog::LiveView& live : catalog::live_views_of(model_.id())) {
            call("create_live_view", {literal(pg::sql_name(live.view))});
        }
    }

    const Model& model_;
    const catalog::Definition& definition_;
    std::vector<std::string> statements_;
};

// The search path, and the pinned settings that a new connection would not have anyway.
std::map<std::string, std::string> settings_to_restore(const Model& model) {
    std::map<std::string, std::string> settings{{"search_path", model.definition.search_path}};
    for (const catalog::Setting& row : catalog::settings_of(model.id())) {
        if (!is_shared_setting(row.name) && pg::server_setting(row.name) != row.value) {
            settings[row.name] = row.value;
        }
    }
    return settings;
}

} // namespace

std::string script_of(Oid relid) {
    const Model model = read_model(relid);
    std::vector<std::string> statements;
    pg::with_settings({{"IntervalStyle", "postgres"}},
                      [&] { statements = Script(model).statements(); });

    std::string declarations;
    for (const auto& [name, value] : settings_to_restore(model)) {
        const std::string variable = pg::quoted("old_" + name);
        const auto set = [&, setting = pg::literal(name)](const std::string& to) {
            return fmt("PERFORM set_config({}, {}, true);", setting, to);
        };
        declarations += fmt("    {} text := current_setting({});\n", variable, pg::literal(name));
        statements.insert(statements.begin(), set(pg::literal(value)));
        statements.push_back(set(variable));
    }
    const std::string body =
        fmt("\nDECLARE\n{}BEGIN\n    {}\nEND ", declarations, join(statements, "\n    "));
    return fmt("DO {};", dollar_quoted(body, "definition"));
}

} // namespace strata
