#include "sharder/protocol/pruning.h"

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/string_view.h"

namespace sharder {
namespace {

bool IsManaged(const std::vector<JsonView>& entries, absl::string_view field) {
  return absl::c_any_of(entries, [key = absl::StrCat("f:", field)](JsonView entry) {
    return !entry["fieldsV1"]["f:spec"][key].is_null();
  });
}

}  // namespace

std::vector<std::string> PrunableFields(JsonView ring) {
  std::vector<std::string> fields;
  for (const absl::string_view field : kPrunableFields) {
    if (!ring["spec"][field].is_null()) fields.emplace_back(field);
  }
  return fields;
}

absl::Status CheckNotPruned(JsonView ring, const std::vector<std::string>& seen) {
  const std::vector<JsonView> entries = ring["metadata"]["managedFields"].elements();
  std::vector<absl::string_view> lost;
  for (const absl::string_view field : kPrunableFields) {
    const bool was_set =
        entries.empty() ? absl::c_linear_search(seen, field) : IsManaged(entries, field);
    if (was_set && ring["spec"][field].is_null()) lost.push_back(field);
  }
  if (lost.empty()) return absl::OkStatus();
  return absl::DataLossError(absl::StrCat(
      "the ring has lost spec.", absl::StrJoin(lost, ", spec."),
      " to an older ControllerRing CRD, or to the webhook sharder's; apply this sharder's CRD "
      "again (config/crd), and then set the fields that are still missing"));
}

}  // namespace sharder
