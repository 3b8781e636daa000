#include "sharder/kube/wire/protobuf.h"

#include <cstdint>
#include <limits>
#include <protozero/pbf_reader.hpp>

#include "absl/strings/match.h"

// The field numbers are those of k8s.io/apimachinery's generated.proto files, in pkg/runtime and
// pkg/apis/meta/v1. Each `case` also names the wire type, so a field of another type is skipped.
namespace sharder::protobuf {
namespace {

using Reader = protozero::pbf_reader;

constexpr absl::string_view kMagic("k8s\0", 4);

constexpr uint32_t Bytes(uint32_t field) {
  return protozero::tag_and_type(field, protozero::pbf_wire_type::length_delimited);
}

Reader Open(absl::string_view message) { return {message.data(), message.size()}; }

absl::string_view Take(Reader& reader) {
  const protozero::data_view view = reader.get_view();
  return {view.data(), view.size()};
}

absl::string_view BytesField(absl::string_view message, uint32_t field) {
  Reader reader = Open(message);
  return reader.next(field, protozero::pbf_wire_type::length_delimited) ? Take(reader) : "";
}

int64_t IntegerField(absl::string_view message, uint32_t field) {
  Reader reader = Open(message);
  return reader.next(field, protozero::pbf_wire_type::varint) ? reader.get_int64() : 0;
}

// A body is the magic and then runtime.Unknown, which holds the type and the object itself.
absl::string_view Envelope(absl::string_view body) {
  if (!HasMagic(body)) throw protozero::exception();
  return body.substr(kMagic.size());
}
absl::string_view Unwrap(absl::string_view body) { return BytesField(Envelope(body), 2); }

OwnerRef ReadOwner(absl::string_view reference) {
  return {.group = GroupOf(BytesField(reference, 5)),
          .kind = std::string(BytesField(reference, 1)),
          .name = std::string(BytesField(reference, 3)),
          .uid = std::string(BytesField(reference, 4))};
}

struct Manager {
  absl::string_view name;
  int64_t time = std::numeric_limits<int64_t>::min();
};

// The writer of a ManagedFieldsEntry, unless that is ourselves or it wrote a subresource.
std::optional<Manager> ReadOtherManager(absl::string_view entry) {
  Manager manager{.name = BytesField(entry, 1)};
  if (manager.name == kFieldManager || !BytesField(entry, 8).empty()) return std::nullopt;
  if (const auto time = BytesField(entry, 4); !time.empty()) manager.time = IntegerField(time, 1);
  return manager;
}

// Every object has its metadata in the first field.
ObjectMeta ReadMetadata(absl::string_view object) {
  ObjectMeta meta;
  Manager latest;
  for (Reader reader = Open(BytesField(object, 1)); reader.next();) {
    switch (reader.tag_and_type()) {
      case Bytes(1):
        meta.name = reader.get_string();
        break;
      case Bytes(3):
        meta.ns = reader.get_string();
        break;
      case Bytes(5):
        meta.uid = reader.get_string();
        break;
      case Bytes(6):
        meta.resource_version = reader.get_string();
        break;
      case Bytes(9):  // deletionTimestamp
        meta.terminating = !Take(reader).empty();
        break;
      case Bytes(11): {
        const absl::string_view label = Take(reader);
        const absl::string_view key = BytesField(label, 1);
        if (!key.empty()) meta.labels.emplace_back(key, BytesField(label, 2));
        break;
      }
      case Bytes(13): {
        const absl::string_view reference = Take(reader);
        AddOwner(ReadOwner(reference), IntegerField(reference, 6) != 0, meta);
        break;
      }
      case Bytes(17):
        if (const auto other = ReadOtherManager(Take(reader));
            other && other->time >= latest.time) {
          latest = *other;
        }
        break;
      default:
        reader.skip();
    }
  }
  meta.last_manager = std::string(latest.name);
  return meta;
}

}  // namespace

bool HasMagic(absl::string_view body) { return absl::StartsWith(body, kMagic); }

ObjectMeta ReadObject(absl::string_view body) { return ReadMetadata(Unwrap(body)); }

std::optional<ServerStatus> ReadStatus(absl::string_view body) {
  if (BytesField(BytesField(Envelope(body), 1), 2) != "Status") return std::nullopt;
  const absl::string_view status = Unwrap(body);
  return ServerStatus{.code = static_cast<int>(IntegerField(status, 6)),
                      .message = std::string(BytesField(status, 3)),
                      .retry_after = absl::Seconds(IntegerField(BytesField(status, 5), 5)),
                      .continue_token = std::string(BytesField(BytesField(status, 1), 3))};
}

ObjectList ReadList(absl::string_view body) {
  const absl::string_view message = Unwrap(body);
  const absl::string_view list_meta = BytesField(message, 1);
  ObjectList list{.resource_version = std::string(BytesField(list_meta, 2)),
                  .continue_token = std::string(BytesField(list_meta, 3))};
  Reader items = Open(message);
  while (list.objects.size() <= kMaxObjectsInReply &&
         items.next(2, protozero::pbf_wire_type::length_delimited)) {
    list.objects.push_back({.meta = ReadMetadata(Take(items))});
  }
  return list;
}

WatchEvent ReadEvent(absl::string_view frame) {
  const absl::string_view body = BytesField(BytesField(frame, 2), 1);
  WatchEvent event;
  event.type = WatchEvent::TypeNamed(BytesField(frame, 1));
  if (event.type == WatchEvent::Type::kError) {
    event.error = DecodeStatus(body).value_or(ServerStatus());
  } else if (event.type != WatchEvent::Type::kUnknown) {
    event.object = {.meta = ReadObject(body), .added = BytesField(frame, 1) == "ADDED"};
  }
  return event;
}

}  // namespace sharder::protobuf
