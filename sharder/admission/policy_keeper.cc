#include "sharder/admission/policy_keeper.h"

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "sharder/admission/policy.h"
#include "sharder/base/alarm.h"
#include "sharder/base/assert.h"
#include "sharder/base/backoff.h"
#include "sharder/kube/access_review.h"
#include "sharder/kube/discovery.h"
#include "sharder/kube/wire/codec.h"

namespace sharder {
namespace {

constexpr absl::string_view kPolicyGroup = "admissionregistration.k8s.io";
constexpr absl::string_view kPolicies = "mutatingadmissionpolicies";
constexpr absl::string_view kPolicyBindings = "mutatingadmissionpolicybindings";
constexpr std::array<absl::string_view, 3> kPolicyVersions = {"v1", "v1beta1", "v1alpha1"};

// API servers reload their policies once a second, and their list of schemas every 5 seconds.
constexpr absl::Duration kPolicyReloadTime = absl::Seconds(2);
constexpr absl::Duration kSchemaReloadTime = absl::Seconds(6);
// Polling spares us the permission to list and watch everyone's policies.
constexpr absl::Duration kPolicyCheckPeriod = absl::Seconds(10);
constexpr int kPolicyRemovalAttempts = 5;

// With no main resource, a policy would have nothing to go by.
std::vector<ApiResource> PolicyResources(const Site& site) {
  std::vector<ApiResource> served;
  for (const size_t resource : site.Served()) {
    if (site.IsMain(resource) || !served.empty()) served.push_back(site.api(resource));
  }
  return served;
}

// Works in passes, one request at a time. A pass either installs the policy:
//   FindApi -> ReadExisting -> CheckSchemas -> Ensure(each binding) -> Ensure(policy)
// or removes it:
//   FindLeftover -> Delete(each binding) -> Delete(policy)
// A step whose answer is known already costs no request.
class PollingPolicyKeeper final : public PolicyKeeper {
 public:
  PollingPolicyKeeper(ApiClient& client, std::string cluster, std::string ring_uid,
                      Callbacks callbacks)
      : client_(client),
        env_(client.env()),
        where_{std::move(cluster), std::move(ring_uid)},
        callbacks_(std::move(callbacks)),
        next_pass_(env_, [this] { StartPass(); }),
        effective_(env_, [this] { callbacks_.on_effective(); }) {}

  void Update(const Site& site, bool children_follow_keys) override {
    const bool first = site_.view == nullptr;
    const bool was_wanted = !first && site_.ring().spec().admission_policy;
    std::vector<ApiResource> served = PolicyResources(site);
    const bool changed = first || site.ring().spec() != site_.ring().spec() ||
                         site.ring().placed() != site_.ring().placed() || served != served_ ||
                         children_follow_keys != children_follow_keys_ ||
                         (was_wanted && CelCreators(site) != CelCreators(site_));
    for (const ApiResource& resource : served_) {
      // Its definition may be created anew, and then its schema is unknown again.
      if (std::find(served.begin(), served.end(), resource) == served.end()) {
        schema_known_from_.erase(resource.api_version());
      }
    }
    site_ = site;
    served_ = std::move(served);
    children_follow_keys_ = children_follow_keys;

    if (!site_.ring().spec().admission_policy && !was_wanted) {
      // Late enough to find a connection idle, so that the look does not open one.
      if (first) next_pass_.RingAfter(RandomBetween(env_, absl::Seconds(1), absl::Seconds(3)));
    } else if (first && served_.empty()) {
      // Discovery may be under way. Until it ends, the last leader's policy is better than none.
      next_pass_.RingAfter(kSchemaReloadTime);
    } else if (changed) {
      next_pass_.RingSoon();
    }
  }

  void Remove(std::function<void()> done) override {
    on_removed_ = std::move(done);
    effective_.Cancel();
    retry_.Reset();
    next_pass_.RingSoon();
  }

  bool active() const override { return active_; }
  absl::Status status() const override { return status_; }

