// Keeps a ring's status written.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "sharder/base/alarm.h"
#include "sharder/base/backoff.h"
#include "sharder/kube/api_client.h"
#include "sharder/status/summary.h"

namespace sharder {

class StatusWriter {
 public:
  // `on_refused` is called when a write has failed that the ring's CRD may be to blame for.
  StatusWriter(
      ApiClient& client, std::string ring, std::function<void()> on_refused = [] {})
      : client_(client),
        ring_(std::move(ring)),
        on_refused_(std::move(on_refused)),
        alarm_(client.env(), [this] { Write(); }) {}

  void SetObserved(RingStatus status);
  void SetWanted(RingStatus status);
  // Writes nothing more until the next SetWanted.
  void Withdraw() { wanted_.reset(); }
  // See StatusPatch.
  void RequireSpecFields(std::vector<std::string> fields) { spec_fields_ = std::move(fields); }
  const RingStatus& observed() const { return observed_; }

 private:
  void Write();

  ApiClient& client_;
  const std::string ring_;
  const std::function<void()> on_refused_;
  std::vector<std::string> spec_fields_;
  RingStatus observed_;
  std::optional<RingStatus> wanted_;
  Handle request_;
  Instant next_write_ = Instant::Past();
  std::optional<RingStatus> written_;  // What was wanted at the last write that succeeded.
  Instant next_repair_ = Instant::Past();
  Backoff backoff_{absl::Milliseconds(500), absl::Seconds(10)};
  Alarm alarm_;
};

}  // namespace sharder
