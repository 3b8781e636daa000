// The labels and annotations that shards, operators and the sharder agree on.
#pragma once

#include <string>

#include "absl/strings/string_view.h"

namespace sharder {

// On Leases.
inline constexpr absl::string_view kRingLabel = "alpha.sharding.timebertt.dev/controllerring";
inline constexpr absl::string_view kStateLabel = "alpha.sharding.timebertt.dev/state";
inline constexpr absl::string_view kWeightAnnotation = "alpha.sharding.timebertt.dev/weight";
inline constexpr absl::string_view kCordonAnnotation = "alpha.sharding.timebertt.dev/cordoned";

// What a clusterSelector sees on every provided cluster whose name is a valid label value.
inline constexpr absl::string_view kClusterNameLabel = "alpha.sharding.timebertt.dev/cluster-name";

inline constexpr absl::string_view kFluxShardLabel = "sharding.fluxcd.io/key";

// The keys of one ring's labels on objects.
struct LabelKeys {
  static LabelKeys ForRing(absl::string_view ring);

  std::string shard;
  std::string drain;
  std::string pin;
  std::string next;  // Written with a drain, and outlasts its acknowledgement.
};

// Whether `key` is among the LabelKeys of any ring.
bool IsRingLabelKey(absl::string_view key);

}  // namespace sharder
