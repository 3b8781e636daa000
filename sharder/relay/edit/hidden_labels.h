// The labels that a controller was not shown, and a bounded memory of them.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "sharder/api/object.h"

namespace sharder {

struct HiddenLabels {
  Labels labels;
  std::string uid;
  std::string resource_version;
};

// Knows recent versions of objects that had the shard's label and no other of a ring, as nearly all
// do. An update of such a version needs no read to get its labels back.
class PlainVersions {
 public:
  PlainVersions(std::string key, std::string shard) : plain_{{std::move(key), std::move(shard)}} {}

  void Note(const HiddenLabels& hidden);
  // Null if that version had other labels, was never shown, or has been forgotten.
  const Labels* Find(const ObjectMeta& object) const;

 private:
  const Labels plain_;
  std::vector<uint64_t> fingerprints_ = std::vector<uint64_t>(size_t{1} << 17);
};

}  // namespace sharder
