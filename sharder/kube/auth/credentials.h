// Keeps one cluster's credentials current as files rotate and exec plugins' tokens expire.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "sharder/base/alarm.h"
#include "sharder/base/backoff.h"
#include "sharder/kube/config/identity.h"

namespace sharder {

class Credentials {
 public:
  using Callback = std::function<void(absl::Status)>;

  Credentials(Env& env, RestConfig config)
      : env_(env),
        config_(std::move(config)),
        answer_(env, [this] { Answer(); }),
        renew_(env, [this] { Current(); }) {}

  // Null if Refresh must come first. Cheap, and the same pointer for as long as nothing changes.
  std::shared_ptr<const Identity> Current();
  // After success, Current is not null during the callback. Concurrent calls share one plugin run.
  [[nodiscard]] Handle Refresh(Callback done);
  // After a failed connection, for which a certificate may be to blame: look at the sources again,
  // but keep what is in use until they give something else. Calls may come in bursts.
  void Recheck();
  // After a 401: the same, and a plugin's credentials are not used again.
  void Invalidate();

  const RestConfig& config() const { return config_; }
  // Why the plugin gives no new credentials; empty if it does. Unlike an error, it quotes the
  // standard error of a fleet's plugin, so it must not be logged.
  std::string DescribePluginFailure() const;

 private:
  // What there is of an exec plugin's credentials. `issued_` is null in the first state.
  enum class Issued {
    kNone,
    kHeld,        // In use until they expire or are rejected.
    kHandingOut,  // Waiters are being told of them, so neither of those can take them away.
  };

  bool MayBlameIssued() const { return state_ == Issued::kHeld && env_.Now() >= trusted_until_; }
  void ReadStoredIfDue();
  void Answer();
  void RunPlugin(const ExecPlugin& plugin);
  absl::Status Adopt(const ExecPlugin& plugin, absl::string_view output);
  void OnPluginFailure(const ExecPlugin& plugin, const absl::Status& status);
  void Notify(absl::Status status);

  Env& env_;
  const RestConfig config_;
  std::vector<std::weak_ptr<Callback>> waiters_;
  Alarm answer_;
  Alarm renew_;
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();

  // The last good inline credentials and files; null if there have never been any.
  std::shared_ptr<const Identity> stored_;
  absl::Status stored_error_;
  Instant read_at_ = Instant::Past();

  // With an exec plugin only.
  Issued state_ = Issued::kNone;
  std::shared_ptr<const Identity> issued_;
  Instant renew_at_;
  Instant expires_at_ = Instant::Past();
  Handle run_;
  Instant asked_at_;
  std::shared_ptr<RunHistory> history_;  // For a fleet's plugin.
  absl::Status plugin_error_;            // Of the last run.
  std::string plugin_complaint_;
  Backoff failures_{absl::Seconds(1), absl::Seconds(30)};
  Instant retry_at_ = Instant::Past();
  bool blamed_ = false;  // For a failure, since the plugin last succeeded.
  Backoff blames_{absl::Seconds(1), absl::Seconds(30)};
  Instant trusted_until_ = Instant::Past();
};

}  // namespace sharder
