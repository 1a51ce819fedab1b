// Random queries whose result is determined, on four small tables that have the same columns.
#pragma once

#include <optional>
#include <random>
#include <string>
#include <vector>

namespace strata::test {

// The same seed gives the same choices with every compiler, as long as no expression draws twice.
class Dice {
public:
    explicit Dice(unsigned seed) : engine_(seed) {}

    int below(std::size_t n) { return static_cast<int>(engine_() % n); }
    bool percent(int chance) { return below(100) < chance; }

    template <typename T>
    T pick(const std::vector<T>& choices) {
        return choices[below(choices.size())];
    }
    std::string word(const std::vector<std::string>& choices) { return pick(choices); }

private:
    std::mt19937 engine_;
};

enum class ValueType { integer, numeric, text, mood, boolean, time };

// A column or an expression.
struct Value {
    std::string sql;
    ValueType type;

    // A number that is determined only up to equality, as the key of a group of 1.0 and 1.00 is.
    bool is_loose = false;
};

using Values = std::vector<Value>;

// A table's name, or a query.
struct Relation {
    std::string sql;
    Values columns;
};

// As strata.builds names them, from the finest.
enum class Scope { delta, keys, whole };

struct GeneratedQuery {
    Relation query;
    std::string views{}; // the statements that create the views that it reads

    // If so, the first column is a time. The query may then have $1 and $2, and gives the same rows
    // for a range of days as for each of them in turn.
    bool is_by_day = false;

    // No build of a full model may be coarser than this, whatever rows have been written.
    Scope promise = Scope::whole;
};

// Creates the tables t0 to t3, empty.
extern const char* const kGeneratorSchema;
constexpr int kGeneratorTables = 4;

// The columns that may be written, apart from "id", which is from 1 to kGeneratorIds.
const std::vector<std::string>& generator_columns();
constexpr int kGeneratorIds = 12;

// A literal for one of those columns. Times lie in the six days from 2024-12-29 on.
std::string random_literal(Dice& dice, const std::string& column);

// A query of any shape. It may read the given models besides the tables.
GeneratedQuery generate_query(Dice& dice, const std::vector<Relation>& models);

// Replaces each "{}" in turn. The items of a braced list are evaluated in order.
std::string filled(std::string pattern, const std::vector<std::string>& words);

std::string joined(const std::vector<std::string>& parts, const std::string& separator);

} // namespace strata::test
