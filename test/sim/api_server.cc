#include "test/sim/api_server.h"

#include <algorithm>
#include <tuple>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "sharder/base/text.h"
#include "sharder/protocol/ring.h"
#include "test/sim/discovery.h"
#include "test/sim/draft.h"

namespace sharder::sim {
namespace {

constexpr absl::string_view kAccessReviewPath =
    "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";

HttpResponse JsonResponse(int code, std::string body) {
  return {.code = code, .content_type = "application/json", .body = std::move(body)};
}

HttpResponse ErrorResponse(const absl::Status& status) {
  static const std::map<absl::StatusCode, int> codes = {
      {absl::StatusCode::kInvalidArgument, 400},   {absl::StatusCode::kNotFound, 404},
      {absl::StatusCode::kUnimplemented, 405},     {absl::StatusCode::kAborted, 409},
      {absl::StatusCode::kAlreadyExists, 409},     {absl::StatusCode::kOutOfRange, 410},
      {absl::StatusCode::kFailedPrecondition, 422}};
  return StatusResponse(codes.at(status.code()), status.message());
}

bool WantsMetadata(const Call& call) {
  return absl::StrContains(call.Header("Accept"), "as=PartialObjectMetadata");
}

const std::string& Encode(const StoredObject& object, bool metadata_only) {
  return metadata_only ? object.metadata_json() : object.json();
}

std::string VerbOf(const Call& call, bool named) {
  const std::string& method = call.request.method;
  if (method == "POST") return "create";
  if (method == "PUT") return "update";
  if (method == "PATCH") return "patch";
  if (method == "DELETE") return "delete";
  if (named) return "get";
  return call.is_watch() ? "watch" : "list";
}

int64_t NumberOr(absl::string_view text, int64_t otherwise) {
  int64_t number = 0;
  return absl::SimpleAtoi(text, &number) ? number : otherwise;
}

}  // namespace

const ApiResource& ConfigMapResource() {
  static const ApiResource resource{"", "v1", "configmaps", "ConfigMap", true};
  return resource;
}

const ApiResource& EventResource() {
  static const ApiResource resource{"", "v1", "events", "Event", true};
  return resource;
}

const ApiResource& WebhookResource() {
  static const ApiResource resource{"admissionregistration.k8s.io", "v1",
                                    "mutatingwebhookconfigurations", "MutatingWebhookConfiguration",
                                    false};
  return resource;
}

struct ApiServer::Watcher {
  void Send(absl::string_view type, absl::string_view object) const {
    responder->Write(absl::StrCat(R"({"type":")", type, R"(","object":)", object, "}\n"));
  }

  void Notify(const Commit& commit) {
    if (commit.resource != resource) return;
    progress = commit.version;
    const bool matched = commit.before && filter.Matches(*commit.before);
    if (commit.after && filter.Matches(*commit.after)) {
      Send(matched ? "MODIFIED" : "ADDED", Encode(*commit.after, metadata_only));
    } else if (matched) {
      const StoredObject last(commit.before->draft().Clone(), commit.version);
      Send("DELETED", Encode(last, metadata_only));
    }
  }

  // As on the real server, there is none unless the resource has changed since the watch began.
  void Bookmark() const {
    if (!bookmarks || progress == 0) return;
    const Json metadata = Json::Object({{"resourceVersion", absl::StrCat(progress)}});
    Send("BOOKMARK",
         Json::Object({{"kind", metadata_only ? "PartialObjectMetadata" : resource->kind},
                       {"apiVersion", metadata_only ? "meta.k8s.io/v1" : resource->api_version()},
                       {"metadata", metadata}})
             .text());
  }

  void End() const { responder->Finish(JsonResponse(200, "")); }

