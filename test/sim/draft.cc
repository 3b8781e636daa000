#include "test/sim/draft.h"

#include <algorithm>
#include <utility>

#include "rapidjson/pointer.h"
#include "rapidjson/stringbuffer.h"
#include "rapidjson/writer.h"

namespace sharder::sim {
namespace {

absl::string_view TextOf(const Value& value) { return JsonView(&value).view(); }

// RapidJSON's own comparison is ambiguous in C++20.
bool Equal(const Value& a, const Value& b) { return a.operator==(b); }

// Walks members by address: their iterators' comparisons are ambiguous in C++20 too.
template <typename Visit>
void ForEachMember(const Value& object, Visit visit) {
  for (rapidjson::SizeType i = 0; i < object.MemberCount(); ++i) {
    const auto& member = object.MemberBegin()[i];
    visit(TextOf(member.name), member.value);
  }
}

int IndexOf(const Value& object, absl::string_view key) {
  if (!object.IsObject()) return -1;
  for (rapidjson::SizeType i = 0; i < object.MemberCount(); ++i) {
    const Value& name = object.MemberBegin()[i].name;
    if (absl::string_view(name.GetString(), name.GetStringLength()) == key) {
      return static_cast<int>(i);
    }
  }
  return -1;
}

}  // namespace

std::string Serialize(const Value& value) {
  rapidjson::StringBuffer buffer(nullptr, 1024);
  rapidjson::Writer<rapidjson::StringBuffer> writer(buffer);
  value.Accept(writer);
  return {buffer.GetString(), buffer.GetSize()};
}

const Value* FindMember(const Value& object, absl::string_view key) {
  const int index = IndexOf(object, key);
  return index < 0 ? nullptr : &object.MemberBegin()[index].value;
}

Value* FindMember(Value& object, absl::string_view key) {
  const int index = IndexOf(object, key);
  return index < 0 ? nullptr : &object.MemberBegin()[index].value;
}

void EraseMember(Value& object, absl::string_view key) {
  const int index = IndexOf(object, key);
  if (index >= 0) object.RemoveMember(object.MemberBegin() + index);
}

bool EqualBut(const Value& a, const Value& b, std::initializer_list<absl::string_view> ignored) {
  const auto counts = [&](absl::string_view key) {
    return std::find(ignored.begin(), ignored.end(), key) == ignored.end();
  };
  bool equal = true;
  ForEachMember(a, [&](absl::string_view key, const Value& value) {
    if (!equal || !counts(key)) return;
    const Value* other = FindMember(b, key);
    equal = other != nullptr && Equal(value, *other);
  });
  ForEachMember(b, [&](absl::string_view key, const Value&) {
    equal = equal && (!counts(key) || FindMember(a, key) != nullptr);
  });
  return equal;
}

absl::StatusOr<std::unique_ptr<Draft>> Draft::Parse(absl::string_view text) {
  auto draft = std::make_unique<Draft>();
  draft->document_.Parse(std::string(text).c_str());
  if (draft->document_.HasParseError() || !(draft->root().IsObject() || draft->root().IsArray())) {
    return absl::InvalidArgumentError("the body is no JSON object or array");
  }
  return draft;
}

std::unique_ptr<Draft> Draft::Clone() const {
  auto copy = std::make_unique<Draft>();
  copy->root() = copy->Copy(root());
  return copy;
}

Value Draft::Copy(const Value& value) { return {value, pool_}; }

Value& Draft::Object(Value& object, absl::string_view key) {
  Value* member = FindMember(object, key);
  if (member != nullptr && member->IsObject()) return *member;
  return Set(object, key, Value(rapidjson::kObjectType));
}

Value& Draft::Set(Value& object, absl::string_view key, Value value) {
  if (Value* member = FindMember(object, key)) return *member = value;
  object.AddMember(Value(key.data(), static_cast<rapidjson::SizeType>(key.size()), pool_), value,
                   pool_);
  return object.MemberBegin()[object.MemberCount() - 1].value;
}

void Draft::SetString(Value& object, absl::string_view key, absl::string_view text) {
  Set(object, key, Value(text.data(), static_cast<rapidjson::SizeType>(text.size()), pool_));
}

void Draft::CopyMember(Value& object, absl::string_view key, const Value& source) {
  const Value* member = FindMember(source, key);
  if (member == nullptr) return EraseMember(object, key);
  const Value* present = FindMember(object, key);
  if (present == nullptr || !Equal(*present, *member)) Set(object, key, Copy(*member));
}

void Draft::Merge(Value& target, const Value& patch) {
  ForEachMember(patch, [&](absl::string_view key, const Value& value) {
    if (value.IsNull()) {
      EraseMember(target, key);
    } else if (value.IsObject()) {
      Merge(Object(target, key), value);
    } else {
      Set(target, key, Copy(value));
    }
  });
}

absl::Status Draft::JsonPatch(const Draft& patch) {
  for (const Value& operation : patch.root().GetArray()) {
    if (!ApplyOperation(operation)) {
      return absl::FailedPreconditionError(
          "the server rejected our request due to an error in our request");
    }
  }
  return absl::OkStatus();
}

bool Draft::ApplyOperation(const Value& operation) {
  const absl::string_view op = JsonView(&operation)["op"].view();
  const std::string path = JsonView(&operation)["path"].string();
  const rapidjson::Pointer pointer(path.c_str());
  if (!pointer.IsValid() || pointer.GetTokenCount() == 0) return false;
  const Value* parent =
      rapidjson::Pointer(pointer.GetTokens(), pointer.GetTokenCount() - 1).Get(root());
  if (parent == nullptr) return false;
  if (op == "remove") return pointer.Erase(root());
  // Only a move onto itself is modelled.
  if (op == "move") {
    return JsonView(&operation)["from"].view() == path && pointer.Get(root()) != nullptr;
  }

  const Value* value = FindMember(operation, "value");
  if (value == nullptr) return false;
  const Value* present = pointer.Get(root());
  if (op == "test") return present == nullptr ? value->IsNull() : Equal(*present, *value);
  // Inserting into an array is left out. The real server also replaces a member that is missing.
  if ((op != "add" && op != "replace") || !parent->IsObject()) return false;
  Value copy = Copy(*value);
  pointer.Set(root(), copy, pool_);
  return true;
}

}  // namespace sharder::sim
