#include "support/query_generator.h"

#include <algorithm>

namespace strata::test {
namespace {

using Type = ValueType;
using Words = std::vector<std::string>;

std::string listed(const Values& values) {
    Words words;
    for (const Value& value : values) {
        words.push_back(value.sql);
    }
    return joined(words, ", ");
}

void append(Values& values, const Values& more) {
    values.insert(values.end(), more.begin(), more.end());
}

Values of_type(Values values, Type type) {
    std::erase_if(values, [&](const Value& value) { return value.type != type; });
    return values;
}

// For where one of several equal rows is taken.
void loosen(Values& values) {
    for (Value& value : values) {
        value.is_loose = value.type == Type::numeric;
    }
}

// What a SELECT is asked for.
struct Request {
    int depth = 0;
    Values outer{};            // it is correlated with one of these, if there are any
    std::vector<Type> types{}; // of its output, if they matter
    bool is_by_day = false;
    bool is_mergeable = false; // simple aggregates over a table and its lookups
};

// A SELECT in the making.
struct Select {
    std::string from{};
    Values scope{};
    Words conditions{};
    Values keys{};
    std::string distinct{};
    Values outputs{};
    std::string rest{}; // what follows WHERE
};

class Generator {
public:
    Generator(Dice& dice, const std::vector<Relation>& models)
        : dice_(dice), models_(models), tables_left_(2 + dice.below(5)),
          last_table_(dice.below(kGeneratorTables)) {}

    GeneratedQuery run() {
        Request request;
        request.is_by_day = dice_.percent(35);
        request.is_mergeable = dice_.percent(40);
        request.depth = request.is_mergeable ? dice_.below(3) / 2 : 1 + dice_.below(3);
        has_parameters_ = dice_.percent(40);
        avoids_self_joins_ = request.is_mergeable && dice_.percent(50);
        Relation top = query(request);
        while (request.is_mergeable && dice_.percent(15)) {
            top = wrapped(top);
        }
        if (!ctes_.empty()) {
            top.sql = "WITH " + joined(ctes_, ", ") + " " + top.sql;
        }
        return {top, views_, request.is_by_day};
    }

private:
    std::string new_name(const std::string& prefix) { return prefix + std::to_string(++names_); }
    bool may_nest(int depth) const { return depth > 0 && tables_left_ > 0; }

    // The pattern is drawn after the words, whichever argument the compiler evaluates first.
    std::string any_filled(const Words& patterns, const Words& words) {
        return filled(dice_.pick(patterns), words);
    }

    // Expressions.

    std::string constant(Type type) {
        static const Words kColumns{"a", "n", "s", "e", "f", "at"};
        static const Words kTypes{"int", "numeric", "text", "mood", "bool", "timestamptz"};
        const auto n = static_cast<std::size_t>(type);
        return random_literal(dice_, kColumns[n]) + "::" + kTypes[n];
    }

    // Integers are the most likely, since they find the most partners.
    Value column(const Values& scope) {
        const Values integers = of_type(scope, Type::integer);
        return dice_.pick(!integers.empty() && dice_.percent(45) ? integers : scope);
    }

    Value column(const Values& scope, Type type) {
        const Values fitting = of_type(scope, type);
        return fitting.empty() ? Value{constant(type), type} : dice_.pick(fitting);
    }

    Value expression(const Values& scope) {
        Value value = column(scope);
        if (value.type == Type::time && dice_.percent(75)) {
            return bucket(value);
        }
        if (dice_.percent(80)) {
            return value;
        }
        if (dice_.percent(40)) {
            const Value other = dice_.percent(50) ? column(scope, value.type)
                                                  : Value{constant(value.type), value.type};
            return {any_filled({"coalesce({}, {})", "coalesce({}, {})", "nullif({}, {})"},
                               {value.sql, other.sql}),
                    value.type, value.is_loose || other.is_loose};
        }
        if (value.type == Type::integer) {
            return {any_filled({"({} % 3)", "({} + 1)", "({} + {})"},
                               {value.sql, column(scope, Type::integer).sql}),
                    Type::integer};
        }
        if (value.type == Type::numeric && !value.is_loose) {
            return {"(" + value.sql + ")::text", Type::text};
        }
        return value.type == Type::text ? Value{"upper(" + value.sql + ")", Type::text}
                                        : Value{"(" + value.sql + " IS NULL)", Type::boolean};
    }

