#include "sharder/run/relayed_controller.h"

#include <csignal>
#include <utility>

#include "absl/strings/str_cat.h"

namespace sharder {

void RelayedController::Start(const ShardScope& scope, Instant until, OnExit on_exit) {
  on_exit_ = std::move(on_exit);
  std::map<std::string, std::string> variables = program_.variables;
  fault_ = files_.Write(
      {relay_.port(), relay_.authority_pem(), relay_.Admit(scope, until), program_.ns}, variables);
  if (fault_.ok()) {
    Launch launch{.path = program_.path, .args = program_.args, .open_files = program_.open_files};
    for (const auto& [name, value] : variables)
      launch.environment.push_back(absl::StrCat(name, "=", value));
    auto process =
        KeptProcess::Start(launch, until, [this](const ControllerExit& exit) { Finish(exit); });
    fault_ = process.status();
    if (process.ok()) process_ = *std::move(process);
  }
  timer_ = fault_.ok() ? env_.After(program_.start_timeout, [this] { OnStartTimeout(); })
                       : env_.After(absl::ZeroDuration(), [this] { Finish({}); });
}

void RelayedController::Extend(Instant until) {
  relay_.Extend(until);
  if (process_) process_->Extend(until);
}

void RelayedController::Terminate() { Signal(SIGTERM); }

void RelayedController::Kill() {
  Signal(SIGKILL);
  if (process_) timer_.reset();
  relay_.Dismiss();
}

void RelayedController::Signal(int signal) {
  if (process_) process_->Signal(signal);
}

// It may have another way to the API server, and would then work on the objects of all shards.
void RelayedController::OnStartTimeout() {
  timer_.reset();
  if (relay_.used()) return;
  fault_ = absl::FailedPreconditionError(
      absl::StrCat("the controller was stopped, because it has not used the relay within the "
                   "--start-timeout of ",
                   absl::FormatDuration(program_.start_timeout), ", and so may see all objects; ",
                   files_.Advice()));
  Kill();
}

void RelayedController::Finish(ControllerExit exit) {
  exit.fault.Update(fault_);
  if (exit.fault.ok() && exit.code > 0 && exit.code < 128 && !relay_.used()) {
    env_.log().Warning("The controller has failed before it used the relay",
                       {{"advice", files_.Advice()}});
  }
  relay_.Dismiss();
  process_.reset();
  timer_.reset();
  std::exchange(on_exit_, nullptr)(exit);
}

}  // namespace sharder
