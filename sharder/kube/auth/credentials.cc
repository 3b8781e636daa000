#include "sharder/kube/auth/credentials.h"

#include <algorithm>
#include <utility>

#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "sharder/base/assert.h"
#include "sharder/base/text.h"
#include "sharder/kube/auth/exec_credential.h"

namespace sharder {
namespace {

constexpr absl::Duration kFileRereadPeriod = absl::Minutes(1);
// A plugin whose clock differs from ours must not be run for each request.
constexpr absl::Duration kShortestExecLifetime = absl::Seconds(5);
constexpr absl::Duration kMaxRenewalLead = absl::Minutes(5);
constexpr absl::Duration kPluginOverdue = absl::Seconds(5);

struct Waiter final : Operation {
  std::shared_ptr<Credentials::Callback> done;
};

}  // namespace

std::shared_ptr<const Identity> Credentials::Current() {
  ReadStoredIfDue();
  if (!config_.exec || stored_ == nullptr) return stored_;
  SHARDER_ASSERT((issued_ == nullptr) == (state_ == Issued::kNone));
  if (issued_ == nullptr) return nullptr;
  const Instant now = env_.Now();
  // Renewing ahead of time means that no request has to wait for the plugin.
  if (now >= renew_at_ && now >= retry_at_) RunPlugin(*config_.exec);
  if (state_ == Issued::kHeld && now >= expires_at_) return nullptr;
  if (issued_->endpoint.ca_pem != stored_->endpoint.ca_pem) {
    auto rotated = std::make_shared<Identity>(*issued_);
    rotated->endpoint.ca_pem = stored_->endpoint.ca_pem;
    issued_ = std::move(rotated);
  }
  return issued_;
}

Handle Credentials::Refresh(Callback done) {
  auto waiter = std::make_unique<Waiter>();
  waiter->done = std::make_shared<Callback>(std::move(done));
  std::erase_if(waiters_, [](const auto& other) { return other.expired(); });
  waiters_.push_back(waiter->done);
  answer_.RingSoon();
  return waiter;
}

void Credentials::Recheck() {
  read_at_ = Instant::Past();
  if (!MayBlameIssued()) return;
  // The first failure is believed at once. If new credentials do not help, the cluster is down
  // or does not want us, and the plugin is asked ever less often.
  if (env_.Now() > trusted_until_ + absl::Minutes(1)) blames_.Reset();
  blamed_ = true;
  renew_at_ = Instant::Past();
}

void Credentials::Invalidate() {
  Recheck();
  if (!MayBlameIssued()) return;
  state_ = Issued::kNone;
  issued_ = nullptr;
}

std::string Credentials::DescribePluginFailure() const {
  if (!plugin_error_.ok()) {
    return absl::StrCat(plugin_error_.message(), plugin_complaint_.empty() ? "" : ": ",
                        plugin_complaint_);
  }
  if (!config_.exec || run_ == nullptr || env_.Now() < asked_at_ + kPluginOverdue) return "";
  const Instant started = history_ != nullptr ? history_->running_since : asked_at_;
  const bool waiting = started == Instant::Future();
  return absl::StrCat("exec plugin ", Quoted(config_.exec->command),
                      waiting ? ": has waited for its turn for " : ": has not finished after ",
                      absl::ToInt64Seconds(env_.Now() - (waiting ? asked_at_ : started)), "s");
}

void Credentials::ReadStoredIfDue() {
  if (env_.Now() < read_at_) return;
  read_at_ = env_.Now() + kFileRereadPeriod;
  auto read = ReadIdentity(Host::Of(env_), config_);
  if (read.ok() && stored_ != nullptr && read->endpoint == stored_->endpoint &&
      read->bearer_token == stored_->bearer_token) {
    return;
  }
  stored_error_ = read.ok() ? InspectIdentity(*read) : read.status();
  if (stored_error_.ok()) {
    stored_ = std::make_shared<Identity>(*std::move(read));
    return;
  }
  // A rotation may be half done: a new certificate beside the old key, or no file for a moment.
  read_at_ = env_.Now() + absl::Seconds(1);
  if (stored_ == nullptr) return;
  env_.log().Warning("Keeping the previous credentials", {{"error", stored_error_}});
}

void Credentials::Answer() {
  if (Current() != nullptr) return Notify(absl::OkStatus());
  if (stored_ == nullptr) return Notify(stored_error_);
  if (env_.Now() < retry_at_) return Notify(plugin_error_);
  if (config_.exec) RunPlugin(*config_.exec);
}

void Credentials::RunPlugin(const ExecPlugin& plugin) {
  SHARDER_ASSERT(stored_ != nullptr);
  if (run_ != nullptr) return;
  auto on_exit = [this, &plugin](const absl::StatusOr<std::string>& output) {
    const Handle finished = std::move(run_);
    const absl::Status status = output.ok() ? Adopt(plugin, *output) : output.status();
    if (!status.ok()) return OnPluginFailure(plugin, status);
    Notify(status);
  };
  Command command = ExecCommand(plugin, stored_->endpoint);
  if (config_.endpoint.of_fleet && history_ == nullptr) history_ = std::make_shared<RunHistory>();
  command.fleet_history = history_;
  asked_at_ = env_.Now();
  run_ = env_.Run(std::move(command), on_exit);
}

absl::Status Credentials::Adopt(const ExecPlugin& plugin, absl::string_view output) {
  ReadStoredIfDue();
  auto identity = ParseExecCredential(plugin, stored_->endpoint, output);
  if (!identity.ok()) return identity.status();
  // Only the expiry that the plugin states counts here, and not that of a token or certificate.
  const absl::Duration lifetime = std::max(
      identity->expiry.value_or(absl::InfiniteFuture()) - env_.WallTime(), kShortestExecLifetime);
  if (auto status = InspectIdentity(*identity); !status.ok()) return status;

  expires_at_ = env_.Now() + lifetime;
  // A fleet's credentials are all issued at its start, and must not all be renewed at once.
  const absl::Duration lead = std::min(lifetime / 2, kMaxRenewalLead);
  renew_at_ = expires_at_ - RandomBetween(env_, lead / 2, lead);
  // One that is born expired is renewed only if it is used.
  renew_.RingAt(lifetime > kShortestExecLifetime ? renew_at_ : Instant::Future());
  plugin_error_ = absl::OkStatus();
  if (std::exchange(blamed_, false)) trusted_until_ = env_.Now() + blames_.Next(env_);
  failures_.Reset();
  state_ = Issued::kHeld;
  issued_ = std::make_shared<Identity>(*std::move(identity));
  return absl::OkStatus();
}

void Credentials::OnPluginFailure(const ExecPlugin& plugin, const absl::Status& status) {
  plugin_error_ = Within("exec plugin " + Quoted(plugin.command), status);
  if (absl::IsNotFound(status) && !plugin.install_hint.empty()) {
    plugin_error_ = absl::NotFoundError(absl::StrCat(
        plugin_error_.message(), "; ", Printable(Truncated(plugin.install_hint, 300))));
  }
  plugin_complaint_ = std::string(status.GetPayload(kStandardError).value_or(absl::Cord()));
  retry_at_ = env_.Now() + failures_.Next(env_);
  if (retry_at_ < expires_at_) renew_.RingAt(retry_at_);
  if (waiters_.empty()) env_.log().Warning("Cannot renew credentials", {{"error", plugin_error_}});
  Notify(plugin_error_);
}

// `status` is a copy, because a waiter may destroy us.
void Credentials::Notify(absl::Status status) {
  // That a file or a plugin is missing must not read as the API server's "not found".
  if (!status.ok()) status = absl::UnauthenticatedError(status.message());
  const std::weak_ptr<bool> alive = alive_;
  if (status.ok() && state_ == Issued::kHeld) state_ = Issued::kHandingOut;
  for (const auto& waiter : std::exchange(waiters_, {})) {
    if (const auto done = waiter.lock()) (*done)(status);
    if (alive.expired()) return;
  }
  if (state_ == Issued::kHandingOut) state_ = Issued::kHeld;
}

}  // namespace sharder
