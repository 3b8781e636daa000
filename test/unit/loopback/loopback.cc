#include "test/unit/loopback/loopback.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "sharder/pki/pem.h"

namespace sharder {
namespace {

// A socket that is bound, or connected, to `host`.
int OpenSocket(const std::string& host, int port, int type, decltype(connect) attach) {
  const addrinfo hints{.ai_flags = AI_NUMERICHOST, .ai_socktype = type};
  addrinfo* address = nullptr;
  if (getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &address) != 0) {
    throw std::system_error(EINVAL, std::generic_category(), host);
  }
  const int fd = socket(address->ai_family, type, 0);
  const int error = attach(fd, address->ai_addr, address->ai_addrlen) == 0 ? 0 : errno;
  freeaddrinfo(address);
  if (error != 0) throw std::system_error(error, std::generic_category(), host);
  return fd;
}

int PortOf(int fd) {
  sockaddr_in6 address{};  // Both families keep the port in the same place.
  socklen_t size = sizeof(address);
  getsockname(fd, reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin6_port);
}

}  // namespace

std::unique_ptr<Peer> Peer::ConnectTo(int port) {
  return std::make_unique<Peer>(OpenSocket("127.0.0.1", port, SOCK_STREAM, connect));
}

Peer::~Peer() {
  SSL_free(ssl_);
  close(fd_);
}

bool Peer::AcceptTls(const TestCertificate& certificate, const std::string& client_ca) {
  SSL_CTX* context = SSL_CTX_new(TLS_server_method());
  SSL_CTX_use_cert_and_key(context, ReadCertificates(certificate.cert_pem).at(0).get(),
                           ReadPrivateKey(certificate.key_pem).get(), nullptr, 1);
  if (!client_ca.empty()) {
    X509_STORE_add_cert(SSL_CTX_get_cert_store(context), ReadCertificates(client_ca).at(0).get());
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  }
  ssl_ = SSL_new(context);
  SSL_CTX_free(context);
  SSL_set_fd(ssl_, fd_);
  if (SSL_accept(ssl_) != 1) {
    // Closing with bytes unread would reset the connection, and lose the alert.
    SSL_free(std::exchange(ssl_, nullptr));
    ReadToEnd();
    return false;
  }
  if (const char* name = SSL_get_servername(ssl_, TLSEXT_NAMETYPE_host_name)) {
    request_.server_name = name;
  }
  if (const X509* client = SSL_get0_peer_certificate(ssl_)) {
    std::array<char, 64> name{};
    X509_NAME_get_text_by_NID(X509_get_subject_name(client), NID_commonName, name.data(),
                              name.size());
    request_.client_name = name.data();
  }
  return true;
}

bool Peer::ReadMore() {
  std::array<char, 16384> buffer{};
  const ssize_t size = ssl_ != nullptr ? SSL_read(ssl_, buffer.data(), buffer.size())
                                       : read(fd_, buffer.data(), buffer.size());
  if (size > 0) input_.append(buffer.data(), size);
  return size > 0;
}

bool Peer::ReadRequest() {
  while (!absl::StrContains(input_, "\r\n\r\n")) {
    if (!ReadMore()) return false;
  }
  request_.head = input_.substr(0, input_.find("\r\n\r\n") + 4);
  input_.erase(0, request_.head.size());
  absl::StrReplaceAll({{": ", ":"}}, &request_.head);
  const std::string field = "Content-Length:";
  const size_t at = request_.head.find(field);
  const size_t length =
      at == std::string::npos ? 0 : std::stoul(request_.head.substr(at + field.size()));
  while (input_.size() < length) {
    if (!ReadMore()) return false;
  }
  request_.body = input_.substr(0, length);
  input_.erase(0, length);
  if (record_) record_(request_);
  return true;
}

std::string Peer::ReadToEnd() {
  while (ReadMore()) {
  }
  return std::exchange(input_, "");
}

