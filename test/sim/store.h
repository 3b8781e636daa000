// The objects of the in-memory API server and their history. Tests may use it directly.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "sharder/api/object.h"
#include "test/sim/filter.h"
#include "test/sim/stored_object.h"
#include "test/sim/world.h"

namespace sharder::sim {

// A write that changed something.
struct Commit {
  const ApiResource* resource = nullptr;
  int64_t version = 0;
  ObjectPtr before;    // Null for a creation.
  ObjectPtr after;     // Null for a deletion.
  std::string writer;  // Writer::name.

  const StoredObject& object() const { return after ? *after : *before; }
};

struct Writer {
  std::string name = "test";  // The process.
  std::string manager;        // Without one, managedFields are left as they are.
};

enum class PatchType { kMerge, kJson, kApply };
enum class Part { kObject, kStatus };

// Errors stand for these replies:
//   kInvalidArgument 400   kNotFound 404   kAborted, kAlreadyExists 409   kOutOfRange 410
//   kFailedPrecondition 422
class Store {
 public:
  Store(World& world, std::string name) : world_(world), name_(std::move(name)) {}

  // One version for each resource. With `has_status`, only the subresource writes the status.
  void Install(const ApiResource& resource, bool has_status = false);
  // Deletes its objects first, as deleting a CRD does.
  void Uninstall(const ApiResource& resource);
  std::vector<ApiResource> resources() const;
  // Null if it is not served.
  const ApiResource* Find(const GroupResource& name) const;
  bool HasStatus(const ApiResource& resource) const;

  // The object's namespace is `ns`, or else the one in its metadata. Namespaces need not exist.
  absl::StatusOr<ObjectPtr> Create(const ApiResource& resource, absl::string_view json,
                                   const Writer& writer = {}, absl::string_view ns = "");
  absl::StatusOr<ObjectPtr> Update(const ApiResource& resource, absl::string_view ns,
                                   absl::string_view name, absl::string_view json,
                                   const Writer& writer = {}, Part part = Part::kObject);
  absl::StatusOr<ObjectPtr> Patch(const ApiResource& resource, absl::string_view ns,
                                  absl::string_view name, absl::string_view json,
                                  const Writer& writer = {}, PatchType type = PatchType::kMerge,
                                  Part part = Part::kObject);
  // `options` are DeleteOptions, of which the preconditions count. Finalizers hold an object back.
  absl::StatusOr<ObjectPtr> Delete(const ApiResource& resource, absl::string_view ns,
                                   absl::string_view name, const Writer& writer = {},
                                   absl::string_view options = "");

  // Null if there is none.
  ObjectPtr Get(const ApiResource& resource, absl::string_view ns, absl::string_view name) const;
  // In the order of namespace and name.
  std::vector<ObjectPtr> List(const ApiResource& resource) const;
  // As things stood at `version`.
  absl::StatusOr<std::vector<ObjectPtr>> ListAt(const ApiResource& resource, int64_t version) const;
  absl::StatusOr<std::vector<Commit>> CommitsAfter(const ApiResource& resource,
                                                   int64_t version) const;

  const std::string& name() const { return name_; }
  int64_t version() const { return version_; }
  // Forgets all history, so that lists and watches from an older version fail.
  void Compact();

  // `observer` is called within each commit, and must not write.
  [[nodiscard]] Handle Observe(std::function<void(const Commit&)> observer);
  // `plugin` may change each update before it is stored.
  void Admit(std::function<void(const StoredObject& before, Draft& after)> plugin) {
    plugin_ = std::move(plugin);
  }

 private:
  using Key = std::pair<std::string, std::string>;
  struct Collection {
    ApiResource resource;
    bool served = false;
    bool has_status = false;
    std::map<Key, ObjectPtr> objects;
    std::vector<Commit> history;
  };

  // Null if it is not served.
  const Collection* Served(const GroupResource& name) const;
  absl::StatusOr<ObjectPtr> Replace(const ApiResource& resource, const ObjectPtr& before,
                                    std::unique_ptr<Draft> draft, const Writer& writer, Part part);
  // Deletes `before` if `draft` is null.
  ObjectPtr Write(const ApiResource& resource, const ObjectPtr& before,
                  std::unique_ptr<Draft> draft, const Writer& writer);

  World& world_;
  std::string name_;
  int64_t version_ = 1;
  int64_t compacted_ = 0;
  std::map<GroupResource, Collection> collections_;
  std::function<void(const StoredObject&, Draft&)> plugin_;
  int64_t next_observer_ = 0;
  std::map<int64_t, std::function<void(const Commit&)>> observers_;
};

}  // namespace sharder::sim
