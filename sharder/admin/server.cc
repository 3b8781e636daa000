#include "sharder/admin/server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "sharder/admin/answers.h"
#include "sharder/admin/describe.h"
#include "sharder/admin/event_feed.h"
#include "sharder/admin/v1/admin.grpc.pb.h"
#include "sharder/base/text.h"

namespace sharder {
namespace {

// Each query may list whole clusters, and each stream has a backlog.
constexpr size_t kMaxQueries = 16;
constexpr size_t kMaxStreams = 32;
// For reflection, the one service that needs a thread for each call.
constexpr int kMaxSyncThreads = 4;
constexpr int kMaxRequestBytes = 256 << 10;
constexpr absl::Duration kLongestQuery = absl::Minutes(10);
constexpr unsigned kTlsReloadSeconds = 10;

// A Lease's holder can be any text, and gRPC aborts on a header that is not printable ASCII.
std::string HeaderValue(const std::string& text) { return absl::CHexEscape(Truncated(text, 320)); }

// One call. Once it is admitted only the loop finishes it, and gRPC deletes it after that.
class Rpc {
 public:
  virtual ~Rpc() = default;

  // On the loop.
  virtual void Begin() = 0;
  virtual void OnWritten() {}
  // Cancels the work and tells gRPC. `this` may be gone as soon as that is done.
  virtual void End(const absl::Status& status) = 0;
};

// Carries calls from gRPC's threads to the loop. They are known by number, so that what is posted
// about a call that has since ended finds nothing.
class RpcDispatcher : public std::enable_shared_from_this<RpcDispatcher> {
 public:
  RpcDispatcher(size_t capacity, std::function<void(std::function<void()>)> post)
      : capacity_(capacity), post_(std::move(post)) {}

  // From any thread. Sets `id` before the loop can see the call.
  void Admit(Rpc& rpc, uint64_t& id) {
    std::unique_lock lock(mutex_);
    if (closed_ || calls_.size() >= capacity_) {
      const absl::Status refusal =
          closed_ ? Stopping()
                  : absl::ResourceExhaustedError("the sharder is busy with other admin calls");
      lock.unlock();
      return rpc.End(refusal);
    }
    id = ++last_id_;
    calls_[id] = &rpc;
    post_([self = shared_from_this(), id] { self->With(id, &Rpc::Begin); });
  }

  void PostWritten(uint64_t id) {
    Post([self = shared_from_this(), id] { self->With(id, &Rpc::OnWritten); });
  }

  void PostCancel(uint64_t id) {
    Post([self = shared_from_this(), id] { self->End(id, absl::CancelledError()); });
  }

  // These two are for the loop.

  void End(uint64_t id, const absl::Status& status) {
    std::unique_lock lock(mutex_);
    const auto call = calls_.extract(id);
    lock.unlock();
    if (call) call.mapped()->End(status);
  }

  void Close() {
    std::unique_lock lock(mutex_);
    closed_ = true;
    const std::map<uint64_t, Rpc*> calls = std::exchange(calls_, {});
    lock.unlock();
    for (const auto& [id, rpc] : calls) rpc->End(Stopping());
  }

 private:
  static absl::Status Stopping() { return absl::UnavailableError("the sharder is stopping"); }

  void Post(std::function<void()> callback) {
    const std::lock_guard lock(mutex_);
    if (!closed_) post_(std::move(callback));
  }

  void With(uint64_t id, void (Rpc::*method)()) {
    std::unique_lock lock(mutex_);
    const auto call = calls_.find(id);
    if (call == calls_.end()) return;
    Rpc* rpc = call->second;
    lock.unlock();
    (rpc->*method)();
  }

  const size_t capacity_;
  const std::function<void(std::function<void()>)> post_;
  std::mutex mutex_;
  std::map<uint64_t, Rpc*> calls_;
  uint64_t last_id_ = 0;
  bool closed_ = false;
};

// What unary and streaming calls share.
template <typename Reactor>
class BasicRpc : public Reactor, public Rpc {
 public:
  BasicRpc(RpcDispatcher& dispatcher, grpc::CallbackServerContext& context)
      : dispatcher_(dispatcher), context_(context) {}

  Reactor* Admit() {
    // gRPC calls OnDone only after it has been given the reactor, so `this` is still there.
    dispatcher_.Admit(*this, id_);
    return this;
  }

  void OnCancel() override { dispatcher_.PostCancel(id_); }
  void OnDone() override { delete this; }

