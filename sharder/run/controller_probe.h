// One of the controller's own probes, which the wrapper runs in the kubelet's place.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "sharder/base/env.h"

namespace sharder {

class ControllerProbe {
 public:
  // Reads the handler of a Pod's probe. Ports are numbers. A gRPC probe only connects.
  static absl::StatusOr<ControllerProbe> Parse(const std::string& text);

  // It has no time-out, because whoever asks has one.
  [[nodiscard]] Handle Run(Env& env, std::function<void(absl::Status)> done) const;

 private:
  std::optional<Command> command_;
  std::string host_;
  int port_ = 0;
  std::string scheme_;  // Empty to connect and no more.
  HttpRequest request_;
};

}  // namespace sharder
