#include "sharder/ctl/admin_client.h"

#include <grpc/support/log.h>
#include <grpcpp/create_channel_posix.h>
#include <grpcpp/grpcpp.h>

#include <cstdlib>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "sharder/admin/server.h"
#include "sharder/base/host.h"
#include "sharder/base/text.h"
#include "sharder/base/url.h"
#include "sharder/kube/config/identity.h"
#include "sharder/pki/pem.h"

namespace sharder {
namespace {

constexpr int kMaxAnswerBytes = 256 << 20;
constexpr int kConnectTimeoutMs = 5000;
constexpr char kRefused[] =
    "connection refused; check --address, or leave it out to use your kubeconfig";

// What all channels have in common. gRPC's own log would repeat our errors.
grpc::ChannelArguments QuietChannel() {
  if (std::getenv("GRPC_VERBOSITY") == nullptr) gpr_set_log_function([](auto*) {});
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(kMaxAnswerBytes);
  return arguments;
}

bool UsesTls(const AdminTarget& target) {
  return !(target.ca_file + target.cert_file + target.key_file + target.server_name).empty();
}

absl::Status CheckAddress(const std::string& address) {
  const auto parsed = HostPort::Parse(address);
  if (parsed && parsed->port > 0) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("--address must be HOST:PORT, such as 127.0.0.1:8082, not ", Quoted(address)));
}

absl::StatusOr<std::shared_ptr<grpc::ChannelCredentials>> ChannelCredentials(
    const AdminTarget& target) {
  if (!UsesTls(target)) return grpc::InsecureChannelCredentials();
  if (target.cert_file.empty() || target.key_file.empty()) {
    return absl::InvalidArgumentError(
        "a sharder that serves TLS wants a client certificate: give --tls-cert-file and "
        "--tls-key-file");
  }
  absl::Status status;
  const auto check = [&status](const std::string& path, const absl::Status& result) {
    status.Update(Within(Printable(path), result));
  };
  const auto read = [&check](const std::string& path) {
    absl::StatusOr<std::string> pem = ReadLocalFile(path, kMaxCredentialFileBytes);
    if (pem.ok()) pem = CleanPem(*pem);
    check(path, pem.ok() ? CheckStrictPem(*pem) : pem.status());
    return pem.value_or("");
  };
  // gRPC would only say that a handshake failed.
  const grpc::SslCredentialsOptions pems{target.ca_file.empty() ? "" : read(target.ca_file),
                                         read(target.key_file), read(target.cert_file)};
  if (!target.ca_file.empty())
    check(target.ca_file, CheckCertificates(pems.pem_root_certs).status());
  check(target.cert_file, CheckCertificates(pems.pem_cert_chain).status());
  check(target.key_file, CheckKey(pems.pem_private_key, pems.pem_cert_chain));
  if (!status.ok()) return absl::InvalidArgumentError(status.message());
  return grpc::SslCredentials(pems);
}

// gRPC's own message runs to several clauses, of which at most one tells the cause.
std::string WhyUnreachable(const std::string& error, bool tls) {
  const auto says = [&error](const char* text) { return absl::StrContains(error, text); };
  if (says("Connection refused")) return kRefused;
  if (says("DNS resolution failed")) return "its name does not resolve";
  if (says("not in peer certificate")) {
    return "its certificate is for another name; give that with --tls-server-name";
  }
  if (says("imeout") || says("timed out") || says("deadline")) return "it does not answer";
  if (says("Ssl handshake failed")) {
    return "the TLS handshake failed; check that it serves TLS, and --tls-ca-file";
  }
  if (says("http1.x")) return "that port speaks HTTP/1; the admin API is on --admin-bind-address";
  if (says("Socket closed") || says("reset by peer") || says("Broken pipe")) {
    return tls ? "it closed the connection; does its client CA trust --tls-cert-file?"
               : "it closed the connection; if it serves TLS, give the --tls-* flags";
  }
  const size_t cause = error.rfind(": ");
  return cause == std::string::npos ? error : error.substr(cause + 2);
}

}  // namespace

