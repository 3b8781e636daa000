// One version of an object in the in-memory API server.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/strings/string_view.h"
#include "sharder/api/object.h"
#include "sharder/base/json.h"

namespace sharder::sim {

class Draft;

// Immutable.
class StoredObject {
 public:
  StoredObject(std::unique_ptr<Draft> draft, int64_t version);
  ~StoredObject();

  const ObjectMeta& meta() const { return meta_; }
  int64_t version() const { return version_; }
  JsonView whole() const;
  const Draft& draft() const { return *draft_; }
  // The label's value; empty if there is none.
  absl::string_view label(absl::string_view key) const;

  const std::string& json() const;
  // As a PartialObjectMetadata.
  const std::string& metadata_json() const;

 private:
  std::unique_ptr<Draft> draft_;
  int64_t version_;
  ObjectMeta meta_;
  mutable std::string json_;
  mutable std::string metadata_json_;
};

using ObjectPtr = std::shared_ptr<const StoredObject>;

// Whether the two are equal but for their labels and the server's own bookkeeping.
bool DifferInLabelsOnly(const StoredObject& a, const StoredObject& b);

}  // namespace sharder::sim
