// Reading and writing the extension's catalog tables.
//
// They are accessed as PostgreSQL accesses its own, below SQL: no privilege, search_path or trigger
// comes into it, and a look-up costs microseconds. The first column of each is a relation, and
// leads its primary key. Whoever writes a model's rows holds its work lock.
//
// A record is a struct with the table's name in kTable, the number of columns of its primary key in
// kKeyColumns, and a fields() that ties its members in the order of the columns.
#pragma once

#include <tuple>
#include <variant>

#include "core/calendar.h"
#include "pg/session.h"

namespace strata::catalog {

using pg::SnapshotMode;

// Booleans, integers, times and relations are all numbers.
using Value =
    std::variant<std::monostate, std::int64_t, std::string, core::Span, std::vector<std::int64_t>>;
using Row = std::vector<Value>;

struct Search {
    std::optional<Oid> relation{}; // all rows, if not given
    SnapshotMode snapshot = SnapshotMode::latest;
    const char* index = "pkey"; // the index is named <table>_<index>
    bool backward = false;
    std::size_t limit = SIZE_MAX;

    // The highest value of the index's second column, a bigint.
    std::optional<std::int64_t> up_to{};
};

// False while pg_upgrade or CREATE EXTENSION has made only some of the extension.
bool is_installed();

std::vector<Row> read_rows(const char* table, const Search& search);

// Deletes the rows and returns them.
std::vector<Row> take_rows(const char* table, const Search& search);

void insert_row(const char* table, const Row& row);

// Makes these the relation's rows, writing only those that differ.
void replace_rows(const char* table, int key_columns, Oid relation, const std::vector<Row>& rows);

template <typename T>
Value encode(const T& field) {
    if constexpr (std::is_integral_v<T>) {
        return static_cast<std::int64_t>(field);
    } else {
        return field;
    }
}

template <typename T>
Value encode(const std::optional<T>& field) {
    return field ? encode(*field) : Value{};
}

template <typename T>
void decode(const Value& value, T& field) {
    if constexpr (std::is_integral_v<T>) {
        field = static_cast<T>(std::get<std::int64_t>(value));
    } else {
        field = std::get<T>(value);
    }
}

template <typename T>
void decode(const Value& value, std::optional<T>& field) {
    if (!std::holds_alternative<std::monostate>(value)) {
        decode(value, field.emplace());
    }
}

template <typename Record>
Row to_row(Record record) {
    return std::apply([](const auto&... field) { return Row{encode(field)...}; }, record.fields());
}

template <typename Record>
std::vector<Record> to_records(const std::vector<Row>& rows) {
    std::vector<Record> records(rows.size());
    for (std::size_t i = 0; i < rows.size(); ++i) {
        std::size_t column = 0;
        std::apply([&](auto&... field) { (decode(rows[i].at(column++), field), ...); },
                   records[i].fields());
    }
    return records;
}

template <typename Record>
std::vector<Record> load(const Search& search) {
    return to_records<Record>(read_rows(Record::kTable, search));
}

template <typename Record>
std::optional<Record> load_one(Search search) {
    search.limit = 1;
    std::vector<Record> found = load<Record>(search);
    return found.empty() ? std::nullopt : std::optional(std::move(found.front()));
}

template <typename Record>
std::vector<Record> take(const Search& search) {
    return to_records<Record>(take_rows(Record::kTable, search));
}

template <typename Record>
void insert(const Record& record) {
    insert_row(Record::kTable, to_row(record));
}

template <typename Record>
void store(Oid relation, const std::vector<Record>& records) {
    std::vector<Row> rows;
    rows.reserve(records.size());
    for (const Record& record : records) {
        rows.push_back(to_row(record));
    }
    replace_rows(Record::kTable, Record::kKeyColumns, relation, rows);
}

} // namespace strata::catalog
