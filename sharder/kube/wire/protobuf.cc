#include "sharder/kube/wire/protobuf.h"

#include <cstdint>
#include <limits>
#include <protozero/pbf_reader.hpp>
#include <utility>

#include "absl/strings/match.h"
#include "sharder/kube/wire/limits.h"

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
absl::string_view KindOf(absl::string_view body) {
  return BytesField(BytesField(body.substr(kMagic.size()), 1), 2);
}
absl::string_view Unwrap(absl::string_view body) {
  return BytesField(body.substr(kMagic.size()), 2);
}

std::optional<OwnerRef> ReadController(absl::string_view reference) {
  if (IntegerField(reference, 6) == 0) return std::nullopt;
  const absl::string_view api_version = BytesField(reference, 5);
  const size_t slash = api_version.find('/');
  return OwnerRef{
      .group = slash == absl::string_view::npos ? "" : std::string(api_version.substr(0, slash)),
      .kind = std::string(BytesField(reference, 1)),
      .name = std::string(BytesField(reference, 3)),
      .uid = std::string(BytesField(reference, 4))};
}

// Finds ObjectMeta::last_manager among the ManagedFieldsEntry messages that it is shown.
class LatestManager {
 public:
  void Consider(absl::string_view entry) {
    absl::string_view manager;
    int64_t time = kNoTime;
    for (Reader reader = Open(entry); reader.next();) {
      switch (reader.tag_and_type()) {
        case Bytes(1):
          manager = Take(reader);
          break;
        case Bytes(4):
          time = IntegerField(Take(reader), 1);
          break;
        case Bytes(8):  // subresource
          if (!Take(reader).empty()) return;
          break;
        default:
          reader.skip();
      }
    }
    if (manager == kFieldManager || time < time_) return;
    name_ = manager;
    time_ = time;
  }

  absl::string_view name() const { return name_; }

 private:
  static constexpr int64_t kNoTime = std::numeric_limits<int64_t>::min();

  absl::string_view name_;
  int64_t time_ = kNoTime;
};

// Every object has its metadata in the first field.
void ReadMetadata(absl::string_view object, ObjectMeta& meta) {
  LatestManager manager;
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
        if (!meta.controller) meta.controller = ReadController(reference);
        break;
      }
      case Bytes(17):
        manager.Consider(Take(reader));
        break;
      default:
        reader.skip();
    }
  }
  meta.last_manager = std::string(manager.name());
}

// protozero reports a malformed message by throwing.
template <typename Read>
auto UnlessMalformed(const Read& read) -> std::optional<decltype(read())> {
  try {
    return read();
  } catch (const protozero::exception&) {
    return std::nullopt;
  }
}

}  // namespace

bool HasMagic(absl::string_view body) { return absl::StartsWith(body, kMagic); }

std::optional<ObjectMeta> ReadObject(absl::string_view body) {
  if (!HasMagic(body)) return std::nullopt;
  return UnlessMalformed([body] {
    ObjectMeta meta;
    ReadMetadata(Unwrap(body), meta);
    return meta;
  });
}

std::optional<ServerStatus> ReadStatus(absl::string_view body) {
  if (!HasMagic(body) || UnlessMalformed([body] { return KindOf(body); }) != "Status") {
    return std::nullopt;
  }
  return UnlessMalformed([body] {
    const absl::string_view status = Unwrap(body);
    const absl::string_view details = BytesField(status, 5);
    return ServerStatus{.code = static_cast<int>(IntegerField(status, 6)),
                        .message = std::string(BytesField(status, 3)),
                        .retry_after = absl::Seconds(IntegerField(details, 5))};
  });
}

std::optional<ObjectList> ReadList(absl::string_view body) {
  if (!HasMagic(body)) return std::nullopt;
  return UnlessMalformed([body] {
    const absl::string_view message = Unwrap(body);
    const absl::string_view list_meta = BytesField(message, 1);
    ObjectList list{.resource_version = std::string(BytesField(list_meta, 2)),
                    .continue_token = std::string(BytesField(list_meta, 3))};
    Reader items = Open(message);
    while (list.objects.size() <= kMaxObjectsInReply &&
           items.next(2, protozero::pbf_wire_type::length_delimited)) {
      ReadMetadata(Take(items), list.objects.emplace_back().meta);
    }
    return list;
  });
}

std::optional<RawEvent> ReadEvent(absl::string_view frame) {
  return UnlessMalformed([frame] {
    return RawEvent{.type = BytesField(frame, 1), .object = BytesField(BytesField(frame, 2), 1)};
  });
}

}  // namespace sharder::protobuf
