#include "support/citus.h"

namespace strata::test {

Citus::Citus(int worker_count, const Settings& settings)
    : settings_{"shared_preload_libraries = citus", "citus.node_conninfo = ''",
                "citus.enable_statistics_collection = off"} {
    settings_.insert(settings_.end(), settings.begin(), settings.end());
    Connection db = start_node().connect();
    db.exec("SELECT citus_set_coordinator_host($1, $2)", {coordinator().host(), Cluster::port});
    for (int n = 0; n < worker_count; ++n) {
        add_worker();
    }
    if (worker_count == 0) {
        db.exec("SELECT citus_set_node_property($1, $2, 'shouldhaveshards', true)",
                {coordinator().host(), Cluster::port});
    }
    db.exec("CREATE EXTENSION pg_strata");
}

Cluster& Citus::add_worker() {
    Cluster& worker = start_node();
    coordinator().connect().exec("SELECT citus_add_node($1, $2)", {worker.host(), Cluster::port});
    return worker;
}

// A node reaches itself by its own socket, and not by "localhost".
Cluster& Citus::start_node() {
    Cluster& node = nodes_.emplace_back(ClusterOptions{.settings = settings_});
    node.configure({"citus.local_hostname = " + quote_literal(node.host())});
    node.restart();
    node.connect().exec("CREATE EXTENSION citus");
    return node;
}

} // namespace strata::test
