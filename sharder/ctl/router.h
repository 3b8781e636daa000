// Decides who answers a question: the sharder at an address, the cluster, or the leader.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "sharder/ctl/admin_client.h"
#include "sharder/ctl/installation.h"
#include "sharder/ctl/leader_link.h"

namespace sharder {

class Session;
class Snapshot;

struct Question {
  // What it takes to answer from the cluster.
  enum class Needs {
    kRing,     // Only the ring's spec.
    kShards,   // A snapshot, which may leave out workload clusters.
    kObjects,  // The same, but the leader's answer is better in a fleet.
    kObject,   // A snapshot that has the object's cluster.
  };

  Needs needs = Needs::kObjects;
  std::string ring;  // Empty for all.
  std::optional<std::string> cluster;
  absl::Duration timeout;
  bool quiet = false;  // It only leads up to another question.
  // Each is given the time that is left. `of_cluster` is empty if only a sharder knows.
  std::function<absl::Status(AdminClient&, absl::Duration)> of_sharder;
  std::function<absl::Status(KubeClient&, const Backend&, absl::Duration)> of_cluster;
};

class Router {
 public:
  explicit Router(Session& session);

  // Says on standard error, once, what an answer from the cluster rests on.
  absl::Status Ask(const Question& question);

  // Whether questions go to an address, and so need no kubeconfig. It may take a call to find out.
  bool UsesAddress();
  // Whether the last answer was read from the cluster.
  bool read_cluster() const { return read_cluster_; }
  // Empty until the kubeconfig has been used.
  const std::optional<Installation>& installation() const { return installation_; }

 private:
  absl::Status Connect();
  absl::Status AskCluster(const Question& question, const Leadership& leadership);
  absl::Status AskLeader(const Question& question);
  absl::Status Read(const Question& question, const Snapshot& snapshot);
  void NoteBasis(const Question& question, const Leadership& leadership);
  absl::Duration time_left() const { return deadline_ - absl::Now(); }

  Session& session_;
  AdminClient addressed_;
  std::optional<bool> uses_address_;
  absl::Time deadline_;
  std::optional<KubeClient> kube_;
  std::optional<Installation> installation_;
  std::unique_ptr<LeaderLink> leader_;  // Once it has answered, it is asked until it fails.
  bool read_cluster_ = false;
  std::set<std::string> noted_;
};

}  // namespace sharder
