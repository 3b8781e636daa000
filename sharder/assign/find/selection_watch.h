// Counts the objects of a main resource that a ring leaves out, for as long as it selects none.
#pragma once

#include <cstddef>
#include <memory>

#include "sharder/assign/queue/site_context.h"
#include "sharder/base/alarm.h"
#include "sharder/kube/watch.h"
#include "sharder/status/hints.h"

namespace sharder {

// It ends with the first object that the ring selects, or with an error.
class SelectionWatch {
 public:
  SelectionWatch(const SiteContext& context, size_t resource, absl::Duration stagger);

  // Null unless it has seen all objects, and follows them.
  const Selection* selection() const { return watching() ? &selection_ : nullptr; }
  bool ended() const { return pager_ == nullptr && !watching(); }

 private:
  void OnPage(const absl::StatusOr<Page>& page);
  void OnChange(Change change, const Object& object);
  bool EndIfSelected();
  bool watching() const { return watch_.state() != Watch::State::kStopped; }

  const SiteContext& context_;
  const size_t resource_;
  const Query query_;
  Selection selection_;
  std::unique_ptr<Pager> pager_;
  Watch watch_;
  Alarm report_;
};

}  // namespace sharder
