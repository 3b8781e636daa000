#include "sharder/relay/relay.h"

#include <openssl/rand.h>

#include <array>
#include <optional>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "sharder/base/alarm.h"
#include "sharder/pki/self_signed.h"
#include "sharder/relay/session.h"

namespace sharder {
namespace {

// A controller without HTTP/2 has a connection for each watch and each request under way.
constexpr size_t kMaxSessions = 10'000;
constexpr absl::Duration kInspectionPeriod = absl::Seconds(2);

std::string NewToken() {
  std::array<unsigned char, 32> bytes{};
  if (RAND_bytes(bytes.data(), bytes.size()) != 1) std::abort();
  return absl::BytesToHexString({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

class LoopbackRelay final : public Relay {
 public:
  LoopbackRelay(ApiClient& client, RelayOptions options)
      : options_(std::move(options)),
        access_(client),
        inspection_(client.env(), [this] { Inspect(); }),
        retry_(client.env(), [this] { Accept(); }) {}
  ~LoopbackRelay() override { LoopbackRelay::Dismiss(); }

  absl::Status Start() {
    absl::StatusOr<std::string> authority = UseCertificateOfNewAuthority(tls_.get());
    if (!authority.ok()) return authority.status();
    authority_pem_ = *std::move(authority);
    SSL_CTX_set_num_tickets(tls_.get(), 0);
    try {
      acceptor_ = std::make_shared<Socket::Tcp::acceptor>(
          Reactor(), Socket::Tcp::endpoint(boost::asio::ip::address_v4::loopback(), 0));
    } catch (const boost::system::system_error& error) {
      return absl::UnavailableError(
          absl::StrCat("cannot listen on 127.0.0.1: ", error.code().message()));
    }
    Accept();
    return absl::OkStatus();
  }

  int port() const override { return acceptor_->local_endpoint().port(); }
  const std::string& authority_pem() const override { return authority_pem_; }
  bool used() const override { return admission_ && admission_->used; }

  std::string Admit(const ShardScope& scope, Instant until) override {
    Dismiss();
    std::string token = NewToken();
    admission_.emplace(Admission{scope, token, until, OwnElections(options_.election_leases)});
    return token;
  }

  void Extend(Instant until) override {
    if (admission_) admission_->until = until;
  }

  void Dismiss() override {
    for (const auto& session : std::exchange(sessions_, {})) session->Close();
    admission_.reset();
  }

 private:
  void Accept() {
    acceptor_->async_accept([this, listening = std::weak_ptr(acceptor_)](
                                boost::system::error_code error, Socket::Tcp::socket socket) {
      if (listening.expired()) return;
      if (error || sessions_.size() >= kMaxSessions) {
        access_.client.env().log().Warning(
            "The relay cannot accept a connection",
            {{"error", error ? error.message() : "there are too many"}});
        return retry_.RingAfter(absl::Milliseconds(100));
      }
      if (admission_) {
        sessions_.push_back(
            std::make_shared<RelaySession>(std::move(socket), access_, *admission_, options_));
        sessions_.back()->Start(tls_.get());
        inspection_.RingWithin(kInspectionPeriod);
      }
      Accept();
    });
  }

  // Costs less than a timer and a read on each request.
  void Inspect() {
    for (const auto& session : sessions_) session->Inspect();
    std::erase_if(sessions_, [](const auto& session) { return session->closed(); });
    if (!sessions_.empty()) inspection_.RingAfter(kInspectionPeriod);
  }

  const RelayOptions options_;
  ApiServerAccess access_;
  const OpenSslPtr<SSL_CTX> tls_{SSL_CTX_new(TLS_server_method())};
  std::string authority_pem_;
  std::shared_ptr<Socket::Tcp::acceptor> acceptor_;
  std::optional<Admission> admission_;
  std::vector<std::shared_ptr<RelaySession>> sessions_;
  Alarm inspection_;
  Alarm retry_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Relay>> Relay::Listen(ApiClient& client, RelayOptions options) {
  auto relay = std::make_unique<LoopbackRelay>(client, std::move(options));
  if (absl::Status status = relay->Start(); !status.ok()) return status;
  return relay;
}

}  // namespace sharder
