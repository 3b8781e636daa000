// Keeps one SiteRunner going in each cluster that a ring selects.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "sharder/control/secret_site.h"
#include "sharder/control/site_runner.h"
#include "sharder/control/term.h"

namespace sharder {

class RingSites {
 public:
  // `on_status` must only set an alarm.
  RingSites(Term& term, std::string ring_uid, Membership& membership,
            std::function<void()> on_status);

  // After a change of the ring, its shards or the fleet.
  void Sync(std::shared_ptr<const RingView> view);
  // Whether some clusters have yet to be told of the last change.
  bool catching_up() const { return next_batch_.pending(); }
  void Reconsider() { reconsider_.RingSoon(); }
  // For a ring that is going away.
  void RetirePolicies();

  // The runners in the selected clusters, by name.
  std::vector<const SiteRunner*> runners() const;
  // That of the SecretSite; null if the ring needs none.
  const SiteRunner* secrets() const { return secrets_ ? &secrets_->runner() : nullptr; }

 private:
  struct Entry {
    std::shared_ptr<Cluster> cluster;
    std::unique_ptr<SiteRunner> runner;
  };

  using Clusters = std::map<std::string, std::shared_ptr<Cluster>>;

  Clusters Selected() const;
  void UpdateBatch(const Clusters& selected);
  void RetirePolicy(const Entry& entry);
  void SyncSecrets();

  Term& term_;
  std::shared_ptr<const RingView> view_;
  Alarm reconsider_;
  Alarm sweep_secrets_;
  Alarm next_batch_;
  DrainBudget budget_;
  SiteRunner::Shared shared_;
  std::map<std::string, Entry> entries_;
  std::string last_updated_;  // The next batch starts after this cluster.
  std::unique_ptr<SecretSite> secrets_;
};

}  // namespace sharder
