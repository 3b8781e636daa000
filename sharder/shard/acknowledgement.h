// Lets go of one object, and ends only when none of its writes can still take effect. One that
// committed after the controller had started again would take an object from under it.
#pragma once

#include <functional>
#include <string>

#include "sharder/kube/api_client.h"
#include "sharder/protocol/shard_scope.h"

namespace sharder {

class Acknowledgement : public Operation {
 public:
  // With a resourceVersion at which the shard no longer has the drain, or "" if the object is gone.
  // After an error the object is still the shard's.
  using Callback = std::function<void(absl::StatusOr<std::string>)>;

  Acknowledgement(ApiClient& client, const ShardScope& scope, std::string path, ObjectMeta object,
                  Callback done);

 private:
  void Write();
  void OnWritten(absl::StatusOr<ObjectMeta> reply, bool marking);
  void ReadAfter(absl::Duration delay);
  void OnRead(absl::StatusOr<ObjectMeta> reply, Instant asked_at);
  void Finish(absl::StatusOr<std::string> outcome);

  ApiClient& client_;
  const ShardScope& scope_;
  const std::string path_;
  ObjectMeta object_;
  Callback done_;

  std::string mark_;  // Once this has marked the object.
  int conflicts_ = 0;
  int failures_ = 0;
  absl::Status last_error_;
  Instant in_doubt_until_ = Instant::Past();
  Handle step_;
};

}  // namespace sharder
