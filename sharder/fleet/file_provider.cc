#include "sharder/fleet/file_provider.h"

#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sharder/base/text.h"
#include "sharder/fleet/followed_file.h"
#include "sharder/kube/config/identity.h"
#include "sharder/kube/config/kubeconfig.h"
#include "sharder/yaml/field.h"

namespace sharder {
namespace {

// A context may be broken because of another file, whose repair the kubeconfig does not show.
constexpr absl::Duration kBrokenContextRetry = absl::Seconds(30);

class FileProvider final : public ClusterProvider {
 public:
  FileProvider(Env& env, const FleetConfig& config, ClusterQueue& queue, ClusterRegistry& registry)
      : env_(env),
        host_(Host::Of(env, config.proxy_variables)),
        path_(config.kubeconfig_path),
        queue_(queue),
        registry_(registry),
        file_(env, path_, kMaxDocumentBytes, [this](const auto& bytes) { OnFile(bytes); }) {}

  bool synced() const override { return file_.synced(); }

  std::vector<std::string> problems() const override {
    std::vector<std::string> problems;
    if (!fault_.empty()) problems.push_back(fault_);
    for (const auto& [name, entry] : entries_) {
      if (!entry.fault.empty()) problems.push_back(entry.fault);
    }
    return problems;
  }

 private:
  struct Entry {
    std::shared_ptr<const ClusterSpec> spec;  // Null if the context has never been usable.
    std::string fault;
  };

  void OnFile(const absl::StatusOr<std::string>& bytes) {
    const auto contexts =
        bytes.ok() ? ParseAllContexts(host_, path_, *bytes) : Within(path_, bytes.status());
    if (!contexts.ok()) {
      return Report(fault_,
                    absl::StrCat(contexts.status().message(),
                                 entries_.empty() ? "" : " (its clusters stay as they were)"));
    }
    fault_.clear();
    Apply(*contexts);
  }

  void Apply(const std::vector<KubeContext>& contexts) {
    std::map<std::string, Entry> before = std::exchange(entries_, {});
    for (const auto& known : before) queue_.Cancel(KeyOf(known.first));
    for (const KubeContext& context : contexts) {
      entries_.insert(before.extract(context.name));
      Entry& entry = entries_[context.name];
      if (entry.spec != nullptr && context.config.ok() && entry.spec->config == *context.config) {
        entry.fault.clear();
      } else {
        queue_.Add(KeyOf(context.name), [this, context] { Admit(context); });
      }
    }
    for (const auto& gone : before) registry_.Withdraw(KeyOf(gone.first).second);
  }

  void Admit(const KubeContext& context) {
    Entry& entry = entries_.at(context.name);
    if (const absl::Status status = Check(context); !status.ok()) {
      return Report(entry.fault,
                    absl::StrCat("context ", Quoted(context.name), ": ", status.message(),
                                 entry.spec == nullptr ? "" : " (it stays as it was)"));
    }
    entry = {std::make_shared<ClusterSpec>(ClusterSpec{
        .name = context.name,
        .labels = ClusterLabels(context.name, {}),
        .config = *context.config,
        .source = absl::StrCat("context ", Quoted(context.name), " of ", Printable(path_))})};
    registry_.Offer(KeyOf(context.name).second, entry.spec);
  }

  absl::Status Check(const KubeContext& context) {
    if (!context.config.ok()) return context.config.status();
    if (auto status = CheckClusterName(context.name); !status.ok()) return Within(path_, status);
    const absl::Status status = CheckCredentials(host_, *context.config);
    if (!status.ok()) file_.RepeatAfter(kBrokenContextRetry);
    return Within(path_, status);
  }

  void Report(std::string& fault, const std::string& message) {
    if (std::exchange(fault, message) == message) return;
    env_.log().Warning("The workload kubeconfig has a fault", {{"error", message}});
  }

  // Older than any Secret, because a file does not say when a context was added.
  static ClusterQueue::Key KeyOf(const std::string& context) {
    return {absl::InfinitePast(), "context/" + context};
  }

  Env& env_;
  const Host host_;
  const std::string path_;
  ClusterQueue& queue_;
  ClusterRegistry& registry_;
  FollowedFile file_;
  std::string fault_;  // Of the file as a whole.
  std::map<std::string, Entry> entries_;
};

}  // namespace

std::unique_ptr<ClusterProvider> NewFileProvider(Env& env, const FleetConfig& config,
                                                 ClusterQueue& queue, ClusterRegistry& registry) {
  return std::make_unique<FileProvider>(env, config, queue, registry);
}

}  // namespace sharder
