// Lists a site's resources until all that some objects control, at any depth, has been shown.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "sharder/assign/queue/site_context.h"
#include "sharder/kube/pager.h"

namespace sharder {

// The API server has no index by owner, so one search serves many families. A resource is listed
// again only if its objects' controllers are of a resource in which members have turned up since.
class MemberSearch {
 public:
  struct Callbacks {
    // For each object with a controller in the ring. Returns whether it is a new member.
    std::function<bool(size_t resource, const ObjectMeta&, const ObjectId& controller)> on_object;
    // May destroy the search.
    std::function<void(absl::Status)> on_done;
  };

  // `namespaces` are those of the objects to start from, with "" for a cluster-scoped one.
  MemberSearch(const SiteContext& context, std::set<std::string> namespaces, Callbacks callbacks);

 private:
  // Times are counts of the lists that have begun.
  struct Resource {
    uint64_t listed = 0;
    uint64_t gained = 0;  // When a member last turned up in it.
    std::set<size_t> controllers;
  };

  void NextResource();
  bool IsDue(size_t resource) const;
  void NextList();
  void OnPage(const absl::StatusOr<Page>& page);
  void OnFailure(size_t resource, const absl::Status& error);
  void Conclude(const absl::Status& status);

  const SiteContext& context_;
  const Callbacks callbacks_;
  std::set<std::string> namespaces_;
  std::vector<Resource> resources_;
  uint64_t lists_ = 0;
  size_t current_ = 0;
  std::vector<std::string> namespaces_left_;  // Of the current resource.
  std::unique_ptr<Pager> pager_;
  Handle start_;
};

}  // namespace sharder
