// A site and the way to its cluster, for those who read there beside its runner.
#pragma once

#include <memory>

#include "sharder/kube/api_client.h"
#include "sharder/protocol/site.h"

namespace sharder {

struct ConnectedSite {
  std::shared_ptr<const Site> site;
  std::shared_ptr<ApiClient> client;
};

}  // namespace sharder