bool NothingListens(const absl::Status& status) {
  return absl::IsUnavailable(status) && absl::EndsWith(status.message(), kRefused);
}

AdminClient::AdminClient(int socket, const std::string& place)
    : forwarded_to_(place),
      stub_(api::AdminService::NewStub(
          grpc::CreateCustomInsecureChannelFromFd("localhost", socket, QuietChannel()))) {}

absl::Status AdminClient::Follow(
    const api::StreamEventsRequest& request, absl::Duration timeout,
    const std::function<bool(const api::StreamEventsResponse&)>& on_batch) {
  if (absl::Status status = Connect(); !status.ok()) return status;
  grpc::ClientContext context;
  SetTimeout(context, timeout);
  const auto stream = stub_->StreamEvents(&context, request);
  bool begun = false;
  bool wanted = true;
  for (api::StreamEventsResponse batch; stream->Read(&batch); begun = true) {
    if (wanted && !(wanted = on_batch(batch))) context.TryCancel();
  }
  const grpc::Status status = stream->Finish();
  if (!wanted) return absl::OkStatus();
  return Translate(status, context, begun);
}

absl::Status AdminClient::Connect() {
  if (stub_ != nullptr) return absl::OkStatus();
  if (absl::Status valid = CheckAddress(target_.address); !valid.ok()) return valid;
  grpc::ChannelArguments arguments = QuietChannel();
  const auto credentials = ChannelCredentials(target_);
  if (!credentials.ok()) return credentials.status();

  // A proxy that is meant for the internet would swallow a port-forward.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // Despite its name, the first of these is the time allowed for connecting.
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, kConnectTimeoutMs);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  if (!target_.server_name.empty()) arguments.SetSslTargetNameOverride(target_.server_name);
  const char* prefix = absl::StartsWith(target_.address, ":") ? "dns:///127.0.0.1" : "dns:///";
  stub_ = api::AdminService::NewStub(
      grpc::CreateCustomChannel(prefix + target_.address, *credentials, arguments));
  return absl::OkStatus();
}

void AdminClient::SetTimeout(grpc::ClientContext& context, absl::Duration timeout) {
  if (timeout == absl::InfiniteDuration()) return;
  context.set_deadline(absl::ToChronoTime(absl::Now() + timeout));
}

absl::Status AdminClient::Translate(const grpc::Status& status, const grpc::ClientContext& context,
                                    bool begun) const {
  const std::string& message = status.error_message();
  const std::string sharder = forwarded_to_.empty() ? "the sharder at " + target_.address
                                                    : "the leader in " + forwarded_to_;
  const auto& trailers = context.GetServerTrailingMetadata();
  if (const auto leader = trailers.find(std::string(kLeaderTrailer)); leader != trailers.end()) {
    return StandbyError({leader->second.data(), leader->second.size()});
  }
  switch (status.error_code()) {
    case grpc::DEADLINE_EXCEEDED:
      return absl::DeadlineExceededError(absl::StrCat(sharder, " did not answer in time"));
    case grpc::UNIMPLEMENTED:
      return absl::UnavailableError(
          absl::StrCat(forwarded_to_.empty() ? target_.address : sharder,
                       " speaks gRPC, but not this version of the admin API"));
    case grpc::UNAVAILABLE:
      if (absl::StartsWith(message, "the ")) break;  // The sharder's own words.
      if (begun || !forwarded_to_.empty())
        return absl::UnavailableError(absl::StrCat("lost the connection to ", sharder));
      return absl::UnavailableError(
          absl::StrCat("cannot reach ", sharder, ": ", WhyUnreachable(message, UsesTls(target_))));
    default:
      break;
  }
  return {static_cast<absl::StatusCode>(status.error_code()), message};
}

}  // namespace sharder
