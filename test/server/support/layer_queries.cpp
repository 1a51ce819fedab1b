#include <algorithm>

#include "support/query_kinds.h"

namespace strata::test {
namespace {

using enum ValueType;
using Words = std::vector<std::string>;

// Each step takes one or two relations, and makes of them another that does not split as it stands.
class LayerGenerator {
public:
    LayerGenerator(Dice& dice, const std::vector<Relation>& models)
        : dice_(dice), models_(models) {}

    GeneratedQuery run() {
        const Relation query = staged(dice_.pick(std::vector{0, 1, 1, 1, 2, 2}));
        return {.query = query, .views = views_};
    }

private:
    // Its aliases stay clear of those of any other generator.
    std::string new_alias() { return "x" + std::to_string(100 + ++aliases_); }

    static Words texts_of(const Values& values) {
        Words words;
        std::ranges::transform(values, std::back_inserter(words), &Value::sql);
        return words;
    }

    static std::string listed(const Values& values) { return joined(texts_of(values), ", "); }

    static Value loosened(Value value) {
        value.is_loose = value.type == numeric;
        return value;
    }

    static Relation selected(Values outputs, const std::string& rest, bool is_distinct = false) {
        Words list;
        for (Value& output : outputs) {
            const std::string name = "c" + std::to_string(list.size());
            list.push_back(output.sql + " AS " + name);
            output.sql = name;
            output = is_distinct ? loosened(output) : output;
        }
        return {
            filled("SELECT {}{} {}", {is_distinct ? "DISTINCT " : "", joined(list, ", "), rest}),
            outputs};
    }

    // As an item of FROM.
    Relation named(Relation relation, bool is_query = true) {
        const std::string alias = new_alias();
        relation.sql = filled(is_query ? "({}) {}" : "{} {}", {relation.sql, alias});
        for (Value& column : relation.columns) {
            column.sql = alias + "." + column.sql;
        }
        return relation;
    }

    Value column_of(const Relation& from, ValueType type) {
        Values fitting = from.columns;
        std::erase_if(fitting, [&](const Value& value) { return value.type != type; });
        return fitting.empty() ? Value{"(1 + 1)", integer} : dice_.pick(fitting);
    }

    Value number_of(const Relation& from) {
        return column_of(from, dice_.percent(35) ? numeric : integer);
    }

    Values some_columns(const Relation& from, int count) {
        Values values;
        while (std::ssize(values) < count) {
            values.push_back(dice_.percent(40) ? column_of(from, integer)
                                               : dice_.pick(from.columns));
        }
        return values;
    }

    // What FROM is made of.

    Relation table() {
        return named({dice_.word({"t0", "t1", "t2", "t3"}),
                      {{"id", integer},
                       {"a", integer},
                       {"b", integer},
                       {"n", numeric},
                       {"s", text},
                       {"e", mood},
                       {"f", boolean},
                       {"at", ValueType::time}}},
                     false);
    }

    Relation made_rows() {
        const std::string calendar =
            "SELECT extract(dow FROM d)::int AS c0 FROM generate_series('2024-12-29', "
            "to_timestamp(1735689600)::timestamptz, '1 day') d";
        const std::string tree = dice_.word({"t0", "t1", "t3"});
        return named(
            {dice_.word({"SELECT n AS c0 FROM generate_series(0, 5) n",
                         "SELECT n AS c0 FROM generate_series(1, (SELECT count(*) / 2 FROM t1)) n",
                         "SELECT * FROM (VALUES (1), (2), (2), (NULL)) v (c0)", calendar,
                         filled("WITH RECURSIVE up (c0) AS (SELECT id FROM {} WHERE f UNION "
                                "SELECT a FROM up JOIN {} ON id = c0) TABLE up",
                                {tree, tree})}),
             {{"c0", integer}}});
    }

    Relation any_query() {
        const GeneratedQuery general = generate_query(dice_, models_);
        if (general.is_by_day) {
            return table();
        }
        views_ += general.views;
        return named(general.query);
    }

    Relation united(int depth) {
        Words arms;
        Values columns;
        for (int arm = 0; arm < 2; ++arm) {
            const Relation from = source(depth - arm);
            const Values outputs{column_of(from, integer), column_of(from, integer)};
            const Relation select = selected(outputs, "FROM " + from.sql);
            arms.push_back(select.sql);
            columns = select.columns;
        }
        return named({joined(arms, " UNION ALL "), columns});
    }

