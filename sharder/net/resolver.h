// Looks up host names with c-ares, on the loop: a lookup that hangs holds no thread and delays no
// other.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "sharder/base/env.h"

namespace sharder {

class Resolver {
 public:
  // IP addresses, best first. Never empty.
  using Addresses = std::vector<std::string>;
  using Callback = std::function<void(const absl::StatusOr<Addresses>&)>;

  // `name_server` is an "address:port", or empty for those of /etc/resolv.conf.
  Resolver(Env& env, std::string name_server);
  ~Resolver();

  // Concurrent calls for one name share a lookup.
  [[nodiscard]] Handle Resolve(const std::string& host, Callback done);

 private:
  class Channel;

  std::unique_ptr<Channel> channel_;
};

}  // namespace sharder
