// A close look at some rings: their objects counted, and the daemon's view of them checked.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sharder/admin/call.h"
#include "sharder/admin/census.h"
#include "sharder/admin/fresh_read.h"

namespace sharder {

struct InspectionRequest {
  std::string ring;  // Empty for all.
  std::optional<std::string> cluster;
  bool skip_counts = false;
  Instant deadline = Instant::Future();
};

struct RingInspection {
  RingReport ring;               // From before the count, which was made with its view.
  std::optional<Census> census;  // Empty if skipped, or if the ring has no view.
  std::vector<Gap> gaps;
  std::optional<FreshRing> fresh;
  std::string why_stale;  // Why the view may not be current, if it was checked.
};

struct Inspection {
  std::string leader;
  std::vector<Problem> problems;  // These two are those of no single ring.
  std::vector<Problem> hints;
  std::vector<RingInspection> rings;
};

Pending Inspect(const Backend& backend, const InspectionRequest& request,
                std::function<void(Inspection)> done);

}  // namespace sharder
