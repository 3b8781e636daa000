#include "sharder/relay/session.h"

#include <openssl/crypto.h>

#include <utility>

#include <boost/asio/co_spawn.hpp>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "sharder/kube/wire/codec.h"
#include "sharder/relay/rules/status_reply.h"

namespace sharder {
namespace {

// The API server takes objects of up to 3 MiB.
constexpr size_t kMaxRequestBodyBytes = size_t{16} << 20;
// Any process in the Pod can connect, but only the controller may stay.
constexpr absl::Duration kTimeToAuthenticate = absl::Seconds(30);
constexpr absl::Duration kTimeToConnect = absl::Seconds(30);
constexpr int kMaxAttempts = 5;

bool HasToken(absl::string_view authorization, absl::string_view token) {
  constexpr absl::string_view kScheme = "Bearer ";
  return absl::StartsWithIgnoreCase(authorization, kScheme) &&
         authorization.size() == kScheme.size() + token.size() &&
         CRYPTO_memcmp(authorization.data() + kScheme.size(), token.data(), token.size()) == 0;
}

absl::string_view VerbFor(const HttpMessage& request, const ApiTarget& target) {
  const bool collection = !target.resource.empty() && target.name.empty();
  if (request.method == "POST") return "create";
  if (request.method == "PUT") return "update";
  if (request.method == "PATCH") return "patch";
  if (request.method == "DELETE") return collection ? "deletecollection" : "delete";
  if (target.watch) return "watch";
  return collection ? "list" : "get";
}

std::string HeadOf(const HttpMessage& reply, absl::string_view framing) {
  return absl::StrCat("HTTP/1.1 ", reply.code, " ", reply.reason, "\r\n", reply.EndToEndHeaders(),
                      framing, "\r\n");
}

// A controller acts on a refusal of its read as it would on that of its write.
HttpMessage FailedRead(const absl::Status& error) {
  const int code = HttpCodeOf(error);
  return StatusReply(code == 403 || code == 429 ? code : 503,
                     absl::StrCat("cannot read the object first: ", error.message()));
}

Task<> Copy(Socket& from, Socket& to) {
  for (bool open = true; open;) {
    const std::string bytes = std::exchange(from.input, {});
    co_await to.Write(bytes);
    open = co_await from.Read();
  }
}

}  // namespace

RelaySession::RelaySession(Socket::Tcp::socket socket, ApiServerAccess& access,
                           Admission& admission, const RelayOptions& options)
    : access_(access),
      admission_(admission),
      options_(options),
      controller_(std::move(socket)),
      upstream_(access),
      deadline_(MonotonicNow() + kTimeToAuthenticate) {}

// Whatever goes wrong, a closed connection is what the controller is prepared for.
void RelaySession::Start(SSL_CTX* tls) {
  co_spawn(Reactor(), Serve(tls),
           [self = shared_from_this()](const std::exception_ptr&) { self->Close(); });
}

void RelaySession::Inspect() {
  if (!closed_ && (MonotonicNow() > deadline_ || controller_.PeerHasLeft())) Close();
}

void RelaySession::Close() {
  closed_ = true;
  controller_.Abort();
  upstream_.Abort();
  latch_.Abort();
}

Task<> RelaySession::Serve(SSL_CTX* tls) {
  if (closed_) co_return;
  co_await controller_.Handshake(tls, Socket::Side::kServer);
  do {
    verb_ = "";
    Answer answer = co_await ReadRequest();
    if (!answer) answer = co_await Dispatch();
    if (answer) co_await Reply(*answer);
  } while (request_.keep_alive);
}

Task<RelaySession::Answer> RelaySession::ReadRequest() {
  request_ = HttpMessage();  // So a refusal ends the connection.
  MessageReader reader(MessageReader::Kind::kRequest);
  HttpMessage& request = reader.message();
  for (bool admitted = false;;) {
    const absl::Status status = reader.Take(controller_.input);
    if (!status.ok()) co_return StatusReply(400, status.message());
    if (std::max<uint64_t>(request.content_length.value_or(0), request.body.size()) >
        kMaxRequestBodyBytes) {
      co_return StatusReply(413, "a request's body may have at most 16 MiB");
    }
    if (reader.has_head() && !std::exchange(admitted, true)) {
      if (!HasToken(request.Header("Authorization"), admission_.token)) {
        co_return StatusReply(401, "use the token of the kubeconfig that $KUBECONFIG names");
      }
      admission_.used = true;
      deadline_ = Instant::Future();
      if (!reader.done() && absl::EqualsIgnoreCase(request.Header("Expect"), "100-continue")) {
        co_await controller_.Write("HTTP/1.1 100 Continue\r\n\r\n");
      }
    }
    if (reader.done()) break;
    const bool open = co_await controller_.Read();
    if (!open) throw Aborted();
  }
  request_ = std::move(request);
  request_.RemoveHeader("Authorization");
  request_.keep_alive &= request_.takes_chunks;
  co_return std::nullopt;
}

Task<RelaySession::Answer> RelaySession::Dispatch() {
  absl::StatusOr<ApiTarget> target = ApiTarget::Parse(request_.target);
  if (!target.ok()) co_return StatusReply(400, target.status().message());
  verb_ = VerbFor(request_, *target);
  const std::optional<std::string> lock = admission_.elections.LockOf(*target, request_);
  if (lock) co_return co_await Elect(*target, *lock);
  if (admission_.elections.IsPolled(*target, request_)) {
    access_.client.env().log().Warning(
        "The controller keeps reading a Lease. If it is waiting to lead, name that in "
        "--election-leases",
        {{"lease", target->name}});
  }

  const Treatment treatment = FilterRequest(admission_.scope, *target, request_);
  if (treatment.reply != ReplyShape::kObject) admission_.elections.NoteWorkHasBegun();
  if (options_.filter_gets && verb_ == "get" && treatment.resource &&
      treatment.resource->role == Role::kMain) {
    Answer refusal = co_await RefuseIfElsewhere(*target);
    if (refusal) co_return refusal;
  }
  co_return co_await Forward(*target, treatment);
}

Task<RelaySession::Answer> RelaySession::Elect(const ApiTarget& target, const std::string& lock) {
  if (request_.method == "GET" && !admission_.elections.IsTaken(lock)) {
    const absl::StatusOr<HttpResponse> real = co_await Get(target.object_path(), Accept::kJson);
    if (!real.ok() && !absl::IsNotFound(real.status()) &&
        !absl::IsPermissionDenied(real.status())) {
      co_return FailedRead(real.status());
    }
    Env& env = access_.client.env();
    const absl::StatusOr<JsonDocument> lease = DecodeJson(real);
    if (lease.ok() && IsStillHeld(lease->root(), env.WallTime())) {
      env.log().Warning("The controller waits for an instance that is not a shard to stop leading",
                        {{"lock", lock}});
      HttpMessage held{.code = 200, .reason = "OK", .body = real->body};
      held.headers.emplace_back("Content-Type", real->content_type);
      co_return held;
    }
    if (lease.ok()) admission_.elections.Inherit(lock, real->body);
  }
  co_return admission_.elections.Answer(lock, request_);
}

// An object cannot leave the shard between this read and the controller's own.
Task<RelaySession::Answer> RelaySession::RefuseIfElsewhere(const ApiTarget& target) {
  absl::StatusOr<HttpResponse> reply = co_await Get(target.object_path(), Accept::kMetadata);
  const absl::StatusOr<ObjectMeta> object = DecodeMetadata(std::move(reply));
  if (!object.ok() && !absl::IsNotFound(object.status())) co_return FailedRead(object.status());
  const std::string* shard =
      object.ok() ? FindLabel(object->labels, admission_.scope.keys.shard) : nullptr;
  if (shard != nullptr && *shard == admission_.scope.shard) co_return std::nullopt;
  co_return StatusReply(
      404, absl::StrCat(target.resource, " ", target.name, " not found on this shard"));
}

void RelaySession::OnHidden(const Treatment& treatment, const HiddenLabels& hidden) {
  admission_.versions.Note(hidden);
  if (!treatment.write || !treatment.resource || treatment.resource->role != Role::kMain) return;
  const std::string* shard = FindLabel(hidden.labels, admission_.scope.keys.shard);
  if (shard == nullptr || *shard == admission_.scope.shard || treatment.write == WriteForm::kCreate)
    return;
  access_.client.env().log().Warning(
      "The controller has written to another shard's object. If it reconciles what it reads by "
      "name, set --filter-gets",
      {{"resource", treatment.resource->name.ToString()}});
}

Task<RelaySession::Answer> RelaySession::Forward(const ApiTarget& target,
                                                 const Treatment& treatment) {
  std::optional<ObjectMeta> current;
  for (int attempts = 1;; ++attempts) {
    absl::StatusOr<KeptWrite> kept = KeptWrite();
    if (treatment.resource && treatment.write) {
      kept = KeepLabels(
          admission_.scope, admission_.versions,
          {*treatment.resource, *treatment.write, request_.body, !target.subresource.empty()},
          current ? &*current : nullptr);
    }
    if (!kept.ok()) co_return StatusReply(415, kept.status().message());
    if (kept->needs_current) {
      absl::StatusOr<HttpResponse> reply = co_await Get(target.object_path(), Accept::kMetadata);
      const absl::StatusOr<ObjectMeta> read = DecodeMetadata(std::move(reply));
      if (!read.ok() && !absl::IsNotFound(read.status())) co_return FailedRead(read.status());
      current = read.value_or(ObjectMeta());
      --attempts;
      continue;
    }
    const std::string& body = kept->body ? *kept->body : request_.body;
    const absl::Status asked = co_await Ask(body);
    if (!asked.ok()) co_return StatusReply(503, asked.message());
    if (upstream_.reply().code != 409 || !kept->made_conditional || attempts == kMaxAttempts) break;
    current.reset();
  }
  options_.on_request(verb_, upstream_.reply().code);
  if (upstream_.reply().upgrade) {
    co_await Tunnel();
  } else {
    co_await PassReply(treatment);
  }
  co_return std::nullopt;
}

// A write is sent again only after a 401, which shows that it had no effect.
Task<absl::Status> RelaySession::Ask(absl::string_view body) {
  Credentials& credentials = access_.client.credentials();
  for (bool may_retry = true;; may_retry = false) {
    try {
      deadline_ = MonotonicNow() + kTimeToConnect;
      co_await upstream_.Prepare();
      deadline_ = Instant::Future();
      if (MonotonicNow() >= admission_.until) throw Aborted();
      co_await upstream_.Send(request_, body);
    } catch (const std::runtime_error& error) {
      deadline_ = Instant::Future();
      upstream_.socket().Close();
      if (may_retry && upstream_.reused() && request_.method == "GET") continue;
      credentials.Recheck();
      co_return absl::UnavailableError(
          absl::StrCat("no reply from the API server: ", error.what()));
    }
    if (upstream_.reply().code != 401) co_return absl::OkStatus();
    credentials.Invalidate();
    // Some clients give their token up for good after a 401, and this one is not about theirs.
    if (!may_retry)
      co_return absl::UnavailableError("the API server does not accept our credentials");
  }
}

Task<> RelaySession::PassReply(const Treatment& treatment) {
  HttpMessage& reply = upstream_.reply();
  std::unique_ptr<LabelHider> hider;
  if (treatment.resource && reply.code / 100 == 2) {
    const auto make = absl::StrContains(reply.Header("Content-Type"), "protobuf")
                          ? LabelHider::ForProtobuf
                          : LabelHider::ForJson;
    hider = make(treatment.reply, [&](const HiddenLabels& hidden) { OnHidden(treatment, hidden); });
  }
  const bool bodiless = request_.method == "HEAD" || reply.code == 204 || reply.code == 304;
  const bool chunked = !bodiless && request_.takes_chunks && (hider || !reply.content_length);
  std::string framing = chunked ? "Transfer-Encoding: chunked\r\n" : "";
  if (!hider && reply.content_length)
    framing = absl::StrCat("Content-Length: ", *reply.content_length, "\r\n");
  if (!request_.keep_alive) framing += "Connection: close\r\n";

  // The next piece is read only when the last is written, so a slow reader slows the server.
  for (std::string out = HeadOf(reply, framing);;) {
    std::string piece = std::exchange(reply.body, {});
    if (hider) {
      const absl::Status status = hider->Take(std::exchange(piece, {}), piece);
      if (!status.ok()) {
        access_.client.env().log().Error("Cannot relay a reply", {{"error", status}});
        throw Aborted();
      }
    }
    if (chunked && !piece.empty()) {
      absl::StrAppend(&out, absl::Hex(piece.size()), "\r\n", piece, "\r\n");
    } else {
      out += piece;
    }
    if (chunked && upstream_.reply_done()) out += "0\r\n\r\n";
    std::string().swap(piece);
    co_await controller_.Write(out);
    std::string().swap(out);
    if (upstream_.reply_done()) co_return;
    co_await upstream_.ReadOn();
  }
}

Task<> RelaySession::Tunnel() {
  const std::string head = HeadOf(upstream_.reply(), "");
  co_await controller_.Write(head);
  request_.keep_alive = false;
  co_spawn(Reactor(), Copy(controller_, upstream_.socket()),
           [self = shared_from_this()](const std::exception_ptr&) { self->Close(); });
  co_await Copy(upstream_.socket(), controller_);
}

Task<> RelaySession::Reply(HttpMessage& reply) {
  if (!verb_.empty()) options_.on_request(verb_, reply.code);
  std::string bytes =
      HeadOf(reply, absl::StrCat("Content-Length: ", reply.body.size(), "\r\n",
                                 request_.keep_alive ? "" : "Connection: close\r\n"));
  if (request_.method != "HEAD") bytes += reply.body;
  co_await controller_.Write(bytes);
}

Task<absl::StatusOr<HttpResponse>> RelaySession::Get(const std::string& path, Accept accept) {
  absl::StatusOr<HttpResponse> reply;
  Handle call = access_.client.Call({.target = path, .accept = accept}, latch_.Into(reply));
  co_await latch_.Await(std::move(call));
  co_return reply;
}

}  // namespace sharder