 private:
  // A write that was cancelled could still land behind the next one, so a pass runs to its end.
  enum class Pass { kIdle, kRunning, kOutdated };

  // What we know of the policy in the cluster.
  enum class Presence {
    kUnknown,
    kNoLeftover,  // We looked without ever installing one, and found none or may not look.
    // These two also show that we were given the permission.
    kAbsent,
    kMayExist,
  };

  // The policy or a binding: what we last applied, and the version that this left it at.
  struct Applied {
    std::string body;
    std::string resource_version;
    bool deleted = false;
  };
  struct Manifest {
    absl::string_view resource;
    std::string name;
    std::string body;  // Empty if there is to be no such object.
    // The last version made no stamp that this one would not.
    bool only_adds = false;
  };

  bool wanted() const { return !on_removed_ && site_.view && site_.ring().spec().admission_policy; }
  bool permitted() const { return presence_ >= Presence::kAbsent; }
  bool nothing_to_remove() const {
    return !site_.view || presence_ == Presence::kNoLeftover || presence_ == Presence::kAbsent;
  }

  static std::string PathOf(absl::string_view resource, absl::string_view version,
                            const std::string& name) {
    return ApiResource{std::string(kPolicyGroup), std::string(version), std::string(resource)}.Path(
        "", name);
  }
  std::string PolicyPath(absl::string_view version) const {
    return PathOf(kPolicies, version, PolicyName(site_.ring().spec().name));
  }

  void StartPass() {
    pass_ = pass_ == Pass::kIdle ? Pass::kRunning : Pass::kOutdated;
    if (pass_ == Pass::kRunning && !UninstallIfDue()) FindApi();
  }

  bool UninstallIfDue() {
    const absl::Status obstacle = wanted() ? CheckPolicyPossible(site_.ring()) : absl::OkStatus();
    if (wanted() && obstacle.ok()) return false;
    Uninstall(obstacle);
    return true;
  }

  void FindApi() {
    if (!version_.empty()) return ReadExisting();
    request_ = Discover(client_, {std::string(kPolicyGroup), std::string(kPolicies)},
                        [this](const absl::StatusOr<ApiResource>& found) {
                          if (!found.ok()) return FailPass(found.status(), "discover", kPolicies);
                          version_ = found->version;
                          where_.api_version = found->api_version();
                          ReadExisting();
                        });
  }

  // The schemas that the last leader's policy relies on need not be waited for again.
  void ReadExisting() {
    if (permitted()) return CheckSchemas();
    request_ = client_.Call({.target = PolicyPath(version_)}, [this](auto reply) {
      if (!reply.ok() && !absl::IsNotFound(reply.status())) {
        return FailPass(reply.status(), "get", kPolicies);
      }
      presence_ = reply.ok() ? Presence::kMayExist : Presence::kAbsent;
      if (const auto policy = JsonDocument::Parse(reply.ok() ? std::move(reply->body) : "{}");
          policy.ok()) {
        for (std::string& api_version : ApiVersionsOfPolicy(policy->root())) {
          schema_known_from_[std::move(api_version)] = Instant::Past();
        }
      }
      CheckSchemas();
    });
  }

  // An API server that has not loaded a resource's OpenAPI schema fails each request that a policy
  // matches with a 503, whatever the failurePolicy. So a resource joins the policy only once its
  // schema has been published for long enough. Only built-in groups have no dot in their name.
  void CheckSchemas() {
    bool all_published = true;
    for (const ApiResource& resource : served_) {
      if (!absl::StrContains(resource.group, '.')) {
        schema_known_from_[resource.api_version()] = Instant::Past();
      }
      all_published &= schema_known_from_.contains(resource.api_version());
    }
    if (all_published) return Install();
    request_ = client_.Call({.target = "/openapi/v3"}, [this](auto reply) {
      if (!reply.ok()) return FailPass(reply.status(), "get", "/openapi/v3");
      const auto index = JsonDocument::Parse(std::move(reply->body));
      if (!index.ok()) return FailPass(index.status(), "read", "/openapi/v3");
      for (const ApiResource& resource : served_) {
        if (index->root()["paths"][absl::StrCat("apis/", resource.api_version())].is_object()) {
          schema_known_from_.emplace(resource.api_version(), env_.Now() + kSchemaReloadTime);
        }
      }
      Install();
    });
  }

