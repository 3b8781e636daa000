// The real Controller: a process whose way to the API server leads through the relay.
#pragma once

#include <sys/resource.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "sharder/base/env.h"
#include "sharder/relay/relay.h"
#include "sharder/run/kept_process.h"
#include "sharder/run/relay_files.h"
#include "sharder/shard/controller.h"

namespace sharder {

class RelayedController final : public Controller {
 public:
  struct Program {
    std::string path;
    std::vector<std::string> args;
    // These two as the wrapper was started with them.
    std::map<std::string, std::string> variables;
    rlimit open_files{};
    std::string ns;
    absl::Duration start_timeout;
  };

  RelayedController(Env& env, Relay& relay, const RelayFiles& files, Program program)
      : env_(env), relay_(relay), files_(files), program_(std::move(program)) {}

  void Start(const ShardScope& scope, Instant until, OnExit on_exit) override;
  void Extend(Instant until) override;
  void Terminate() override;
  void Kill() override;

  void Signal(int signal);
  // Whether it runs, and has had its time to start.
  bool past_start() const { return process_ != nullptr && timer_ == nullptr; }

 private:
  void OnStartTimeout();
  void Finish(ControllerExit exit);

  Env& env_;
  Relay& relay_;
  const RelayFiles& files_;
  const Program program_;

  OnExit on_exit_;
  std::unique_ptr<KeptProcess> process_;
  absl::Status fault_;
  Handle timer_;
};

}  // namespace sharder
