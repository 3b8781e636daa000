// Label selectors: matched here, or written out for the API server to match.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "sharder/api/object.h"
#include "sharder/base/json.h"

namespace sharder {

// The label that the API server puts on every namespace.
inline constexpr absl::string_view kNamespaceNameLabel = "kubernetes.io/metadata.name";

struct Requirement {
  enum class Operator { kIn, kNotIn, kExists, kDoesNotExist };

  std::string key;
  Operator op = Operator::kExists;
  std::vector<std::string> values;  // Not empty for kIn and kNotIn.

  friend bool operator==(const Requirement&, const Requirement&) = default;
};

// As a LabelSelector spells it.
absl::string_view OperatorName(Requirement::Operator op);

// Matches what meets all requirements, and so everything if there are none.
struct Selector {
  // Reads and validates a LabelSelector. An error starts with the path within it.
  static absl::StatusOr<Selector> Parse(JsonView selector);

  bool Matches(const Labels& labels) const;
  // In the syntax of the `labelSelector` parameter, not yet escaped for a URL.
  std::string ToString() const;
  Selector And(Requirement requirement) const;

  std::vector<Requirement> requirements;

  friend bool operator==(const Selector&, const Selector&) = default;
};

}  // namespace sharder