  void Install() {
    if (UninstallIfDue()) return;  // The ring may have changed while the earlier steps ran.
    if (served_.empty()) {
      return Uninstall(absl::NotFoundError("none of the ring's resources is served"));
    }
    PolicyScope scope{.site = site_};
    absl::Status left_out;
    for (const size_t index : site_.Served()) {
      const ApiResource& resource = site_.api(index);
      const auto known = schema_known_from_.find(resource.api_version());
      if (known == schema_known_from_.end()) {
        left_out = absl::FailedPreconditionError(absl::StrCat(
            "the admission policy leaves out ", resource.name().ToString(), " until the API ",
            "server publishes an OpenAPI v3 schema for ", resource.api_version()));
      } else if (known->second > env_.Now()) {
        next_pass_.RingBy(known->second);
      } else {
        scope.resources.push_back(index);
      }
    }
    if (scope.resources.empty() || !site_.IsMain(scope.resources.front())) {
      return Uninstall(std::move(left_out));
    }
    to_ensure_ = ManifestsFor(std::move(scope));
    EnsureNext(0, std::move(left_out));
  }

  // The bindings come first: they hold the objectSelector, without which the policy must not act.
  std::vector<Manifest> ManifestsFor(PolicyScope scope) {
    const std::string& ring = site_.ring().spec().name;
    std::vector<Manifest> manifests;
    for (const Binding binding : kBindings) {
      const std::optional<Json> body = BindingManifest(scope, where_, binding);
      manifests.push_back({kPolicyBindings, BindingName(ring, binding), body ? body->text() : ""});
    }
    Manifest policy{kPolicies, PolicyName(ring), PolicyManifest(scope, where_).text()};
    if (children_follow_keys_) {
      policy.only_adds = policy.body == applied_[{kPolicies, policy.name}].body;
      scope.children_follow_keys = true;
      policy.body = PolicyManifest(scope, where_).text();
    }
    manifests.push_back(std::move(policy));
    return manifests;
  }

  void EnsureNext(size_t index, absl::Status left_out) {
    if (index == to_ensure_.size()) {
      to_ensure_.clear();
      return EndPass(left_out.ok(), left_out);
    }
    Ensure(to_ensure_[index], [=, this] { EnsureNext(index + 1, left_out); });
  }

  // Applies `manifest`, unless we have done so and nobody has touched the object since.
  void Ensure(const Manifest& manifest, std::function<void()> next) {
    Applied& applied = applied_[{manifest.resource, manifest.name}];
    if (manifest.body.empty()) {
      if (applied.deleted) return next();
      return Delete(manifest.resource, version_, manifest.name, [&applied, next = std::move(next)] {
        applied = {.deleted = true};
        next();
      });
    }
    if (manifest.body != applied.body) return Apply(manifest, applied, std::move(next));
    const ApiRequest get{.target = PathOf(manifest.resource, version_, manifest.name),
                         .accept = Accept::kMetadata};
    request_ = client_.Call(get, [this, &manifest, &applied, next = std::move(next)](auto reply) {
      const absl::StatusOr<ObjectMeta> meta = DecodeMetadata(std::move(reply));
      if (!meta.ok() && !absl::IsNotFound(meta.status())) {
        return FailPass(meta.status(), "get", manifest.resource);
      }
      if (meta.ok() && meta->resource_version == applied.resource_version) return next();
      Apply(manifest, applied, next);
    });
  }

