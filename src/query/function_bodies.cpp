#include "query/function_bodies.h"

#include "pg/dependencies.h"
#include "pg/nodes.h"
#include "pg/relation.h"
#include "pg/sql.h"
#include "query/setting_names.h"
#include "query/tokens.h"
#include "shape/expressions.h"

extern "C" {
#include <access/transam.h>
#include <catalog/dependency.h>
#include <catalog/namespace.h>
#include <catalog/pg_aggregate.h>
#include <catalog/pg_language.h>
#include <catalog/pg_proc.h>
#include <catalog/pg_ts_config.h>
#include <catalog/pg_ts_dict.h>
#include <commands/extension.h>
#include <funcapi.h>
#include <utils/catcache.h>
#include <utils/fmgroids.h>
#include <utils/rls.h>
#include <utils/syscache.h>
}

namespace strata {
namespace {

// Both leave out what an extension has compiled. Otherwise installing one, with its own = and its
// own casts, would change what every body uses.
constexpr const char* kUsersOperators = R"(
    SELECT oprname, oprnamespace, p.oid, CASE WHEN p.oid < 16384 THEN prosrc END
    FROM pg_operator o JOIN pg_proc p ON p.oid = oprcode
    WHERE o.oid >= 16384 AND (prolang NOT IN (12, 13) OR NOT EXISTS (
        SELECT FROM pg_depend WHERE classid = o.tableoid AND objid = o.oid AND deptype = 'e')))";
constexpr const char* kUsersCasts = R"(
    SELECT castsource, casttarget, castfunc,
           concat(castcontext, castmethod, CASE WHEN p.oid < 16384 THEN prosrc END)
    FROM pg_cast c LEFT JOIN pg_proc p ON p.oid = castfunc
    WHERE c.oid >= 16384 AND (prolang NOT IN (12, 13) OR NOT EXISTS (
        SELECT FROM pg_depend WHERE classid = c.tableoid AND objid = c.oid AND deptype IN ('e', 'i'))))";

// IN, BETWEEN, LIKE, CASE, ORDER BY and others use these without spelling them.
constexpr const char* kImpliedOperators[] = {
    "=", "<>", "<", "<=", ">", ">=", "~~", "!~~", "~~*", "!~~*", "~", "!~"};

Oid schema_named(const std::string& name) {
    return pg::call([&] { return get_namespace_oid(name.c_str(), true); });
}

Oid oid_in(const std::optional<std::string>& text) {
    return atooid(text.value_or("").c_str());
}

bool is_one_of(const Token& token, std::initializer_list<std::string_view> words) {
    return std::ranges::any_of(words, [&](std::string_view word) { return token.is(word); });
}

bool is_label_lister(const std::string& name) {
    return name == "enum_range" || name == "enum_first" || name == "enum_last";
}

struct FunctionRow {
    std::vector<Oid> types{};              // of its result, and of all its arguments
    std::vector<std::string> parameters{}; // the names of those that a caller gives
    Form_pg_proc form = nullptr;
};

FunctionRow function_row(Oid function) {
    FunctionRow row{};
    Oid* types = nullptr;
    char** names = nullptr;
    char* modes = nullptr;
    const int count = pg::call([&] {
        HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
        if (tuple == nullptr) {
            elog(ERROR, "cache lookup failed for function %u", function);
        }
        row.form = reinterpret_cast<Form_pg_proc>(GETSTRUCT(heap_copytuple(tuple)));
        const int found = get_func_arg_info(tuple, &types, &names, &modes);
        ReleaseSysCache(tuple);
        return found;
    });
    row.types.assign(types, types + count);
    row.types.push_back(row.form->prorettype);
    for (int n = 0; n < count; ++n) {
        if (modes == nullptr || (modes[n] != PROARGMODE_OUT && modes[n] != PROARGMODE_TABLE)) {
            row.parameters.emplace_back(names == nullptr ? "" : names[n]);
        }
    }
    return row;
}

std::vector<Oid> functions_named(const std::string& name, const std::set<Oid>& schemas) {
    return pg::to_vector(pg::call([&] {
        CatCList* all = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(name.c_str()));
        List* visible = NIL;
        for (int i = 0; i < all->n_members; ++i) {
            const auto* row = reinterpret_cast<Form_pg_proc>(GETSTRUCT(&all->members[i]->tuple));
            visible =
                schemas.contains(row->pronamespace) ? lappend_oid(visible, row->oid) : visible;
        }
        ReleaseSysCacheList(all);
        return visible;
    }));
}

