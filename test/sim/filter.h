// Label and field selectors as the API server parses them. It shares no code with the daemon's.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "test/sim/stored_object.h"

namespace sharder::sim {

class Filter {
 public:
  // An empty `ns` or selector matches everything.
  static absl::StatusOr<Filter> Parse(const ApiResource& resource, absl::string_view ns,
                                      absl::string_view label_selector,
                                      absl::string_view field_selector);

  bool Matches(const StoredObject& object) const;

 private:
  struct Term {
    std::string key;
    std::vector<std::string> values;  // Empty for any.
    bool negated = false;
  };

  static absl::StatusOr<Term> ParseTerm(absl::string_view text);
  static absl::Status ParseTerms(absl::string_view text, std::vector<Term>& terms);

  std::vector<Term> labels_;
  std::vector<Term> fields_;
};

}  // namespace sharder::sim
