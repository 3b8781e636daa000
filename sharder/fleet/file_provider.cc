#include "sharder/fleet/file_provider.h"

#include <map>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sharder/base/alarm.h"
#include "sharder/base/text.h"
#include "sharder/kube/field.h"
#include "sharder/kube/identity.h"
#include "sharder/kube/kubeconfig.h"

namespace sharder {
namespace {

constexpr absl::Duration kFilePollPeriod = absl::Seconds(1);
// A change counts once it is read twice, so that a file is not taken in the middle of a write.
constexpr absl::Duration kFileSettleTime = absl::Milliseconds(200);
// A context may be broken because of another file, whose repair the kubeconfig does not show.
constexpr absl::Duration kBrokenContextRetry = absl::Seconds(30);

class FileProvider final : public ClusterProvider {
 public:
  FileProvider(Env& env, const FleetConfig& config, Roster& roster)
      : env_(env),
        host_(Host::Of(env, config.proxy_variables)),
        path_(config.kubeconfig_path),
        roster_(roster),
        poll_(env, [this] { Poll(); }) {
    poll_.RingSoon();
  }

  bool synced() const override { return applied_.has_value(); }
  std::vector<std::string> problems() const override { return problems_; }

 private:
  using Specs = std::map<std::string, std::shared_ptr<const ClusterSpec>>;

  void Poll() {
    const auto bytes = host_.read_file(path_, kMaxDocumentBytes);
    const size_t digest = bytes.ok() ? std::hash<std::string>()(*bytes) : 0;
    const bool settled = std::exchange(seen_, digest) == digest || !synced();
    poll_.RingAfter(settled ? kFilePollPeriod : kFileSettleTime);
    if (!settled || (digest == applied_ && env_.Now() < retry_at_)) return;
    applied_ = digest;
    retry_at_ = Instant::Future();

    const std::vector<std::string> known = std::exchange(problems_, {});
    const auto contexts =
        bytes.ok() ? ParseAllContexts(host_, path_, *bytes) : Within(path_, bytes.status());
    if (contexts.ok()) {
      Apply(*contexts);
    } else {
      problems_.push_back(absl::StrCat(contexts.status().message(),
                                       specs_.empty() ? "" : " (its clusters stay as they were)"));
    }
    if (problems_ == known) return;
    for (const std::string& problem : problems_) {
      env_.log().Warning("the workload kubeconfig has a fault", {{"error", problem}});
    }
  }

  void Apply(const std::vector<KubeContext>& contexts) {
    Specs before = std::exchange(specs_, {});
    for (const KubeContext& context : contexts) {
      auto old = before.extract(context.name);
      std::shared_ptr<const ClusterSpec> spec = old.empty() ? nullptr : old.mapped();
      if (const absl::Status status = Update(context, spec); !status.ok()) {
        problems_.push_back(absl::StrCat("context ", Quoted(context.name), ": ", status.message(),
                                         spec == nullptr ? "" : " (it stays as it was)"));
      }
      if (spec == nullptr) continue;
      specs_[context.name] = spec;
      // Older than any Secret, because a file does not say when a context was added.
      roster_.Offer(SourceId(context.name), {absl::InfinitePast(), spec});
    }
    for (const auto& gone : before) roster_.Withdraw(SourceId(gone.first));
    roster_.Publish();
  }

  absl::Status Update(const KubeContext& context, std::shared_ptr<const ClusterSpec>& spec) {
    if (!context.config.ok()) return context.config.status();
    if (spec != nullptr && spec->config == *context.config) return absl::OkStatus();
    if (auto status = CheckClusterName(context.name); !status.ok()) return Within(path_, status);
    if (auto status = CheckCredentials(host_, *context.config); !status.ok()) {
      retry_at_ = env_.Now() + kBrokenContextRetry;
      return Within(path_, status);
    }
    spec = std::make_shared<ClusterSpec>(ClusterSpec{
        .name = context.name,
        .labels = ClusterLabels(context.name, {}),
        .config = *context.config,
        .source = absl::StrCat("context ", Quoted(context.name), " of ", Printable(path_))});
    return absl::OkStatus();
  }

  static std::string SourceId(const std::string& context) { return "context/" + context; }

  Env& env_;
  const Host host_;
  const std::string path_;
  Roster& roster_;
  Alarm poll_;
  // Digests of the file, or 0 where it could not be read.
  size_t seen_ = 0;
  std::optional<size_t> applied_;
  Instant retry_at_ = Instant::Future();
  Specs specs_;
  std::vector<std::string> problems_;
};

}  // namespace

std::unique_ptr<ClusterProvider> NewFileProvider(Env& env, const FleetConfig& config,
                                                 Roster& roster) {
  return std::make_unique<FileProvider>(env, config, roster);
}

}  // namespace sharder
