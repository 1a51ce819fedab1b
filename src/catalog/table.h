// Reading and writing the extension's tables, for the other files of this folder.
//
// They are accessed as PostgreSQL accesses its own, below SQL: no privilege, search_path or trigger
// comes into it, and a look-up costs microseconds.
//
// Columns are found by name, and their types are checked, because values are decoded by type.
//
// A transaction can outlive the extension, by dropping it. From then on every table reads as empty.
// So does an unlogged one on a standby.
#pragma once

#include <array>
#include <type_traits>
#include <variant>

#include "core/calendar.h"
#include "pg/session.h"

extern "C" {
#include <access/genam.h>
}

namespace strata::catalog {

using pg::SnapshotMode;

// Booleans, integers, times and relations are all numbers.
using Value = std::variant<std::monostate, std::int64_t, std::string, core::Span,
                           std::vector<std::int64_t>, std::vector<std::string>>;
using Row = std::vector<Value>;

// What the library expects of a table. A Row has its values in this order. A layout must last as
// long as the process.
struct Layout {
    struct Column {
        const char* name;
        Oid type;
        bool is_nullable;
    };

    // What was found when the table was last opened. An invalidation resets `relid`.
    struct Placement {
        Oid relid = InvalidOid;
        std::vector<AttrNumber> attributes{}; // 0 for a column that the update has yet to add
        std::array<Oid, 2> indexes{};         // by Search::column
    };

    const char* table;
    int key_columns;
    std::vector<Column> columns{};
    mutable Placement placement{};
};

struct Search {
    std::optional<Oid> relation{}; // all rows, if not given
    SnapshotMode snapshot = SnapshotMode::latest;
    std::size_t column = 0; // the one that is to hold `relation`; it must lead an index
    bool backward = false;
    std::size_t limit = SIZE_MAX;
    // The lowest and the highest value of the index's second column, a bigint.
    std::optional<std::int64_t> from{};
    std::optional<std::int64_t> up_to{};
    // No lock guards the rows, so one that another transaction is deleting is left to that one.
    bool is_shared = false;
};

// One of the extension's tables, while it is open. Its lock is kept until the transaction ends.
class Table {
public:
    // Nothing if the extension is gone. See catalog/update.h for what is refused before an update.
    static std::optional<Table> open(const Layout& layout, LOCKMODE lock);
    void close() const;

    Relation relation() const { return relation_; }

    // The scan goes through an index, in its order.
    void with_scan(const Search& search, Snapshot snapshot,
                   pg::FunctionRef<void(SysScanDesc)> body) const;

    Row decode(HeapTuple tuple) const;
    void erase(ItemPointerData place) const;
    void try_to_erase(ItemPointerData place) const; // unless another transaction does
    void insert(const Row& row) const;
    void update(HeapTuple stored, const Row& row) const;

private:
    Table(const Layout& layout, Relation relation) : layout_(&layout), relation_(relation) {}

    void find_columns() const;

    // The index that begins with the column; the primary key for the first.
    Oid index_on(std::size_t column) const;
    HeapTuple encode(const Row& row, HeapTuple stored) const;

    const Layout* layout_;
    Relation relation_;
};

// InvalidOid unless the extension has a table of this name. Anyone's table in a schema that is
// called "strata" does not count.
Oid find_own_table(const char* name);

std::vector<Row> read_rows(const Layout& layout, const Search& search);

// Deletes the rows and returns them.
std::vector<Row> take_rows(const Layout& layout, const Search& search);

void erase_rows_if(const Layout& layout, const Search& search,
                   pg::FunctionRef<bool(const Row&)> is_unwanted);

// For a writer at its commit: takes no snapshot.
void append_row(const Layout& layout, const Row& row);

void insert_row(const Layout& layout, const Row& row);

// Puts these in place of a relation's rows that the search finds, writing only those that differ.
void replace_rows(const Layout& layout, const Search& search, const std::vector<Row>& rows);

// The rest does the same with the structs of catalog/records.h.

template <typename T>
constexpr Layout::Column column_for(const char* name, const T& /*field*/) {
    const Oid type = std::is_same_v<T, bool>                       ? BOOLOID
                     : std::is_same_v<T, int>                      ? INT4OID
                     : std::is_same_v<T, Oid>                      ? REGCLASSOID
                     : std::is_same_v<T, std::int64_t>             ? INT8OID
                     : std::is_same_v<T, core::Span>               ? INTERVALOID
                     : std::is_same_v<T, std::string>              ? TEXTOID
                     : std::is_same_v<T, std::vector<std::string>> ? TEXTARRAYOID
                                                                   : INT8ARRAYOID;
    return {name, type, false};
}

template <typename T>
constexpr Layout::Column column_for(const char* name, const std::optional<T>& /*field*/) {
    return {name, column_for(name, T{}).type, true};
}

template <typename Record>
const Layout& layout_of() {
    static const Layout* const kLayout = [] {
        auto* layout = new Layout{Record::kTable, Record::kKeyColumns};
        Record().each_column([&](const char* name, const auto& field) {
            layout->columns.push_back(column_for(name, field));
        });
        return layout;
    }();
    return *kLayout;
}

template <typename T>
Value to_value(const T& field) {
    if constexpr (std::is_integral_v<T>) {
        return static_cast<std::int64_t>(field);
    } else {
        return field;
    }
}

template <typename T>
Value to_value(const std::optional<T>& field) {
    return field ? to_value(*field) : Value{};
}

template <typename T>
void from_value(const Value& value, T& field) {
    if (std::holds_alternative<std::monostate>(value)) {
        return;
    }
    if constexpr (std::is_integral_v<T>) {
        field = static_cast<T>(std::get<std::int64_t>(value));
    } else {
        field = std::get<T>(value);
    }
}

template <typename T>
void from_value(const Value& value, std::optional<T>& field) {
    if (!std::holds_alternative<std::monostate>(value)) {
        from_value(value, field.emplace());
    }
}

template <typename Record>
Row to_row(Record record) {
    Row row;
    row.reserve(layout_of<Record>().columns.size());
    record.each_column(
        [&](const char* /*name*/, const auto& field) { row.push_back(to_value(field)); });
    return row;
}

template <typename Record>
Record to_record(const Row& row) {
    Record record;
    auto value = row.begin();
    record.each_column([&](const char* /*name*/, auto& field) { from_value(*value++, field); });
    return record;
}

template <typename Record>
std::vector<Record> to_records(const std::vector<Row>& rows) {
    std::vector<Record> records;
    records.reserve(rows.size());
    for (const Row& row : rows) {
        records.push_back(to_record<Record>(row));
    }
    return records;
}

template <typename Record>
std::vector<Record> load(const Search& search) {
    return to_records<Record>(read_rows(layout_of<Record>(), search));
}

template <typename Record>
std::optional<Record> load_one(Search search) {
    search.limit = 1;
    std::vector<Record> found = load<Record>(search);
    return found.empty() ? std::nullopt : std::optional(std::move(found.front()));
}

template <typename Record>
std::vector<Record> take(const Search& search) {
    return to_records<Record>(take_rows(layout_of<Record>(), search));
}

template <typename Record>
void append(const Record& record) {
    append_row(layout_of<Record>(), to_row(record));
}

template <typename Record>
void insert(const Record& record) {
    insert_row(layout_of<Record>(), to_row(record));
}

template <typename Record>
void store(Oid relation, const std::vector<Record>& records) {
    std::vector<Row> rows;
    rows.reserve(records.size());
    for (const Record& record : records) {
        rows.push_back(to_row(record));
    }
    replace_rows(layout_of<Record>(), {relation}, rows);
}

} // namespace strata::catalog
