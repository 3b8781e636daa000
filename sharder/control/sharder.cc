#include "sharder/control/sharder.h"

#include <utility>

#include "sharder/control/leader.h"
#include "sharder/kube/election.h"

namespace sharder {
namespace {

class Replica : public Sharder {
 public:
  Replica(Env& env, SharderOptions options) : env_(env), options_(std::move(options)) {
    if (!options_.election) {
      OnElection();
      return;
    }
    election_client_ = ApiClient::Create(env, options_.control_cluster);
    election_ = Election::Start(*election_client_, *options_.election, options_.identity,
                                [this] { OnElection(); });
  }

  void Stop(std::function<void()> done) override {
    stopped_ = true;
    leader_.reset();
    if (election_ != nullptr) return election_->Resign(std::move(done));
    stop_ = env_.After(absl::ZeroDuration(), std::move(done));
  }

  bool ready() const override {
    if (stopped_) return false;
    return election_ != nullptr ? election_->reached() : leader_->reached();
  }

  Report MakeReport() const override {
    Report report{.identity = options_.identity,
                  .leader = election_ != nullptr ? election_->leader() : options_.identity,
                  .leading = leader_ != nullptr && leading(),
                  .ready = ready()};
    if (report.leading) leader_->AddTo(report);
    return report;
  }

  std::vector<ConnectedSite> Sites(absl::string_view ring) const override {
    const RingRunner* runner = Find(ring);
    return runner == nullptr ? std::vector<ConnectedSite>() : runner->Sites();
  }

  bool MayBeRunning(absl::string_view ring, absl::string_view shard) const override {
    const RingRunner* runner = Find(ring);
    return runner == nullptr || runner->MayBeRunning(std::string(shard));
  }

  void Observe(std::function<void(const WriteEvent&)> observer) override {
    observer_ = std::move(observer);
  }

 private:
  bool leading() const { return !stopped_ && (election_ == nullptr || election_->leading()); }

  const RingRunner* Find(absl::string_view ring) const {
    return leader_ == nullptr ? nullptr : leader_->Find(ring);
  }

  void OnElection() {
    if (leading() == (leader_ != nullptr)) return;
    if (leader_ != nullptr) {
      env_.log().Warning("No longer leading; standing by", {{"identity", options_.identity}});
      leader_.reset();
      return;
    }
    env_.log().Info("Leading", {{"identity", options_.identity}});
    leader_ = std::make_unique<Leader>(
        env_, options_, [this] { return leading(); },
        [this](const WriteEvent& event) { OnWrite(event); });
  }

  void OnWrite(const WriteEvent& event) {
    if (observer_) observer_(event);
    if (!env_.log().Enabled(LogLevel::kDebug)) return;
    env_.log().Debug("Labelled an object", {{"ring", event.ring},
                                            {"cluster", event.cluster},
                                            {"resource", event.resource.ToString()},
                                            {"object", QualifiedName(event.ns, event.name)},
                                            {"action", ActionName(event.decision.action)},
                                            {"from", event.decision.from},
                                            {"to", event.decision.to}});
  }

  Env& env_;
  const SharderOptions options_;
  std::function<void(const WriteEvent&)> observer_;
  bool stopped_ = false;
  Handle stop_;
  std::shared_ptr<ApiClient> election_client_;
  std::unique_ptr<Election> election_;
  std::unique_ptr<Leader> leader_;
};

}  // namespace

std::unique_ptr<Sharder> Sharder::Start(Env& env, SharderOptions options) {
  return std::make_unique<Replica>(env, std::move(options));
}

}  // namespace sharder
