#include "sharder/api/selector.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "sharder/api/names.h"
#include "sharder/base/text.h"

namespace sharder {
namespace {

using Operator = Requirement::Operator;

// In the order of the enum.
constexpr std::array<absl::string_view, 4> kOperatorNames = {"In", "NotIn", "Exists",
                                                             "DoesNotExist"};

absl::StatusOr<Requirement> CheckedRequirement(absl::string_view key, Operator op,
                                               const std::vector<JsonView>& values) {
  if (!IsLabelKey(key)) {
    return absl::InvalidArgumentError(absl::StrCat(
        Quoted(key), " is not a label key; use a name like \"app\" or \"example.com/team\""));
  }
  const bool takes_values = op == Operator::kIn || op == Operator::kNotIn;
  if (takes_values == values.empty()) {
    return absl::InvalidArgumentError(takes_values ? "In and NotIn need at least one value"
                                                   : "Exists and DoesNotExist take no values");
  }
  Requirement requirement{.key = std::string(key), .op = op};
  for (const JsonView value : values) {
    if (!value.is_string()) {
      return absl::InvalidArgumentError(
          absl::StrCat("a value of ", Quoted(key), " is not a string; put it in quotes"));
    }
    if (!IsLabelValue(value.view())) {
      return absl::InvalidArgumentError(
          absl::StrCat(Quoted(value.view()),
                       " is not a label value; use at most 63 letters, digits, '-', '_' and '.'"));
    }
    requirement.values.push_back(value.string());
  }
  return requirement;
}

absl::StatusOr<Requirement> ParseExpression(JsonView expression) {
  const absl::string_view name = expression["operator"].view();
  for (size_t op = 0; op < kOperatorNames.size(); ++op) {
    if (name != kOperatorNames[op]) continue;
    return CheckedRequirement(expression["key"].view(), static_cast<Operator>(op),
                              expression["values"].elements());
  }
  return absl::InvalidArgumentError(
      absl::StrCat("unknown operator ", Quoted(name), "; use In, NotIn, Exists or DoesNotExist"));
}

bool Meets(const Labels& labels, const Requirement& requirement) {
  const std::string* value = FindLabel(labels, requirement.key);
  const auto& values = requirement.values;
  const bool listed =
      value != nullptr && std::find(values.begin(), values.end(), *value) != values.end();
  switch (requirement.op) {
    case Operator::kIn:
      return listed;
    case Operator::kNotIn:
      return !listed;
    case Operator::kExists:
      return value != nullptr;
    case Operator::kDoesNotExist:
      return value == nullptr;
  }
  return false;
}

void AppendRequirement(std::string* out, const Requirement& requirement) {
  const Operator op = requirement.op;
  absl::StrAppend(out, op == Operator::kDoesNotExist ? "!" : "", requirement.key);
  if (op != Operator::kIn && op != Operator::kNotIn) return;
  // The server's parser stumbles over some runs of commas, so the empty value goes first, once.
  std::vector<std::string> values = requirement.values;
  std::sort(values.begin(), values.end());
  values.erase(std::unique(values.begin(), values.end()), values.end());
  absl::StrAppend(out, op == Operator::kIn ? " in (" : " notin (", absl::StrJoin(values, ","), ")");
}

}  // namespace

absl::StatusOr<Selector> Selector::Parse(JsonView selector) {
  const JsonView labels = selector["matchLabels"];
  const JsonView expressions = selector["matchExpressions"];
  if (!labels.is_null() && !labels.is_object()) {
    return absl::InvalidArgumentError("matchLabels: must be a map of labels");
  }
  if (!expressions.is_null() && !expressions.is_array()) {
    return absl::InvalidArgumentError("matchExpressions: must be a list");
  }
  Selector parsed;
  for (const auto& [key, value] : labels.members()) {
    auto requirement = CheckedRequirement(key, Operator::kIn, {value});
    if (!requirement.ok()) return Within("matchLabels", requirement.status());
    parsed.requirements.push_back(*std::move(requirement));
  }
  int index = 0;
  for (const JsonView expression : expressions.elements()) {
    auto requirement = ParseExpression(expression);
    if (!requirement.ok()) {
      return Within(absl::StrCat("matchExpressions[", index, "]"), requirement.status());
    }
    parsed.requirements.push_back(*std::move(requirement));
    ++index;
  }
  return parsed;
}

absl::string_view OperatorName(Operator op) { return kOperatorNames.at(static_cast<size_t>(op)); }

bool Selector::Matches(const Labels& labels) const {
  return std::all_of(requirements.begin(), requirements.end(),
                     [&](const Requirement& requirement) { return Meets(labels, requirement); });
}

std::string Selector::ToString() const {
  return absl::StrJoin(requirements, ",", AppendRequirement);
}

Selector Selector::And(Requirement requirement) const {
  Selector narrower = *this;
  narrower.requirements.push_back(std::move(requirement));
  return narrower;
}

}  // namespace sharder
