// A throwaway Citus cluster.
#pragma once

#include <list>

#include "support/cluster.h"

namespace strata::test {

// A coordinator and its workers, all in UTC. Database "postgres" has both extensions.
class Citus {
public:
    explicit Citus(int worker_count, const Settings& settings = {});

    Cluster& add_worker();

    Cluster& coordinator() { return nodes_.front(); }
    Cluster& last_worker() { return nodes_.back(); }

private:
    Cluster& start_node();

    Settings settings_;
    std::list<Cluster> nodes_;
};

} // namespace strata::test
