// A model as the engine holds it: its catalog rows, and what follows directly from them.
#pragma once

#include "analysis/analysis.h"
#include "catalog/ledger.h"
#include "core/method.h"
#include "pg/time.h"

namespace strata {

using analysis::TimeAxis;
using core::Instant;
using core::IntervalNo;
using core::Range;
using core::RangeSet;
using pg::SnapshotMode;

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

// Takes the model's work lock, loads it, and moves its change log into its stored ledger.
Model lock_model(Oid relid);

// The same for a function that changes the model, which only its owner may call.
Model lock_own_model(Oid relid, const char* function);
void require_own_model(Oid relid, const char* function);

// For a function that shows something of the model, which the caller must be allowed to read.
Model read_model(Oid relid);

bool may_see(Oid relid);
bool may_refresh(Oid relid);
void require_may_refresh(Oid relid);

// For whoever is to be given whole rows.
void require_may_select(Oid relid);

// Runs the body as the model's owner, security-restricted, under settings that do not depend on the
// calling connection: the model's zone, the search path it was defined under, standard formats.
void as_owner(const catalog::Definition& definition, pg::Body body);

// The same for parsing a user's text, whose names and literals mean what they do to the caller.
void as_definer(const catalog::Definition& definition, pg::Body body);

} // namespace strata