  void Apply(const Manifest& manifest, Applied& applied, std::function<void()> next) {
    SHARDER_ASSERT(permitted());
    presence_ = Presence::kMayExist;
    const bool stamps_stay_good = manifest.only_adds && manifest.body != applied.body;
    applied = {};
    const ApiRequest apply{
        .method = "PATCH",
        .target = absl::StrCat(PathOf(manifest.resource, version_, manifest.name), "?force=true"),
        .accept = Accept::kMetadata,
        .content_type = kApplyPatchType,
        .body = manifest.body,
        .timeout = kSlowWriteTimeout};
    request_ = client_.Call(
        apply, [this, &manifest, &applied, stamps_stay_good, next = std::move(next)](auto reply) {
          const absl::StatusOr<ObjectMeta> meta = DecodeMetadata(std::move(reply));
          if (!meta.ok()) return FailPass(meta.status(), "apply", manifest.resource);
          applied = {manifest.body, meta->resource_version};
          if (!on_removed_ && !stamps_stay_good) effective_.RingAfter(kPolicyReloadTime);
          // A namesake of the ring that is being cleaned up may delete what we have just written.
          next_pass_.RingWithin(kPolicyReloadTime);
          next();
        });
  }

  void Uninstall(absl::Status reason) {
    uninstall_reason_ = std::move(reason);
    applied_.clear();
    if (nothing_to_remove()) return EndPass(false, uninstall_reason_);
    if (permitted()) return FindLeftover(0);
    // Most installations lack the optional permission. Asking first keeps a refused request out of
    // their audit logs, where it would look like a role that lacks something.
    request_ = FindMissingVerbs(client_, {std::string(kPolicyGroup), std::string(kPolicies)}, "",
                                {"get"}, [this](const auto& missing) {
                                  if (missing.ok() && !missing->empty()) return EndUninstall();
                                  FindLeftover(0);
                                });
  }

  // Asks in each version, unless discovery has already named one.
  void FindLeftover(size_t index) {
    if (index == (version_.empty() ? kPolicyVersions.size() : 1)) return EndUninstall();
    const std::string version(version_.empty() ? kPolicyVersions[index] : version_);
    request_ = client_.Call({.target = PolicyPath(version)}, [=, this](auto reply) {
      if (absl::IsNotFound(reply.status())) {
        // Someone may have deleted our policy and left its bindings.
        return permitted() ? DeleteAll(version) : FindLeftover(index + 1);
      }
      if (absl::IsPermissionDenied(reply.status()) && !permitted()) return EndUninstall();
      if (!reply.ok()) return FailPass(reply.status(), "get", kPolicies);
      const auto policy = JsonDocument::Parse(std::move(reply->body));
      // A new ring of the same name may have taken it over.
      const bool foreign = policy.ok() && RingUidOfPolicy(policy->root()) != where_.ring_uid;
      if (foreign && on_removed_ && permitted()) return EndUninstall();
      DeleteAll(version);
    });
  }

  // The policy goes last, because it is what the next look would find.
  void DeleteAll(const std::string& version, size_t index = 0) {
    const std::string& ring = site_.ring().spec().name;
    if (index < kBindings.size()) {
      return Delete(kPolicyBindings, version, BindingName(ring, kBindings[index]),
                    [=, this] { DeleteAll(version, index + 1); });
    }
    Delete(kPolicies, version, PolicyName(ring), [this] {
      if (!on_removed_) effective_.RingAfter(kPolicyReloadTime);
      EndUninstall();
    });
  }

  void Delete(absl::string_view resource, absl::string_view version, const std::string& name,
              std::function<void()> next) {
    request_ = client_.Call({.method = "DELETE",
                             .target = PathOf(resource, version, name),
                             .timeout = kSlowWriteTimeout},
                            [this, resource, next = std::move(next)](const auto& reply) {
                              if (reply.ok() || absl::IsNotFound(reply.status())) return next();
                              FailPass(reply.status(), "delete", resource);
                            });
  }

