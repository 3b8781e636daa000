// A paged list that goes no faster than its lane is worked off.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "sharder/control/assigner.h"
#include "sharder/kube/pager.h"

namespace sharder {

class Feed {
 public:
  struct Callbacks {
    // For each object that concerns the ring. By default it is offered in the Feed's lane.
    std::function<void(ObjectMeta)> on_object;
    // After the first page, with the list's version. Optional.
    std::function<void(const std::string&)> on_begun;
    // Only this one may destroy the Feed.
    std::function<void(absl::Status)> on_done;
  };

  Feed(Site& site, Assigner& assigner, size_t resource, Query query, Lane lane,
       Callbacks callbacks);
  Feed(const Feed&) = delete;
  Feed& operator=(const Feed&) = delete;

  // Goes on if it was paused and its lane has room again.
  void Resume();

 private:
  void OnPage(absl::StatusOr<Page> page);

  Site& site_;
  Assigner& assigner_;
  const size_t resource_;
  const Lane lane_;
  Callbacks callbacks_;
  std::unique_ptr<Pager> pager_;
};

}  // namespace sharder