    Value bucket(const Value& time) {
        Value bucket = dice_.pick(Values{{"date_trunc('day', {})", Type::time},
                                         {"date_trunc('day', {})", Type::time},
                                         {"date_trunc('month', {})", Type::time},
                                         {"date_bin('36 hours', {}, '2024-01-01')", Type::time},
                                         {"to_char({}, 'YYYY-MM-DD')", Type::text},
                                         {"to_char({}, 'YYYYMM')", Type::text},
                                         {"extract(year FROM {})::int", Type::integer},
                                         {"extract(day FROM {})::int", Type::integer}});
        bucket.sql = filled(bucket.sql, {time.sql});
        return bucket;
    }

    Values expressions(const Values& scope, int count) {
        Values values;
        while (std::ssize(values) < count) {
            values.push_back(expression(scope));
        }
        return values;
    }

    std::string filter(const Values& scope) {
        const Value value = column(scope);
        if (dice_.percent(1)) {
            return dice_.word({"now() > '2020-01-01'", "random() < 2"});
        }
        if (dice_.percent(6)) {
            return value.sql + " IS NULL";
        }
        const std::string bound = constant(value.type);
        return bound.starts_with("NULL")
                   ? value.sql + " IS NOT NULL"
                   : filled("{} {} {}",
                            {value.sql, dice_.word({"<>", "<=", ">=", "IS DISTINCT FROM"}), bound});
    }

    std::string comparison(const Values& left, const Values& right, const std::string& op = "=") {
        for (int tries = 0; tries < 20; ++tries) {
            const Value a = dice_.percent(85) ? column(left) : expression(left);
            if (const Values fitting = of_type(right, a.type); !fitting.empty()) {
                return filled("{} {} {}", {a.sql, op, dice_.pick(fitting).sql});
            }
        }
        return filled("({} IS NULL) {} ({} IS NULL)", {column(left).sql, op, column(right).sql});
    }

    std::string link(const Values& left, const Values& right) {
        return comparison(left, right,
                          dice_.percent(94) ? "=" : dice_.word({"<", "IS NOT DISTINCT FROM"}));
    }

    Value amount(const Values& scope) {
        const Value number = column(scope, Type::numeric);
        if (dice_.percent(15)) {
            return {"round(" + number.sql + ", 2)", Type::numeric};
        }
        return {any_filled({"{}", "{}", "{}", "({} * {})"},
                           {number.sql, column(scope, Type::integer).sql}),
                Type::numeric, number.is_loose};
    }

    Value aggregate(const Values& scope, bool is_mergeable) {
        const Value value = dice_.percent(30)   ? amount(scope)
                            : dice_.percent(10) ? Value{"(" + filter(scope) + ")", Type::boolean}
                                                : expression(scope);
        const bool is_number = value.type == Type::integer || value.type == Type::numeric;
        const bool is_numeric = value.type == Type::numeric;
        Values calls{{"count(*)", Type::integer}, {"count({})", Type::integer}};
        if (value.type == Type::boolean) {
            append(calls, {{"bool_and({})", value.type}, {"bool_or({})", value.type}});
        } else {
            append(calls,
                   {{"min({})", value.type, is_numeric}, {"max({})", value.type, is_numeric}});
        }
        if (is_number) {
            calls.insert(calls.end(), 3, {"sum({})", value.type, value.is_loose});
        }
        if (is_number && !value.is_loose) {
            calls.insert(calls.end(), 2, {"avg({})", Type::numeric});
        }
        if (!is_mergeable) {
            append(calls,
                   {{"count(DISTINCT {})", Type::integer},
                    {"percentile_disc(0.5) WITHIN GROUP (ORDER BY {})", value.type, is_numeric}});
        }
        Value call = dice_.pick(calls);
        call.sql = filled(call.sql, {value.sql});
        if (dice_.percent(20)) {
            call.sql += " FILTER (WHERE " + filter(scope) + ")";
        }
        return call;
    }

    Value expression_of_aggregates(const Values& scope, bool is_mergeable) {
        const Value a = aggregate(scope, is_mergeable);
        const Value b = aggregate(scope, is_mergeable);
        const auto is_number = [](const Value& value) {
            return value.type == Type::integer || (value.type == Type::numeric && !value.is_loose);
        };
        if (is_number(a) && is_number(b)) {
            return {
                any_filled({"({} - {})::numeric", "({}::numeric / nullif({}, 0))"}, {a.sql, b.sql}),
                Type::numeric};
        }
        return {filled("CASE WHEN {} THEN {} END", {filter({a}), b.sql}), b.type, b.is_loose};
    }

