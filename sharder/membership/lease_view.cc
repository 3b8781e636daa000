#include "sharder/membership/lease_view.h"

#include <algorithm>

#include "sharder/base/text.h"
#include "sharder/protocol/labels.h"

namespace sharder {
namespace {

constexpr absl::Duration kConfirmationLifetime = absl::Seconds(5);
// A shorter gap is only a watch that had to be replaced.
constexpr absl::Duration kMinOutage = absl::Seconds(2);

bool IsRenewal(const Lease& before, const Lease& after) {
  return before.meta.uid == after.meta.uid && before.spec.holder == after.spec.holder &&
         before.spec.duration == after.spec.duration && before.weight == after.weight &&
         before.cordoned == after.cordoned;
}

}  // namespace

Query LeaseQuery(const RingSpec& ring) {
  if (ring.flux) return {.resource = LeaseResource(), .ns = ring.flux->ns, .whole_objects = true};
  return {.resource = LeaseResource(),
          .label_selector = absl::StrCat(kRingLabel, "=", ring.name),
          .whole_objects = true};
}

LeaseView::LeaseView(ApiClient& client, const RingSpec& ring, Callbacks callbacks)
    : env_(client.env()), callbacks_(std::move(callbacks)), outage_(env_, callbacks_.on_change) {
  const auto on_update = [this](const Object& object) { OnUpdate(ParseLease(object.whole)); };
  const auto on_remove = [this](const std::string& ns, const std::string& name) {
    if (const auto leaving = leases_.find({ns, name}); leaving != leases_.end()) {
      callbacks_.on_leaving(leaving->second);
    }
    leases_.erase({ns, name});
    callbacks_.on_change();
  };
  reflector_ =
      Reflector::Start(client, LeaseQuery(ring), {on_update, on_remove, [this] { OnStatus(); }});
}

absl::Duration LeaseView::UnchangedFor(const Entry& entry) const {
  return std::max(stale_since_.value_or(env_.Now()) - entry.changed, absl::ZeroDuration());
}

bool LeaseView::IsConfirmed(Instant since) const {
  return current() && reflector_->listed_at() >= since &&
         env_.Now() <= reflector_->list_ended_at() + kConfirmationLifetime;
}

bool LeaseView::Confirm(Instant since) {
  if (IsConfirmed(since)) return true;
  if (env_.Now() >= since) Relist();
  return false;
}

std::optional<Problem> LeaseView::problem() const {
  // Until they have been read once, the ring does not work at all.
  const auto problem = [this](const absl::Status& status, absl::string_view what) {
    return Problem{absl::IsPermissionDenied(status) || !synced() ? KindOfFailure(status)
                                                                 : ProblemKind::kStaleWatch,
                   absl::StrCat(what, ": ", Printable(status.message()))};
  };
  const absl::Status status = reflector_->status();
  if (absl::IsPermissionDenied(status) ||
      env_.Now() >= stale_since_.value_or(Instant::Future()) + kMinOutage) {
    return problem(status, "cannot list and watch the shards' Leases, so no shard is evicted");
  }
  if (const absl::Status watch = reflector_->watch_status(); !watch.ok()) {
    return problem(watch,
                   "cannot watch the shards' Leases, so their changes are seen seconds late");
  }
  return std::nullopt;
}

void LeaseView::OnUpdate(Lease lease) {
  const auto [position, added] = leases_.try_emplace({lease.meta.ns, lease.meta.name});
  Entry& entry = position->second;
  const bool renewal = !added && IsRenewal(entry.lease, lease);
  if (added || entry.lease.spec != lease.spec || entry.lease.meta.uid != lease.meta.uid) {
    entry.changed = env_.Now();
    entry.restarted = false;
  }
  entry.lease = std::move(lease);
  renewal ? callbacks_.on_renewed(entry.lease) : callbacks_.on_change();
}

void LeaseView::OnStatus() {
  const Instant now = env_.Now();
  if (!reflector_->status().ok()) {
    if (!stale_since_) {
      stale_since_ = now;
      outage_.RingAfter(kMinOutage);
    }
    return callbacks_.on_change();
  }
  outage_.Cancel();
  const absl::Duration outage = now - std::exchange(stale_since_, std::nullopt).value_or(now);
  // What kept us from the server has likely kept the shards from renewing, so they get a fresh
  // start. But only one, or a run of outages would keep a crashed shard alive.
  if (outage >= kMinOutage) {
    for (auto& [key, entry] : leases_) {
      entry.changed =
          std::exchange(entry.restarted, true) ? std::min(entry.changed + outage, now) : now;
    }
  }
  callbacks_.on_change();
}

}  // namespace sharder
