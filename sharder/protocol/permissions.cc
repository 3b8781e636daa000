#include "sharder/protocol/permissions.h"

#include "absl/algorithm/container.h"
#include "sharder/api/names.h"

namespace sharder {

bool NeedsNamespaceWatch(const Selector& selector) {
  return absl::c_any_of(selector.requirements,
                        [](const Requirement& r) { return r.key != kNamespaceNameLabel; });
}

std::set<std::string> NamespacesWithRoles(const Selector& selector) {
  Selector by_name = selector;
  std::erase_if(by_name.requirements,
                [](const Requirement& r) { return r.key != kNamespaceNameLabel; });
  std::set<std::string> names;
  for (const Requirement& requirement : by_name.requirements) {
    if (requirement.op != Requirement::Operator::kIn) continue;
    for (const std::string& name : requirement.values) {
      if (IsDnsLabel(name) && by_name.Matches({{requirement.key, name}})) names.insert(name);
    }
  }
  if (names.size() > kMaxNamespacesWithRoles) names.clear();
  return names;
}

}  // namespace sharder