    // Subqueries in expressions.

    Value scalar_subquery(const Values& scope, int depth) {
        Select select = source({depth - 1, dice_.percent(90) ? scope : Values{}});
        if (dice_.percent(70)) {
            select.outputs = {aggregate(select.scope, false)};
        } else {
            select.outputs = {column(select.scope)};
            select.rest = " ORDER BY 1 LIMIT 1";
            loosen(select.outputs);
        }
        Value value = select.outputs.front();
        value.sql = "(" + written(select).sql + ")";
        return value;
    }

    std::string subquery_condition(const Values& scope, int depth) {
        const int kind = dice_.below(10);
        if (kind < 4) {
            return filled(
                "{}EXISTS ({})",
                {dice_.word({"", "NOT "}),
                 query({depth - 1, kind < 3 || dice_.percent(70) ? scope : Values{}}).sql});
        }
        if (kind < 8) {
            const Values tested = expressions(scope, dice_.percent(85) ? 1 : 2);
            Request request{depth - 1, dice_.percent(25) ? scope : Values{}};
            for (const Value& value : tested) {
                request.types.push_back(value.type);
            }
            return any_filled({"({}) IN ({})", "({}) IN ({})", "({}) IN ({})", "({}) NOT IN ({})",
                               "(({}) IN ({})) IS NOT FALSE", "({}) <> ALL ({})",
                               "({}) < ANY ({})"},
                              {listed(tested), query(request).sql});
        }
        const Value value = scalar_subquery(scope, depth);
        return filled("{} {} {}",
                      {column(scope, value.type).sql, dice_.word({"=", "<=", ">="}), value.sql});
    }

    std::string condition(const Values& scope, int depth) {
        const std::string test =
            may_nest(depth) && dice_.percent(60) ? subquery_condition(scope, depth) : filter(scope);
        return dice_.percent(12) ? filled("({} OR {})", {test, filter(scope)}) : test;
    }

    // FROM.

    Relation table() {
        --tables_left_;
        last_table_ = avoids_self_joins_ ? (last_table_ + 1) % kGeneratorTables
                                         : dice_.below(kGeneratorTables);
        return {last_table_ == 2 && dice_.percent(15) ? "t2_low"
                                                      : "t" + std::to_string(last_table_),
                {{"id", Type::integer},
                 {"a", Type::integer},
                 {"b", Type::integer},
                 {"n", Type::numeric},
                 {"s", Type::text},
                 {"e", Type::mood},
                 {"f", Type::boolean},
                 {"at", Type::time}}};
    }

