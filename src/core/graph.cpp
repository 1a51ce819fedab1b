#include "core/graph.h"

#include <algorithm>
#include <unordered_map>

namespace strata::core {
namespace {

struct Visit {
    NodeId node = 0;
    std::vector<NodeId> inputs;
    std::size_t next = 0;
};

std::vector<NodeId> cycle_through(NodeId node, const std::vector<Visit>& path) {
    std::vector<NodeId> cycle;
    for (const Visit& visit : path) {
        if (visit.node == node || !cycle.empty()) {
            cycle.push_back(visit.node);
        }
    }
    cycle.push_back(node);
    return cycle;
}

} // namespace

Ordering dependency_order(const std::vector<NodeId>& roots, const InputsOf& inputs_of) {
    Ordering result;
    std::unordered_map<NodeId, std::size_t> depths; // 0 while the node is on the path
    std::vector<Visit> path;
    const auto enter = [&](NodeId node) {
        if (depths.emplace(node, 0).second) {
            path.push_back({node, inputs_of(node)});
        }
    };

    for (const NodeId root : roots) {
        for (enter(root); !path.empty();) {
            Visit& visit = path.back();
            if (visit.next < visit.inputs.size()) {
                const NodeId input = visit.inputs[visit.next++];
                if (const auto seen = depths.find(input);
                    seen != depths.end() && seen->second == 0) {
                    return {{}, cycle_through(input, path)};
                }
                enter(input);
                continue;
            }
            std::size_t depth = 1;
            for (const NodeId input : visit.inputs) {
                depth = std::max(depth, depths[input] + 1);
            }
            depths[visit.node] = depth;
            result.depth = std::max(result.depth, depth);
            result.order.push_back(visit.node);
            path.pop_back();
        }
    }
    return result;
}

} // namespace strata::core
