#include "test/sim/store.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "sharder/api/names.h"
#include "sharder/base/text.h"
#include "test/sim/draft.h"

namespace sharder::sim {
namespace {

absl::Status Missing(const ApiResource& resource, absl::string_view name) {
  return absl::NotFoundError(absl::StrCat(resource.name().ToString(), " \"", name, "\" not found"));
}

absl::Status Conflict(const ApiResource& resource, absl::string_view name) {
  return absl::AbortedError(absl::StrCat("Operation cannot be fulfilled on ",
                                         resource.name().ToString(), " \"", name,
                                         "\": the object has been modified"));
}

absl::StatusOr<std::unique_ptr<Draft>> ParseObjectDraft(absl::string_view json) {
  absl::StatusOr<std::unique_ptr<Draft>> draft = Draft::Parse(json);
  if (draft.ok() && !(*draft)->root().IsObject()) {
    return absl::InvalidArgumentError("the body is no JSON object");
  }
  return draft;
}

// Validates the labels, and drops them if there are none.
absl::Status NormalizeLabels(Draft& draft) {
  const auto labels = draft.view()["metadata"]["labels"].members();
  for (const auto& [key, value] : labels) {
    if (!IsLabelKey(key) || !value.is_string() || !IsLabelValue(value.view())) {
      return absl::FailedPreconditionError(absl::StrCat("metadata.labels: Invalid value: ", key));
    }
  }
  if (labels.empty()) EraseMember(draft.metadata(), "labels");
  return absl::OkStatus();
}

// Of an entry's fields, only the labels are kept track of.
void RecordManager(Draft& draft, JsonView before, absl::string_view manager, Part part,
                   absl::Time now) {
  if (manager.empty()) return;
  const absl::string_view subresource = part == Part::kStatus ? "status" : "";
  Value* entries = FindMember(draft.metadata(), "managedFields");
  if (entries == nullptr || !entries->IsArray()) {
    entries = &draft.Set(draft.metadata(), "managedFields", Value(rapidjson::kArrayType));
  }
  const auto is_mine = [&](const Value& entry) {
    return JsonView(&entry)["manager"].view() == manager &&
           JsonView(&entry)["subresource"].view() == subresource;
  };
  if (std::none_of(entries->Begin(), entries->End(), is_mine)) {
    Value entry(rapidjson::kObjectType);
    draft.SetString(entry, "manager", manager);
    draft.SetString(entry, "operation", "Update");
    if (!subresource.empty()) draft.SetString(entry, "subresource", subresource);
    draft.Append(*entries, std::move(entry));
  }
  const JsonView old_labels = before["metadata"]["labels"];
  const JsonView new_labels = draft.view()["metadata"]["labels"];
  for (Value& entry : entries->GetArray()) {
    if (is_mine(entry)) draft.SetString(entry, "time", FormatTimestamp(now));
    Value& owned =
        draft.Object(draft.Object(draft.Object(entry, "fieldsV1"), "f:metadata"), "f:labels");
    for (const auto& [key, value] : old_labels.members()) {
      if (new_labels[key].is_null() || new_labels[key].view() != value.view()) {
        EraseMember(owned, absl::StrCat("f:", key));
      }
    }
    if (!is_mine(entry)) continue;
    for (const auto& [key, value] : new_labels.members()) {
      if (old_labels[key].is_null() || old_labels[key].view() != value.view()) {
        draft.Object(owned, absl::StrCat("f:", key));
      }
    }
  }
}

bool HasFinalizers(JsonView object) { return !object["metadata"]["finalizers"].elements().empty(); }

std::string DescribeCommit(const Commit& commit) {
  const StoredObject& object = commit.object();
  std::string text =
      absl::StrCat(commit.writer, " wrote v", commit.version, " of ", commit.resource->resource,
                   " ", QualifiedName(object.meta().ns, object.meta().name), ": ");
  if (!commit.after) return text + "deleted";
  absl::StrAppend(&text, absl::StrJoin(object.meta().labels, ",", absl::PairFormatter("=")));
  if (const auto& owner = object.meta().controller) absl::StrAppend(&text, " of ", owner->name);
  const Value* spec = FindMember(object.draft().root(), "spec");
  if (spec != nullptr) absl::StrAppend(&text, " ", Serialize(*spec));
  return text;
}

}  // namespace

void Store::Install(const ApiResource& resource, bool has_status) {
  Collection& collection = collections_[resource.name()];
  collection.resource = resource;
  collection.served = true;
  collection.has_status = has_status;
}

void Store::Uninstall(const ApiResource& resource) {
  for (const ObjectPtr& object : List(resource)) Write(resource, object, nullptr, {});
  collections_[resource.name()].served = false;
}

std::vector<ApiResource> Store::resources() const {
  std::vector<ApiResource> result;
  for (const auto& [name, collection] : collections_) {
    if (collection.served) result.push_back(collection.resource);
  }
  return result;
}

const Store::Collection* Store::Served(const GroupResource& name) const {
  const auto found = collections_.find(name);
  return found != collections_.end() && found->second.served ? &found->second : nullptr;
}

const ApiResource* Store::Find(const GroupResource& name) const {
  const Collection* collection = Served(name);
  return collection == nullptr ? nullptr : &collection->resource;
}

bool Store::HasStatus(const ApiResource& resource) const {
  const Collection* collection = Served(resource.name());
  return collection != nullptr && collection->has_status;
}

absl::StatusOr<ObjectPtr> Store::Create(const ApiResource& resource, absl::string_view json,
                                        const Writer& writer, absl::string_view ns) {
  if (Served(resource.name()) == nullptr) return Missing(resource, "");
  absl::StatusOr<std::unique_ptr<Draft>> parsed = ParseObjectDraft(json);
  if (!parsed.ok()) return parsed.status();
  Draft& draft = **parsed;
  draft.SetString(draft.root(), "apiVersion", resource.api_version());
  draft.SetString(draft.root(), "kind", resource.kind);
  if (HasStatus(resource)) EraseMember(draft.root(), "status");

  const JsonView given = draft.view()["metadata"];
  std::string name = given["name"].string();
  if (name.empty() && given["generateName"].is_string()) {
    name = absl::StrCat(given["generateName"].view(), absl::Hex(version_, absl::kZeroPad5));
  }
  const std::string space(ns.empty() ? given["namespace"].view() : ns);
  if (name.empty()) return absl::FailedPreconditionError("metadata.name: Required value");
  if (space.empty() == resource.namespaced) {
    return absl::InvalidArgumentError("the namespace does not fit the resource's scope");
  }
  if (Get(resource, space, name)) {
    return absl::AlreadyExistsError(
        absl::StrCat(resource.name().ToString(), " \"", name, "\" already exists"));
  }

  Value& metadata = draft.metadata();
  draft.SetString(metadata, "name", name);
  if (resource.namespaced) draft.SetString(metadata, "namespace", space);
  draft.SetString(metadata, "uid", absl::StrCat("uid-", name_, "-", version_ + 1));
  draft.SetString(metadata, "creationTimestamp", FormatTimestamp(world_.wall_time()));
  draft.Set(metadata, "generation", Value(1));
  if (resource == NamespaceResource()) {
    draft.SetString(draft.Object(metadata, "labels"), "kubernetes.io/metadata.name", name);
  }
  if (absl::Status status = NormalizeLabels(draft); !status.ok()) return status;
  RecordManager(draft, JsonView(), writer.manager, Part::kObject, world_.wall_time());
  return Write(resource, nullptr, *std::move(parsed), writer);
}

absl::StatusOr<ObjectPtr> Store::Update(const ApiResource& resource, absl::string_view ns,
                                        absl::string_view name, absl::string_view json,
                                        const Writer& writer, Part part) {
  absl::StatusOr<std::unique_ptr<Draft>> draft = ParseObjectDraft(json);
  if (!draft.ok()) return draft.status();
  const ObjectPtr before = Get(resource, ns, name);
  const absl::string_view uid = (*draft)->view()["metadata"]["uid"].view();
  if (!before) {
    // Of the resources that matter here, only a Lease is created by an update.
    if (resource != LeaseResource()) return Missing(resource, name);
    return uid.empty() ? Create(resource, json, writer, ns) : Conflict(resource, name);
  }
  if (!uid.empty() && uid != before->meta().uid) return Conflict(resource, name);
  return Replace(resource, before, *std::move(draft), writer, part);
}

absl::StatusOr<ObjectPtr> Store::Patch(const ApiResource& resource, absl::string_view ns,
                                       absl::string_view name, absl::string_view json,
                                       const Writer& writer, PatchType type, Part part) {
  const ObjectPtr before = Get(resource, ns, name);
  if (!before) {
    return type == PatchType::kApply ? Create(resource, json, writer, ns) : Missing(resource, name);
  }
  const absl::StatusOr<std::unique_ptr<Draft>> patch = Draft::Parse(json);
  if (!patch.ok()) return patch.status();
  if ((*patch)->root().IsArray() != (type == PatchType::kJson)) {
    return absl::InvalidArgumentError("the patch does not fit its content type");
  }
  std::unique_ptr<Draft> draft = before->draft().Clone();
  if (type == PatchType::kJson) {
    if (absl::Status status = draft->JsonPatch(**patch); !status.ok()) return status;
  } else {
    // An apply is taken to come from the only manager of the spec.
    if (type == PatchType::kApply) EraseMember(draft->root(), "spec");
    draft->MergePatch(**patch);
  }
  return Replace(resource, before, std::move(draft), writer, part);
}

absl::StatusOr<ObjectPtr> Store::Replace(const ApiResource& resource, const ObjectPtr& before,
                                         std::unique_ptr<Draft> draft, const Writer& writer,
                                         Part part) {
  const Draft& old = before->draft();
  const absl::string_view version = draft->view()["metadata"]["resourceVersion"].view();
  if (!version.empty() && version != before->meta().resource_version) {
    return Conflict(resource, before->meta().name);
  }
  const absl::string_view uid = draft->view()["metadata"]["uid"].view();
  if (!uid.empty() && uid != before->meta().uid) {
    return absl::FailedPreconditionError("metadata.uid: field is immutable");
  }

  if (part == Part::kStatus) {
    const std::unique_ptr<Draft> given = std::exchange(draft, old.Clone());
    draft->CopyMember(draft->root(), "status", given->root());
  } else if (HasStatus(resource)) {
    draft->CopyMember(draft->root(), "status", old.root());
  }
  for (const char* key : {"apiVersion", "kind"}) draft->CopyMember(draft->root(), key, old.root());
  for (const char* key : {"name", "namespace", "uid", "resourceVersion", "generation",
                          "creationTimestamp", "deletionTimestamp", "managedFields"}) {
    draft->CopyMember(draft->metadata(), key, old.metadata());
  }
  if (plugin_) plugin_(*before, *draft);
  if (absl::Status status = NormalizeLabels(*draft); !status.ok()) return status;

  if (!EqualBut(draft->root(), old.root(), {"metadata", "status"})) {
    const int64_t generation = old.view()["metadata"]["generation"].integer().value_or(0);
    draft->Set(draft->metadata(), "generation", Value(generation + 1));
  } else if (EqualBut(draft->root(), old.root(), {})) {
    return before;
  }
  if (before->meta().terminating && !HasFinalizers(draft->view())) {
    return Write(resource, before, nullptr, writer);
  }
  RecordManager(*draft, old.view(), writer.manager, part, world_.wall_time());
  return Write(resource, before, std::move(draft), writer);
}

absl::StatusOr<ObjectPtr> Store::Delete(const ApiResource& resource, absl::string_view ns,
                                        absl::string_view name, const Writer& writer,
                                        absl::string_view options) {
  const ObjectPtr before = Get(resource, ns, name);
  if (!before) return Missing(resource, name);
  if (!options.empty()) {
    const absl::StatusOr<std::unique_ptr<Draft>> parsed = ParseObjectDraft(options);
    if (!parsed.ok()) return parsed.status();
    for (const auto& [key, value] : (*parsed)->view()["preconditions"].members()) {
      if (before->whole()["metadata"][key].view() != value.view()) return Conflict(resource, name);
    }
  }
  if (!HasFinalizers(before->whole())) return Write(resource, before, nullptr, writer);
  if (before->meta().terminating) return before;
  std::unique_ptr<Draft> draft = before->draft().Clone();
  draft->SetString(draft->metadata(), "deletionTimestamp", FormatTimestamp(world_.wall_time()));
  return Write(resource, before, std::move(draft), writer);
}

ObjectPtr Store::Write(const ApiResource& resource, const ObjectPtr& before,
                       std::unique_ptr<Draft> draft, const Writer& writer) {
  Collection& collection = collections_[resource.name()];
  Commit commit{&collection.resource, ++version_, before, nullptr, writer.name};
  if (draft) commit.after = std::make_shared<StoredObject>(std::move(draft), version_);
  Key key(commit.object().meta().ns, commit.object().meta().name);
  if (commit.after) {
    collection.objects[std::move(key)] = commit.after;
  } else {
    collection.objects.erase(key);
  }
  collection.history.push_back(commit);
  if (world_.tracing()) world_.Trace(name_, DescribeCommit(commit));
  for (auto observer = observers_.begin(); observer != observers_.end();) {
    (observer++)->second(commit);
  }
  return commit.after ? commit.after : commit.before;
}

ObjectPtr Store::Get(const ApiResource& resource, absl::string_view ns,
                     absl::string_view name) const {
  const Collection* collection = Served(resource.name());
  if (collection == nullptr) return nullptr;
  const auto found = collection->objects.find(Key(ns, name));
  return found == collection->objects.end() ? nullptr : found->second;
}

std::vector<ObjectPtr> Store::List(const ApiResource& resource) const {
  std::vector<ObjectPtr> result;
  if (const Collection* collection = Served(resource.name())) {
    for (const auto& [key, object] : collection->objects) result.push_back(object);
  }
  return result;
}

absl::StatusOr<std::vector<ObjectPtr>> Store::ListAt(const ApiResource& resource,
                                                     int64_t version) const {
  const absl::StatusOr<std::vector<Commit>> later = CommitsAfter(resource, version);
  if (!later.ok()) return later.status();
  if (later->empty()) return List(resource);
  std::map<Key, ObjectPtr> objects = Served(resource.name())->objects;
  for (auto commit = later->rbegin(); commit != later->rend(); ++commit) {
    objects[{commit->object().meta().ns, commit->object().meta().name}] = commit->before;
  }
  std::vector<ObjectPtr> result;
  for (const auto& [key, object] : objects) {
    if (object) result.push_back(object);
  }
  return result;
}

absl::StatusOr<std::vector<Commit>> Store::CommitsAfter(const ApiResource& resource,
                                                        int64_t version) const {
  const Collection* collection = Served(resource.name());
  if (collection == nullptr) return Missing(resource, "");
  if (version < compacted_) {
    return absl::OutOfRangeError(
        absl::StrCat("too old resource version: ", version, " (", compacted_, ")"));
  }
  const std::vector<Commit>& history = collection->history;
  const auto first = std::partition_point(history.begin(), history.end(),
                                          [&](const Commit& c) { return c.version <= version; });
  return std::vector<Commit>(first, history.end());
}

void Store::Compact() {
  world_.Trace(name_, "compacts its history");
  compacted_ = version_;
  for (auto& [name, collection] : collections_) collection.history.clear();
}

Handle Store::Observe(std::function<void(const Commit&)> observer) {
  const int64_t id = next_observer_++;
  observers_[id] = std::move(observer);
  return OnDestroy([this, id] { observers_.erase(id); });
}

}  // namespace sharder::sim
