// Which objects to list or watch.
#pragma once

#include <functional>
#include <string>

#include "absl/strings/string_view.h"
#include "sharder/api/object.h"
#include "sharder/api/selector.h"

namespace sharder {

struct Query {
  ApiResource resource;
  std::string ns;  // Empty for all namespaces.
  std::string label_selector;
  std::string field_selector;
  bool whole_objects = false;  // Or else metadata only.
  // Applied in the client to what the server sends. May be empty.
  std::function<bool(const Labels&)> filter;

  // Sets `label_selector`. What of the selector would make a URL longer than the 8 KB that proxies
  // commonly allow is left to `filter`.
  void Select(Selector selector);
  bool Keeps(const ObjectMeta& object) const { return !filter || filter(object.labels); }

  // The path and query of a request. `parameters` is not empty, and is escaped already.
  std::string Target(absl::string_view parameters) const;
};

// Whether one list of all namespaces is better than a list of each of these. They are the keys of a
// set or a map, with "" for all.
template <typename Namespaces>
bool NeedsOneWideList(const Namespaces& namespaces) {
  return namespaces.contains("") || namespaces.size() > 8;
}

// Whether a server that was at version `earlier` and is then at `later` has gone back in time, as
// after a restore of etcd. False where versions are not the numbers that kube-apiserver uses.
bool WentBack(absl::string_view earlier, absl::string_view later);

}  // namespace sharder
