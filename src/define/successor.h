// A model that is built beside a relation, and then takes its place. adopt and reshape share it.
//
// All of this happens in one transaction, so a failure at any point leaves the relation as it was.
//
//  1. The constructor makes an empty model under another name. It tracks no source yet, so no
//     writer waits for it, and logical decoding passes over it.
//  2. The caller fills it, while readers go on with the old relation.
//  3. prepare() builds the indexes, and starts tracking. From here on the sources' writers wait.
//  4. take_over() locks the old relation and its views. From here on its readers wait too.
#pragma once

#include "define/belongings.h"
#include "kinds/kind.h"

namespace strata {

// Takes the work locks of the relation, of the models that it reads and of those that read it.
void lock_for_succession(Oid relid);

class Successor {
public:
    // `wanted.model` is the old relation. If that is a model, its inputs' options are kept.
    Successor(const catalog::Definition& wanted, const ColumnNames& names);

    Model& model() { return model_; }

    void prepare(Oid index_left_out = InvalidOid);

    // Saves the model too.
    void take_over();

private:
    void find_inputs();
    void plan_tracking(const std::vector<catalog::Input>& earlier);

    catalog::Definition wanted_;
    Model model_;
    std::vector<catalog::Input> tracked_inputs_; // the inputs as they will be
    std::vector<Belonging> renames_;
};

} // namespace strata
