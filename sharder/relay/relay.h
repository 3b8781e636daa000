// Serves the API server on loopback to one controller, and shows it its own shard only.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "sharder/kube/api_client.h"
#include "sharder/protocol/shard_scope.h"

namespace sharder {

struct RelayOptions {
  std::vector<std::string> election_leases;  // As OwnElections takes them.
  bool filter_gets =
      false;  // A main resource's object is not found by name unless it is the shard's.
  // For each request that had the token, once its reply begins. The verb is one that RBAC knows.
  std::function<void(absl::string_view verb, int code)> on_request;
};

// It runs on the real event loop, and lets nobody in until Admit.
class Relay {
 public:
  // `client` lends its credentials, and must outlive the relay.
  static absl::StatusOr<std::unique_ptr<Relay>> Listen(ApiClient& client, RelayOptions options);
  virtual ~Relay() = default;

  virtual int port() const = 0;  // Of 127.0.0.1.
  virtual const std::string& authority_pem() const = 0;

  // Returns the new token with which one run of the controller is served. No request leaves for the
  // API server after `until`. `scope` must live until Dismiss.
  virtual std::string Admit(const ShardScope& scope, Instant until) = 0;
  virtual void Extend(Instant until) = 0;
  // Voids the token, and closes all connections.
  virtual void Dismiss() = 0;
  // Whether the current token has been used.
  virtual bool used() const = 0;
};

}  // namespace sharder
