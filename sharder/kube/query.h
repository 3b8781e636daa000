// Which objects to list or watch.
#pragma once

#include <string>

#include "absl/strings/str_cat.h"
#include "sharder/api/object.h"
#include "sharder/base/text.h"

namespace sharder {

struct Query {
  ApiResource resource;
  std::string ns;  // Empty for all namespaces.
  std::string label_selector;
  std::string field_selector;
  bool whole_objects = false;  // Or else metadata only.

  // The path and query of a request. `parameters` is not empty, and is escaped already.
  std::string Target(absl::string_view parameters) const {
    return absl::StrCat(
        resource.Path(ns), "?", parameters,
        label_selector.empty() ? "" : "&labelSelector=" + UrlEscape(label_selector),
        field_selector.empty() ? "" : "&fieldSelector=" + UrlEscape(field_selector));
  }
};

}  // namespace sharder
