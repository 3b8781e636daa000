// The leader's admin API, reached through the API server.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "sharder/ctl/admin_client.h"
#include "sharder/ctl/installation.h"
#include "sharder/portforward/port_forward.h"

namespace sharder {

// One connection to one Pod. After a change of leader, open another.
class LeaderLink {
 public:
  // `kube` must outlive the link.
  static absl::StatusOr<std::unique_ptr<LeaderLink>> Open(KubeClient& kube,
                                                          const Installation& installation,
                                                          const Leadership& leadership);
  LeaderLink(KubeClient& kube, std::string name, std::unique_ptr<PortForward> forward, int socket);

  // Runs `call` on a thread of its own, while this one carries the bytes.
  absl::Status Use(const std::function<absl::Status(AdminClient&)>& call);

 private:
  KubeClient& kube_;
  const std::string name_;
  const std::unique_ptr<PortForward> forward_;
  AdminClient client_;
};

}  // namespace sharder