// An aggregate's parentheses may hold more than its arguments.
bool may_take(const FormData_pg_proc& function, std::optional<int> arguments) {
    return !arguments || function.prokind != PROKIND_FUNCTION ||
           (*arguments >= function.pronargs - function.pronargdefaults &&
            (*arguments <= function.pronargs || function.provariadic != InvalidOid));
}

// Whether x.f may be a call of it. Only (x).f takes a value that is no row.
bool may_look_like_column(Oid function, bool takes_any_value) {
    const FunctionRow row = function_row(function);
    const Oid type = row.types.front();
    return row.form->pronargs >= 1 && row.form->pronargs - row.form->pronargdefaults <= 1 &&
           (takes_any_value ||
            pg::call([&] { return type_is_rowtype(type) || get_typtype(type) == TYPTYPE_PSEUDO; }));
}

// Empty if the object is gone.
std::string printed_by(Oid printer, Oid object) {
    return pg::call([&]() -> const char* {
        FmgrInfo function;
        fmgr_info(printer, &function);
        LOCAL_FCINFO(call, 1);
        InitFunctionCallInfoData(*call, &function, 1, InvalidOid, nullptr, nullptr);
        call->args[0] = {ObjectIdGetDatum(object), false};
        const Datum printed = FunctionCallInvoke(call);
        return call->isnull ? "" : TextDatumGetCString(printed);
    });
}

class BodySearch {
public:
    FunctionUses follow(const Description& query, const std::set<Oid>& also_called) {
        const shape::Dependencies& dependencies = query.dependencies();
        bodies_ = &dependencies.bodies;
        for (const Oid schema : pg::to_vector(pg::call([] { return fetch_search_path(true); }))) {
            context_.path.insert(schema);
        }
        std::set<Oid> functions = dependencies.functions;
        functions.insert(also_called.begin(), also_called.end());
        for (const shape::Level& level : query.shape().levels()) {
            for (const Oid function :
                 visit_calls(pg::as_node(level.query), pg::Depth::this_query)) {
                functions.erase(function);
            }
        }
        for (const Oid function : functions) {
            visit_unseen_call(function);
        }
        for (const shape::Rel* scan : dependencies.secured) {
            const pg::Override<bool> in_policy(context_.is_policy, true);
            visit_calls(pg::as_node(scan->entry->securityQuals), pg::Depth::all_queries);
        }
        if (operators_) {
            for (const Oid type : dependencies.types) {
                meet_type(type);
            }
            visit_casts();
        }

        // One function may call set_config() for another.
        std::erase_if(found_.settings, [&](const auto& setting) {
            return (set_.contains(setting.first) &&
                    !read_outside_bodies_.contains(setting.first)) ||
                   !is_shared_setting(setting.first);
        });
        return std::move(found_);
    }

private:
    // What a body means depends on where it is called from.
    struct Context {
        std::set<Oid> path{};
        Oid role = GetUserId();
        Oid reader = role; // whose policies apply: within a view, its owner
        bool is_policy = false;
        bool is_body = false;
        std::set<std::string> given{}; // the settings that this function or a caller has set

        auto operator<=>(const Context&) const = default;
    };

    struct Visit {
        std::optional<std::set<SettingName>> left_to_caller; // nothing until the visit ends
        bool is_recursive;
    };

    // In the query's own tree. Returns the functions that it calls by name.
    std::set<Oid> visit_calls(Node* root, pg::Depth depth) {
        std::set<Oid> called;
        for (Node* node : pg::find_nodes(root, depth, [](Node* each) {
                 return IsA(each, FuncExpr) || IsA(each, OpExpr);
             })) {
            if (IsA(node, OpExpr)) {
                visit_unseen_call(castNode(OpExpr, node)->opfuncid);
                continue;
            }
            const auto* call = castNode(FuncExpr, node);
            if (pg::call([&] {
                    return shape::parameter_of(node) != shape::Parameter::none ||
                           shape::is_previous_rows(node);
                })) {
                continue;
            }
            called.insert(call->funcid);
            for (const SettingName& name : visit(call->funcid)) {
                note_setting(name.given(constant_argument(call, name.parameter)));
            }
        }
        return called;
    }

    // As through an operator, an aggregate or a cast, where the arguments are not known.
    void visit_unseen_call(Oid function) {
        if (!visit(function).empty()) {
            note_setting(std::nullopt);
        }
    }

