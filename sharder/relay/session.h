// One connection from the controller, and each of its requests from arrival to the end of the
// reply.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "sharder/relay/edit/hidden_labels.h"
#include "sharder/relay/relay.h"
#include "sharder/relay/rules/filter.h"
#include "sharder/relay/rules/own_elections.h"
#include "sharder/relay/upstream.h"

namespace sharder {

// What the relay knows of the controller's current run.
struct Admission {
  const ShardScope& scope;
  std::string token;
  Instant until;
  OwnElections elections;
  PlainVersions versions{scope.keys.shard, scope.shard};
  bool used = false;
};

class RelaySession : public std::enable_shared_from_this<RelaySession> {
 public:
  // The references must be valid until Close.
  RelaySession(Socket::Tcp::socket socket, ApiServerAccess& access, Admission& admission,
               const RelayOptions& options);

  void Start(SSL_CTX* tls);
  // Closes it if the controller has hung up, or if a step with a time limit is late.
  void Inspect();
  void Close();
  bool closed() const { return closed_; }

 private:
  Task<> Serve(SSL_CTX* tls);
  // Each of these returns a reply of our own, or nothing if it has dealt with the request.
  using Answer = std::optional<HttpMessage>;
  Task<Answer> ReadRequest();
  Task<Answer> Dispatch();
  Task<Answer> Elect(const ApiTarget& target, const std::string& lock);
  Task<Answer> RefuseIfElsewhere(const ApiTarget& target);
  Task<Answer> Forward(const ApiTarget& target, const Treatment& treatment);

  Task<absl::Status> Ask(absl::string_view body);
  Task<> PassReply(const Treatment& treatment);
  void OnHidden(const Treatment& treatment, const HiddenLabels& hidden);
  Task<> Tunnel();
  Task<> Reply(HttpMessage& reply);
  Task<absl::StatusOr<HttpResponse>> Get(const std::string& path, Accept accept);

  ApiServerAccess& access_;
  Admission& admission_;
  const RelayOptions& options_;
  Socket controller_;
  Upstream upstream_;
  Latch latch_;

  HttpMessage request_;
  absl::string_view verb_;  // Empty until the request is known to be the controller's.
  Instant deadline_;
  bool closed_ = false;
};

}  // namespace sharder
