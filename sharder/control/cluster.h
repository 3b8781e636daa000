// One cluster that holds objects, as all rings share it.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "sharder/assign/queue/throttle.h"
#include "sharder/control/options.h"
#include "sharder/fleet/provider.h"
#include "sharder/kube/api_client.h"

namespace sharder {

struct Cluster {
  Cluster(ClusterSpec spec, std::shared_ptr<ApiClient> api, const SharderOptions& options)
      : spec(std::move(spec)),
        client(std::move(api)),
        throttle(*client, {options.concurrent_moves, options.qps, options.burst}),
        own_account_(options.own_namespace + "/" + options.own_account) {}

  const std::string& name() const { return spec.name; }
  // Whom to grant a permission here.
  std::string user() const { return name().empty() ? own_account_ : "the user of " + spec.source; }

  ClusterSpec spec;  // With an empty name for the control cluster.
  const std::shared_ptr<ApiClient> client;
  Throttle throttle;
  std::function<void()> on_reached = [] {};  // A ring's discovery has had its answer.

 private:
  const std::string own_account_;
};

}  // namespace sharder
