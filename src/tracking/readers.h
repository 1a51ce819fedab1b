// The models that track a table, and what a change to one of its rows leaves for each of them.
//
// This runs for every row that is written. It runs no user's expression and, once it is set up,
// looks nothing up.
#pragma once

#include "capture/marks.h"
#include "catalog/input_columns.h"
#include "model/input_mapping.h"
#include "tracking/cursor_marks.h"

namespace strata::tracking {

class Readers {
public:
    // The inputs are tracked ones that include the table's rows.
    Readers(Oid table, const std::vector<catalog::Input>& inputs);

    // One of the two is null for an INSERT or a DELETE. `removes` goes into the marks' cause.
    void note(TupleTableSlot* old_row, TupleTableSlot* new_row, bool removes);

    // The relations whose invalidation makes this out of date.
    const std::set<Oid>& relations() const { return relations_; }

private:
    struct Reader {
        Oid model;
        std::optional<std::vector<AttrNumber>> read; // nothing if every UPDATE counts
    };

    // Intervals that all of a group's readers have marks on, so that a load tells them only once.
    struct Marked {
        std::uint64_t epoch = 0;
        int capture = -1;
        RangeSet intervals{};
    };

    // Readers for which any row touches the same intervals, and is captured or not alike.
    struct Group {
        std::string identity;
        std::size_t shape;
        InputMapping mapping;
        Range captured;                    // the intervals whose rows are captured
        std::optional<CursorMarks> cursor; // for a cursor model, which has a group to itself
        std::vector<Reader> readers{};
        std::vector<Oid> concerned{};                  // the readers that the present row concerns
        std::array<std::array<Marked, 2>, 2> marked{}; // by plain or refined, and by removal
    };

    void add(const catalog::Input& input);
    void find_concerned(TupleTableSlot* old_row, TupleTableSlot* new_row);
    void mark_version(Group& group, Range touched, std::optional<int> capture, bool removes);
    void mark(Group& group, Range intervals, std::optional<int> capture, bool removes);

    Oid table_;
    std::vector<capture::Shape> shapes_; // one for each input
    std::vector<Group> groups_;
    std::set<AttrNumber> read_by_any_;
    std::vector<bool> is_changed_; // by column, in the present UPDATE
    std::set<Oid> relations_;
};

// Has every backend set up anew the Readers that the model is among.
void invalidate_readers(const catalog::Definition& definition);

// Nothing if every change is to leave a plain mark.
std::optional<catalog::InputColumns> columns_to_watch(const catalog::Input& input);

} // namespace strata::tracking