  const ApiResource* resource = nullptr;
  Filter filter;
  bool metadata_only = false;
  bool bookmarks = false;
  std::shared_ptr<Responder> responder;
  int64_t progress = 0;
  std::vector<Handle> timers;
};

ApiServer::ApiServer(Network& network, std::string name)
    : network_(network),
      name_(std::move(name)),
      url_("https://" + name_),
      store_(network.world(), name_),
      subscription_(store_.Observe([this](const Commit& commit) { Broadcast(commit); })) {
  store_.Install(RingResource(), /*has_status=*/true);
  for (const ApiResource* resource : {&LeaseResource(), &NamespaceResource(), &SecretResource(),
                                      &ConfigMapResource(), &EventResource(), &WebhookResource()}) {
    store_.Install(*resource);
  }
  network_.Listen(url_, this);
}

void ApiServer::Stop() {
  network_.world().Trace(name_, "stops");
  network_.Listen(url_, nullptr);
  network_.Break([this](const Call& call) { return call.url == url_; });
  watchers_.clear();
}

void ApiServer::Start() {
  network_.world().Trace(name_, "starts");
  store_.Compact();
  network_.Listen(url_, this);
}

void ApiServer::EndWatches() {
  for (const auto& watcher : watchers_) watcher->End();
}

int ApiServer::CountRequests(const std::string& verb, const std::string& resource) const {
  const auto found = requests_.find({verb, resource});
  return found == requests_.end() ? 0 : found->second;
}

std::vector<std::string> ApiServer::Events(absl::string_view reason) const {
  std::vector<std::string> messages;
  for (const ObjectPtr& event : store_.List(EventResource())) {
    if (event->whole()["reason"].view() == reason) {
      messages.push_back(event->whole()["message"].string());
    }
  }
  return messages;
}

ObjectPtr ApiServer::ObjectOf(const Call& call) const {
  const std::optional<Target> target = Resolve(absl::StrSplit(call.path(), '/', absl::SkipEmpty()));
  return target ? store_.Get(*target->resource, target->ns, target->name) : nullptr;
}

void ApiServer::Serve(const Call& call, std::shared_ptr<Responder> responder) {
  const auto reply = [&](absl::StatusOr<HttpResponse> response) {
    responder->Finish(response.ok() ? *std::move(response) : ErrorResponse(response.status()));
  };
  if (!token_.empty() && call.Header("Authorization") != "Bearer " + token_) {
    return reply(StatusResponse(401, "Unauthorized"));
  }
  if (call.path() == kAccessReviewPath) return reply(ReviewAccess(call));
  const std::vector<absl::string_view> path = absl::StrSplit(call.path(), '/', absl::SkipEmpty());
  const std::optional<Target> target = Resolve(path);
  if (!target) {
    std::optional<std::string> document = DiscoveryDocument(store_, path);
    return reply(document
                     ? JsonResponse(200, *std::move(document))
                     : StatusResponse(404, "the server could not find the requested resource"));
  }

  const std::string verb = VerbOf(call, !target->name.empty());
  std::string resource = target->resource->name().ToString();
  if (target->part == Part::kStatus) resource += "/status";
  ++requests_[{verb, resource}];
  if (Denies(verb, resource, target->ns)) {
    return reply(
        StatusResponse(403, absl::StrCat(resource, " is forbidden: User \"sharder\" cannot ", verb,
                                         " resource \"", target->resource->resource,
                                         "\" in API group \"", target->resource->group, "\"")));
  }
  if (verb == "list") return reply(List(call, *target));
  if (verb != "watch") return reply(Access(call, *target));
  if (absl::Status status = Watch(call, *target, responder); !status.ok()) reply(status);
}

std::optional<ApiServer::Target> ApiServer::Resolve(
    const std::vector<absl::string_view>& path) const {
  if (path.empty() || (path[0] != "api" && path[0] != "apis")) return std::nullopt;
  size_t next = path[0] == "api" ? 2 : 3;
  if (path.size() <= next) return std::nullopt;
  const absl::string_view group = next == 2 ? "" : path[1];
  const absl::string_view version = path[next - 1];

  Target target;
  if (path[next] == "namespaces" && path.size() > next + 2) {
    target.ns = UrlUnescape(path[next + 1]).value();
    next += 2;
  }
  target.resource = store_.Find({std::string(group), std::string(path[next++])});
  if (target.resource == nullptr || target.resource->version != version) return std::nullopt;
  if (next < path.size()) target.name = UrlUnescape(path[next++]).value();
  if (next < path.size() && path[next] == "status" && store_.HasStatus(*target.resource)) {
    target.part = Part::kStatus;
    ++next;
  }
  const bool fits_scope =
      target.resource->namespaced ? !target.ns.empty() || target.name.empty() : target.ns.empty();
  if (next < path.size() || !fits_scope) return std::nullopt;
  return target;
}

absl::StatusOr<HttpResponse> ApiServer::ReviewAccess(const Call& call) const {
  const absl::StatusOr<JsonDocument> review = JsonDocument::Parse(call.request.body);
  if (!review.ok()) return absl::InvalidArgumentError("the body is no JSON");
  const JsonView asked = review->root()["spec"]["resourceAttributes"];
  const GroupResource resource{asked["group"].string(), asked["resource"].string()};
  const bool allowed =
      !Denies(asked["verb"].string(), resource.ToString(), asked["namespace"].view());
  return JsonResponse(201, Json::Object({{"kind", "SelfSubjectAccessReview"},
                                         {"apiVersion", "authorization.k8s.io/v1"},
                                         {"status", Json::Object({{"allowed", allowed}})}})
                               .text());
}

absl::StatusOr<HttpResponse> ApiServer::List(const Call& call, const Target& target) const {
  const absl::StatusOr<Filter> filter =
      Filter::Parse(*target.resource, target.ns, call.Parameter("labelSelector"),
                    call.Parameter("fieldSelector"));
  if (!filter.ok()) return filter.status();

  // A continue token is the list's version and the last object's namespace and name.
  const std::string token = call.Parameter("continue");
  std::vector<std::string> resume = {absl::StrCat(store_.version()), "", ""};
  if (!token.empty()) resume = absl::StrSplit(token, absl::MaxSplits('/', 2));
  const int64_t version = NumberOr(resume[0], 0);
  if (resume.size() != 3 || version == 0) {
    return absl::InvalidArgumentError("continue key is not valid");
  }
  const absl::StatusOr<std::vector<ObjectPtr>> objects = store_.ListAt(*target.resource, version);
  if (!objects.ok()) return objects.status();

  auto limit = static_cast<size_t>(NumberOr(call.Parameter("limit"), 0));
  if (page_limit_ != 0) limit = std::min(limit, page_limit_);
  if (call.Parameter("resourceVersion") == "0") limit = 0;

  const bool metadata_only = WantsMetadata(call);
  Json::Members metadata = {{"resourceVersion", resume[0]}};
  std::string items;
  size_t count = 0;
  const ObjectMeta* last = nullptr;
  for (const ObjectPtr& object : *objects) {
    const ObjectMeta& meta = object->meta();
    if (std::tie(meta.ns, meta.name) <= std::tie(resume[1], resume[2])) continue;
    if (last != nullptr && count == limit) {
      metadata.emplace_back("continue", absl::StrCat(version, "/", last->ns, "/", last->name));
      break;
    }
    if (!filter->Matches(*object)) continue;
    absl::StrAppend(&items, count++ == 0 ? "" : ",", Encode(*object, metadata_only));
    last = &meta;
  }
  return JsonResponse(
      200, absl::StrCat(
               R"({"kind":")", metadata_only ? "PartialObjectMetadata" : target.resource->kind,
               R"(List","apiVersion":")",
               metadata_only ? "meta.k8s.io/v1" : target.resource->api_version(),
               R"(","metadata":)", Json::Object(metadata).text(), R"(,"items":[)", items, "]}"));
}

