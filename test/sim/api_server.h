// An in-memory Kubernetes API server. The contract test holds it to the real one's behaviour.
#pragma once

#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "test/sim/network.h"
#include "test/sim/store.h"

namespace sharder::sim {

// Served from the start, beside rings, Leases, Namespaces, Secrets and webhook configurations.
const ApiResource& ConfigMapResource();
const ApiResource& EventResource();
const ApiResource& WebhookResource();

// Speaks JSON only, as a client must be prepared for.
class ApiServer final : public Server {
 public:
  // Listens on https://`name`.
  ApiServer(Network& network, std::string name);
  ~ApiServer() override { network_.Listen(url_, nullptr); }

  const std::string& name() const { return name_; }
  const std::string& url() const { return url_; }
  Store& store() { return store_; }

  // Refuses connections and breaks those that are open.
  void Stop();
  // Comes back with its objects, and without their history.
  void Start();
  // Ends the watches in good order.
  void EndWatches();

  // RBAC for every caller. `resource` is spelt as by kubectl: "deployments.apps".
  void Deny(const std::string& verb, const std::string& resource) {
    denied_.emplace(verb, resource);
  }
  void Allow(const std::string& verb, const std::string& resource) {
    denied_.erase({verb, resource});
  }
  // As with a Role in each namespace, and no ClusterRole.
  void DenyAcrossNamespaces(const std::string& resource) { by_namespace_.insert(resource); }
  // From now on, any other bearer token gets a 401.
  void RequireToken(std::string token) { token_ = std::move(token); }
  // Makes pages shorter than asked for, as the real server may.
  void LimitPages(size_t objects) { page_limit_ = objects; }

  // How many requests there have been with an RBAC verb on a resource.
  int CountRequests(const std::string& verb, const std::string& resource) const;
  // The messages of the Events with this reason.
  std::vector<std::string> Events(absl::string_view reason) const;

  // The one object that `call` is about, or null.
  ObjectPtr ObjectOf(const Call& call) const;

  void Serve(const Call& call, std::shared_ptr<Responder> responder) override;

 private:
  // What a path names.
  struct Target {
    const ApiResource* resource = nullptr;
    std::string ns;
    std::string name;
    Part part = Part::kObject;
  };
  struct Watcher;

  std::optional<Target> Resolve(const std::vector<absl::string_view>& path) const;
  bool Denies(const std::string& verb, const std::string& resource, absl::string_view ns) const {
    return denied_.contains({verb, resource}) || (ns.empty() && by_namespace_.contains(resource));
  }
  absl::StatusOr<HttpResponse> ReviewAccess(const Call& call) const;
  absl::StatusOr<HttpResponse> List(const Call& call, const Target& target) const;
  absl::StatusOr<HttpResponse> Access(const Call& call, const Target& target);
  absl::Status Watch(const Call& call, const Target& target,
                     const std::shared_ptr<Responder>& responder);
  void Broadcast(const Commit& commit);

  Network& network_;
  std::string name_;
  std::string url_;
  Store store_;
  std::set<std::pair<std::string, std::string>> denied_;
  std::set<std::string> by_namespace_;
  std::string token_;
  size_t page_limit_ = 0;
  std::map<std::pair<std::string, std::string>, int> requests_;
  std::list<std::shared_ptr<Watcher>> watchers_;
  Handle subscription_;
};

}  // namespace sharder::sim
