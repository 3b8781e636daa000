// One run of the controller, as the wrapper sees it through its keeper.
#pragma once

#include <sys/types.h>

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "sharder/run/keeper.h"
#include "sharder/shard/controller.h"

namespace sharder {

// As a shell finds it. An error names the cause and the fix.
absl::StatusOr<std::string> FindProgram(const std::string& name, const std::string& search_path);

class KeptProcess {
 public:
  // `on_exit` runs on the loop, and may destroy the KeptProcess.
  static absl::StatusOr<std::unique_ptr<KeptProcess>> Start(const Launch& launch, Instant until,
                                                            Controller::OnExit on_exit);
  // Kills all that is left.
  ~KeptProcess();

  void Extend(Instant until);
  void Signal(int signal);

 private:
  struct Channel;

  KeptProcess() = default;
  void Listen();
  void OnKeeperGone();

  std::string path_;
  Instant until_;
  Controller::OnExit on_exit_;
  std::shared_ptr<Channel> channel_;
  pid_t keeper_ = 0;
  pid_t controller_ = 0;  // Zero once it is known to be gone.
  ControllerExit exit_;
};

}  // namespace sharder
