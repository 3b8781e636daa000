#include "sharder/kube/query.h"

#include "absl/strings/str_cat.h"
#include "sharder/base/text.h"

namespace sharder {

std::string Query::Target(absl::string_view parameters) const {
  std::string target = absl::StrCat(resource.Path(ns), "?", parameters);
  if (!label_selector.empty())
    absl::StrAppend(&target, "&labelSelector=", UrlEscape(label_selector));
  if (!field_selector.empty())
    absl::StrAppend(&target, "&fieldSelector=", UrlEscape(field_selector));
  return target;
}

}  // namespace sharder
