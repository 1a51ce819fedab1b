// Telling the models that read a model which of their intervals its changes have made stale.
#pragma once

#include "model/input_mapping.h"
#include "pg/rows.h"

namespace strata {

class Dependents {
public:
    // The caller holds the model's work lock, which a new reader must share before it can commit.
    explicit Dependents(const Model& model);

    // Whether one of them reads the model by a column other than the one it is cut by, and so needs
    // to be shown the rows that changed.
    bool need_rows() const;
    void note_rows(pg::Spool changed);

    // Writes to their change logs.
    void notify(const RangeSet& changed_intervals);

private:
    struct Reader {
        Oid model;
        InputMapping mapping;
        RangeSet stale;
    };

    bool needs_rows(const Reader& reader) const;

    const Model& model_;
    std::vector<Reader> readers_;
};

} // namespace strata