  void End(const absl::Status& status) override {
    work_.reset();
    if (const std::optional<std::string> leader = LeaderNamedBy(status)) {
      context_.AddTrailingMetadata(std::string(kLeaderTrailer), HeaderValue(*leader));
    }
    // The two libraries number their codes alike. A client refuses trailers of more than 8 KiB.
    this->Finish({static_cast<grpc::StatusCode>(status.code()),
                  Truncated(Printable(status.message()), 2000)});
  }

 protected:
  RpcDispatcher& dispatcher_;
  grpc::CallbackServerContext& context_;
  uint64_t id_ = 0;
  Handle work_;
};

template <typename Request, typename Response>
class QueryRpc final : public BasicRpc<grpc::ServerUnaryReactor> {
 public:
  QueryRpc(RpcDispatcher& dispatcher, grpc::CallbackServerContext& context, const Backend& backend,
           Answer<Request, Response> answer, const Request& request, Response& response)
      : BasicRpc(dispatcher, context),
        backend_(backend),
        answer_(answer),
        request_(request),
        response_(response) {}

  void Begin() override {
    Pending work = answer_(backend_, request_, Deadline(), [this](absl::StatusOr<Response> result) {
      const absl::Status status = result.status();
      if (result.ok()) response_ = *std::move(result);
      dispatcher_.End(id_, status);
    });
    if (!work.ok()) return dispatcher_.End(id_, work.status());
    work_ = *std::move(work);
  }

 private:
  Instant Deadline() const {
    const absl::Duration left =
        std::min(absl::FromChrono(context_.deadline()) - backend_.env.WallTime(), kLongestQuery);
    return AnswerDeadline(backend_.env, left);
  }

  const Backend& backend_;
  const Answer<Request, Response> answer_;
  const Request& request_;
  Response& response_;
};

class EventsRpc final : public BasicRpc<grpc::ServerWriteReactor<api::StreamEventsResponse>> {
 public:
  EventsRpc(RpcDispatcher& dispatcher, grpc::CallbackServerContext& context, const Backend& backend,
            EventFeed& feed, const api::StreamEventsRequest& request)
      : BasicRpc(dispatcher, context), backend_(backend), feed_(feed), request_(request) {}

  void Begin() override {
    absl::StatusOr<std::unique_ptr<EventReader>> reader = EventReader::Open(
        backend_, feed_, request_,
        {.send =
             [this](api::StreamEventsResponse batch) { StartWrite(&(batch_ = std::move(batch))); },
         .on_end = [this](const absl::Status& status) { dispatcher_.End(id_, status); }});
    if (!reader.ok()) return dispatcher_.End(id_, reader.status());
    reader_ = reader->get();
    work_ = *std::move(reader);
  }

  void OnWriteDone(bool ok) override {
    ok ? dispatcher_.PostWritten(id_) : dispatcher_.PostCancel(id_);
  }
  void OnWritten() override { reader_->Resume(); }

