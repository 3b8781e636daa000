#include "sharder/kube/auth/credentials.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "sharder/base/alarm.h"
#include "sharder/base/backoff.h"
#include "sharder/base/text.h"
#include "sharder/kube/auth/exec_credential.h"
#include "sharder/kube/auth/identity.h"
#include "sharder/yaml/field.h"

namespace sharder {
namespace {

constexpr absl::Duration kFileRereadPeriod = absl::Minutes(1);
// A plugin whose clock differs from ours must not be run for each request.
constexpr absl::Duration kShortestExecLifetime = absl::Seconds(5);

// Inline credentials, and those in files as they rotate.
class StoredIdentity {
 public:
  StoredIdentity(Env& env, RestConfig config) : env_(env), config_(std::move(config)) {}

  // The last good one; null if there has never been any.
  const std::shared_ptr<const Identity>& Get() {
    if (env_.Now() >= read_at_) Read();
    return identity_;
  }
  void Invalidate() { read_at_ = Instant::Past(); }

  const absl::Status& error() const { return error_; }
  const RestConfig& config() const { return config_; }

 private:
  void Read() {
    read_at_ = env_.Now() + kFileRereadPeriod;
    auto read = ReadIdentity(Host::Of(env_), config_);
    if (read.ok() && identity_ != nullptr && read->endpoint == identity_->endpoint &&
        read->bearer_token == identity_->bearer_token) {
      return;
    }
    error_ = read.ok() ? InspectIdentity(*read) : read.status();
    if (error_.ok()) {
      identity_ = std::make_shared<Identity>(*std::move(read));
      return;
    }
    // A rotation may be half done: a new certificate beside the old key, or no file for a moment.
    read_at_ = env_.Now() + absl::Seconds(1);
    if (identity_ != nullptr) {
      env_.log().Warning("Keeping the previous credentials", {{"error", error_}});
    }
  }

  Env& env_;
  const RestConfig config_;
  std::shared_ptr<const Identity> identity_;
  absl::Status error_;
  Instant read_at_ = Instant::Past();
};

class RotatingCredentials final : public Credentials {
 public:
  RotatingCredentials(Env& env, RestConfig config)
      : env_(env), stored_(env, std::move(config)), answer_(env, [this] { Answer(); }) {}

  std::shared_ptr<const Identity> Current() override {
    const auto& stored = stored_.Get();
    if (!stored_.config().exec || stored == nullptr) return stored;
    const Instant now = env_.Now();
    // Renewing ahead of time means that no request has to wait for the plugin.
    if (issued_ != nullptr && now >= renew_at_ && now >= retry_at_) RunPlugin();
    if (issued_ == nullptr || (now >= expires_at_ && !answering_)) return nullptr;
    if (issued_->endpoint.ca_pem != stored->endpoint.ca_pem) {
      auto rotated = std::make_shared<Identity>(*issued_);
      rotated->endpoint.ca_pem = stored->endpoint.ca_pem;
      issued_ = std::move(rotated);
    }
    return issued_;
  }

  Handle Refresh(std::function<void(absl::Status)> done) override {
    auto waiter = std::make_unique<Waiter>();
    waiter->done = std::make_shared<Callback>(std::move(done));
    std::erase_if(waiters_, [](const auto& other) { return other.expired(); });
    waiters_.push_back(waiter->done);
    answer_.RingSoon();
    return waiter;
  }

  void Invalidate() override {
    stored_.Invalidate();
    const Instant now = env_.Now();
    if (issued_ == nullptr || answering_ || now < trusted_until_) return;
    // The first rejection is believed at once. If new credentials do not help, the cluster is down
    // or does not want us, and the plugin is asked ever less often.
    if (now > trusted_until_ + absl::Minutes(1)) rejections_.Reset();
    rejected_ = true;
    issued_ = nullptr;
  }

 private:
  using Callback = std::function<void(absl::Status)>;
  struct Waiter final : Operation {
    std::shared_ptr<Callback> done;
  };

