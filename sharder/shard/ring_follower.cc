#include "sharder/shard/ring_follower.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "sharder/base/text.h"
#include "sharder/kube/access_review.h"
#include "sharder/kube/discovery.h"
#include "sharder/protocol/permissions.h"

namespace sharder {
namespace {

constexpr absl::Duration kRediscoveryPeriod = absl::Seconds(5);
constexpr absl::Duration kRingBackstop = absl::Minutes(5);

// The namespaces that the ring names, so that a Role in each is enough; or else "" for all.
std::set<std::string> NamespacesOf(const RingSpec& ring) {
  std::set<std::string> named = NamespacesWithRoles(ring.namespace_selector);
  if (named.empty() || NeedsOneWideList(named)) return {""};
  return named;
}

}  // namespace

std::vector<Query> DrainQueries(const ShardScope& scope) {
  const std::string selector =
      absl::StrCat(scope.keys.shard, "=", scope.shard, ",", scope.keys.drain);
  std::vector<Query> queries;
  for (const auto& [name, resource] : scope.served) {
    if (scope.Find(name)->role != Role::kMain) continue;
    for (const std::string& ns :
         resource.namespaced ? NamespacesOf(scope.ring) : std::set<std::string>{""}) {
      queries.push_back({.resource = resource, .ns = ns, .label_selector = selector});
    }
  }
  return queries;
}

RingFollower::RingFollower(ApiClient& client, std::string ring, std::string shard,
                           std::string lease_namespace, Callbacks callbacks)
    : client_(client),
      ring_(std::move(ring)),
      shard_(std::move(shard)),
      lease_namespace_(std::move(lease_namespace)),
      callbacks_(std::move(callbacks)),
      retry_(client.env(), [this] { Examine(); }),
      reflector_(client,
                 {.resource = RingResource(),
                  .field_selector = "metadata.name=" + ring_,
                  .whole_objects = true},
                 {.on_update = [this](const Object& ring) { OnRing(ring.whole); },
                  .on_remove =
                      [this](const std::string&, const std::string&) {
                        exists_ = false;
                        OnStatus();
                      },
                  .on_status = [this] { OnStatus(); }}) {
  reflector_.RelistEvery(kRingBackstop);
}

void RingFollower::OnRing(JsonView ring) {
  exists_ = true;
  // The sharder's own default may differ, but only the sharder acts on it.
  const absl::StatusOr<RingSpec> spec =
      ParseRing(ring, DefaultNamespaceSelector("sharding-system"));
  const absl::Status usable = spec.ok() ? CheckServable(*spec) : spec.status();
  if (!usable.ok()) return callbacks_.on_fault(Within("ring " + Quoted(ring_), usable));
  if (candidate_ && candidate_->ring == *spec) return;
  candidate_ = ShardScope{.shard = shard_, .ring = *spec, .keys = LabelKeys::ForRing(ring_)};
  Examine();
}

void RingFollower::OnStatus() {
  const absl::Status status = reflector_.status();
  const auto fault = [&](absl::string_view text) {
    callbacks_.on_fault(absl::FailedPreconditionError(absl::StrCat("ring ", Quoted(ring_), text)));
  };
  if (status.ok()) {
    if (!exists_) fault(" does not exist; create the ControllerRing, or correct --ring");
  } else if (absl::IsNotFound(status)) {
    fault(" cannot exist: the cluster serves no ControllerRings; install the sharder");
  } else if (absl::IsPermissionDenied(status)) {
    fault(absl::StrCat(" cannot be read: ", status.message(), "; grant list and watch on ",
                       RingResource().name().ToString()));
  } else {
    client_.env().log().Warning("Waiting for the API server", {{"error", status}});
  }
}

absl::Status RingFollower::CheckServable(const RingSpec& spec) const {
  if (spec.flux) {
    return absl::FailedPreconditionError(
        "it is for Flux's own shards; name a ring without spec.flux");
  }
  if (spec.cluster_selector) {
    return absl::FailedPreconditionError(
        "its objects are in other clusters, whose traffic is not relayed; name a ring without "
        "spec.clusterSelector");
  }
  const std::vector<std::string>& allowed = spec.lease_namespaces;
  if (!allowed.empty() && std::count(allowed.begin(), allowed.end(), lease_namespace_) == 0) {
    return absl::FailedPreconditionError(
        absl::StrCat("spec.leaseNamespaces leaves out ", Quoted(lease_namespace_),
                     "; add it there, or change --lease-namespace"));
  }
  return absl::OkStatus();
}

void RingFollower::Examine() {
  retry_.Cancel();
  candidate_->served.clear();
  DiscoverFrom(0);
}

void RingFollower::DiscoverFrom(size_t index) {
  const std::vector<RingResourceSpec>& resources = candidate_->ring.resources;
  if (index == resources.size()) return CheckPermissions(DrainQueries(*candidate_));
  step_ = Discover(client_, resources[index].name, [this, index](absl::StatusOr<ApiResource> api) {
    if (api.ok()) {
      candidate_->served.emplace(api->name(), *api);
    } else if (absl::IsNotFound(api.status())) {
      // Many controllers install their own CRDs, so this must not keep one from starting.
      client_.env().log().Warning("A resource of the ring is missing", {{"error", api.status()}});
      retry_.RingAfter(kRediscoveryPeriod);
    } else {
      return Retry(api.status());
    }
    DiscoverFrom(index + 1);
  });
}

void RingFollower::CheckPermissions(std::vector<Query> queries) {
  if (queries.empty()) {
    scope_ = candidate_;
    return callbacks_.on_change();
  }
  const Query query = queries.back();
  queries.pop_back();
  step_ = FindMissingVerbs(
      client_, query.resource.name(), query.ns, {"get", "list", "watch", "patch"},
      [this, query, queries](absl::StatusOr<std::vector<std::string>> missing) {
        if (!missing.ok()) return Retry(missing.status());
        if (missing->empty()) return CheckPermissions(queries);
        Retry(absl::FailedPreconditionError(absl::StrCat(
            "cannot acknowledge drains; grant the controller's account ",
            absl::StrJoin(*missing, ", "), " on ", query.resource.name().ToString(),
            query.ns.empty() ? " in all namespaces" : " in namespace " + Quoted(query.ns))));
      });
}

void RingFollower::Retry(const absl::Status& error) {
  retry_.RingAfter(scope_ ? kRediscoveryPeriod : absl::Seconds(1));
  if (absl::IsFailedPrecondition(error)) {
    return callbacks_.on_fault(Within("ring " + Quoted(ring_), error));
  }
  client_.env().log().Warning("Waiting for the API server", {{"error", error}});
}

}  // namespace sharder