absl::StatusOr<HttpResponse> ApiServer::Access(const Call& call, const Target& target) {
  const ApiResource& resource = *target.resource;
  const std::string& method = call.request.method;
  const std::string& body = call.request.body;
  const Writer writer{call.from, call.Parameter("fieldManager")};
  const ObjectPtr before = store_.Get(resource, target.ns, target.name);

  absl::StatusOr<ObjectPtr> object = before;
  if (target.name.empty() != (method == "POST")) {
    return absl::UnimplementedError("the server does not allow this method on this resource");
  }
  if (method == "POST") {
    object = store_.Create(resource, body, writer, target.ns);
  } else if (method == "PUT") {
    object = store_.Update(resource, target.ns, target.name, body, writer, target.part);
  } else if (method == "DELETE") {
    object = store_.Delete(resource, target.ns, target.name, writer, body);
  } else if (method == "PATCH") {
    static const std::map<absl::string_view, PatchType> types = {
        {"application/merge-patch+json", PatchType::kMerge},
        {"application/json-patch+json", PatchType::kJson},
        {"application/apply-patch+yaml", PatchType::kApply}};
    const auto type = types.find(call.Header("Content-Type"));
    if (type == types.end()) return StatusResponse(415, "the body is in an unknown format");
    object =
        store_.Patch(resource, target.ns, target.name, body, writer, type->second, target.part);
  } else if (!before) {
    return absl::NotFoundError(
        absl::StrCat(resource.name().ToString(), " \"", target.name, "\" not found"));
  }
  if (!object.ok()) return object.status();
  return JsonResponse(before ? 200 : 201, Encode(**object, WantsMetadata(call)));
}

