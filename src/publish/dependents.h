// Telling the models that read a model which of their intervals its changes have made stale.
#pragma once

#include "catalog/input_columns.h"
#include "model/input_mapping.h"
#include "pg/rows.h"

namespace strata {

class Dependents {
public:
    // The caller holds the model's work lock, which a new reader must share before it can commit.
    Dependents(const Model& model, const RangeSet& rebuilt);

    // Whether one of them reads the model by a column other than the one it is cut by, and so needs
    // to be shown the rows that changed.
    bool need_rows() const;

    // These are to be told of every change, by its rows if they are known. A reader that is kept by
    // key gets those rows captured, as from a source.
    void note(pg::Spool removed, pg::Spool added);
    void note_unknown_rows(const RangeSet& intervals);

    // Writes to their change logs.
    void notify(const RangeSet& changed_intervals);

private:
    struct Reader {
        catalog::Input input;
        InputMapping mapping;
        std::optional<catalog::InputColumns> columns; // if it is not kept whole
        RangeSet stale{};
    };

    bool needs_rows(const Reader& reader) const;
    bool differ_for(const Reader& reader, pg::Spool removed, pg::Spool added) const;
    RangeSet reading(const Reader& reader, const RangeSet& intervals) const;
    void note_times(Reader& reader, pg::Spool changed);

    const Model& model_;
    bool may_follow_purge_;
    std::vector<Reader> readers_;
};

} // namespace strata
