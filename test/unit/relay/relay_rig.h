// Shard "a" of the ring "web", whose widgets control ConfigMaps.
#pragma once

#include <string>

#include "absl/strings/str_replace.h"
#include "sharder/protocol/shard_scope.h"

namespace sharder {

inline ShardScope WebScope() {
  const ApiResource widgets{"example.com", "v1", "widgets", "Widget"};
  const ApiResource config_maps{"", "v1", "configmaps", "ConfigMap"};
  return {.shard = "a",
          .ring = {.name = "web",
                   .resources = {{widgets.name(), Role::kMain},
                                 {config_maps.name(), Role::kControlled}}},
          .keys = LabelKeys::ForRing("web"),
          .served = {{widgets.name(), widgets}, {config_maps.name(), config_maps}},
          .oldest_versions = {{widgets.name(), 100}}};
}

// Spells out SHARD and DRAIN as the keys of those labels.
inline std::string Spelt(absl::string_view text) {
  const LabelKeys keys = LabelKeys::ForRing("web");
  return absl::StrReplaceAll(text, {{"SHARD", keys.shard}, {"DRAIN", keys.drain}});
}

}  // namespace sharder
