#include "sharder/kube/wire/codec.h"

#include <protozero/exception.hpp>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sharder/kube/wire/protobuf.h"

namespace sharder {
namespace {

absl::Status Undecodable(absl::string_view why) {
  return absl::UnavailableError(absl::StrCat("cannot decode the server's reply: ", why));
}

// protozero reports a malformed message by throwing.
template <typename Result>
absl::StatusOr<Result> FromProtobuf(Result (*read)(absl::string_view), absl::string_view bytes) {
  try {
    return read(bytes);
  } catch (const protozero::exception&) {
    return Undecodable("invalid protobuf");
  }
}

absl::StatusOr<JsonDocument> ParseReply(std::string text) {
  absl::StatusOr<JsonDocument> document = JsonDocument::Parse(std::move(text));
  if (!document.ok()) return Undecodable(document.status().message());
  return document;
}

template <typename Result>
absl::StatusOr<Result> FromJson(Result (*read)(JsonDocument), std::string text) {
  absl::StatusOr<JsonDocument> document = ParseReply(std::move(text));
  if (!document.ok()) return document.status();
  return read(*std::move(document));
}

ServerStatus StatusFromJson(JsonView status) {
  return {
      .code = static_cast<int>(status["code"].integer().value_or(0)),
      .message = status["message"].string(),
      .retry_after = absl::Seconds(status["details"]["retryAfterSeconds"].integer().value_or(0)),
      .continue_token = status["metadata"]["continue"].string()};
}

// A write that carried an empty version would be unconditional.
absl::Status CheckIdentified(const ObjectMeta& meta) {
  if (meta.name.empty()) return Undecodable("an object has no name");
  if (meta.resource_version.empty()) return Undecodable("an object has no resourceVersion");
  return absl::OkStatus();
}

ObjectMeta ObjectFromJson(JsonDocument document) { return ParseObjectMeta(document.root()); }

ObjectList ListFromJson(JsonDocument document) {
  const JsonView root = document.root();
  ObjectList list{.resource_version = root["metadata"]["resourceVersion"].string(),
                  .continue_token = root["metadata"]["continue"].string(),
                  .document = std::move(document)};
  for (const JsonView item : root["items"].elements()) {
    if (list.objects.size() > kMaxObjectsInReply) break;
    list.objects.push_back({ParseObjectMeta(item), item});
  }
  return list;
}

WatchEvent EventFromJson(JsonDocument document) {
  const JsonView object = document.root()["object"];
  WatchEvent event;
  event.type = WatchEvent::TypeNamed(document.root()["type"].view());
  if (event.type == WatchEvent::Type::kError) event.error = StatusFromJson(object);
  event.object = {ParseObjectMeta(object), object, document.root()["type"].view() == "ADDED"};
  event.document = std::move(document);
  return event;
}

}  // namespace

WatchEvent::Type WatchEvent::TypeNamed(absl::string_view name) {
  if (name == "ADDED" || name == "MODIFIED") return Type::kUpdated;
  if (name == "DELETED") return Type::kRemoved;
  if (name == "BOOKMARK") return Type::kBookmark;
  return name == "ERROR" ? Type::kError : Type::kUnknown;
}

absl::StatusOr<JsonDocument> DecodeJson(absl::StatusOr<HttpResponse> reply) {
  if (!reply.ok()) return reply.status();
  return ParseReply(std::move(reply->body));
}

absl::StatusOr<ObjectMeta> DecodeMetadata(absl::StatusOr<HttpResponse> reply) {
  if (!reply.ok()) return reply.status();
  auto meta = protobuf::HasMagic(reply->body) ? FromProtobuf(protobuf::ReadObject, reply->body)
                                              : FromJson(ObjectFromJson, std::move(reply->body));
  if (!meta.ok()) return meta;
  if (absl::Status status = CheckIdentified(*meta); !status.ok()) return status;
  return meta;
}

absl::StatusOr<ObjectList> DecodeList(std::string body) {
  auto list = protobuf::HasMagic(body) ? FromProtobuf(protobuf::ReadList, body)
                                       : FromJson(ListFromJson, std::move(body));
  if (!list.ok()) return list;
  // Some other document must not pass for an empty list: that would say that all objects are gone.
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
  auto event = encoding == Encoding::kProtobuf ? FromProtobuf(protobuf::ReadEvent, frame)
                                               : FromJson(EventFromJson, std::string(frame));
  if (!event.ok() || event->type == WatchEvent::Type::kError) return event;
  if (event->type == WatchEvent::Type::kUnknown) {
    return Undecodable("a watch event is of no known type");
  }
  if (event->type == WatchEvent::Type::kBookmark) return event;
  if (absl::Status status = CheckIdentified(event->object.meta); !status.ok()) return status;
  return event;
}

std::optional<ServerStatus> DecodeStatus(absl::string_view body) {
  if (protobuf::HasMagic(body)) {
    return FromProtobuf(protobuf::ReadStatus, body).value_or(std::nullopt);
  }
  const absl::StatusOr<JsonDocument> document = JsonDocument::Parse(std::string(body));
  if (!document.ok() || document->root()["kind"].view() != "Status") return std::nullopt;
  return StatusFromJson(document->root());
}

}  // namespace sharder
