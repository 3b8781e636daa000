#include "test/sim/wrapped/wrapped_shard.h"

#include <utility>

namespace sharder::sim {

WrappedShard::WrappedShard(Testbed& bed, std::string name)
    : bed_(bed),
      name_(std::move(name)),
      commits_(bed.control.store().Observe([this](const Commit& commit) { OnCommit(commit); })) {}

void WrappedShard::Start() {
  if (running()) return;
  bed_.world.Trace(name_, "starts");
  outcome.reset();
  process_ = std::make_unique<Process>(bed_.network, name_);
  client_ = ApiClient::Create(*process_, bed_.options.control_cluster);
  supervisor_ = std::make_unique<Supervisor>(
      *client_, static_cast<Controller&>(*this), static_cast<SupervisorListener&>(*this),
      SupervisorOptions{Testbed::kRing, name_, std::string(kShardNamespace)});
}

void WrappedShard::Stop() {
  if (running() && !process_->paused()) supervisor_->Stop();
}

void WrappedShard::Crash() {
  if (!running()) return;
  bed_.world.Trace(name_, "exits");
  Kill();
  notice_.reset();
  process_->Crash();
  supervisor_.reset();
  client_.reset();
}

void WrappedShard::ExitController(int code) { Exit({.code = code}); }

void WrappedShard::Start(const ShardScope& scope, Instant until, OnExit on_exit) {
  bed_.world.Trace(name_, "starts its controller");
  on_exit_ = std::move(on_exit);
  Extend(until);
  const auto oldest = scope.oldest_versions.find(WidgetResource().name());
  if (oldest != scope.oldest_versions.end() && oldest->second < last_departure_) {
    bed_.referee.Report(Check::kOverlap, name_ + " could be shown a widget that it has let go of");
  }
  for (const ObjectPtr& widget : bed_.control.store().List(WidgetResource())) See(*widget);
}

void WrappedShard::Extend(Instant until) {
  if (!controller_runs()) return;
  keeper_ = bed_.world.After(std::max(until - process_->Now(), absl::ZeroDuration()),
                             [this] { Exit({.code = 137, .overdue = true}); });
}

void WrappedShard::Terminate() {
  if (controller_runs()) exiting_ = bed_.world.After(time_to_exit, [this] { Exit({}); });
}

void WrappedShard::OnEnded(const absl::StatusOr<int>& ended) {
  outcome = ended;
  notice_ = process_->After(absl::ZeroDuration(), [this] { Crash(); });
}

void WrappedShard::OnCommit(const Commit& commit) {
  if (*commit.resource != WidgetResource() || !commit.after) return;
  if (commit.before && commit.before->label(bed_.keys.shard) == name_ &&
      commit.after->label(bed_.keys.shard) != name_) {
    last_departure_ = std::stoull(commit.after->meta().resource_version);
  }
  if (controller_runs()) See(*commit.after);
}

void WrappedShard::See(const StoredObject& widget) {
  if (widget.label(bed_.keys.shard) == name_ && reconciled_.insert(widget.meta().uid).second) {
    bed_.referee.BeginReconciling(Testbed::kRing, name_, widget);
  }
}

void WrappedShard::Exit(const ControllerExit& exit) {
  if (!controller_runs()) return;
  bed_.world.Trace(name_, "has no controller any more");
  for (const std::string& uid : std::exchange(reconciled_, {}))
    bed_.referee.EndReconciling(Testbed::kRing, name_, uid);
  notice_ = process_->After(absl::Milliseconds(1),
                            [exit, on_exit = std::exchange(on_exit_, nullptr)] { on_exit(exit); });
  keeper_.reset();
  exiting_.reset();
}

}  // namespace sharder::sim
