#include "catalog/experience.h"

#include "catalog/table.h"

namespace strata::catalog {
namespace {

struct ExperienceRow {
    static constexpr const char* kTable = "catalog_experience";
    static constexpr int kKeyColumns = 1;

    Oid model = InvalidOid;
    core::Experience experience{};

    void each_column(auto&& visit) {
        visit("model", model);
        visit("pace", experience.pace);
        visit("lost_change", experience.lost_change);
        visit("losses", experience.losses);
        visit("pause", experience.pause);
    }
};

} // namespace

core::Experience load_experience(Oid table) {
    return load_one<ExperienceRow>({table, SnapshotMode::statement})
        .value_or(ExperienceRow())
        .experience;
}

void store_experience(Oid table, const core::Experience& experience) {
    store(table, std::vector{ExperienceRow{table, experience}});
}

void erase_experience(Oid table) {
    take<ExperienceRow>({table});
}

} // namespace strata::catalog