    void note_setting(const std::optional<SettingName>& name) {
        const std::string setting = name ? name->before : kAnySetting;
        if (!context_.given.contains(setting)) {
            found_.settings[setting] |= context_.is_policy;
            if (context_.is_policy || !context_.is_body) {
                read_outside_bodies_.insert(setting);
            }
        }
    }

    // Returns the settings that the function reads under a name which its caller gives.
    std::set<SettingName> visit(Oid function) {
        if (function == F_CURRENT_SETTING_TEXT || function == F_CURRENT_SETTING_TEXT_BOOL) {
            return {{.parameter = 0}};
        }
        if (function < FirstNormalObjectId) {
            const char* name = pg::call([&] { return get_func_name(function); });
            found_.lists_labels |= name != nullptr && is_label_lister(name);
            return {};
        }
        pg::call([] { check_stack_depth(); });
        pg::check_for_interrupts();
        const auto [entry, is_new] = visited_.try_emplace({function, context_});
        Visit& state = entry->second;
        if (is_new) {
            found_.functions.insert(function);
            const Context callers = context_;
            context_.is_body = true;
            state.left_to_caller = visit_definition(function);
            context_ = callers;
            if (state.is_recursive && !state.left_to_caller->empty()) {
                note_setting(std::nullopt);
            }
        }
        state.is_recursive = state.is_recursive || !state.left_to_caller;
        return state.left_to_caller.value_or(std::set<SettingName>{});
    }

    std::set<SettingName> visit_definition(Oid function) {
        const FunctionRow row = function_row(function);
        const auto body = bodies_->find(function);
        const pg::Override<const std::set<Oid>*> callees(
            callees_, body != bodies_->end() && body->second ? &*body->second : nullptr);
        if (row.form->prokind == PROKIND_AGGREGATE) {
            for (const int column :
                 {Anum_pg_aggregate_aggtransfn, Anum_pg_aggregate_aggfinalfn,
                  Anum_pg_aggregate_aggcombinefn, Anum_pg_aggregate_aggmtransfn,
                  Anum_pg_aggregate_aggminvtransfn, Anum_pg_aggregate_aggmfinalfn}) {
                visit_unseen_call(oid_in(pg::catalog_text(AGGFNOID, function, column)));
            }
            return {};
        }
        if (row.form->pronargdefaults > 0) {
            visit_text(printed_by(F_PG_GET_FUNCTION_ARGUMENTS, function));
        }
        if (row.form->prolang == ClanguageId || row.form->prolang == INTERNALlanguageId) {
            note_settings_of_extension(*row.form);
            return {};
        }
        for (const Oid type : row.types) {
            use_type(type);
        }
        context_.role = row.form->prosecdef ? row.form->proowner : context_.role;
        context_.reader = context_.role;
        apply_options(function);
        const std::string parsed = printed_by(F_PG_GET_FUNCTION_SQLBODY, function);
        return visit_text(parsed.empty() ? pg::catalog_text(PROCOID, function, Anum_pg_proc_prosrc)
                                         : parsed,
                          row.parameters);
    }

    // A compiled function that is not immutable may follow its extension's settings.
    void note_settings_of_extension(const FormData_pg_proc& function) {
        const char* extension =
            function.provolatile == PROVOLATILE_IMMUTABLE ? nullptr : pg::call([&] {
                return get_extension_name(getExtensionOfObject(ProcedureRelationId, function.oid));
            });
        if (extension != nullptr && strcmp(extension, "pg_strata") != 0) {
            found_.settings.try_emplace(fmt("{}.{}", extension, kAnySetting), false);
        }
    }

    void apply_options(Oid function) {
        if (pg::catalog_text(PROCOID, function, Anum_pg_proc_proconfig).empty()) {
            return;
        }
        for (const pg::TextRow& option :
             pg::select_rows({.text = "SELECT lower(option_name), option_value "
                                      "FROM pg_proc, pg_options_to_table(proconfig) WHERE oid = $1",
             .args = {{OIDOID, function}}})) {
            context_.given.insert(*option[0]);
            if (option[0] == "search_path") {
                for (const Token& schema : tokens_of(option[1].value_or(""))) {
                    context_.path.insert(schema_named(schema.text));
                }
            }
        }
    }

