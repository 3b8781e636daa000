#include "sharder/api/object.h"

#include "absl/strings/str_cat.h"
#include "sharder/base/text.h"

namespace sharder {
namespace {

std::string LastManager(JsonView managed_fields) {
  absl::string_view manager;
  absl::string_view latest;  // The server writes all of these in UTC, so they sort as text.
  for (const JsonView entry : managed_fields.elements()) {
    if (entry["manager"].view() == kFieldManager || !entry["subresource"].view().empty()) continue;
    if (entry["time"].view() < latest) continue;
    latest = entry["time"].view();
    manager = entry["manager"].view();
  }
  return std::string(manager);
}

}  // namespace

const std::string* FindLabel(const Labels& labels, absl::string_view key) {
  for (const auto& label : labels) {
    if (label.first == key) return &label.second;
  }
  return nullptr;
}

std::string GroupOf(absl::string_view api_version) {
  const size_t slash = api_version.find('/');
  return slash == absl::string_view::npos ? "" : std::string(api_version.substr(0, slash));
}

void AddOwner(OwnerRef owner, bool controller, ObjectMeta& object) {
  if (object.controller) return;
  if (controller) {
    object.controller = std::move(owner);
    object.other_owners.clear();
  } else if (object.other_owners.size() < kMaxOtherOwners) {
    object.other_owners.push_back(std::move(owner));
  }
}

ObjectMeta ParseObjectMeta(JsonView object) {
  const JsonView metadata = object["metadata"];
  ObjectMeta meta{.ns = metadata["namespace"].string(),
                  .name = metadata["name"].string(),
                  .uid = metadata["uid"].string(),
                  .resource_version = metadata["resourceVersion"].string(),
                  .terminating = !metadata["deletionTimestamp"].is_null(),
                  .last_manager = LastManager(metadata["managedFields"])};
  for (const auto& [key, value] : metadata["labels"].members()) {
    meta.labels.emplace_back(key, value.view());
  }
  for (const JsonView reference : metadata["ownerReferences"].elements()) {
    AddOwner({.group = GroupOf(reference["apiVersion"].view()),
              .kind = reference["kind"].string(),
              .name = reference["name"].string(),
              .uid = reference["uid"].string()},
             reference["controller"].boolean() == true, meta);
  }
  return meta;
}

std::optional<absl::Time> CreationTime(JsonView object) {
  return ParseTimestamp(object["metadata"]["creationTimestamp"].view());
}

std::string QualifiedName(absl::string_view ns, absl::string_view name) {
  return ns.empty() ? std::string(name) : absl::StrCat(ns, "/", name);
}

std::string ApiResource::Path(absl::string_view ns, absl::string_view name) const {
  std::string path = group.empty() ? "/api/" : absl::StrCat("/apis/", UrlEscape(group), "/");
  path += UrlEscape(version);
  if (namespaced && !ns.empty()) absl::StrAppend(&path, "/namespaces/", UrlEscape(ns));
  absl::StrAppend(&path, "/", UrlEscape(resource));
  if (!name.empty()) absl::StrAppend(&path, "/", UrlEscape(name));
  return path;
}

const ApiResource& LeaseResource() {
  static const ApiResource kResource{"coordination.k8s.io", "v1", "leases", "Lease", true};
  return kResource;
}

const ApiResource& NamespaceResource() {
  static const ApiResource kResource{"", "v1", "namespaces", "Namespace", false};
  return kResource;
}

const ApiResource& SecretResource() {
  static const ApiResource kResource{"", "v1", "secrets", "Secret", true};
  return kResource;
}

}  // namespace sharder
