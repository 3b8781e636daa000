#include "sharder/admin/fresh_read.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sharder/admin/survey.h"
#include "sharder/api/names.h"
#include "sharder/base/text.h"
#include "sharder/kube/pager.h"
#include "sharder/protocol/labels.h"

namespace sharder {
namespace {

class FreshRead : public Operation {
 public:
  FreshRead(const Backend& backend, std::string name, bool with_leases, Reply<FreshRing> done)
      : backend_(backend),
        name_(std::move(name)),
        with_leases_(with_leases),
        done_(std::move(done)) {
    patience_ = backend.env.After(kClusterPatience, [this] {
      Finish(absl::UnavailableError("the control cluster does not answer the sharder"));
    });
    if (!IsDnsSubdomain(name_)) {
      patience_ = backend.env.After(absl::ZeroDuration(), [this] { Finish(NoSuchRing()); });
      return;
    }
    // A list, because the daemon's role has no "get" on rings.
    pager_ = Pager::Start(*backend.control,
                          {.resource = RingResource(),
                           .field_selector = absl::StrCat("metadata.name=", name_),
                           .whole_objects = true},
                          [this](const absl::StatusOr<Page>& page) { OnRing(page); });
  }

 private:
  absl::Status NoSuchRing() const {
    return absl::NotFoundError(absl::StrCat("there is no ring ", Quoted(name_)));
  }

  void OnRing(const absl::StatusOr<Page>& page) {
    if (!page.ok()) return Fail(page.status());
    if (page->objects.empty()) return page->last ? Finish(NoSuchRing()) : pager_->Next();
    const Object& ring = page->objects.front();
    absl::StatusOr<RingSpec> spec = ParseRing(ring.whole, backend_.default_namespace_selector);
    if (!spec.ok()) {
      return Finish(absl::FailedPreconditionError(
          absl::StrCat("ring ", Quoted(name_), " is invalid: ", spec.status().message())));
    }
    fresh_ = {.spec = *std::move(spec),
              .uid = ring.meta.uid,
              .created = ParseTimestamp(ring.whole["metadata"]["creationTimestamp"].view())};
    if (!with_leases_) return Finish(std::move(fresh_));

    Query query{.resource = LeaseResource(), .whole_objects = true};
    if (fresh_.spec.flux) {
      query.ns = fresh_.spec.flux->ns;
    } else {
      query.label_selector = absl::StrCat(kRingLabel, "=", name_);
    }
    pager_ = Pager::Start(*backend_.control, std::move(query),
                          [this](const absl::StatusOr<Page>& leases) { OnLeases(leases); });
  }

  void OnLeases(const absl::StatusOr<Page>& page) {
    if (!page.ok()) return Fail(page.status());
    for (const Object& lease : page->objects) fresh_.leases.push_back(ParseLease(lease.whole));
    if (!page->last) return pager_->Next();
    Finish(std::move(fresh_));
  }

  void Fail(const absl::Status& status) {
    Finish(absl::UnavailableError(
        absl::StrCat("the sharder cannot read the control cluster: ", status.message())));
  }

  void Finish(absl::StatusOr<FreshRing> result) {
    pager_.reset();
    patience_.reset();
    std::exchange(done_, nullptr)(std::move(result));
  }

  const Backend& backend_;
  const std::string name_;
  const bool with_leases_;
  Reply<FreshRing> done_;
  FreshRing fresh_;
  Handle patience_;
  std::unique_ptr<Pager> pager_;
};

// Says nothing about expiry, which only the daemon's own clock can judge.
bool ShowsLease(const RingSpec& spec, const Shard& shard, const Lease& lease) {
  if (shard.lease_uid != lease.meta.uid || shard.cordoned != lease.cordoned) return false;
  if (lease.weight && *lease.weight != shard.weight) return false;
  const bool held = spec.flux ? !lease.spec.holder.empty() : lease.spec.holder == shard.name;
  if (!held) return shard.state != ShardState::kReady;
  return spec.flux || IsAvailable(shard.state);
}

// Whether a Lease that is not in the view is known to be no shard.
bool IsLeftOut(const RingReport& ring, const Lease& lease) {
  const RingSpec& spec = ring.view->spec();
  if (spec.flux || !IsLabelValue(lease.meta.name)) return true;
  if (ring.view->Find(lease.meta.name) != nullptr) return true;  // Its name is taken.
  const std::vector<std::string>& allowed = spec.lease_namespaces;
  if (!allowed.empty() && std::count(allowed.begin(), allowed.end(), lease.meta.ns) == 0) {
    return true;
  }
  return std::any_of(ring.problems.begin(), ring.problems.end(), [&](const Problem& problem) {
    return problem.kind == ProblemKind::kInvalidLease &&
           problem.object == QualifiedName(lease.meta.ns, lease.meta.name);
  });
}

std::string UnseenLease(absl::string_view ns, absl::string_view name) {
  return absl::StrCat("the sharder has not yet seen the last change to Lease ",
                      QualifiedName(ns, name));
}

}  // namespace

Handle ReadRing(const Backend& backend, const std::string& name, Reply<FreshRing> done) {
  return std::make_unique<FreshRead>(backend, name, /*with_leases=*/false, std::move(done));
}

Handle ReadRingAndLeases(const Backend& backend, const std::string& name, Reply<FreshRing> done) {
  return std::make_unique<FreshRead>(backend, name, /*with_leases=*/true, std::move(done));
}

std::string UnseenChange(const RingReport& ring, const FreshRing& fresh) {
  const RingView& view = *ring.view;
  if (fresh.uid != ring.uid || fresh.spec != view.spec()) {
    return "the sharder has not yet seen the last change to the ring";
  }
  std::vector<const Lease*> others;
  for (const Lease& lease : fresh.leases) others.push_back(&lease);
  for (const Shard& shard : view.shards()) {
    const auto lease = std::find_if(others.begin(), others.end(), [&](const Lease* other) {
      return other->meta.ns == shard.lease_namespace && other->meta.name == shard.lease_name;
    });
    const bool exists = lease != others.end();
    if (exists ? !ShowsLease(view.spec(), shard, **lease) : !shard.lease_uid.empty()) {
      return UnseenLease(shard.lease_namespace, shard.lease_name);
    }
    if (exists) others.erase(lease);
  }
  for (const Lease* lease : others) {
    if (!IsLeftOut(ring, *lease)) return UnseenLease(lease->meta.ns, lease->meta.name);
  }
  return "";
}

absl::Time ParseTimestamp(absl::string_view text) {
  absl::Time time;
  return absl::ParseTime(absl::RFC3339_full, text, &time, nullptr) ? time : absl::InfinitePast();
}

}  // namespace sharder
