// The table of sharderctl's commands, from which parsing, help and completion are made.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "sharder/ctl/invocation.h"

namespace sharder {

class Session;

// What a word can be completed with.
enum class WordKind { kAnything, kRing, kShard, kResource, kCluster, kCommand, kChoice };

struct FlagSpec {
  std::string names;  // "--ring", or "-o,--output".
  std::string value;  // "RING"; "table|json" for kChoice; empty for a switch.
  std::string help;
  // Called for each use of the flag. The error says what is expected.
  std::function<absl::Status(Invocation&, const std::string&)> store;
  WordKind kind = WordKind::kAnything;
  std::string variable;  // The environment variable that stands in for it, if any.
};

struct ArgSpec {
  std::string name;  // As FlagSpec::value.
  WordKind kind = WordKind::kAnything;
  bool required = true;
};

using Outcome = absl::StatusOr<ExitCode>;

struct CommandSpec {
  std::string name;
  std::string summary;
  std::vector<ArgSpec> args;
  std::vector<FlagSpec> flags;
  std::string details;
  Outcome (*run)(Session&);
};

const std::vector<CommandSpec>& Commands();
const CommandSpec* FindCommand(const std::string& name);
const std::vector<FlagSpec>& GlobalFlags();

Outcome RunStatus(Session& session);
Outcome RunExplain(Session& session);
Outcome RunProblems(Session& session);
Outcome RunPlan(Session& session);
Outcome RunEvents(Session& session);
Outcome RunClusters(Session& session);
Outcome RunVersion(Session& session);
Outcome RunRbac(Session& session);
Outcome RunWait(Session& session);
Outcome RunDrain(Session& session);
Outcome RunUncordon(Session& session);
Outcome RunPause(Session& session);
Outcome RunResume(Session& session);
Outcome RunUnlabel(Session& session);
Outcome RunInject(Session& session);
Outcome RunUninject(Session& session);
Outcome RunCompletion(Session& session);

}  // namespace sharder
