#include "test/sim/filter.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "sharder/api/names.h"

namespace sharder::sim {

absl::StatusOr<Filter::Term> Filter::ParseTerm(absl::string_view text) {
  absl::string_view rest = absl::StripAsciiWhitespace(text);
  Term term;
  term.negated = absl::ConsumePrefix(&rest, "!");
  term.key = std::string(rest.substr(0, rest.find_first_of(" =!(")));
  rest = absl::StripAsciiWhitespace(rest.substr(term.key.size()));
  if (rest.empty()) return term;

  const auto invalid = [&] {
    return absl::InvalidArgumentError(absl::StrCat("unable to parse requirement: ", text));
  };
  if (term.negated) return invalid();
  term.negated = absl::ConsumePrefix(&rest, "!=");
  if (term.negated || absl::ConsumePrefix(&rest, "==") || absl::ConsumePrefix(&rest, "=")) {
    term.values.emplace_back(absl::StripAsciiWhitespace(rest));
    return term;
  }
  term.negated = absl::ConsumePrefix(&rest, "notin");
  if (!term.negated && !absl::ConsumePrefix(&rest, "in")) return invalid();
  rest = absl::StripAsciiWhitespace(rest);
  if (!absl::ConsumePrefix(&rest, "(") || !absl::ConsumeSuffix(&rest, ")")) return invalid();
  // So `notin ()` means "not the empty string", as it does to the real server.
  for (const absl::string_view value : absl::StrSplit(rest, ',')) {
    term.values.emplace_back(absl::StripAsciiWhitespace(value));
  }
  return term;
}

absl::Status Filter::ParseTerms(absl::string_view text, std::vector<Term>& terms) {
  if (text.empty()) return absl::OkStatus();
  size_t start = 0;
  bool in_set = false;
  for (size_t i = 0; i <= text.size(); ++i) {
    if (i == text.size() || (text[i] == ',' && !in_set)) {
      absl::StatusOr<Term> term = ParseTerm(text.substr(start, i - start));
      if (!term.ok()) return term.status();
      terms.push_back(*std::move(term));
      start = i + 1;
    } else if (text[i] == '(' || text[i] == ')') {
      in_set = text[i] == '(';
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Filter> Filter::Parse(const ApiResource& resource, absl::string_view ns,
                                     absl::string_view label_selector,
                                     absl::string_view field_selector) {
  Filter filter;
  absl::Status status = ParseTerms(label_selector, filter.labels_);
  status.Update(ParseTerms(field_selector, filter.fields_));
  if (!status.ok()) return status;
  for (const Term& term : filter.labels_) {
    if (!IsLabelKey(term.key) ||
        !std::all_of(term.values.begin(), term.values.end(), IsLabelValue)) {
      return absl::InvalidArgumentError(absl::StrCat("invalid label selector: ", label_selector));
    }
  }
  for (const Term& term : filter.fields_) {
    const bool supported = term.key == "metadata.name" ||
                           (term.key == "metadata.namespace" && resource.namespaced) ||
                           (term.key == "type" && resource == SecretResource());
    if (!supported || term.values.size() != 1) {
      return absl::InvalidArgumentError("field label not supported: " + term.key);
    }
  }
  if (!ns.empty()) filter.fields_.push_back({"metadata.namespace", {std::string(ns)}});
  return filter;
}

bool Filter::Matches(const StoredObject& object) const {
  const auto has = [](const Term& term, absl::string_view value) {
    return term.values.empty() ||
           std::find(term.values.begin(), term.values.end(), value) != term.values.end();
  };
  for (const Term& term : labels_) {
    const std::string* value = FindLabel(object.meta().labels, term.key);
    if ((value != nullptr && has(term, *value)) == term.negated) return false;
  }
  for (const Term& term : fields_) {
    absl::string_view value = object.meta().name;
    if (term.key == "metadata.namespace") value = object.meta().ns;
    if (term.key == "type") value = object.whole()["type"].view();
    if (has(term, value) == term.negated) return false;
  }
  return true;
}

}  // namespace sharder::sim