 private:
  const Backend& backend_;
  EventFeed& feed_;
  const api::StreamEventsRequest& request_;
  EventReader* reader_ = nullptr;
  api::StreamEventsResponse batch_;
};

// Gives an answer from memory the form of the others.
template <typename Response>
Pending AnswerSoon(const Backend& backend, absl::StatusOr<Response> answer, Reply<Response> reply) {
  return backend.env.After(absl::ZeroDuration(), [answer = std::move(answer),
                                                  reply = std::move(reply)] { reply(answer); });
}

Pending AnswerInfo(const Backend& backend, const api::GetInfoRequest& /*request*/,
                   Instant /*deadline*/, Reply<api::GetInfoResponse> reply) {
  return AnswerSoon<api::GetInfoResponse>(backend, GetInfo(backend), std::move(reply));
}

Pending AnswerClusters(const Backend& backend, const api::ListClustersRequest& request,
                       Instant /*deadline*/, Reply<api::ListClustersResponse> reply) {
  return AnswerSoon(backend, ListClusters(backend, request), std::move(reply));
}

std::shared_ptr<grpc::ServerCredentials> ServerCredentials(const AdminServerOptions& options) {
  if (options.cert_file.empty()) return grpc::InsecureServerCredentials();
  grpc::experimental::TlsServerCredentialsOptions tls(
      std::make_shared<grpc::experimental::FileWatcherCertificateProvider>(
          options.key_file, options.cert_file, options.client_ca_file, kTlsReloadSeconds));
  tls.watch_identity_key_cert_pairs();
  tls.watch_root_certs();
  tls.set_cert_request_type(GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  return grpc::experimental::TlsServerCredentials(tls);
}

class GrpcAdminServer final : public AdminServer, private api::AdminService::CallbackService {
 public:
  GrpcAdminServer(Sharder& sharder, Backend backend, const AdminServerOptions& options)
      : backend_(std::move(backend)),
        queries_(std::make_shared<RpcDispatcher>(kMaxQueries, options.post)),
        streams_(std::make_shared<RpcDispatcher>(kMaxStreams, options.post)) {
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();

    grpc::ServerBuilder builder;
    builder.RegisterService(this);
    builder.AddListeningPort(options.address, ServerCredentials(options), &port_);
    // Or else a second sharder would share the port, and answer half of the calls.
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    // Frees the streams of readers that vanished without closing.
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 120'000);
    builder.SetMaxReceiveMessageSize(kMaxRequestBytes);
    builder.SetResourceQuota(grpc::ResourceQuota("admin").SetMaxThreads(kMaxSyncThreads));
    server_ = builder.BuildAndStart();
    if (server_ == nullptr) return;
    server_->GetHealthCheckService()->SetServingStatus(api::AdminService::service_full_name(),
                                                       true);
    sharder.Observe([feed = feed_](const WriteEvent& event) { feed->Publish(event); });
  }

  ~GrpcAdminServer() override {
    queries_->Close();
    streams_->Close();
    // A reader that has stopped reading never takes its last status.
    if (server_) server_->Shutdown(absl::ToChronoTime(absl::Now() + absl::Milliseconds(200)));
  }

  bool listening() const { return server_ != nullptr; }
  int port() const override { return port_; }

 private:
  using Context = grpc::CallbackServerContext;
  using Unary = grpc::ServerUnaryReactor;

  template <typename Request, typename Response>
  Unary* Serve(Answer<Request, Response> answer, Context* context, const Request* request,
               Response* response) {
    return (new QueryRpc(*queries_, *context, backend_, answer, *request, *response))->Admit();
  }

  Unary* GetInfo(Context* context, const api::GetInfoRequest* request,
                 api::GetInfoResponse* response) override {
    return Serve(AnswerInfo, context, request, response);
  }
  Unary* GetStatus(Context* context, const api::GetStatusRequest* request,
                   api::GetStatusResponse* response) override {
    return Serve(sharder::GetStatus, context, request, response);
  }
  Unary* Explain(Context* context, const api::ExplainRequest* request,
                 api::ExplainResponse* response) override {
    return Serve(sharder::Explain, context, request, response);
  }
  Unary* ListProblems(Context* context, const api::ListProblemsRequest* request,
                      api::ListProblemsResponse* response) override {
    return Serve(sharder::ListProblems, context, request, response);
  }
  Unary* Plan(Context* context, const api::PlanRequest* request,
              api::PlanResponse* response) override {
    return Serve(sharder::Plan, context, request, response);
  }
  Unary* ListClusters(Context* context, const api::ListClustersRequest* request,
                      api::ListClustersResponse* response) override {
    return Serve(AnswerClusters, context, request, response);
  }
  Unary* GetPermissions(Context* context, const api::GetPermissionsRequest* request,
                        api::GetPermissionsResponse* response) override {
    return Serve(sharder::GetPermissions, context, request, response);
  }
  grpc::ServerWriteReactor<api::StreamEventsResponse>* StreamEvents(
      Context* context, const api::StreamEventsRequest* request) override {
    return (new EventsRpc(*streams_, *context, backend_, *feed_, *request))->Admit();
  }

  const Backend backend_;
  // Shared with the Sharder's observer, which may outlive us.
  const std::shared_ptr<EventFeed> feed_ = std::make_shared<EventFeed>();
  const std::shared_ptr<RpcDispatcher> queries_;
  const std::shared_ptr<RpcDispatcher> streams_;
  int port_ = 0;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<AdminServer>> AdminServer::Start(Sharder& sharder, Backend backend,
                                                                const AdminServerOptions& options) {
  auto server = std::make_unique<GrpcAdminServer>(sharder, std::move(backend), options);
  if (!server->listening()) {
    return absl::UnavailableError(absl::StrCat("cannot listen on ", Printable(options.address),
                                               ": it is in use, or no address of this machine"));
  }
  return server;
}

}  // namespace sharder
