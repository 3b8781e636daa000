// The one reader of YAML and JSON files that people write.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "sharder/base/json.h"

namespace sharder {

inline constexpr size_t kMaxDocumentBytes = size_t{16} << 20;
inline constexpr size_t kMaxDocumentDepth = 100;
// These two count what an alias stands for each time that it is used.
inline constexpr size_t kMaxDocumentValues = 250'000;
inline constexpr size_t kMaxExpandedBytes = size_t{64} << 20;

struct DocumentNode;
using Document = std::shared_ptr<const DocumentNode>;

struct DocumentNode {
  enum class Kind { kNull, kScalar, kList, kMap };

  Kind kind = Kind::kNull;
  bool quoted = false;  // A string for certain, though it may look like a number.
  size_t line = 0;
  std::string text;
  std::vector<Document> elements;
  std::map<std::string, Document> members;  // With merge keys applied.
};

// The only document in `bytes` that is not empty, or else a node of kind kNull. Errors give the
// line and never quote the text.
absl::StatusOr<Document> ParseDocument(absl::string_view bytes);

// A part of an API object, for the readers of files. It has no lines.
absl::StatusOr<Document> DocumentOf(JsonView value, size_t max_depth = kMaxDocumentDepth);

}  // namespace sharder