absl::Status ApiServer::Watch(const Call& call, const Target& target,
                              const std::shared_ptr<Responder>& responder) {
  absl::StatusOr<Filter> filter =
      Filter::Parse(*target.resource, target.ns, call.Parameter("labelSelector"),
                    call.Parameter("fieldSelector"));
  if (!filter.ok()) return filter.status();
  auto owned = std::make_shared<Watcher>(
      Watcher{target.resource, *std::move(filter), WantsMetadata(call),
              call.Parameter("allowWatchBookmarks") == "true", responder});
  Watcher* watcher = owned.get();

  if (const int64_t from = NumberOr(call.Parameter("resourceVersion"), 0); from == 0) {
    for (const ObjectPtr& object : store_.List(*target.resource)) {
      watcher->Notify({target.resource, store_.version(), nullptr, object});
    }
  } else if (const auto missed = store_.CommitsAfter(*target.resource, from); missed.ok()) {
    for (const Commit& commit : *missed) watcher->Notify(commit);
  } else {
    watcher->Send("ERROR", ErrorResponse(missed.status()).body);
    watcher->End();
    return absl::OkStatus();
  }

  watcher->progress = 0;
  World& world = network_.world();
  const absl::Duration timeout = absl::Seconds(NumberOr(call.Parameter("timeoutSeconds"), 1800));
  const auto bookmark_at = [&](absl::Duration delay) {
    watcher->timers.push_back(world.After(delay, [watcher] { watcher->Bookmark(); }));
  };
  const absl::Duration last_bookmark = timeout - absl::Seconds(2);
  for (absl::Duration at = absl::Minutes(1); at < last_bookmark; at += absl::Minutes(1)) {
    bookmark_at(at);
  }
  bookmark_at(last_bookmark);
  watcher->timers.push_back(world.After(timeout, [watcher] { watcher->End(); }));
  watchers_.push_back(std::move(owned));
  return absl::OkStatus();
}

void ApiServer::Broadcast(const Commit& commit) {
  watchers_.remove_if([](const auto& watcher) { return !watcher->responder->open(); });
  for (const auto& watcher : watchers_) watcher->Notify(commit);
}

}  // namespace sharder::sim
