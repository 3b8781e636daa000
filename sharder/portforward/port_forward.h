// One TCP connection to a port of a Pod, through the API server's portforward subresource.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "sharder/kube/api_client.h"

namespace sharder {

struct PodPort {
  std::string ns;
  std::string pod;
  int port = 0;
};

// Bytes flow while the real event loop runs. Nothing listens locally, so no other user of this
// machine can use the connection.
class PortForward : public Operation {
 public:
  // `on_open` is given a connected, non-blocking socket, and must close it. A refusal is an
  // ApiError. `client` supplies the credentials, and must outlive the result.
  static std::unique_ptr<PortForward> Open(ApiClient& client, const PodPort& target,
                                           std::function<void(absl::StatusOr<int>)> on_open);

  // What went wrong, such as that nothing listens on the port. Empty once the Pod has answered,
  // unless the node complains later.
  virtual const std::string& complaint() const = 0;
};

}  // namespace sharder