    std::set<SettingName> visit_text(const std::string& text,
                                     const std::vector<std::string>& parameters = {}) {
        // The padding lets each token look at its neighbours.
        std::vector<Token> tokens = tokens_of(text);
        tokens.insert(tokens.begin(), 3, {Token::Kind::other, ";"});
        const CallArguments arguments(tokens, parameters);
        std::set<std::string> operators(std::begin(kImpliedOperators), std::end(kImpliedOperators));
        std::set<Oid> operator_schemas = context_.path;
        std::set<SettingName> left_to_caller;
        bool is_after_from = false;
        for (std::size_t i = 3; i + 1 < tokens.size(); ++i) {
            const Token& token = tokens[i];
            const bool is_qualified = tokens[i - 1].is(".");
            is_after_from = token.is("from") || (is_after_from && !token.is(";"));
            if (token.kind == Token::Kind::operator_name) {
                operators.insert(token.text);
                operator_schemas.insert(is_qualified ? schema_named(tokens[i - 2].text) : 0);
            }
            if (token.kind != Token::Kind::name) {
                continue;
            }
            const std::set<Oid> schemas =
                is_qualified ? std::set{schema_named(tokens[i - 2].text)} : context_.path;
            const Token& before = tokens[is_qualified ? i - 3 : i - 1];
            visit_name(token.text, schemas, before.is("::"),
                       is_one_of(before, {"from", "join", "table", "only"}) ||
                           (is_after_from && is_one_of(before, {",", "("})));
            if (tokens[i + 1].is("(")) {
                left_to_caller.merge(visit_call(token.text, schemas, arguments, i + 1));
            } else if (is_qualified) {
                for (const Oid function : functions_named(token.text, context_.path)) {
                    if (may_look_like_column(function, tokens[i - 2].is(")"))) {
                        visit_unseen_call(function);
                    }
                }
            }
        }
        visit_operators(operators, operator_schemas);
        return left_to_caller;
    }

    // `open` is the position of the parenthesis.
    std::set<SettingName> visit_call(const std::string& name, const std::set<Oid>& schemas,
                                     const CallArguments& arguments, std::size_t open) {
        if (name == "set_config") {
            if (const auto setting = arguments.at(open, 0, ""); setting && setting->is_known()) {
                context_.given.insert(setting->before);
                set_.insert(setting->before);
            }
        }
        std::set<SettingName> left_to_caller;
        for (const Oid function : functions_named(name, schemas)) {
            const FunctionRow row = function_row(function);
            if (callees_ != nullptr ? !callees_->contains(function)
                                    : !may_take(*row.form, arguments.count(open))) {
                continue;
            }
            for (const SettingName& read : visit(function)) {
                const std::optional<SettingName> setting = read.given(
                    arguments.at(open, read.parameter, row.parameters.at(read.parameter)));
                if (setting && !setting->is_known()) {
                    left_to_caller.insert(*setting);
                } else {
                    note_setting(setting);
                }
            }
        }
        return left_to_caller;
    }

    // The names of a table's columns count only where the table is used as a type.
    void visit_name(const std::string& name, const std::set<Oid>& schemas, bool is_cast_to,
                    bool may_be_read) {
        for (const Oid schema : schemas) {
            const auto find = [&](int cache, AttrNumber column) {
                const Oid found = pg::call([&] {
                    return GetSysCacheOid2(cache, column, CStringGetDatum(name.c_str()),
                                           ObjectIdGetDatum(schema));
                });
                return found < FirstNormalObjectId ? InvalidOid : found;
            };
            for (const Oid object : {find(TSCONFIGNAMENSP, Anum_pg_ts_config_oid),
                                     find(TSDICTNAMENSP, Anum_pg_ts_dict_oid)}) {
                if (object != InvalidOid) {
                    found_.text_search.insert(object);
                }
            }
            const Oid type = find(TYPENAMENSP, Anum_pg_type_oid);
            const Oid relation = pg::call([&] { return get_typ_typrelid(type); });
            if (relation == InvalidOid || is_cast_to ||
                pg::relation_kind(relation) == RELKIND_COMPOSITE_TYPE) {
                use_type(type);
            } else {
                meet_type(type);
                if (may_be_read) {
                    visit_relation(relation);
                }
            }
        }
    }

