// Finds all of a shard's drains and acknowledges them. No controller may run meanwhile.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "sharder/kube/pager.h"
#include "sharder/protocol/shard_scope.h"

namespace sharder {

class DrainRound {
 public:
  struct Outcome {
    int acknowledged = 0;
    std::set<std::string> refused;  // The paths of objects that the shard still has.
    std::map<GroupResource, uint64_t> oldest_versions;  // As ShardScope has them.
  };
  // An error is that of a list. The callback may destroy the round.
  using Callback = std::function<void(absl::StatusOr<Outcome>)>;

  DrainRound(ApiClient& client, ShardScope scope, Callback done);

 private:
  struct Drain {
    size_t query = 0;
    ObjectMeta object;
  };

  void List(size_t query);
  void OnListed();
  void Acknowledge();
  void OnAcknowledged(const std::string& path, size_t query, absl::StatusOr<std::string> version);
  void NoteVersion(size_t query, const std::string& version);

  ApiClient& client_;
  const ShardScope scope_;
  const std::vector<Query> queries_;
  Callback done_;

  std::map<std::string, Drain> drains_;  // By path, until their turn.
  size_t found_before_ = 0;
  int passes_ = 0;
  int refusals_in_a_row_ = 0;
  Outcome outcome_;
  Handle start_;
  std::unique_ptr<Pager> pager_;
  std::map<std::string, Handle> under_way_;
};

}  // namespace sharder