    // A view cannot read the query's CTEs.
    Relation view(int depth) {
        Generator inner(dice_, models_);
        inner.tables_left_ = std::min(tables_left_, 2);
        inner.may_name_ = false;
        Relation body = inner.query({depth});
        tables_left_ -= 2;
        const std::string name = "v" + std::to_string(dice_.below(1'000'000'000));
        views_ += filled("CREATE VIEW {} AS {};\n", {name, body.sql});
        return {name, body.columns};
    }

    Relation cte(int depth) {
        if (!cte_names_.empty() && dice_.percent(50)) {
            --tables_left_;
            return dice_.pick(cte_names_);
        }
        const Relation body = query({depth});
        const std::string name = new_name("w");
        ctes_.push_back(
            filled("{} AS {}({})", {name, dice_.word({"", "MATERIALIZED "}), body.sql}));
        return cte_names_.emplace_back(Relation{name, body.columns});
    }

    Relation subquery(const Request& request) {
        Relation body = query(request);
        body.sql =
            filled(dice_.percent(90) ? "({})" : "(WITH w AS ({}) SELECT * FROM w)", {body.sql});
        return body;
    }

    Relation item(int depth) {
        if (!may_nest(depth) || dice_.percent(60)) {
            const Relation plain = table();
            return !models_.empty() && dice_.percent(12) ? dice_.pick(models_) : plain;
        }
        const int kind = may_name_ ? dice_.below(10) : 9;
        return kind < 1 ? view(depth - 1) : kind < 4 ? cte(depth - 1) : subquery({depth - 1});
    }

    Relation aliased(Relation relation) {
        const std::string alias = new_name("x");
        const bool has_epoch = relation.sql.starts_with("t");
        const bool has_primary_key = has_epoch && relation.sql != "t3";
        relation.sql += " " + alias;
        for (Value& value : relation.columns) {
            value.sql = alias + "." + value.sql;
        }
        if (has_epoch && dice_.percent(20)) {
            relation.columns.back().sql = "to_timestamp(" + alias + ".epoch)";
        }
        if (has_primary_key) {
            keyed_tables_.push_back(relation.columns);
        }
        return relation;
    }

    // A column that both have under one name, as USING needs.
    std::optional<Value> common_column(const Values& left, const Values& right) {
        const auto name = [](const Value& value) {
            return value.sql.substr(value.sql.find('.') + 1);
        };
        const Value a = column(left);
        const bool is_common = std::ranges::any_of(
            right, [&](const Value& b) { return name(a) == name(b) && a.type == b.type; });
        return is_common && !a.sql.ends_with(")")
                   ? std::optional(Value{name(a), a.type, a.type == Type::numeric})
                   : std::nullopt;
    }

    void add_join(Relation& left, const Request& request, bool is_first) {
        if (may_nest(request.depth) && dice_.percent(15)) {
            const Relation right = aliased(subquery({request.depth - 1, left.columns}));
            left.sql +=
                filled(" {} LATERAL {} ON true", {dice_.word({"JOIN", "LEFT JOIN"}), right.sql});
            append(left.columns, right.columns);
            return;
        }
        const std::string join =
            dice_.percent(request.is_mergeable ? 60 : 35)
                ? "JOIN"
                : dice_.word({"LEFT JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"});
        Relation right = aliased(item(request.depth));
        const std::optional<Value> common = is_first && dice_.percent(25)
                                                ? common_column(left.columns, right.columns)
                                                : std::nullopt;
        if (common) {
            const std::string alias = new_name("u");
            left.sql += filled(" {} {} USING ({}) AS {}", {join, right.sql, common->sql, alias});
            append(left.columns, right.columns);
            left.columns.insert(left.columns.end(), 4,
                                {alias + "." + common->sql, common->type, common->is_loose});
            return;
        }
        if (tables_left_ > 0 && dice_.percent(12)) {
            add_join(right, request, true);
            right.sql = "(" + right.sql + ")";
        }
        const bool is_lookup = request.is_mergeable && dice_.percent(60);
        Words conditions{is_lookup             ? comparison(left.columns, {right.columns.front()})
                         : join == "FULL JOIN" ? comparison(left.columns, right.columns)
                                               : link(left.columns, right.columns)};
        if (dice_.percent(8)) {
            conditions.push_back(link(left.columns, right.columns));
        }
        append(left.columns, right.columns);
        if (dice_.percent(20)) {
            conditions.push_back(condition(left.columns, request.depth));
        }
        left.sql += filled(" {} {} ON {}", {join, right.sql, joined(conditions, " AND ")});
    }

    // FROM and WHERE.
    Select source(const Request& request) {
        const bool is_correlated_below =
            !request.outer.empty() && may_nest(request.depth) && dice_.percent(15);
        Relation from = aliased(is_correlated_below ? subquery({request.depth - 1, request.outer})
                                                    : item(request.depth));
        for (int n = 0; n < 3 && tables_left_ > 0 && dice_.percent(n == 0 ? 55 : 35); ++n) {
            add_join(from, request, n == 0);
        }
        Select select{from.sql, from.columns};
        if (!request.outer.empty() && !is_correlated_below) {
            select.conditions.push_back(link(request.outer, select.scope));
        }
        while (select.conditions.size() < 2 && dice_.percent(35)) {
            select.conditions.push_back(condition(select.scope, request.depth));
        }
        return select;
    }

    // What a SELECT does with its rows. Each takes the keys that are there already.

    void add_day(Select& select) {
        if (of_type(select.scope, Type::time).empty()) {
            const Relation timed = aliased(table());
            select.from += filled(" JOIN {} ON {}", {timed.sql, link(select.scope, timed.columns)});
            append(select.scope, timed.columns);
        }
        const std::string time = column(select.scope, Type::time).sql;
        select.keys = {{dice_.percent(85) ? "date_trunc('day', " + time + ")" : time, Type::time}};
        if (has_parameters_) {
            select.conditions.push_back(filled("{} >= $1 AND {} < $2", {time, time}));
        }
    }

    void add_keys(Select& select, int percent_without) {
        if (dice_.percent(percent_without)) {
            return;
        }
        if (!of_type(select.scope, Type::time).empty() && dice_.percent(5)) {
            const std::string time = column(select.scope, Type::time).sql;
            for (const char* field : {"year", "month", "day"}) {
                select.keys.push_back(
                    {filled("extract({} FROM {})", {field, time}), Type::integer});
            }
        } else {
            append(select.keys, expressions(select.scope, dice_.percent(75) ? 1 : 2));
        }
    }

    // Returns a column that may then be shown without being grouped by, if there is such a key.
    Values add_primary_key(Select& select) {
        for (auto table = keyed_tables_.rbegin(); table != keyed_tables_.rend(); ++table) {
            const Values& columns = *table;
            if (std::ranges::count(select.scope, columns.front().sql, &Value::sql) != 0) {
                select.keys.push_back(columns.front());
                return {dice_.pick(columns)};
            }
        }
        return {};
    }

    void project(Select& select, const Request& request) {
        select.outputs = select.keys;
        for (const Value& value : select.scope) {
            if (value.sql.ends_with(".id") ? dice_.percent(75) : dice_.percent(10)) {
                select.outputs.push_back(value);
            }
        }
        append(select.outputs, expressions(select.scope, 1 + dice_.below(3)));
        if (!request.outer.empty() && dice_.percent(15)) {
            select.outputs.push_back(column(request.outer));
        }
        if (may_nest(request.depth) && dice_.percent(25)) {
            select.outputs.push_back(scalar_subquery(select.scope, request.depth));
        }
    }

    void group(Select& select, const Request& request) {
        const Values fixed = select.keys;
        add_keys(select, request.is_mergeable || request.is_by_day ? 25 : 8);
        const Values decided =
            request.is_mergeable && dice_.percent(12) ? add_primary_key(select) : Values{};
        loosen(select.keys);
        select.outputs = select.keys;
        append(select.outputs, decided);
        if (select.keys.size() > fixed.size() && dice_.percent(6)) {
            select.outputs.pop_back();
        }
        if (!select.keys.empty() && !request.is_mergeable && dice_.percent(15)) {
            const Value last = expression(dice_.percent(70) ? select.scope : select.keys);
            select.rest = any_filled({" GROUP BY {}, ROLLUP ({})", " GROUP BY {}, CUBE ({})"},
                                     {listed(select.keys), last.sql});
            if (fixed.empty() && dice_.percent(50)) {
                select.rest = any_filled(
                    {" GROUP BY ROLLUP ({}, {})", " GROUP BY GROUPING SETS (({}), ({}))"},
                    {listed(select.keys), last.sql});
            }
            select.outputs.push_back({last.sql, last.type, last.type == Type::numeric});
        } else if (!select.keys.empty()) {
            select.rest = " GROUP BY " + listed(select.keys);
        }
        for (int n = 1 + dice_.below(3); n > 0; --n) {
            select.outputs.push_back(aggregate(select.scope, request.is_mergeable));
        }
        if (dice_.percent(15)) {
            select.outputs.push_back(expression({select.outputs.back()}));
        }
        if (dice_.percent(20)) {
            select.outputs.push_back(expression_of_aggregates(select.scope, request.is_mergeable));
        }
        if (dice_.percent(20)) {
            select.rest += " HAVING " + filter({aggregate(select.scope, request.is_mergeable)});
        }

        // A subquery may refer to a key only if that is a plain column.
        Values plain = select.keys;
        std::erase_if(plain, [](const Value& key) {
            return !key.sql.starts_with("x") || key.sql.find(' ') != std::string::npos;
        });
        if (!plain.empty() && may_nest(request.depth) && dice_.percent(20)) {
            select.outputs.push_back(scalar_subquery(plain, request.depth));
        }
        if (!select.keys.empty() && !request.is_mergeable && dice_.percent(10)) {
            select.outputs.push_back({filled("rank() OVER (PARTITION BY {} ORDER BY count(*))",
                                             {select.keys.front().sql}),
                                      Type::integer});
        }
    }

    // Rows that are peers in the order of all the outputs are alike, so any may come first.
    void add_window(Select& select, const Request& request) {
        add_keys(select, 8);
        project(select, request);
        const std::string partition =
            select.keys.empty() ? "" : "PARTITION BY " + listed(select.keys);
        if (dice_.percent(40)) {
            loosen(select.outputs);
            const Value shifted = dice_.pick(select.outputs);
            Value call =
                dice_.pick(Values{{"row_number()", Type::integer},
                                  {"lag(" + shifted.sql + ")", shifted.type, shifted.is_loose}});
            call.sql += filled(" OVER ({} ORDER BY {})", {partition, listed(select.outputs)});
            select.outputs.push_back(call);
            return;
        }
        Value call = dice_.percent(40)
                         ? Value{dice_.word({"rank()", "dense_rank()"}), Type::integer}
                         : aggregate(select.scope, true);
        call.sql += filled(" OVER ({} ORDER BY {})", {partition, column(select.scope).sql});
        select.outputs.push_back(call);
    }

    void take_first_of_each(Select& select, const Request& request) {
        add_keys(select, 0);
        project(select, request);
        loosen(select.outputs);
        select.distinct = "DISTINCT ON (" + listed(select.keys) + ") ";
        select.rest = " ORDER BY " + listed(select.outputs);
    }

    // Keeps an output in its place if it has the wanted type.
    void fit(Values& outputs, const std::vector<Type>& types) {
        Values fitted;
        for (std::size_t n = 0; n < types.size(); ++n) {
            const bool fits = n < outputs.size() && outputs[n].type == types[n];
            fitted.push_back(fits ? outputs[n] : column(outputs, types[n]));
        }
        outputs = types.empty() ? outputs : fitted;
    }

    // Outputs get the names of the tables' columns while those last, so that USING finds some.
    static Relation written(const Select& select) {
        std::vector<Words> free{{"id", "b", "a"}, {"n"}, {"s"}, {"e"}, {"f"}, {"at"}};
        Relation result{"", select.outputs};
        Words outputs;
        for (Value& column : result.columns) {
            Words& names = free[static_cast<std::size_t>(column.type)];
            const std::string name =
                names.empty() ? "c" + std::to_string(outputs.size()) : names.back();
            names.resize(names.empty() ? 0 : names.size() - 1);
            outputs.push_back(column.sql + " AS " + name);
            column.sql = name;
        }
        result.sql = filled("SELECT {}{} FROM {}{}{}{}",
                            {select.distinct, joined(outputs, ", "), select.from,
                             select.conditions.empty() ? "" : " WHERE ",
                             joined(select.conditions, " AND "), select.rest});
        return result;
    }

    Relation select(const Request& request) {
        Select select = source(request);
        if (request.is_by_day) {
            add_day(select);
        } else if (!request.types.empty() && !of_type(select.scope, request.types[0]).empty()) {
            select.keys = {column(select.scope, request.types[0])};
        }
        const int shape = request.is_mergeable ? 0 : dice_.below(100);
        if (shape < 38) {
            group(select, request);
        } else if (shape < 50) {
            add_window(select, request);
        } else if (shape < 58) {
            take_first_of_each(select, request);
        } else if (shape < 66) {
            add_keys(select, 0);
            select.outputs = select.keys;
            select.distinct = "DISTINCT ";
            loosen(select.outputs);
        } else {
            project(select, request);
        }
        fit(select.outputs, request.types);
        if (shape >= 66 && !request.is_by_day && dice_.percent(request.outer.empty() ? 5 : 50)) {
            select.rest = filled(" ORDER BY {} LIMIT {}",
                                 {positions(select.outputs), dice_.word({"1", "2", "3 OFFSET 1"})});
            loosen(select.outputs);
        }
        return written(select);
    }

    // Computes and filters above a query, and keeps its first column in its place.
    Relation wrapped(const Relation& body) {
        const Relation from = aliased({"(" + body.sql + ")", body.columns});
        Select select{.from = from.sql, .outputs = from.columns};
        select.outputs.push_back(expression(from.columns));
        if (dice_.percent(50)) {
            select.conditions.push_back(filter(from.columns));
        }
        return written(select);
    }

    static std::string positions(const Values& outputs) {
        Words numbers;
        while (numbers.size() < outputs.size()) {
            numbers.push_back(std::to_string(numbers.size() + 1));
        }
        return joined(numbers, ", ");
    }

    Relation query(Request request) {
        Relation result = select(request);
        while (!request.is_mergeable && tables_left_ > 0 && dice_.percent(14)) {
            request.types.clear();
            for (const Value& column : result.columns) {
                request.types.push_back(column.type);
            }
            const Relation arm = select(request);
            const std::string operation =
                dice_.percent(55)
                    ? "UNION ALL"
                    : dice_.word({"UNION", "UNION", "EXCEPT", "EXCEPT ALL", "INTERSECT"});
            result.sql = filled("({}) {} ({})", {result.sql, operation, arm.sql});
            for (std::size_t n = 0; n < arm.columns.size(); ++n) {
                result.columns[n].is_loose |= arm.columns[n].is_loose;
            }
            if (operation != "UNION ALL") {
                loosen(result.columns);
            }
        }
        return result;
    }

    Dice& dice_;
    const std::vector<Relation>& models_;
    int tables_left_; // keeps the joins, and so the results, small
    int last_table_;
    bool avoids_self_joins_ = false;
    bool has_parameters_ = false;
    bool may_name_ = true; // whether it may make views and CTEs
    int names_ = 0;
    Words ctes_;
    std::vector<Relation> cte_names_;
    std::vector<Values> keyed_tables_; // the columns of those read so far that have a primary key
    std::string views_;
};

} // namespace

// The tables differ in their types, their indexes and their partitions. No query reads "note".
const char* const kGeneratorSchema = R"(
    CREATE TYPE mood AS ENUM ('sad', 'calm', 'glad', 'wild');
    CREATE TABLE t0 (id int PRIMARY KEY, a int, dropped text, b int, n numeric, s text, e mood,
                     f bool, at timestamptz, epoch bigint, note text);
    ALTER TABLE t0 DROP dropped;
    CREATE TABLE t1 (id bigint PRIMARY KEY, a int, b smallint, n numeric, s varchar(8), e mood,
                     f bool, at timestamptz, epoch int, note text);
    CREATE TABLE t2 (LIKE t0 INCLUDING ALL) PARTITION BY RANGE (id);
    CREATE TABLE t2_low PARTITION OF t2 FOR VALUES FROM (MINVALUE) TO (6);
    CREATE TABLE t2_high (note text, epoch bigint, at timestamptz, f bool, e mood, s text,
                          n numeric, b int, a int, id int NOT NULL);
    ALTER TABLE t2 ATTACH PARTITION t2_high FOR VALUES FROM (6) TO (MAXVALUE);
    CREATE TABLE t3 (LIKE t0);
    CREATE INDEX ON t0 (a);
    CREATE INDEX ON t1 (at))";

const std::vector<std::string>& generator_columns() {
    static const Words kColumns{"a", "b", "n", "s", "e", "f", "at", "epoch", "note"};
    return kColumns;
}

std::string random_literal(Dice& dice, const std::string& column) {
    constexpr int kFirstEpoch = 1'735'430'400;
    if (dice.percent(12)) {
        return "NULL";
    }
    if (column == "a" || column == "b") {
        return std::to_string(1 + dice.below(column == "a" ? 8 : 5));
    }
    if (column == "n") {
        return dice.percent(6) ? dice.word({"'NaN'", "'Infinity'", "'-Infinity'"})
                               : filled("'{}{}'", {dice.word({"1", "2", "3", "-1"}),
                                                   dice.word({"", ".0", ".00", ".5", ".500"})});
    }
    if (column == "e") {
        return dice.word({"'sad'", "'calm'", "'glad'", "'wild'"});
    }
    if (column == "f") {
        return dice.word({"true", "false"});
    }
    if (column == "at" || column == "epoch") {
        const std::string epoch = std::to_string(kFirstEpoch + dice.below(12) * 12 * 3600);
        return column == "at" ? "to_timestamp(" + epoch + ")" : epoch;
    }
    return dice.word({"'p'", "'P'", "'q'", "'r'", "''", "'1.0'"});
}

GeneratedQuery generate_query(Dice& dice, const std::vector<Relation>& models) {
    return Generator(dice, models).run();
}

std::string filled(std::string pattern, const Words& words) {
    std::size_t at = 0;
    for (const std::string& word : words) {
        at = pattern.find("{}", at);
        if (at == std::string::npos) {
            break;
        }
        pattern.replace(at, 2, word);
        at += word.size();
    }
    return pattern;
}

std::string joined(const std::vector<std::string>& parts, const std::string& separator) {
    std::string text;
    for (const std::string& part : parts) {
        text += (&part == &parts.front() ? "" : separator) + part;
    }
    return text;
}

} // namespace strata::test
