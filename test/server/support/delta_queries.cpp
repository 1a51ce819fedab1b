#include "support/query_kinds.h"

namespace strata::test {
namespace {

// Has no min(), no HAVING, no NaN in a sum and no group of several spellings, since any of those
// can make a refresh recompute a group.
class DeltaGenerator {
public:
    explicit DeltaGenerator(Dice& dice) : dice_(dice) {}

    GeneratedQuery run() {
        std::string rows = select_rows();
        if (dice_.percent(15)) {
            rows += " UNION ALL " + select_rows();
        }
        return {.query = dice_.percent(70) ? grouped(rows) : bag(rows), .promise = Scope::delta};
    }

private:
    std::string column(const std::vector<std::string>& names) {
        const std::string alias = dice_.pick(aliases_);
        return alias + "." + dice_.pick(names);
    }

    std::string filter_on(const std::string& alias) {
        return alias + dice_.word({".f", ".a < 6", ".n >= 1.0", ".s <> 'q'", ".b IS NOT NULL"});
    }

    std::string add_table() {
        aliases_.push_back("x" + std::to_string(aliases_.size()));
        return dice_.word({"t0", "t1", "t2", "t3", "t3", "t2_low"}) + " " + aliases_.back();
    }

    std::string add_join(const std::string& left) {
        const bool is_on_numbers = dice_.percent(15);
        const std::string partner = is_on_numbers ? column({"n"}) : column({"id", "a", "b"});
        const std::string other = dice_.pick(aliases_);
        const std::string table = add_table();
        std::string condition = partner + " = " + aliases_.back() +
                                (is_on_numbers ? ".n" : dice_.word({".id", ".a", ".b"}));
        for (const std::string& alias : {other, aliases_.back()}) {
            condition += dice_.percent(25) ? " AND " + filter_on(alias) : "";
        }
        if (dice_.percent(10)) {
            condition += filled(" AND {}.f = {}.f", {other, aliases_.back()});
        }
        return dice_.percent(10)
                   ? filled("({} RIGHT JOIN {} ON {})", {table, left, condition})
                   : filled("({} {} {} ON {})",
                            {left, dice_.word({"JOIN", "LEFT JOIN"}), table, condition});
    }

    std::string select_rows() {
        aliases_.clear();
        std::string from = add_table();
        for (int joins = dice_.pick(std::vector{0, 1, 1, 1, 2, 2}); joins > 0; --joins) {
            from = add_join(from);
        }
        if (dice_.percent(20)) {
            from += " WHERE (" + filter_on(dice_.pick(aliases_)) + ") IS NOT FALSE";
        }
        return filled("SELECT {} + 0 AS a, {} + 0 AS b, {} AS n, {} AS s, {} AS e, {} AS f FROM {}",
                      {column({"a"}), column({"b", "id"}), column({"n"}), column({"s"}),
                       column({"e"}), column({"f"}), from});
    }

    Values some_of(const Values& choices, int count) {
        Values values;
        while (std::ssize(values) < count) {
            values.push_back(dice_.pick(choices));
        }
        return values;
    }

    static Relation written(Values outputs, const std::string& rows, const std::string& rest) {
        std::vector<std::string> list;
        for (Value& output : outputs) {
            const std::string name = "c" + std::to_string(list.size());
            list.push_back(output.sql + " AS " + name);
            output.sql = name;
        }
        return {filled("SELECT {} FROM ({}) r{}", {joined(list, ", "), rows, rest}), outputs};
    }

    Relation bag(const std::string& rows) {
        using enum ValueType;
        return written(
            some_of({{"a", integer}, {"n", numeric}, {"s", text}, {"e", mood}, {"f", boolean}},
                    1 + dice_.below(3)),
            rows, "");
    }

    Relation grouped(const std::string& rows) {
        using enum ValueType;
        const std::string finite = "CASE WHEN n BETWEEN -9 AND 9 THEN n END";
        Values outputs = some_of({{"a", integer},
                                  {"b % 3", integer},
                                  {"s::char(2)", text},
                                  {"(" + finite + ")::numeric(4, 1)", numeric},
                                  {"e", mood},
                                  {"f", boolean}},
                                 dice_.below(3));
        std::string rest;
        for (std::size_t n = 1; n <= outputs.size(); ++n) {
            rest += (n == 1 ? " GROUP BY " : ", ") + std::to_string(n);
        }
        for (const Value& call : some_of({{"count(*)", integer},
                                          {"count(b)", integer},
                                          {"sum(b)", integer},
                                          {"sum(a) FILTER (WHERE f)", integer},
                                          {"avg(a)", numeric},
                                          {"sum(" + finite + ")", numeric},
                                          {"avg(" + finite + " * b)", numeric},
                                          {"bool_and(f)", boolean}},
                                         1 + dice_.below(3))) {
            outputs.push_back(call);
        }
        return written(outputs, rows, rest);
    }

    Dice& dice_;
    std::vector<std::string> aliases_;
};

} // namespace

GeneratedQuery generate_delta_query(Dice& dice, const std::vector<Relation>& /*models*/) {
    return DeltaGenerator(dice).run();
}

} // namespace strata::test
