// A model in memory: its catalog rows, and what follows directly from them.
#pragma once

#include "bounds/bounds.h"
#include "catalog/ledger.h"
#include "catalog/models.h"
#include "core/method.h"
#include "model/columns.h"
#include "model/traits.h"
#include "pg/time.h"

namespace strata {

using bounds::TimeAxis;
using core::Instant;
using core::IntervalNo;
using core::Range;
using core::RangeSet;
using pg::SnapshotMode;
using shape::Description;

// A model without a time column is one interval, and has the same ledger as any other.
constexpr Range kWhole{0, 1};

// Nothing, unless it is a time-range model.
std::optional<TimeAxis> time_axis_of(const catalog::Definition& definition);

struct Model {
    catalog::Definition definition;
    catalog::Progress progress;
    core::Ledger ledger;
    std::vector<catalog::Input> inputs;
    std::optional<TimeAxis> time_axis;
    bool intact = true;

    // Whether the change log has entries. The ledger here reflects them; the stored one does not.
    bool has_logged_changes = false;

    Oid id() const { return definition.model; }
    std::string name() const;
    const Traits& traits() const { return traits_of(definition); }
    Columns columns() const { return Columns(id()); }
    const pg::TimeZone& zone() const { return pg::TimeZone::named(definition.time_zone); }

    // From start to stop.
    Range lifetime() const;

    // Nothing for a model without a time column.
    std::optional<core::Period> period(Range intervals) const;

    // 'model "name"', with the period if it has one.
    std::string describe(Range intervals) const;

    // Whether every change that could alter its rows reaches its change log.
    bool hears_every_change() const;

    // Stores its progress and its ledger.
    void save() const;
};

// Nothing if the relation is not a model, or no longer exists.
std::optional<Model> find_model(Oid relid, SnapshotMode snapshot);
Model load_model(Oid relid, SnapshotMode snapshot);

[[noreturn]] void not_a_model(Oid relid);

// The intervals that hold any part of a user's range; all of them if it has no ends. Refuses a
// range that is backward or empty, and any range for a model without a time column.
Range intervals_in(const Model& model, std::optional<Instant> from, std::optional<Instant> to);

// Whether nothing but tracked INSERTs and UPDATEs has changed what the intervals held. Then a row
// that a rebuild takes from them was corrected away, and not purged.
bool is_corrected(const Model& model, const RangeSet& intervals);

} // namespace strata
