// Pages through all objects of a ring, in all of its clusters, and decides about each.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "sharder/admin/call.h"
#include "sharder/admin/outcome.h"
#include "sharder/protocol/decision.h"

namespace sharder {

// A cluster that has not sent a page for this long is left out.
inline constexpr absl::Duration kClusterTimeout = absl::Seconds(10);

struct SurveyedObject {
  const Site& site;
  size_t resource;
  // Of a member that was listed before its owner, only the ring's labels are known, and its name
  // if it has no live shard.
  const ObjectMeta& object;
  Decision decision;
  Outcome outcome;
};

// Objects that a survey did not see.
struct Gap {
  std::string cluster;
  std::string resource;  // Empty for all.
  std::string error;
};

struct SurveyRequest {
  std::shared_ptr<const RingView> view;  // Need not be the ring's real one.
  std::optional<std::string> cluster;
  Instant deadline = Instant::Future();  // What is unread by then becomes a gap.
  std::function<void(const SurveyedObject&)> on_object;
  // Optional. It gets all of each object's metadata, and no decision.
  std::function<void(const Site&, size_t resource, const ObjectMeta&)> on_listed;
};

// Remembers a few bytes for each owner or member of the clusters that are being read, and no
// object.
[[nodiscard]] Handle Survey(const Backend& backend, const Report& report, const RingReport& ring,
                            SurveyRequest request, std::function<void(std::vector<Gap>)> done);

// Site::Decide, and the review that the daemon would make. `whole` is needed if the ring has those.
Decision DecideAsDaemon(const Backend& backend, const Site& site, size_t resource,
                        const ObjectMeta& object, JsonView whole, const ObjectMeta* owner);

// Whether the sharder will never write to the object as it stands.
bool IsUnmanaged(const Decision& decision);

}  // namespace sharder
