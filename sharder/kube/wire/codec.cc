#include "sharder/kube/wire/codec.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "sharder/kube/wire/limits.h"
#include "sharder/kube/wire/metadata.h"
#include "sharder/kube/wire/protobuf.h"

namespace sharder {
namespace {

absl::Status Undecodable(absl::string_view why) {
  return absl::UnavailableError(absl::StrCat("cannot decode the server's reply: ", why));
}

absl::Status MalformedProtobuf() { return Undecodable("invalid protobuf"); }

ServerStatus StatusFromJson(JsonView status) {
  return {
      .code = static_cast<int>(status["code"].integer().value_or(0)),
      .message = status["message"].string(),
      .retry_after = absl::Seconds(status["details"]["retryAfterSeconds"].integer().value_or(0))};
}

// A write that carried an empty version would be unconditional.
absl::Status CheckIdentified(const ObjectMeta& meta) {
  if (meta.name.empty()) return Undecodable("an object has no name");
  if (meta.resource_version.empty()) return Undecodable("an object has no resourceVersion");
  return absl::OkStatus();
}

absl::StatusOr<ObjectMeta> ObjectFromBody(std::string body) {
  if (protobuf::HasMagic(body)) {
    std::optional<ObjectMeta> meta = protobuf::ReadObject(body);
    if (!meta) return MalformedProtobuf();
    return *std::move(meta);
  }
  const absl::StatusOr<JsonDocument> document = DecodeJson(std::move(body));
  if (!document.ok()) return document.status();
  return ParseObjectMeta(document->root());
}

absl::StatusOr<ObjectList> ListFromBody(std::string body) {
  if (protobuf::HasMagic(body)) {
    std::optional<ObjectList> list = protobuf::ReadList(body);
    if (!list) return MalformedProtobuf();
    return *std::move(list);
  }
  absl::StatusOr<JsonDocument> document = DecodeJson(std::move(body));
  if (!document.ok()) return document.status();
  const JsonView root = document->root();
  ObjectList list{.resource_version = root["metadata"]["resourceVersion"].string(),
                  .continue_token = root["metadata"]["continue"].string(),
                  .document = *std::move(document)};
  for (const JsonView item : root["items"].elements()) {
    if (list.objects.size() > kMaxObjectsInReply) break;
    list.objects.push_back({ParseObjectMeta(item), item});
  }
  return list;
}

absl::StatusOr<WatchEvent::Type> EventTypeNamed(absl::string_view name) {
  if (name == "ADDED" || name == "MODIFIED") return WatchEvent::Type::kUpdated;
  if (name == "DELETED") return WatchEvent::Type::kRemoved;
  if (name == "BOOKMARK") return WatchEvent::Type::kBookmark;
  if (name == "ERROR") return WatchEvent::Type::kError;
  return Undecodable("a watch event is of no known type");
}

// These two assign field by field: g++ 12 takes a nested initialiser's fields for uninitialised.
WatchEvent ErrorEvent(ServerStatus error) {
  WatchEvent event;
  event.error = std::move(error);
  return event;
}

WatchEvent ObjectEvent(WatchEvent::Type type, ObjectMeta meta) {
  WatchEvent event;
  event.type = type;
  event.object.meta = std::move(meta);
  return event;
}

absl::StatusOr<WatchEvent> EventFromProtobuf(absl::string_view frame) {
  const std::optional<protobuf::RawEvent> raw = protobuf::ReadEvent(frame);
  if (!raw) return MalformedProtobuf();
  const absl::StatusOr<WatchEvent::Type> type = EventTypeNamed(raw->type);
  if (!type.ok()) return type.status();
  if (*type == WatchEvent::Type::kError) {
    return ErrorEvent(DecodeStatus(raw->object).value_or(ServerStatus()));
  }
  std::optional<ObjectMeta> meta = protobuf::ReadObject(raw->object);
  if (!meta) return MalformedProtobuf();
  return ObjectEvent(*type, *std::move(meta));
}

absl::StatusOr<WatchEvent> EventFromJson(absl::string_view frame) {
  absl::StatusOr<JsonDocument> document = DecodeJson(std::string(frame));
  if (!document.ok()) return document.status();
  const absl::StatusOr<WatchEvent::Type> type = EventTypeNamed(document->root()["type"].view());
  if (!type.ok()) return type.status();
  const JsonView object = document->root()["object"];
  if (*type == WatchEvent::Type::kError) return ErrorEvent(StatusFromJson(object));
  WatchEvent event = ObjectEvent(*type, ParseObjectMeta(object));
  event.object.whole = object;
  event.document = *std::move(document);
  return event;
}

}  // namespace

absl::StatusOr<JsonDocument> DecodeJson(std::string body) {
  absl::StatusOr<JsonDocument> document = JsonDocument::Parse(std::move(body));
  if (!document.ok()) return Undecodable(document.status().message());
  return document;
}

absl::StatusOr<ObjectMeta> DecodeObject(std::string body) {
  absl::StatusOr<ObjectMeta> meta = ObjectFromBody(std::move(body));
  if (!meta.ok()) return meta;
  if (absl::Status status = CheckIdentified(*meta); !status.ok()) return status;
  return meta;
}

absl::StatusOr<ObjectMeta> DecodeMetadata(absl::StatusOr<HttpResponse> reply) {
  if (!reply.ok()) return reply.status();
  return DecodeObject(std::move(reply->body));
}

absl::StatusOr<ObjectList> DecodeList(std::string body) {
  absl::StatusOr<ObjectList> list = ListFromBody(std::move(body));
  if (!list.ok()) return list;
  // Some other document must not pass for an empty list: that would say that all shards are gone.
  if (list->resource_version.empty()) return Undecodable("a list has no resourceVersion");
  if (list->objects.size() > kMaxObjectsInReply) {
    return Undecodable(absl::StrCat("a page has more than ", kMaxObjectsInReply, " objects"));
  }
  for (const Object& object : list->objects) {
    if (absl::Status status = CheckIdentified(object.meta); !status.ok()) return status;
  }
  return list;
}

absl::StatusOr<WatchEvent> DecodeEvent(Encoding encoding, absl::string_view frame) {
  absl::StatusOr<WatchEvent> event =
      encoding == Encoding::kProtobuf ? EventFromProtobuf(frame) : EventFromJson(frame);
  if (!event.ok() || event->type == WatchEvent::Type::kError) return event;
  if (event->type == WatchEvent::Type::kBookmark) return event;
  if (absl::Status status = CheckIdentified(event->object.meta); !status.ok()) return status;
  return event;
}

std::optional<ServerStatus> DecodeStatus(absl::string_view body) {
  if (protobuf::HasMagic(body)) return protobuf::ReadStatus(body);
  const absl::StatusOr<JsonDocument> document = JsonDocument::Parse(std::string(body));
  if (!document.ok() || document->root()["kind"].view() != "Status") return std::nullopt;
  return StatusFromJson(document->root());
}

}  // namespace sharder
