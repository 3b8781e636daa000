#include "sharder/membership/lease_view.h"

#include <algorithm>

#include "sharder/base/text.h"
#include "sharder/protocol/labels.h"

namespace sharder {
namespace {

constexpr absl::Duration kConfirmationLifetime = absl::Seconds(5);
// A shorter gap is only a watch that had to be replaced.
constexpr absl::Duration kMinOutage = absl::Seconds(2);

}  // namespace

Query LeaseQuery(const RingSpec& ring) {
  if (ring.flux) return {.resource = LeaseResource(), .ns = ring.flux->ns, .whole_objects = true};
  return {.resource = LeaseResource(),
          .label_selector = absl::StrCat(kRingLabel, "=", ring.name),
          .whole_objects = true};
}

LeaseView::LeaseView(ApiClient& client, const RingSpec& ring, std::function<void()> on_change)
    : env_(client.env()), on_change_(std::move(on_change)) {
  const auto on_update = [this](const Object& object) {
    Lease lease = ParseLease(object.whole);
    Entry& entry = leases_[{lease.meta.ns, lease.meta.name}];
    if (entry.lease.spec != lease.spec || entry.lease.meta.uid != lease.meta.uid) {
      entry.changed = env_.Now();
    }
    entry.lease = std::move(lease);
    on_change_();
  };
  const auto on_remove = [this](const std::string& ns, const std::string& name) {
    leases_.erase({ns, name});
    on_change_();
  };
  reflector_ =
      Reflector::Start(client, LeaseQuery(ring), {on_update, on_remove, [this] { OnStatus(); }});
}

absl::Duration LeaseView::UnchangedFor(const Entry& entry) const {
  return std::max(stale_since_.value_or(env_.Now()) - entry.changed, absl::ZeroDuration());
}

bool LeaseView::IsConfirmed(Instant since) const {
  return current() &&
         reflector_->listed_at() >= std::max(since, env_.Now() - kConfirmationLifetime);
}

bool LeaseView::Confirm(Instant since) {
  if (IsConfirmed(since)) return true;
  if (env_.Now() >= since) Relist();
  return false;
}

std::optional<Problem> LeaseView::problem() const {
  const absl::Status status = reflector_->status();
  const bool forbidden = absl::IsPermissionDenied(status);
  if (failures_ < 2 && !forbidden) return std::nullopt;
  return Problem{forbidden ? ProblemKind::kMissingPermission : ProblemKind::kStaleWatch,
                 absl::StrCat("cannot list and watch the shards' Leases, so no shard is evicted: ",
                              Printable(status.message()))};
}

void LeaseView::OnStatus() {
  const Instant now = env_.Now();
  if (!reflector_->status().ok()) {
    ++failures_;
    if (!stale_since_) stale_since_ = now;
    return on_change_();
  }
  failures_ = 0;
  // What kept us from the server has likely kept the shards from renewing. They get time to.
  if (now - std::exchange(stale_since_, std::nullopt).value_or(now) >= kMinOutage) {
    for (auto& [key, entry] : leases_) entry.changed = now;
  }
  on_change_();
}

}  // namespace sharder
