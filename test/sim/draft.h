// An object that is being edited, and the patches that edit it. Internal to the store.
#pragma once

#include <initializer_list>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "rapidjson/document.h"
#include "sharder/base/json.h"

namespace sharder::sim {

using Value = rapidjson::Value;

std::string Serialize(const Value& value);
// Null if `object` is no object or has no such member.
const Value* FindMember(const Value& object, absl::string_view key);
Value* FindMember(Value& object, absl::string_view key);
void EraseMember(Value& object, absl::string_view key);
// Compares two objects without the `ignored` members.
bool EqualBut(const Value& a, const Value& b, std::initializer_list<absl::string_view> ignored);

class Draft {
 public:
  static absl::StatusOr<std::unique_ptr<Draft>> Parse(absl::string_view text);
  std::unique_ptr<Draft> Clone() const;

  Value& root() { return document_; }
  const Value& root() const { return document_; }
  JsonView view() const { return JsonView(&document_); }
  Value& metadata() { return Object(document_, "metadata"); }
  const Value& metadata() const { return *FindMember(document_, "metadata"); }

  // These take a value of this draft.
  // The member `key`, which is made an empty object unless it is an object.
  Value& Object(Value& object, absl::string_view key);
  Value& Set(Value& object, absl::string_view key, Value value);
  void SetString(Value& object, absl::string_view key, absl::string_view text);
  // Makes the member `key` what it is in `source`, where it may be missing.
  void CopyMember(Value& object, absl::string_view key, const Value& source);
  void Append(Value& array, Value value) { array.PushBack(value, pool_); }

  // RFC 7386 and RFC 6902. The second fails with kFailedPrecondition.
  void MergePatch(const Draft& patch) { Merge(document_, patch.root()); }
  absl::Status JsonPatch(const Draft& patch);

 private:
  static constexpr size_t kChunkBytes = 2048;

  Value Copy(const Value& value);
  void Merge(Value& target, const Value& patch);
  bool ApplyOperation(const Value& operation);

  rapidjson::MemoryPoolAllocator<> pool_{kChunkBytes};
  rapidjson::Document document_{&pool_};
};

}  // namespace sharder::sim
