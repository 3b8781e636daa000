#include "sharder/protocol/patch.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "sharder/base/json.h"

namespace sharder {
namespace {

Json PatchOperation(const char* op, absl::string_view path, const Json& value) {
  return Json::Object({{"op", op}, {"path", path}, {"value", value}});
}

std::string LabelPointer(absl::string_view key) {
  return absl::StrCat("/metadata/labels/", absl::StrReplaceAll(key, {{"~", "~0"}, {"/", "~1"}}));
}

}  // namespace

std::string VersionedPatch(const LabelKeys& keys, const ObjectMeta& object,
                           const Decision& decision) {
  Json::Members labels;
  if (decision.action == Action::kAssign || decision.action == Action::kMove) {
    labels.emplace_back(keys.shard, decision.to);
  }
  if (decision.action == Action::kDrain) {
    labels.emplace_back(keys.drain, "true");
  } else if (FindLabel(object.labels, keys.drain) != nullptr) {
    labels.emplace_back(keys.drain, nullptr);
  }
  return Json::Object({{"metadata", Json::Object({{"resourceVersion", object.resource_version},
                                                  {"labels", Json::Object(labels)}})}})
      .text();
}

std::optional<std::string> LabelTestingPatch(const LabelKeys& keys, const ObjectMeta& object,
                                             const Decision& decision) {
  if (decision.action != Action::kAssign && decision.action != Action::kDrain) return std::nullopt;
  if (decision.review != ReviewState::kNotNeeded) return std::nullopt;
  std::vector<Json> operations = {PatchOperation("test", "/metadata/uid", object.uid)};
  if (object.labels.empty()) {
    operations.push_back(PatchOperation("test", "/metadata/labels", nullptr));
    operations.push_back(
        PatchOperation("add", "/metadata/labels", Json::Object({{keys.shard, decision.to}})));
    return Json::Array(operations).text();
  }
  const std::string* shard = FindLabel(object.labels, keys.shard);
  operations.push_back(PatchOperation("test", LabelPointer(keys.shard),
                                      shard == nullptr ? Json(nullptr) : Json(*shard)));
  if (decision.action == Action::kDrain) {
    operations.push_back(PatchOperation("add", LabelPointer(keys.drain), "true"));
    return Json::Array(operations).text();
  }
  operations.push_back(PatchOperation("add", LabelPointer(keys.shard), decision.to));
  if (FindLabel(object.labels, keys.drain) != nullptr) {
    operations.push_back(Json::Object({{"op", "remove"}, {"path", LabelPointer(keys.drain)}}));
  }
  return Json::Array(operations).text();
}

}  // namespace sharder
