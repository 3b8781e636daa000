// Rings, shards and objects for stories about decisions.
#pragma once

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "sharder/protocol/decide.h"
#include "test/catch.h"

namespace sharder {

inline absl::StatusOr<RingSpec> TryRing(const std::string& spec, const std::string& name = "web") {
  const auto json = JsonDocument::Parse(
      absl::StrCat(R"({"metadata": {"name": ")", name, R"("}, "spec": )", spec, "}"));
  REQUIRE(json.ok());
  return ParseRing(json->root(), DefaultNamespaceSelector("sharding-system"));
}

inline RingView RingOf(std::vector<Shard> shards, const std::string& spec = "{}") {
  const absl::StatusOr<RingSpec> ring = TryRing(spec);
  REQUIRE(ring.ok());
  return {*ring, std::move(shards)};
}

// A key that falls to `shard`.
inline std::string KeyOn(const RingView& ring, const std::string& shard) {
  std::string key = "k";
  while (key.size() < 1000 && ring.placement().ShardFor(key) != shard) key += "k";
  REQUIRE(ring.placement().ShardFor(key) == shard);
  return key;
}

inline ObjectMeta ObjectOn(const RingView& ring, const std::string& shard, Labels labels = {}) {
  if (!shard.empty()) labels.emplace_back(ring.keys().shard, shard);
  return {"shop", "cart", "uid-1", "7", std::move(labels)};
}

// "Drain a>b Rebalance", with "fenced" at the end if it needs clearance.
inline std::string Told(const Decision& decision) {
  return absl::StrCat(ActionName(decision.action), " ", decision.from, ">", decision.to, " ",
                      ReasonName(decision.reason), decision.needs_fence ? " fenced" : "");
}

}  // namespace sharder
