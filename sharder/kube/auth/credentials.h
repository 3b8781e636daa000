// Keeps one cluster's credentials current as files rotate and exec plugins' tokens expire.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "sharder/base/env.h"
#include "sharder/kube/config/rest_config.h"

namespace sharder {

// What a request is sent with.
struct Identity {
  Endpoint endpoint;
  std::string bearer_token;
  std::optional<absl::Time> expiry;  // Of the token or the client certificate, where known.
};

class Credentials {
 public:
  static std::unique_ptr<Credentials> Create(Env& env, RestConfig config);
  virtual ~Credentials() = default;

  // Null if Refresh must come first. Cheap, and the same pointer for as long as nothing changes.
  virtual std::shared_ptr<const Identity> Current() = 0;

  // After success, Current is not null during the callback. Concurrent calls share one plugin run.
  [[nodiscard]] virtual Handle Refresh(std::function<void(absl::Status)> done) = 0;

  // After a 401 or a failed connection: look at the sources again. Calls may come in bursts.
  virtual void Invalidate() = 0;
};

}  // namespace sharder
