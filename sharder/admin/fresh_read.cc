#include "sharder/admin/fresh_read.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sharder/admin/survey.h"
#include "sharder/api/names.h"
#include "sharder/base/text.h"
#include "sharder/kube/pager.h"
#include "sharder/membership/lease_view.h"

namespace sharder {
namespace {

class FreshRead : public Operation {
 public:
  FreshRead(const Backend& backend, std::string name, bool with_leases, Reply<FreshRing> done)
      : backend_(backend),
        name_(std::move(name)),
        with_leases_(with_leases),
        done_(std::move(done)) {
    timeout_ = backend.env.After(kClusterTimeout, [this] {
      Finish(absl::UnavailableError(
          absl::StrCat("the control cluster does not answer ", backend_.reader())));
    });
    if (!IsDnsSubdomain(name_)) {
      timeout_ = backend.env.After(absl::ZeroDuration(), [this] { Finish(NoSuchRing()); });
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
              .created = CreationTime(ring.whole).value_or(absl::InfinitePast())};
    if (!with_leases_) return Finish(std::move(fresh_));
    queries_ =
        backend_.in_daemon ? std::vector{LeaseQuery(fresh_.spec)} : NarrowLeaseQueries(fresh_.spec);
    ListLeases();
  }

  void ListLeases() {
    if (queries_.empty()) return Finish(std::move(fresh_));
    pager_ = Pager::Start(*backend_.control, std::move(queries_.back()),
                          [this](const absl::StatusOr<Page>& leases) { OnLeases(leases); });
    queries_.pop_back();
  }

  void OnLeases(const absl::StatusOr<Page>& page) {
    if (!page.ok()) return Fail(page.status());
    for (const Object& lease : page->objects) fresh_.leases.push_back(ParseLease(lease.whole));
    if (!page->last) return pager_->Next();
    ListLeases();
  }

  void Fail(const absl::Status& status) {
    Finish(absl::UnavailableError(
        absl::StrCat(backend_.reader(), " cannot read the control cluster: ", status.message())));
  }

  void Finish(absl::StatusOr<FreshRing> result) {
    pager_.reset();
    timeout_.reset();
    std::exchange(done_, nullptr)(std::move(result));
  }

  const Backend& backend_;
  const std::string name_;
  const bool with_leases_;
  Reply<FreshRing> done_;
  FreshRing fresh_;
  std::vector<Query> queries_;
  Handle timeout_;
  std::unique_ptr<Pager> pager_;
};

// Says nothing about expiry, which only the daemon's own clock can judge.
bool ShowsLease(const RingView& view, const Shard& shard, const Lease& lease) {
  if (shard.lease_uid != lease.meta.uid || shard.cordoned != lease.cordoned) return false;
  if (lease.weight && *lease.weight != shard.weight) return false;
  if (!view.handover().IsHeld(lease)) return shard.state != ShardState::kReady;
  // With no fence to change its holder, a Flux instance dies holding its Lease.
  return view.spec().flux || IsAvailable(shard.state);
}

// Whether a Lease that stands for no shard of the view is going to.
bool MakesNewShard(const RingView& view, const ObjectMeta& lease) {
  return !view.spec().flux && WhyNoShard(view.spec(), lease).empty() &&
         view.Find(lease.name) == nullptr;
}

std::string UnseenLease(absl::string_view ns, absl::string_view name) {
  return absl::StrCat("the sharder has not yet seen the last change to Lease ",
                      QualifiedName(ns, name));
}

}  // namespace

std::vector<Query> NarrowLeaseQueries(const RingSpec& ring) {
  if (ring.flux || ring.lease_namespaces.empty()) return {LeaseQuery(ring)};
  std::vector<Query> queries;
  for (const std::string& ns : ring.lease_namespaces)
    queries.emplace_back(LeaseQuery(ring)).ns = ns;
  return queries;
}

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
  for (const Shard& shard : view.shards()) {
    const auto lease = std::find_if(fresh.leases.begin(), fresh.leases.end(), [&](const Lease& l) {
      return l.meta.ns == shard.lease_namespace && l.meta.name == shard.lease_name;
    });
    if (lease != fresh.leases.end() ? !ShowsLease(view, shard, *lease) : !shard.lease_uid.empty()) {
      return UnseenLease(shard.lease_namespace, shard.lease_name);
    }
  }
  for (const Lease& lease : fresh.leases) {
    if (MakesNewShard(view, lease.meta)) return UnseenLease(lease.meta.ns, lease.meta.name);
  }
  return "";
}

}  // namespace sharder
