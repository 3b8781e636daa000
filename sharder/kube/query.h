// Which objects to list or watch, and what is learnt of each.
#pragma once

#include <string>

#include "sharder/base/json.h"
#include "sharder/protocol/object.h"

namespace sharder {

struct Query {
  ApiResource resource;
  std::string ns;  // Empty for all namespaces.
  std::string label_selector;
  std::string field_selector;
  bool whole_objects = false;  // Or else metadata only.
};

struct Object {
  ObjectMeta meta;
  JsonView whole;  // With `whole_objects` only, and valid only during the callback.
};

}  // namespace sharder
