// sharder-run's own Supervisor, with a model of a controller that keeps working on every widget
// that it has ever seen, until it exits.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "sharder/shard/supervisor.h"
#include "test/sim/model/testbed.h"

namespace sharder::sim {

class WrappedShard final : private Controller, private SupervisorListener {
 public:
  WrappedShard(Testbed& bed, std::string name);

  // These are about the wrapper, and do nothing if it is in that state already.
  void Start();
  void Stop();
  void Crash();
  void ExitController(int code);

  const std::string& name() const { return name_; }
  bool running() const { return supervisor_ != nullptr; }
  bool controller_runs() const { return !!on_exit_; }
  const std::set<std::string>& reconciled() const { return reconciled_; }  // Uids.
  Process& process() { return *process_; }

  absl::Duration time_to_exit = absl::Milliseconds(200);
  std::map<RestartReason, int> restarts;
  std::optional<absl::StatusOr<int>> outcome;

 private:
  void Start(const ShardScope& scope, Instant until, OnExit on_exit) override;
  void Extend(Instant until) override;
  void Terminate() override;
  void Kill() override { Exit({.code = 137}); }
  void OnRestarted(RestartReason reason, absl::Duration /*unused*/) override { ++restarts[reason]; }
  void OnAcknowledged(int /*unused*/) override {}
  void OnEnded(const absl::StatusOr<int>& ended) override;

  void OnCommit(const Commit& commit);
  void See(const StoredObject& widget);
  void Exit(const ControllerExit& exit);

  Testbed& bed_;
  const std::string name_;
  std::unique_ptr<Process> process_;
  std::shared_ptr<ApiClient> client_;
  std::unique_ptr<Supervisor> supervisor_;
  OnExit on_exit_;
  std::set<std::string> reconciled_;
  uint64_t last_departure_ = 0;  // The version at which a widget last left the shard.
  Handle commits_;
  Handle keeper_;  // On true time, as it is another process.
  Handle exiting_;
  Handle notice_;
};

}  // namespace sharder::sim