    Relation source(int depth) {
        const int kind = dice_.below(100);
        return depth > 0 && kind < 80 ? named(staged(depth - 1))
               : kind % 20 == 0       ? any_query()
               : kind % 10 == 1       ? united(depth)
                                      : table();
    }

    // Joined to a table by an equality of the table's own, which a FULL JOIN needs.
    Relation joined_rows(int depth) {
        Relation from = dice_.percent(12) ? made_rows() : source(depth);
        if (dice_.percent(from.columns.size() == 1 ? 90 : 35)) {
            const Value left = column_of(from, integer);
            const Relation other = dice_.percent(75) ? table() : source(depth);
            from.sql = filled("{} {} {} ON {} = {}",
                              {from.sql, dice_.word({"JOIN", "JOIN", "LEFT JOIN", "FULL JOIN"}),
                               other.sql, left.sql, column_of(other, integer).sql});
            from.sql += left.sql.starts_with('(') ? " + 0" : ""; // see filter() on constants
            from.columns.insert(from.columns.end(), other.columns.begin(), other.columns.end());
        }
        from.sql = "FROM " + from.sql + (dice_.percent(35) ? " WHERE " + filter(from, depth) : "");
        return from;
    }

    std::string filter(const Relation& from, int depth) {
        const std::string own = column_of(from, integer).sql;

        // With "=", PostgreSQL before 18 may take a column of grouping sets for a constant.
        if (dice_.percent(25)) {
            return filled("{} {} {}",
                          {own, dice_.word({"<", ">=", "IS NOT DISTINCT FROM"}), total().sql});
        }
        const Relation other = source(dice_.percent(30) ? depth : 0);
        const std::string partner = column_of(other, integer).sql;
        const int kind = dice_.below(4);
        return kind == 0   ? filled("{} IN (SELECT {} FROM {})", {own, partner, other.sql})
               : kind == 1 ? filled("{} <= (SELECT max({}) FROM {} WHERE {} = {})",
                                    {column_of(from, integer).sql, column_of(other, integer).sql,
                                     other.sql, partner, own})
                           : filled("{} (SELECT FROM {} WHERE {} = {})",
                                    {kind == 2 ? "EXISTS" : "NOT EXISTS", other.sql, partner, own});
    }

    // Aggregates.

    Value total() {
        const Relation from = table();
        return {filled("(SELECT {}({}) FROM {})", {dice_.word({"count", "sum", "max", "min"}),
                                                   column_of(from, integer).sql, from.sql}),
                integer};
    }

    // The digits of an average depend on how its terms are spelled.
    Value aggregate(const Relation& from) {
        const Value number = number_of(from);
        const Value any = dice_.pick(from.columns);
        const Value whole = column_of(from, integer);
        Value call = dice_.pick(
            Values{{"count(*)", integer},
                   {"count(" + any.sql + ")", integer},
                   {"count(DISTINCT " + any.sql + ")", integer},
                   {"count(DISTINCT " + whole.sql + ")", integer},
                   {"sum(" + number.sql + ")", number.type, number.is_loose},
                   {"sum(" + whole.sql + ")", integer},
                   {"avg(" + (number.is_loose ? whole : number).sql + ")", numeric},
                   {"avg(DISTINCT " + whole.sql + ")", numeric},
                   loosened({"sum(DISTINCT " + number.sql + ")", number.type}),
                   loosened({"max(" + number.sql + ")", number.type}),
                   {"bool_or(" + whole.sql + " > 3)", boolean},
                   {"percentile_disc(0.5) WITHIN GROUP (ORDER BY " + whole.sql + ")", integer}});
        call.sql += dice_.percent(12) ? " FILTER (WHERE " + whole.sql + " % 2 = 0)" : "";
        return call;
    }

    std::string grouping_of(const Values& groups) {
        const std::string all = listed(groups);
        return groups.empty() ? ""
               : dice_.percent(70)
                   ? " GROUP BY " + all
                   : dice_.word({" GROUP BY ROLLUP (" + all + ")", " GROUP BY CUBE (" + all + ")",
                                 filled(" GROUP BY GROUPING SETS (({}), ({}))",
                                        {groups.front().sql, groups.back().sql})});
    }

    // Stages.

