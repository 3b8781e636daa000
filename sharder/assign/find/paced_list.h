// A paged list that goes no faster than its lane is worked off.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "sharder/assign/write/assigner.h"
#include "sharder/kube/pager.h"

namespace sharder {

class PacedList {
 public:
  struct Callbacks {
    // For each object that concerns the ring. By default it is offered in the list's lane.
    std::function<void(ObjectMeta)> on_object;
    // After the first page, with the list's version. Optional.
    std::function<void(const std::string&)> on_begun;
    // Only this one may destroy the list.
    std::function<void(absl::Status)> on_done;
  };

  PacedList(const SiteContext& context, Assigner& assigner, size_t resource, Query query, Lane lane,
            Callbacks callbacks);
  PacedList(const PacedList&) = delete;
  PacedList& operator=(const PacedList&) = delete;

  // Goes on if it was paused and its lane has room again.
  void Resume();

 private:
  void OnPage(absl::StatusOr<Page> page);

  const SiteContext& context_;
  Assigner& assigner_;
  const size_t resource_;
  const Lane lane_;
  Callbacks callbacks_;
  std::unique_ptr<Pager> pager_;
};

}  // namespace sharder
