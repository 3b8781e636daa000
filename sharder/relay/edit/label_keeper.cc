#include "sharder/relay/edit/label_keeper.h"

#include <protozero/exception.hpp>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "sharder/kube/wire/protobuf.h"
#include "sharder/relay/edit/json_text.h"
#include "sharder/relay/edit/protobuf_text.h"

namespace sharder {
namespace {

Labels RingLabelsOf(const ObjectMeta& object) {
  Labels ours = object.labels;
  std::erase_if(ours, [](const auto& label) { return !IsRingLabelKey(label.first); });
  return ours;
}

// The next three take the text of the labels, of the metadata, and of the whole object.
std::string AddToLabels(absl::string_view text, const Labels& labels) {
  std::string result(text);
  for (const auto& [key, value] : labels) result = WithJsonMember(result, key, Json(value).text());
  return result;
}

std::string AddToMetadata(absl::string_view text, const Labels& labels, absl::string_view version) {
  std::string result(text);
  if (!labels.empty()) {
    result = WithJsonMember(text, "labels", AddToLabels(JsonMember(text, "labels"), labels));
  }
  return version.empty() ? result : WithJsonMember(result, "resourceVersion", Json(version).text());
}

std::string AddToObject(absl::string_view body, const Labels& labels, absl::string_view version) {
  if (protobuf::HasMagic(body)) return protobuf::WithLabels(body, labels, version);
  return WithJsonMember(body, "metadata",
                        AddToMetadata(JsonMember(body, "metadata"), labels, version));
}

// Labels that were read a moment ago may only be written to that very version.
KeptWrite WithCurrentLabels(absl::string_view body, const ObjectMeta& written, const Labels& labels,
                            const ObjectMeta& current) {
  const bool unconditional = written.resource_version.empty();
  return {.body = AddToObject(body, labels, unconditional ? current.resource_version : ""),
          .made_conditional = unconditional};
}

KeptWrite KeepInCreate(const ShardScope& scope, const ControllerWrite& write,
                       const ObjectMeta& object) {
  if (write.of_subresource || !scope.FollowsItsOwner(write.resource, object) ||
      FindLabel(object.labels, scope.keys.shard) != nullptr) {
    return {};
  }
  return {.body = AddToObject(write.body, {{scope.keys.shard, scope.shard}}, "")};
}

// An apply that has labelled a child owns that label, and the next would remove it by leaving it
// out.
KeptWrite KeepInApply(const ShardScope& scope, const ControllerWrite& write,
                      const ObjectMeta& object, const ObjectMeta* current) {
  const bool may_be_member =
      write.resource.role == Role::kMain && scope.ring.partition_by == PartitionBy::kRootOwner;
  if (write.of_subresource || (!object.controller && !may_be_member)) return {};
  if (current == nullptr) return {.needs_current = true};
  if (current->uid.empty()) return KeepInCreate(scope, write, object);
  const std::string* shard = FindLabel(current->labels, scope.keys.shard);
  if (shard == nullptr) return {};
  return WithCurrentLabels(write.body, object, {{scope.keys.shard, *shard}}, *current);
}

// "labels": null removes them all, and so does a strategic merge patch's "$patch".
KeptWrite KeepInMergePatch(absl::string_view patch, const ObjectMeta* current) {
  const absl::string_view metadata = JsonMember(patch, "metadata");
  const absl::string_view labels = JsonMember(metadata, "labels");
  const bool all_replaced = JsonString(JsonMember(metadata, "$patch")) == "replace";
  const std::string directive = all_replaced ? "replace" : JsonString(JsonMember(labels, "$patch"));
  if (labels != "null" && directive != "replace" && directive != "delete") return {};
  if (current == nullptr) return {.needs_current = true};
  if (current->uid.empty()) return {};

  const ObjectMeta written{.resource_version = JsonString(JsonMember(metadata, "resourceVersion"))};
  if (directive == "replace")
    return WithCurrentLabels(patch, written, RingLabelsOf(*current), *current);
  Json::Members removals;
  for (const auto& [key, value] : current->labels) {
    if (!IsRingLabelKey(key)) removals.emplace_back(key, nullptr);
  }
  return WithCurrentLabels(Spliced(patch, labels, Json::Object(removals).text()), written, {},
                           *current);
}

// Empty unless the operation is on all labels at once.
std::optional<std::string> KeepInOperation(absl::string_view operation, const Labels& ours) {
  const absl::string_view path = JsonMember(operation, "path");
  const absl::string_view value = JsonMember(operation, "value");
  const bool on_labels = JsonString(path) == "/metadata/labels";
  if (on_labels && JsonString(JsonMember(operation, "op")) == "remove") {
    return WithJsonMember(WithJsonMember(operation, "op", "\"replace\""), "value",
                          AddToLabels("{}", ours));
  }
  if (value.empty()) return std::nullopt;
  if (on_labels) return Spliced(operation, value, AddToLabels(value, ours));
  if (JsonString(path) == "/metadata")
    return Spliced(operation, value, AddToMetadata(value, ours, ""));
  if (path == "\"\"") return Spliced(operation, value, AddToObject(value, ours, ""));
  return std::nullopt;
}

KeptWrite KeepInJsonPatch(absl::string_view patch, const ObjectMeta* current) {
  const Labels ours = current == nullptr ? Labels() : RingLabelsOf(*current);
  bool on_all_labels = false;
  std::vector<std::string> operations;
  for (const JsonPart& operation : JsonParts(patch)) {
    const std::optional<std::string> kept = KeepInOperation(operation.value, ours);
    on_all_labels |= kept.has_value();
    operations.push_back(kept.value_or(std::string(operation.value)));
  }
  if (!on_all_labels) return {};
  if (current == nullptr) return {.needs_current = true};
  if (current->uid.empty()) return {};
  // Unlike a failed test, another version is reported as a conflict.
  const Json condition = Json::Object({{"op", "replace"},
                                       {"path", "/metadata/resourceVersion"},
                                       {"value", current->resource_version}});
  return {.body = absl::StrCat("[", condition.text(), ",", absl::StrJoin(operations, ","), "]"),
          .made_conditional = true};
}

}  // namespace

std::optional<ObjectMeta> MetadataInBody(absl::string_view body) {
  if (protobuf::HasMagic(body)) {
    try {
      // Whatever can be read here can be edited later.
      protobuf::WithLabels(body, {}, "");
      return protobuf::ReadObject(body);
    } catch (const protozero::exception&) {
      return std::nullopt;
    }
  }
  const absl::StatusOr<JsonDocument> document =
      JsonDocument::Parse(absl::StrCat("{\"metadata\":", JsonMember(body, "metadata"), "}"));
  if (!document.ok()) return std::nullopt;
  return ParseObjectMeta(document->root());
}

absl::StatusOr<KeptWrite> KeepLabels(const ShardScope& scope, const PlainVersions& versions,
                                     const ControllerWrite& write, const ObjectMeta* current) {
  if (write.form == WriteForm::kMergePatch) return KeepInMergePatch(write.body, current);
  if (write.form == WriteForm::kJsonPatch) return KeepInJsonPatch(write.body, current);

  const std::optional<ObjectMeta> object = MetadataInBody(write.body);
  if (!object && write.form == WriteForm::kUpdate) {
    return absl::InvalidArgumentError(
        "an update of a sharded resource must be an object with metadata, in JSON or protobuf");
  }
  // The sharder labels such a child a moment later.
  if (!object) return KeptWrite();
  if (write.form == WriteForm::kCreate) return KeepInCreate(scope, write, *object);
  if (write.form == WriteForm::kApply) return KeepInApply(scope, write, *object, current);

  if (const Labels* known = versions.Find(*object)) {
    return KeptWrite{.body = AddToObject(write.body, *known, "")};
  }
  if (current == nullptr) return KeptWrite{.needs_current = true};
  if (current->uid.empty()) return KeepInCreate(scope, write, *object);
  return WithCurrentLabels(write.body, *object, RingLabelsOf(*current), *current);
}

}  // namespace sharder
