// Aligned text for people.
#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace sharder {

// How the cluster named "" is shown. No context or Secret is likely to have this name.
inline constexpr absl::string_view kControlClusterName = "(control)";
std::string ClusterCell(const std::string& cluster);

// "45s", "3m20s", "5h2m", "12d".
std::string AgeCell(double seconds);

// Cells are made printable, and an empty one shows as "-", so that columns split on white space.
class Table {
 public:
  // A column whose heading ends in "?" is left out if all of its cells are empty.
  explicit Table(std::vector<std::string> headings = {}) : headings_(std::move(headings)) {}

  void Add(std::vector<std::string> row);
  bool empty() const { return rows_.empty(); }
  void Print(std::ostream& out, absl::string_view indent = "") const;

 private:
  std::vector<std::string> headings_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace sharder