    // A value that depends on all the rows, or on more than the rows.
    Value across(const Relation& rows) {
        const Value whole = column_of(rows, integer);
        const std::string order = dice_.pick(rows.columns).sql + dice_.word({"", " DESC"});
        const std::string part =
            dice_.percent(35) ? "PARTITION BY " + dice_.pick(rows.columns).sql + " " : "";
        return dice_.pick(
            Values{{filled("rank() OVER ({}ORDER BY {})", {part, order}), integer},
                   {filled("sum({}) OVER ({}ORDER BY {})", {whole.sql, part, order}), integer},
                   {filled("1.0 * {} / nullif(sum({}) OVER ({}), 0)", {whole.sql, whole.sql, part}),
                    numeric},
                   {filled("1.0 * {} / nullif({}, 0)", {whole.sql, total().sql}), numeric},
                   {whole.sql + " + extract(hour FROM to_timestamp(1735646400)::timestamptz)::int",
                    integer}});
    }

    // A limit takes any of the rows that are equal, however they are spelled.
    Relation finished(const Relation& rows, Values outputs) {
        for (int more = dice_.pick(std::vector{0, 0, 1, 1, 2}); more > 0; --more) {
            outputs.push_back(across(rows));
        }
        Relation query = selected(outputs, rows.sql, dice_.percent(8));
        if (dice_.percent(35)) {
            Words order;
            for (Value& column : query.columns) {
                order.insert(order.begin(), column.sql + dice_.word({"", " DESC", " NULLS FIRST"}));
                column = loosened(column);
            }
            query.sql += filled(
                " ORDER BY {} {}",
                {joined(order, ", "), dice_.word({"LIMIT 1", "LIMIT 3", "LIMIT 4 OFFSET 1",
                                                  "OFFSET 2", "FETCH FIRST 2 ROWS WITH TIES"})});
        }
        return query;
    }

    Relation grouped(int depth) {
        const Relation from = joined_rows(depth);
        Values groups = some_columns(from, dice_.pick(std::vector{0, 1, 1, 1, 1, 2, 2}));
        std::erase_if(groups, [](const Value& group) { return group.sql.starts_with('('); });

        // Before version 18, grouping sets confuse two outputs of a subquery that are one column.
        const bool may_be_one = groups.size() == 2 &&
                                groups[0].sql.find(".c") != std::string::npos &&
                                groups[1].sql.find(".c") != std::string::npos;
        const std::string grouping = grouping_of(groups);
        Relation rows{from.sql + (may_be_one ? " GROUP BY " + listed(groups) : grouping), {}};
        std::ranges::transform(groups, std::back_inserter(rows.columns), loosened);
        Values outputs = rows.columns;
        outputs.resize(outputs.size() - (!outputs.empty() && dice_.percent(20) ? 1 : 0));
        for (int calls = 1 + dice_.below(3); calls > 0; --calls) {
            outputs.push_back(rows.columns.emplace_back(aggregate(from)));
        }
        if (dice_.percent(15)) {
            rows.sql += " HAVING 2 * count(*) >= " + (dice_.percent(50) ? total().sql : "3");
        }
        return finished(rows, outputs);
    }

    Relation ungrouped(int depth) {
        const Relation from = joined_rows(depth);
        return finished(from, some_columns(from, 1 + dice_.below(3)));
    }

    Relation read_twice(int depth) {
        const Relation body = grouped(depth);
        const std::string name = new_alias();
        const Relation outer = named({name, body.columns}, false);
        const Relation inner = named({name, body.columns}, false);
        Relation query =
            selected(outer.columns,
                     filled("FROM {} WHERE {} >= (SELECT max({}) / 2 FROM {})",
                            {outer.sql, column_of(outer, integer).sql,
                             "0 + " + inner.sql.substr(name.size() + 1) + ".one", inner.sql}));
        query.sql = filled("WITH {} AS (SELECT *, {} AS one FROM ({}) body) {}",
                           {name, column_of(body, integer).sql, body.sql, query.sql});
        return query;
    }

    Relation staged(int depth) {
        const int kind = dice_.below(100);
        return kind < 70   ? grouped(depth)
               : kind < 90 ? ungrouped(depth)
               : kind < 97 ? read_twice(depth)
                           : selected({total(), total()}, "");
    }

    Dice& dice_;
    const std::vector<Relation>& models_;
    int aliases_ = 0;
    std::string views_;
};

} // namespace

GeneratedQuery generate_layer_query(Dice& dice, const std::vector<Relation>& models) {
    return LayerGenerator(dice, models).run();
}

} // namespace strata::test
