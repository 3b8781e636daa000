// Reads what tells one cluster from another: its namespace kube-system.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "sharder/kube/api_client.h"

namespace sharder {

struct Landmark {
  std::string uid;                 // The same in a cluster that was restored from a backup of this.
  std::optional<int64_t> version;  // Of the list, which is how far the cluster's etcd has come.
};

// One list, since the sharder's role has "list" on namespaces and not "get". It fails with
// kNotFound if the server shows no such namespace.
[[nodiscard]] Handle ReadLandmark(ApiClient& client, absl::Duration timeout,
                                  std::function<void(absl::StatusOr<Landmark>)> done);

// The versions that a cluster had before and after some instant.
struct VersionSpan {
  // A cluster's version only grows, so all of its spans around one instant overlap.
  bool Overlaps(const VersionSpan& other) const { return from <= other.to && other.from <= to; }

  int64_t from = 0;
  int64_t to = std::numeric_limits<int64_t>::max();
};

// A span around one instant for each of `clients`, which is not empty. There is none for a client
// that does not answer with `uid`.
using VersionSpans = std::vector<std::optional<VersionSpan>>;
[[nodiscard]] Handle ReadVersionSpans(std::vector<std::shared_ptr<ApiClient>> clients,
                                      std::string uid, std::function<void(VersionSpans)> done);

}  // namespace sharder
