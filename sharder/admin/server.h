// Serves the admin API over gRPC, with health checking and reflection.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "sharder/admin/call.h"

namespace sharder {

// The trailer in which a standby names the leader.
inline constexpr absl::string_view kLeaderTrailer = "sharder-leader";

struct AdminServerOptions {
  std::string address;  // host:port
  // All three or none, and checked already. With them, every client must show a certificate. They
  // are reread as they are rotated.
  std::string cert_file;
  std::string key_file;
  std::string client_ca_file;
  // Runs a callback on the loop. It is all that gRPC's threads ever call.
  std::function<void(std::function<void()>)> post;
};

// Created and destroyed on the loop's thread. Destroying it ends the calls in progress.
class AdminServer {
 public:
  // `sharder` is the one that `backend` views.
  static absl::StatusOr<std::unique_ptr<AdminServer>> Start(Sharder& sharder, Backend backend,
                                                            const AdminServerOptions& options);
  virtual ~AdminServer() = default;

  virtual int port() const = 0;
};

}  // namespace sharder
