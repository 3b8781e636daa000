#include "sharder/protocol/patch.h"

#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "sharder/base/json.h"

namespace sharder {
namespace {

constexpr absl::string_view kMarkPrefix = "move-";

Json PatchOperation(const char* op, absl::string_view path, const Json& value) {
  return Json::Object({{"op", op}, {"path", path}, {"value", value}});
}

Json Removal(absl::string_view key) {
  return Json::Object({{"op", "remove"}, {"path", LabelPointer(key)}});
}

std::vector<Json> TestUidAndShard(const LabelKeys& keys, const ObjectMeta& object) {
  const std::string* shard = FindLabel(object.labels, keys.shard);
  return {
      PatchOperation("test", "/metadata/uid", object.uid),
      PatchOperation("test", object.labels.empty() ? "/metadata/labels" : LabelPointer(keys.shard),
                     shard == nullptr ? Json(nullptr) : Json(*shard))};
}

std::string MergeLabels(const ObjectMeta& object, const Json::Members& labels) {
  return Json::Object({{"metadata", Json::Object({{"resourceVersion", object.resource_version},
                                                  {"labels", Json::Object(labels)}})}})
      .text();
}

}  // namespace

std::string LabelPointer(absl::string_view key) {
  return absl::StrCat("/metadata/labels/", absl::StrReplaceAll(key, {{"~", "~0"}, {"/", "~1"}}));
}

std::string VersionedPatch(const LabelKeys& keys, const ObjectMeta& object,
                           const Decision& decision) {
  Json::Members labels;
  if (decision.action == Action::kAssign || decision.action == Action::kMove) {
    labels.emplace_back(keys.shard, decision.to.empty() ? Json(nullptr) : Json(decision.to));
  }
  if (decision.action == Action::kDrain) {
    labels.emplace_back(keys.drain, "true");
  } else if (FindLabel(object.labels, keys.drain) != nullptr) {
    labels.emplace_back(keys.drain, nullptr);
  }
  if (decision.notes_next) {
    labels.emplace_back(keys.next, decision.to);
  } else if (FindLabel(object.labels, keys.next) != nullptr) {
    labels.emplace_back(keys.next, nullptr);
  }
  return MergeLabels(object, labels);
}

std::optional<std::string> LabelTestingPatch(const LabelKeys& keys, const ObjectMeta& object,
                                             const Decision& decision) {
  if (decision.holder_running || decision.to.empty()) return std::nullopt;
  std::vector<Json> operations = TestUidAndShard(keys, object);
  if (object.labels.empty()) {
    operations.push_back(
        PatchOperation("add", "/metadata/labels", Json::Object({{keys.shard, decision.to}})));
    return Json::Array(operations).text();
  }
  if (decision.notes_next) {
    operations.push_back(PatchOperation("add", LabelPointer(keys.next), decision.to));
  } else if (FindLabel(object.labels, keys.next) != nullptr) {
    operations.push_back(Removal(keys.next));
  }
  if (decision.action == Action::kDrain) {
    operations.push_back(PatchOperation("add", LabelPointer(keys.drain), "true"));
    return Json::Array(operations).text();
  }
  if (decision.action != Action::kWithdraw) {
    operations.push_back(PatchOperation("add", LabelPointer(keys.shard), decision.to));
  }
  if (const std::string* drain = FindLabel(object.labels, keys.drain)) {
    operations.push_back(PatchOperation("test", LabelPointer(keys.drain), *drain));
    operations.push_back(Removal(keys.drain));
  }
  return Json::Array(operations).text();
}

bool IsMarked(const LabelKeys& keys, const ObjectMeta& object) {
  const std::string* drain = FindLabel(object.labels, keys.drain);
  return drain != nullptr && absl::StartsWith(*drain, kMarkPrefix);
}

std::string MarkingPatch(const LabelKeys& keys, const ObjectMeta& object, uint64_t random) {
  std::vector<Json> operations = TestUidAndShard(keys, object);
  operations.push_back(
      PatchOperation("add", LabelPointer(keys.drain),
                     absl::StrCat(kMarkPrefix, absl::Hex(random, absl::kZeroPad16))));
  return Json::Array(operations).text();
}

std::string VersionedAcknowledgement(const LabelKeys& keys, const ObjectMeta& object) {
  return MergeLabels(object, {{keys.shard, nullptr}, {keys.drain, nullptr}});
}

std::string MarkTestingAcknowledgement(const LabelKeys& keys, const ObjectMeta& object) {
  std::vector<Json> operations = TestUidAndShard(keys, object);
  operations.insert(operations.end(), {PatchOperation("test", LabelPointer(keys.drain),
                                                      *FindLabel(object.labels, keys.drain)),
                                       Removal(keys.drain), Removal(keys.shard)});
  return Json::Array(operations).text();
}

}  // namespace sharder
