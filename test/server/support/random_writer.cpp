#include "support/random_writer.h"

namespace strata::test {

void RandomWriter::exec(const std::string& sql) {
    journal_.push_back(sql + "; -- " + std::to_string(connection_.pid()));
    connection_.exec(sql);
}

std::string RandomWriter::any_table() {
    return "t" + std::to_string(dice_.below(kGeneratorTables));
}

void RandomWriter::fill(const std::string& table) {
    for (int n = 0; n < 8; ++n) {
        insert(table);
    }
}

void RandomWriter::write(const std::string& table) {
    for (int n = 1 + dice_.below(3); n > 0; --n) {
        const bool has_savepoint = dice_.percent(20);
        if (has_savepoint) {
            exec("SAVEPOINT s");
        }
        if (table.empty() && dice_.percent(30)) {
            dice_.percent(50) ? change_partners() : insert_partners();
        } else if ((table.empty() || table == "t3") && dice_.percent(15)) {
            change_copies();
        } else {
            change(table.empty() ? any_table() : table);
        }
        if (has_savepoint) {
            exec(dice_.word({"RELEASE s", "ROLLBACK TO s"}));
        }
    }
}

void RandomWriter::replace(const std::string& table, const std::string& condition) {
    exec("WITH gone AS (DELETE FROM " + table + " WHERE " + condition +
         " RETURNING *) INSERT INTO " + table + " TABLE gone");
}

// One of this writer's ids that is IN the table, or NOT IN it.
std::string RandomWriter::one_id(const std::string& table, const std::string& test) {
    return "(SELECT id FROM generate_series(1, " + std::to_string(kGeneratorIds) + ") id WHERE " +
           ids_ + " AND id " + test + " (SELECT id FROM " + table +
           " WHERE id IS NOT NULL) ORDER BY hashint4(id + " + std::to_string(dice_.below(1000)) +
           ") LIMIT 1)";
}

std::string RandomWriter::assignment() {
    const std::string column =
        dice_.percent(40) ? dice_.word({"a", "a", "n"}) : dice_.pick(generator_columns());
    return column + " = " + random_literal(dice_, column);
}

std::string RandomWriter::literals() {
    Rows values;
    for (const std::string& column : generator_columns()) {
        values.push_back(random_literal(dice_, column));
    }
    return joined(values, ", ");
}

void RandomWriter::insert(const std::string& table) {
    const std::string values = literals();
    exec("INSERT INTO " + table + " SELECT id, " + values + " FROM " + one_id(table, "NOT IN") +
         " free");
}

void RandomWriter::change(const std::string& table) {
    const std::string row = "id = " + one_id(table, "IN");
    const int kind = dice_.below(23);
    if (kind < 6) {
        insert(table);
    } else if (kind < 10) {
        exec("DELETE FROM " + table + " WHERE " + row);
    } else if (kind < 11) {
        exec("UPDATE " + table + " SET n = round(n, (scale(n) + 1) % 4) WHERE " + row);
    } else if (kind < 13) {
        exec("UPDATE " + table + " SET id = coalesce(" + one_id(table, "NOT IN") + ", id) WHERE " +
             row);
    } else if (kind < 14) {
        exec("UPDATE " + table + " SET " + assignment() + " WHERE b = 1 AND " + ids_);
    } else if (kind < 15) {
        replace(table, row);
    } else if (kind < 16) {
        const std::string values = literals();
        exec("MERGE INTO " + table + " USING (SELECT id FROM generate_series(4, 6) id WHERE " +
             ids_ + ") ids (wanted) ON id = wanted WHEN MATCHED AND f THEN DELETE " +
             "WHEN MATCHED THEN UPDATE SET " + assignment() +
             " WHEN NOT MATCHED THEN INSERT VALUES (wanted, " + values + ")");
    } else {
        const std::string target = table == "t2" ? dice_.word({"t2", "t2_low", "t2_high"}) : table;
        exec("UPDATE " + target + " SET " + assignment() + " WHERE " + row);
    }
}

// Rows that are likely to be joined to each other go or move together.
void RandomWriter::change_partners() {
    const std::string value = std::to_string(1 + dice_.below(8));
    for (int n = 0; n < kGeneratorTables; ++n) {
        const std::string table = "t" + std::to_string(n);
        const std::string rows =
            " WHERE " + dice_.word({"id", "a"}) + " = " + value + " AND " + ids_;
        exec(dice_.percent(50) ? "DELETE FROM " + table + rows
                               : "UPDATE " + table + " SET " + assignment() + rows);
    }
}

// Rows that refer to each other come together, as an order and its lines do.
void RandomWriter::insert_partners() {
    const std::string value = std::to_string(1 + dice_.below(8));
    for (int n = 0; n < kGeneratorTables; ++n) {
        const std::string table = "t" + std::to_string(n);
        const std::string values = literals();
        exec(filled("INSERT INTO {} SELECT id, {}{} FROM {} free",
                    {table, value, values.substr(values.find(',')), one_id(table, "NOT IN")}));
    }
}

// The table without a primary key gains a copy of a row, or loses just one of them.
void RandomWriter::change_copies() {
    const std::string row = "FROM t3 WHERE id = " + one_id("t3", "IN") + " LIMIT 1";
    exec(dice_.percent(65) ? "INSERT INTO t3 SELECT * " + row
                           : "DELETE FROM t3 WHERE ctid = (SELECT ctid " + row + ")");
}

} // namespace strata::test