bool Peer::Write(const std::string& bytes) {
  const ssize_t size = ssl_ != nullptr
                           ? SSL_write(ssl_, bytes.data(), static_cast<int>(bytes.size()))
                           : send(fd_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
  return size == std::ssize(bytes);
}

bool Peer::Reply(int code, const std::string& body, const std::string& headers) {
  return Write(absl::StrCat("HTTP/1.1 ", code, " Test\r\n", headers,
                            "Content-Length: ", body.size(), "\r\n\r\n", body));
}

bool Peer::StartChunks() { return Write("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"); }

bool Peer::WriteChunk(const std::string& bytes) {
  return Write(absl::StrCat(absl::Hex(bytes.size()), "\r\n", bytes, "\r\n"));
}

bool Peer::HungUp() const {
  pollfd state{.fd = fd_, .events = POLLRDHUP};
  return poll(&state, 1, 0) == 1;
}

size_t Peer::Unread() const {
  int bytes = 0;
  ioctl(fd_, FIONREAD, &bytes);
  return bytes;
}

LoopbackPort::LoopbackPort() : listener_(OpenSocket("127.0.0.1", 0, SOCK_STREAM, bind)) {
  listen(listener_, SOMAXCONN);
}

LoopbackPort::~LoopbackPort() { close(listener_); }

std::string LoopbackPort::Url(const std::string& scheme) const {
  return absl::StrCat(scheme, "://127.0.0.1:", PortOf(listener_));
}

std::unique_ptr<Peer> LoopbackPort::Take() const {
  pollfd state{.fd = listener_, .events = POLLIN};
  if (poll(&state, 1, 0) != 1) return nullptr;
  return std::make_unique<Peer>(accept(listener_, nullptr, nullptr));
}

void LoopbackPort::Clog() const {
  listen(listener_, 0);
  Peer::ConnectTo(PortOf(listener_));
}

LoopbackServer::LoopbackServer(std::function<void(Peer&)> script, const std::string& host)
    : script_(std::move(script)),
      listener_(OpenSocket(host, 0, SOCK_STREAM, bind)),
      port_(PortOf(listener_)) {
  listen(listener_, SOMAXCONN);
  acceptor_ = std::thread([this] {
    for (int fd = 0; (fd = accept(listener_, nullptr, nullptr)) >= 0;) {
      const std::lock_guard lock(mutex_);
      ++accepted_;
      fds_.push_back(fd);
      threads_.emplace_back([this, fd] { Serve(fd); });
    }
  });
}

LoopbackServer::~LoopbackServer() {
  shutdown(listener_, SHUT_RDWR);
  acceptor_.join();
  {
    const std::lock_guard lock(mutex_);
    for (const int fd : fds_) shutdown(fd, SHUT_RDWR);
  }
  for (std::thread& thread : threads_) thread.join();
  close(listener_);
}

void LoopbackServer::Serve(int fd) {
  const int on = 1;
  setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
  {
    Peer peer(fd, [this](Received request) {
      const std::lock_guard lock(mutex_);
      requests_.push_back(std::move(request));
    });
    script_(peer);
    const std::lock_guard lock(mutex_);
    std::erase(fds_, fd);
  }
  ++closed_;
}

std::string LoopbackServer::Url(const std::string& scheme, const std::string& host) const {
  return absl::StrCat(scheme, "://", host, ":", port_);
}

std::vector<Received> LoopbackServer::requests() const {
  const std::lock_guard lock(mutex_);
  return requests_;
}

LoopbackDns::LoopbackDns(std::map<std::string, std::vector<std::string>> ipv4_addresses)
    : names_(std::move(ipv4_addresses)), fd_(OpenSocket("127.0.0.1", 0, SOCK_DGRAM, bind)) {
  thread_ = std::thread([this] {
    while (true) {
      std::array<char, 512> query{};
      sockaddr from{};
      socklen_t from_size = sizeof(from);
      const ssize_t size = recvfrom(fd_, query.data(), query.size(), 0, &from, &from_size);
      if (size <= 0) return;
      const std::string answer = Answer(std::string(query.data(), size));
      if (!answer.empty()) sendto(fd_, answer.data(), answer.size(), 0, &from, from_size);
    }
  });
}

LoopbackDns::~LoopbackDns() {
  shutdown(fd_, SHUT_RDWR);
  thread_.join();
  close(fd_);
}

std::string LoopbackDns::address() const { return absl::StrCat("127.0.0.1:", PortOf(fd_)); }

// See RFC 1035, section 4.1.
std::string LoopbackDns::Answer(const std::string& query) {
  std::string name;
  size_t at = 12;
  for (; query[at] != 0; at += 1 + query[at]) {
    absl::StrAppend(&name, name.empty() ? "" : ".", query.substr(at + 1, query[at]));
  }
  if (absl::StartsWith(name, "hung")) {
    ++ignored_;
    return "";
  }
  const auto known = names_.find(name);
  const bool wants_ipv4 = query[at + 2] == 1;
  std::string answer = query.substr(0, at + 5);
  answer[2] = '\x81';
  answer[3] = known != names_.end() ? '\x80' : '\x83';
  answer[11] = 0;
  if (known == names_.end() || !wants_ipv4) return answer;
  for (const std::string& address : known->second) {
    ++answer[7];
    answer += std::string("\xc0\x0c\0\1\0\1\0\0\0\0\0\4????", 16);
    inet_pton(AF_INET, address.c_str(), &answer[answer.size() - 4]);
  }
  return answer;
}

}  // namespace sharder
