// One cluster that holds objects, as all rings share it.
#pragma once

#include <memory>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sharder/base/text.h"
#include "sharder/control/options.h"
#include "sharder/control/throttle.h"
#include "sharder/fleet/provider.h"
#include "sharder/kube/api_client.h"

namespace sharder {

struct Cluster {
  Cluster(ClusterSpec spec, std::shared_ptr<ApiClient> api, const SharderOptions& options)
      : spec(std::move(spec)), client(std::move(api)), throttle(*client, options) {}

  const std::string& name() const { return spec.name; }
  bool is_control() const { return spec.name.empty(); }
  // For the end of a clause: ` in cluster "eu-1"`, or nothing for the control cluster.
  std::string Where() const {
    return is_control() ? "" : absl::StrCat(" in cluster ", Quoted(name()));
  }

  ClusterSpec spec;  // With an empty name for the control cluster.
  const std::shared_ptr<ApiClient> client;
  Throttle throttle;
};

}  // namespace sharder
