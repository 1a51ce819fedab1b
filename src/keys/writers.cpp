#include "keys/writers.h"

#include "catalog/input_columns.h"
#include "catalog/layers.h"
#include "keys/analysis.h"
#include "keys/exactness.h"
#include "model/access.h"
#include "pg/columns.h"
#include "pg/locks.h"
#include "query/descriptions.h"
#include "tracking/inheritance.h"
#include "tracking/readers.h"

namespace strata {
namespace {

using catalog::InputColumns;

std::vector<std::string> names_of(Oid table, const auto& columns) {
    std::vector<std::string> names;
    names.reserve(columns.size());
    for (const AttrNumber column : columns) {
        names.push_back(pg::column_name(table, column));
    }
    std::ranges::sort(names);
    return names;
}

// A trigger sees a virtual column change only in the columns that it is computed from.
std::set<AttrNumber> stored_bases_of(Oid table, const std::set<AttrNumber>& columns) {
    std::set<AttrNumber> bases;
    for (const AttrNumber column : columns) {
        bases.merge(pg::stored_bases_of(table, column));
    }
    return bases;
}

// Changes can cancel only if all that the model reads of them is captured. Wide rows are not, since
// few of them would fill a transaction's capture.
bool are_worth_comparing(Oid table, const std::set<AttrNumber>& columns) {
    constexpr int kWidestCompared = 256;
    int width = 0;
    for (const AttrNumber column : columns) {
        width += pg::call([&] { return get_attavgwidth(table, column); });
    }
    return width <= kWidestCompared;
}

// Column 0 stands for the whole row. A declared time column decides which intervals read a row,
// though the query may not name it.
std::set<AttrNumber> watched_columns(const Description& query, const catalog::Input& input) {
    std::set<AttrNumber> named;
    for (const shape::ReadColumns* read :
         {&query.origins().read_columns(), &query.dependencies().tables_in_functions}) {
        if (const auto found = read->find(input.input); found != read->end()) {
            named.insert(found->second.begin(), found->second.end());
        }
    }
    if (input.time_column) {
        named.insert(pg::call([&] { return get_attnum(input.input, input.time_column->c_str()); }));
    }
    return stored_bases_of(input.input, named);
}

InputColumns columns_for(const catalog::Input& input, const Split& split,
                         const std::optional<Merge>& merge, bool has_layers) {
    const Oid table = input.input;
    InputColumns columns{input.model, table};
    const std::set<AttrNumber> watched = watched_columns(split.query(), input);
    const bool are_known = !watched.contains(0);
    if (are_known) {
        columns.read = names_of(table, watched);
    }
    std::set<AttrNumber> captured;
    if (are_known && (has_layers || are_worth_comparing(table, watched))) {
        captured = watched;
    }
    bool is_wanted = are_known && has_layers;
    for (const auto& wanted :
         {split.extent_of(table).captured, merge ? merge->columns_of(table) : std::nullopt}) {
        if (wanted) {
            captured.insert(wanted->begin(), wanted->end());
            is_wanted = true;
        }
    }
    if (is_wanted && !split.query().dependencies().tables_in_functions.contains(table)) {
        columns.captured = names_of(table, captured);
    }
    return columns;
}

bool is_refined(const Model& model) {
    return upkeep_of(model.definition) != core::Upkeep::whole && model.hears_every_change();
}

bool watches_too_few(const InputColumns& told, const std::vector<InputColumns>& needed) {
    const auto need = std::ranges::find(needed, told.input, &InputColumns::input);
    return need != needed.end() && told.read &&
           (!need->read || !std::ranges::includes(*told.read, *need->read));
}

// An open writer may have passed over an UPDATE that matters from now on.
void wait_for_writers(Oid input) {
    if (catalog::is_model(input)) {
        pg::lock(input, pg::ModelLock::work, ShareLock);
    } else {
        tracking::with_descendants(input, ShareRowExclusiveLock);
    }
}

std::vector<std::int64_t> key_of(const Model& model, const Split& split) {
    std::vector<std::int64_t> key(split.key().begin(), split.key().end());
    if (split.is_keyed_by_time()) {
        key.insert(key.begin(), model.time_axis->column);
    }
    return key;
}

} // namespace

bool tell_writers(Model& model) {
    if (!model.definition.stored_query ||
        (!is_refined(model) && catalog::input_columns_of(model.id()).empty())) {
        return false;
    }
    const auto [split, merge] = analysis_of(model, description_of(model.definition));
    return tell_writers(model, split, merge);
}

bool tell_writers(Model& model, const Split& split, const std::optional<Merge>& merge) {
    assume_owner_and_work_lock(model);
    catalog::Definition& definition = model.definition;
    const std::vector<InputColumns> told = catalog::input_columns_of(model.id());
    const std::optional<catalog::Layers> layers = catalog::find_layers(model.id());
    std::vector<InputColumns> needed;
    needed.reserve(model.inputs.size());
    for (const catalog::Input& input : model.inputs) {
        needed.push_back(columns_for(input, split, merge, layers && layers->are_expected()));
    }
    std::ranges::sort(needed, {}, &InputColumns::input);
    bool were_too_few = false;
    for (const InputColumns& columns : told) {
        if (watches_too_few(columns, needed)) {
            wait_for_writers(columns.input);
            were_too_few = true;
        }
    }
    needed.resize(is_refined(model) ? needed.size() : 0);
    if (needed != told) {
        catalog::save_input_columns(model.id(), needed);
        tracking::invalidate_readers(definition);
    }
    if (const auto key = is_refined(model) ? key_of(model, split) : std::vector<std::int64_t>{};
        key != definition.key) {
        definition.key = key;
        catalog::save_definition(definition);
    }
    return were_too_few;
}

} // namespace strata
