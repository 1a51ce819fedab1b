// Random changes to the tables of query_generator.h.
#pragma once

#include "support/connection.h"
#include "support/query_generator.h"

namespace strata::test {

// Two writers that keep to different ids never wait for each other.
class RandomWriter {
public:
    // Each statement is appended to the journal.
    RandomWriter(Connection connection, Dice& dice, Rows& journal)
        : connection_(std::move(connection)), dice_(dice), journal_(journal) {}

    Connection& connection() { return connection_; }
    void keep_to(const std::string& ids) { ids_ = ids; }

    void exec(const std::string& sql);
    std::string any_table();
    void fill(const std::string& table);

    // Changes a few rows, in a transaction block. An empty name stands for any tables.
    void write(const std::string& table);

    // Deletes the rows that meet the condition and inserts them again, in one statement.
    void replace(const std::string& table, const std::string& condition);

private:
    std::string one_id(const std::string& table, const std::string& test);
    std::string assignment();
    std::string literals();
    void insert(const std::string& table);
    void change(const std::string& table);
    void change_partners();
    void insert_partners();
    void change_copies();

    Connection connection_;
    Dice& dice_;
    Rows& journal_;
    std::string ids_ = "true";
};

} // namespace strata::test
