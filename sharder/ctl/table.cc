#include "sharder/ctl/table.h"

#include <algorithm>
#include <cstdint>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "sharder/base/text.h"

namespace sharder {
namespace {

size_t Characters(const std::string& text) {
  return std::count_if(text.begin(), text.end(), [](char c) { return (c & 0xc0) != 0x80; });
}

}  // namespace

std::string ClusterCell(const std::string& cluster) {
  return cluster.empty() ? std::string(kControlClusterName) : cluster;
}

std::string AgeCell(double seconds) {
  const auto whole = static_cast<int64_t>(std::clamp(seconds, 0.0, 1e15));
  const auto two_units = [](int64_t small, const char* large_unit, const char* small_unit) {
    return absl::StrCat(small / 60, large_unit,
                        small % 60 == 0 ? "" : absl::StrCat(small % 60, small_unit));
  };
  if (whole < 60) return absl::StrCat(whole, "s");
  if (whole < 3600) return two_units(whole, "m", "s");
  if (whole / 3600 < 48) return two_units(whole / 60, "h", "m");
  return absl::StrCat(whole / 3600 / 24, "d");
}

void Table::Add(std::vector<std::string> row) {
  for (std::string& cell : row) cell = Printable(cell);
  rows_.push_back(std::move(row));
}

void Table::Print(std::ostream& out, absl::string_view indent) const {
  if (rows_.empty()) return;
  std::vector<std::vector<std::string>> columns;
  for (size_t i = 0; i < rows_.front().size(); ++i) {
    std::vector<std::string> column;
    if (!headings_.empty()) {
      absl::string_view heading = headings_[i];
      const auto blank = [i](const auto& row) { return row[i].empty(); };
      if (absl::ConsumeSuffix(&heading, "?") && std::all_of(rows_.begin(), rows_.end(), blank)) {
        continue;
      }
      column.emplace_back(heading);
    }
    for (const auto& row : rows_) column.push_back(row[i].empty() ? "-" : row[i]);
    columns.push_back(std::move(column));
  }
  if (columns.empty()) return;

  std::vector<std::string> lines(columns.front().size(), std::string(indent));
  for (const std::vector<std::string>& column : columns) {
    size_t width = 0;
    for (const std::string& cell : column) width = std::max(width, Characters(cell));
    for (size_t i = 0; i < lines.size(); ++i) {
      lines[i] += column[i];
      if (&column != &columns.back()) lines[i].append(width - Characters(column[i]) + 2, ' ');
    }
  }
  for (const std::string& line : lines) out << line << "\n";
}

}  // namespace sharder
