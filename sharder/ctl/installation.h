// Finds out from the cluster how the sharder is set up there, and which replica leads.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "sharder/config/settings.h"
#include "sharder/ctl/invocation.h"
#include "sharder/ctl/kube_client.h"

namespace sharder {

struct Installation {
  // What the command line says, and the defaults for the rest.
  static absl::StatusOr<Installation> Assumed(const Invocation& invocation);
  // From the leader's Pod or the Deployment, and their ConfigMap. It fails only if there is no
  // answer or there are several sharders; what cannot be read is assumed.
  static absl::StatusOr<Installation> Find(KubeClient& kube, const Invocation& invocation);

  const SharderOptions& options() const { return settings.sharder; }
  const std::string& ns() const { return settings.sharder.own_namespace; }

  // Of these, the election, the default selector, the fleet and the admin API are filled in.
  Settings settings;
  std::string account = SharderOptions().own_account;
  bool deployed = false;    // A Pod or a Deployment was found.
  bool searched = false;    // By its labels alone, in a namespace that nobody had named.
  std::string why_assumed;  // Empty if the settings were read.
};

struct Leadership {
  enum class State { kLed, kNoLeader, kUnknown };

  // By this machine's clock. It fails only if there is no answer.
  static absl::StatusOr<Leadership> Read(KubeClient& kube, const Installation& installation);

  State state = State::kUnknown;
  std::string identity;  // Of the leader, or else of the last one if it did not resign.
  std::string summary;   // A clause for people.

  // A replica's identity is its host's name, "_" and a suffix.
  std::string pod() const { return identity.substr(0, identity.rfind('_')); }
};

// How long ago a Lease was last written, going by its timestamps.
absl::Duration AgeOfLease(JsonView lease, absl::Time now);

}  // namespace sharder
