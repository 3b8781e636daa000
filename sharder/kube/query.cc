#include "sharder/kube/query.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "sharder/base/text.h"

namespace sharder {
namespace {

// Leaves room for a gateway's prefix, the path and a continue token.
constexpr size_t kMaxEscapedSelectorBytes = 6000;
constexpr size_t kEscapedCommaBytes = 3;

size_t EscapedSize(const Selector& selector) { return UrlEscape(selector.ToString()).size(); }

// A selector that fits, and matches all that `selector` does.
Selector Widen(Selector selector) {
  // The short requirements are the first to get their room.
  std::stable_sort(
      selector.requirements.begin(), selector.requirements.end(),
      [](const Requirement& a, const Requirement& b) { return a.values.size() < b.values.size(); });
  Selector wide;
  for (Requirement& requirement : selector.requirements) {
    const auto size = [&] { return EscapedSize(wide.And(requirement)); };
    if (requirement.op == Requirement::Operator::kIn && size() > kMaxEscapedSelectorBytes) {
      requirement = {requirement.key, Requirement::Operator::kExists};
    }
    std::vector<std::string>& values = requirement.values;
    for (size_t left = size(); left > kMaxEscapedSelectorBytes && values.size() > 1;) {
      left -= std::min(left, values.back().size() + kEscapedCommaBytes);
      values.pop_back();
    }
    if (size() <= kMaxEscapedSelectorBytes) wide.requirements.push_back(std::move(requirement));
  }
  return wide;
}

}  // namespace

void Query::Select(Selector selector) {
  if (EscapedSize(selector) <= kMaxEscapedSelectorBytes) {
    label_selector = selector.ToString();
    filter = nullptr;
    return;
  }
  label_selector = Widen(selector).ToString();
  filter = [whole = std::make_shared<const Selector>(std::move(selector))](const Labels& labels) {
    return whole->Matches(labels);
  };
}

std::string Query::Target(absl::string_view parameters) const {
  return absl::StrCat(resource.Path(ns), "?", parameters,
                      label_selector.empty() ? "" : "&labelSelector=" + UrlEscape(label_selector),
                      field_selector.empty() ? "" : "&fieldSelector=" + UrlEscape(field_selector));
}

bool WentBack(absl::string_view earlier, absl::string_view later) {
  uint64_t from = 0;
  uint64_t to = 0;
  return absl::SimpleAtoi(earlier, &from) && absl::SimpleAtoi(later, &to) && to < from;
}

}  // namespace sharder