    void visit_relation(Oid relation) {
        pg::call([] { check_stack_depth(); });
        if (!visited_relations_.emplace(relation, context_).second) {
            return;
        }
        found_.relations.insert(relation);
        const Context readers = context_;
        const pg::Override<const std::set<Oid>*> callees(callees_, nullptr);
        if (pg::relation_kind(relation) == RELKIND_VIEW) {
            // Its tables are read with its owner's rights, unless it is security_invoker.
            context_.reader = oid_in(pg::select_value(
                {.text = "SELECT coalesce((SELECT $2 FROM pg_options_to_table(reloptions) WHERE "
                         "CASE option_name WHEN 'security_invoker' THEN option_value::bool END), "
                         "relowner) FROM pg_class WHERE oid = $1",
                 .args = {{OIDOID, relation}, {OIDOID, context_.role}}}));
            visit_text(printed_by(F_PG_GET_VIEWDEF_OID, relation));
        } else if (pg::call([&] { return check_enable_rls(relation, context_.reader, true); }) ==
                   RLS_ENABLED) {
            found_.secured[relation].insert(context_.reader);
            context_.is_policy = true;
            for (const pg::TextRow& policy :
                 pg::select_rows({.text = R"(
                SELECT pg_get_expr(polqual, polrelid) FROM pg_policy
                WHERE polrelid = $1 AND polcmd IN ('r', '*') AND EXISTS (SELECT FROM unnest(polroles) r
                    WHERE CASE r WHEN 0 THEN true ELSE pg_has_role($2, r, 'USAGE') END))",
                 .args = {{OIDOID, relation}, {OIDOID, context_.reader}}})) {
                visit_text(policy[0].value_or(""));
            }
        }
        context_ = readers;
    }

    void visit_operators(const std::set<std::string>& names, const std::set<Oid>& schemas) {
        if (!operators_) {
            operators_ = pg::select_rows({.text = kUsersOperators});
        }
        for (const pg::TextRow& row : *operators_) {
            if (names.contains(*row[0]) && schemas.contains(oid_in(row[1]))) {
                found_.bindings.insert(fmt("operator {} {}", *row[0], row[3].value_or("")));
                visit_unseen_call(oid_in(row[2]));
            }
        }
    }

    // An implicit cast has no token. A cast's function may meet further types.
    void visit_casts() {
        const std::vector<pg::TextRow> casts = pg::select_rows({.text = kUsersCasts});
        const auto is_met = [&](Oid type) {
            return type < FirstNormalObjectId || met_types_.contains(type);
        };
        std::size_t known = 0;
        do {
            known = met_types_.size();
            for (const pg::TextRow& row : casts) {
                if (is_met(oid_in(row[0])) && is_met(oid_in(row[1]))) {
                    found_.bindings.insert(fmt("cast {}", *row[3]));
                    visit_unseen_call(oid_in(row[2]));
                }
            }
        } while (met_types_.size() != known);
    }

    void use_type(Oid type) {
        if (type >= FirstNormalObjectId) {
            found_.types.insert(type);
            meet_type(type);
        }
    }

    // A body may have a value of this type, and so of those that it is made of.
    void meet_type(Oid type) {
        if (type < FirstNormalObjectId || !met_types_.insert(type).second) {
            return;
        }
        pg::call([] { check_stack_depth(); });
        for (const auto inner : {getBaseType, get_element_type, get_array_type, get_range_subtype,
                                 get_multirange_range}) {
            meet_type(pg::call([&] { return inner(type); }));
        }
        const char kind = pg::call([&] { return get_typtype(type); });
        if (kind == TYPTYPE_ENUM) {
            found_.types.insert(type);
        } else if (kind == TYPTYPE_COMPOSITE) {
            // From the catalog, so that a table which is only named is not locked.
            for (const pg::TextRow& column : pg::select_rows(
                     {.text =
                          "SELECT atttypid FROM pg_attribute JOIN pg_type t ON attrelid = typrelid "
                          "WHERE t.oid = $1 AND atttypid >= 16384",
     .args = {{OIDOID, type}}})) {
                meet_type(oid_in(column[0]));
            }
        }
    }

    FunctionUses found_;
    Context context_;
    const decltype(shape::Dependencies::bodies)* bodies_ = nullptr;
    const std::set<Oid>* callees_ = nullptr; // of the present body, if the parser has found them
    std::map<std::pair<Oid, Context>, Visit> visited_;
    std::set<std::pair<Oid, Context>> visited_relations_;
    std::set<Oid> met_types_;
    std::set<std::string> set_; // by set_config(), anywhere
    std::set<std::string> read_outside_bodies_;
    std::optional<std::vector<pg::TextRow>> operators_; // read along with the first body
};

} // namespace

FunctionUses follow_function_bodies(const Description& query, const std::set<Oid>& also_called) {
    return BodySearch().follow(query.written(), also_called);
}

} // namespace strata