  void Answer() {
    if (Current() != nullptr) return Notify(absl::OkStatus());
    if (stored_.Get() == nullptr) return Notify(stored_.error());
    if (env_.Now() < retry_at_) return Notify(plugin_error_);
    RunPlugin();
  }

  void RunPlugin() {
    const auto& plugin = stored_.config().exec;
    if (run_ != nullptr || !plugin) return;
    run_ = env_.Run(ExecCommand(*plugin, stored_.Get()->endpoint),
                    [this, &plugin = *plugin](const absl::StatusOr<std::string>& output) {
                      OnPluginDone(plugin, output.ok() ? Adopt(plugin, *output) : output.status());
                    });
  }

  void OnPluginDone(const ExecPlugin& plugin, const absl::Status& status) {
    const Handle finished = std::move(run_);
    if (status.ok()) {
      failures_.Reset();
      return Notify(status);
    }
    plugin_error_ = Within("exec plugin " + Quoted(plugin.command), status);
    if (absl::IsNotFound(status) && !plugin.install_hint.empty()) {
      plugin_error_ = absl::NotFoundError(absl::StrCat(
          plugin_error_.message(), "; ", Printable(Truncated(plugin.install_hint, 300))));
    }
    retry_at_ = env_.Now() + failures_.Next(env_);
    if (waiters_.empty())
      env_.log().Warning("Cannot renew credentials", {{"error", plugin_error_}});
    Notify(plugin_error_);
  }

  absl::Status Adopt(const ExecPlugin& plugin, absl::string_view output) {
    auto credential = ParseExecCredential(plugin, output);
    if (!credential.ok()) return credential.status();
    Identity identity{stored_.Get()->endpoint, std::move(credential->token), credential->expiry};
    identity.endpoint.client_cert_pem = std::move(credential->client_cert_pem);
    identity.endpoint.client_key_pem = std::move(credential->client_key_pem);
    if (auto status = InspectIdentity(identity); !status.ok()) return status;

    const Instant now = env_.Now();
    const absl::Duration lifetime =
        std::max(credential->expiry.value_or(absl::InfiniteFuture()) - env_.WallTime(),
                 kShortestExecLifetime);
    expires_at_ = now + lifetime;
    renew_at_ = expires_at_ - std::min(lifetime / 5, absl::Minutes(1));
    if (std::exchange(rejected_, false)) trusted_until_ = now + rejections_.Next(env_);
    issued_ = std::make_shared<Identity>(std::move(identity));
    return absl::OkStatus();
  }

  void Notify(absl::Status status) {  // NOLINT(performance-unnecessary-value-param): outlives us.
    // That a file or a plugin is missing must not read as the API server's "not found".
    if (!status.ok()) status = absl::UnauthenticatedError(status.message());
    const std::weak_ptr<bool> alive = alive_;
    answering_ = status.ok();
    for (const auto& waiter : std::exchange(waiters_, {})) {
      if (const auto done = waiter.lock()) (*done)(status);
      if (alive.expired()) return;
    }
    answering_ = false;
  }

  Env& env_;
  StoredIdentity stored_;
  std::vector<std::weak_ptr<Callback>> waiters_;
  Alarm answer_;
  bool answering_ = false;  // While waiters are told of success, Current stays as it is.
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();

  // With an exec plugin only.
  Handle run_;
  std::shared_ptr<const Identity> issued_;
  Instant renew_at_;
  Instant expires_at_;
  absl::Status plugin_error_;
  Backoff failures_{absl::Seconds(1), absl::Seconds(30)};
  Instant retry_at_ = Instant::Past();
  bool rejected_ = false;
  Backoff rejections_{absl::Seconds(1), absl::Seconds(30)};
  Instant trusted_until_ = Instant::Past();
};

}  // namespace

std::unique_ptr<Credentials> Credentials::Create(Env& env, RestConfig config) {
  return std::make_unique<RotatingCredentials>(env, std::move(config));
}

}  // namespace sharder
