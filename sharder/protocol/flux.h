// What unmodified Flux controllers do, and the handover that this allows.
#pragma once

#include <string>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "sharder/protocol/handover.h"
#include "sharder/protocol/lease.h"
#include "sharder/protocol/ring.h"

namespace sharder {

inline constexpr absl::Duration kFluxLeaseDuration = absl::Seconds(35);

// The --watch-label-selector that a shard must run with, letter for letter.
std::string FluxSelector(absl::string_view shard);

// What the names of all of a controller's election Leases start with.
std::string FluxLeasePrefix(const FluxSpec& flux);
std::string FluxLeaseName(const FluxSpec& flux, absl::string_view shard);

// An instance holds its Lease under a name of its own choosing.
inline bool IsHeldByFlux(const LeaseSpec& lease) { return !lease.holder.empty(); }

// Like Judge. With no fence to take, time alone makes a shard dead.
Verdict JudgeFlux(const Lease& lease, absl::Duration unchanged_for, absl::Duration grace_period);

}  // namespace sharder