  void EndUninstall() {
    presence_ = permitted() ? Presence::kAbsent : Presence::kNoLeftover;
    EndPass(false, uninstall_reason_);
  }

  void FailPass(const absl::Status& error, absl::string_view verb, absl::string_view what) {
    std::string message = absl::StrCat("cannot ", verb, " ", what, ": ", error.message());
    if (absl::IsNotFound(error)) {
      version_.clear();
      message = absl::StrCat(
          kPolicies, ".", kPolicyGroup, " is not served; on Kubernetes 1.34, start kube-apiserver ",
          "with --feature-gates=MutatingAdmissionPolicy=true --runtime-config=", kPolicyGroup,
          "/v1beta1=true");
    } else if (absl::IsPermissionDenied(error)) {
      absl::StrAppend(&message, "; grant get, create, patch and delete on ", kPolicies, " and ",
                      kPolicyBindings, ", as deploy/components/admission-policy does");
    }
    // A policy that is in place goes on working while we merely cannot check on it.
    const bool still_active = active_ && verb == "get" && !absl::IsPermissionDenied(error);
    if (!wanted() && permitted()) {
      env_.log().Warning(
          "Cannot remove the admission policy",
          {{"ring", site_.ring().spec().name}, {"cluster", where_.cluster}, {"error", message}});
    }
    if (on_removed_ && ++failed_removals_ == kPolicyRemovalAttempts) return FinishRemoval();
    next_pass_.RingWithin(std::max(retry_.Next(env_), RetryAfterOf(error)));
    Conclude(still_active, still_active ? absl::OkStatus() : absl::Status(error.code(), message));
  }

  void EndPass(bool active, absl::Status status) {
    retry_.Reset();
    if (on_removed_ && nothing_to_remove()) return FinishRemoval();
    if (wanted()) next_pass_.RingWithin(kPolicyCheckPeriod);
    Conclude(active, std::move(status));
  }

  void Conclude(bool active, absl::Status status) {
    SHARDER_ASSERT(pass_ != Pass::kIdle);
    request_.reset();
    if (std::exchange(pass_, Pass::kIdle) == Pass::kOutdated) next_pass_.RingSoon();
    if (!wanted()) {
      active = false;
      status = absl::OkStatus();
    }
    if (active == active_ && status == status_) return;
    active_ = active;
    status_ = std::move(status);
    if (!on_removed_) callbacks_.on_status();
  }

  void FinishRemoval() {
    request_.reset();
    next_pass_.Cancel();
    const std::function<void()> done = on_removed_;  // It may destroy us.
    done();
  }

  ApiClient& client_;
  Env& env_;
  PolicySite where_;
  Callbacks callbacks_;

  Site site_;  // It has no view until the first update.
  std::vector<ApiResource> served_;
  bool children_follow_keys_ = false;
  std::function<void()> on_removed_;
  int failed_removals_ = 0;

  std::string version_;  // Of the policy API; empty until it is discovered.
  Presence presence_ = Presence::kUnknown;
  std::map<std::string, Instant> schema_known_from_;                      // By apiVersion.
  std::map<std::pair<absl::string_view, std::string>, Applied> applied_;  // By resource and name.

  bool active_ = false;
  absl::Status status_;

  Pass pass_ = Pass::kIdle;
  absl::Status uninstall_reason_;    // What the ring's status is to say once this pass has ended.
  std::vector<Manifest> to_ensure_;  // In this pass.
  Handle request_;
  Backoff retry_{absl::Milliseconds(500), absl::Seconds(30)};
  Alarm next_pass_;
  Alarm effective_;
};

}  // namespace

std::unique_ptr<PolicyKeeper> PolicyKeeper::Create(ApiClient& client, std::string cluster,
                                                   std::string ring_uid, Callbacks callbacks) {
  return std::make_unique<PollingPolicyKeeper>(client, std::move(cluster), std::move(ring_uid),
                                               std::move(callbacks));
}

}  // namespace sharder
