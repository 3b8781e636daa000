#include "sharder/protocol/fence.h"

#include <algorithm>
#include <limits>

#include "sharder/base/json.h"
#include "sharder/base/text.h"
#include "sharder/protocol/labels.h"

namespace sharder {
namespace {

constexpr absl::Duration kMaxFenceDuration = absl::Minutes(10);

Json LeaseMetadata(const Lease& lease, ShardState state) {
  return Json::Object({{"resourceVersion", lease.meta.resource_version},
                       {"labels", Json::Object({{std::string(kStateLabel), StateName(state)}})}});
}

std::string DeadLeasePatch(const Lease& lease, const Json::Members& spec) {
  return Json::Object(
             {{"metadata", LeaseMetadata(lease, ShardState::kDead)}, {"spec", Json::Object(spec)}})
      .text();
}

}  // namespace

absl::Duration FenceDuration(const Lease& lease) {
  // Another replica may be counting on the fence that is there, so renewing never shortens it.
  if (IsFence(lease)) return std::max(kMinFenceDuration, lease.spec.duration);
  return std::clamp(2 * lease.spec.duration, kMinFenceDuration, kMaxFenceDuration);
}

std::string TakeFencePatch(const Lease& lease, absl::Duration duration, absl::Time now) {
  const std::string timestamp = FormatMicroTimestamp(now);
  Json::Members spec = {{"holderIdentity", kFenceHolder},
                        {"leaseDurationSeconds", absl::ToInt64Seconds(duration)},
                        {"renewTime", timestamp}};
  if (!IsFence(lease)) {
    spec.emplace_back("acquireTime", timestamp);
    spec.emplace_back("leaseTransitions", std::min<int64_t>(lease.spec.transitions + 1,
                                                            std::numeric_limits<int32_t>::max()));
  }
  return DeadLeasePatch(lease, spec);
}

std::string ReleaseFencePatch(const Lease& lease, absl::Time now) {
  return DeadLeasePatch(lease, {{"holderIdentity", ""},
                                {"leaseDurationSeconds", 1},
                                {"renewTime", FormatMicroTimestamp(now)}});
}

std::string StateLabelPatch(const Lease& lease, ShardState state) {
  return Json::Object({{"metadata", LeaseMetadata(lease, state)}}).text();
}

std::string DeleteLeaseOptions(const Lease& lease) {
  return Json::Object(
             {{"apiVersion", "v1"},
              {"kind", "DeleteOptions"},
              {"preconditions", Json::Object({{"uid", lease.meta.uid},
                                              {"resourceVersion", lease.meta.resource_version}})}})
      .text();
}

}  // namespace sharder
