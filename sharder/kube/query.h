// Which objects to list or watch, and what is learnt of each.
#pragma once

#include <string>

#include "absl/strings/string_view.h"
#include "sharder/api/object.h"
#include "sharder/base/json.h"

namespace sharder {

struct Query {
  ApiResource resource;
  std::string ns;  // Empty for all namespaces.
  std::string label_selector;
  std::string field_selector;
  bool whole_objects = false;  // Or else metadata only.

  // The path and query of a request. `parameters` is not empty, and is escaped already.
  std::string Target(absl::string_view parameters) const;
};

struct Object {
  ObjectMeta meta;
  JsonView whole;  // With `whole_objects` only, and valid only during the callback.
};

}  // namespace sharder
