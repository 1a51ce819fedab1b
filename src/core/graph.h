// Dependency order among models.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

namespace strata::core {

using NodeId = std::uint32_t;
using InputsOf = std::function<std::vector<NodeId>(NodeId)>;

// The longest chain of models, each reading the one before.
constexpr std::size_t kMaxDepth = 100;

struct Ordering {
    // Every node that the roots reach, once, after all of its inputs. Empty if there is a cycle.
    std::vector<NodeId> order;

    // Nodes each of which reads the next, the last being the first again.
    std::vector<NodeId> cycle;

    // The number of nodes on the longest chain.
    std::size_t depth = 0;
};

// Asks for the inputs of each node once. Ties follow the order of the roots and of the inputs.
Ordering dependency_order(const std::vector<NodeId>& roots, const InputsOf& inputs_of);

} // namespace strata::core
