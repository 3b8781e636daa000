// Scripted peers on the loopback interface. They use blocking sockets and threads, and so share
// nothing with the code under test.
#pragma once

#include <openssl/types.h>

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "test/unit/loopback/certificates.h"

namespace sharder {

// A request, as a server got it.
struct Received {
  std::string head;  // Without the optional space after a header's colon.
  std::string body;
  std::string server_name;  // From TLS's SNI.
  std::string client_name;  // From the client's certificate.
};

// One end of a connection.
class Peer {
 public:
  explicit Peer(int fd, std::function<void(Received)> record = nullptr)
      : fd_(fd), record_(std::move(record)) {}
  ~Peer();
  Peer(const Peer&) = delete;
  Peer& operator=(const Peer&) = delete;

  static std::unique_ptr<Peer> ConnectTo(int port);

  // With a `client_ca`, the client must show a certificate.
  bool AcceptTls(const TestCertificate& certificate, const std::string& client_ca = "");
  // False if the connection ends before a request is whole.
  bool ReadRequest();
  std::string ReadToEnd();
  bool Write(const std::string& bytes);
  bool Reply(int code, const std::string& body, const std::string& headers = "");
  bool StartChunks();
  bool WriteChunk(const std::string& bytes);
  // Whether the other end has closed. It does not block.
  bool HungUp() const;
  // How many bytes have arrived that are yet to be read.
  size_t Unread() const;

  const Received& request() const { return request_; }

 private:
  bool ReadMore();

  int fd_;
  std::function<void(Received)> record_;
  SSL* ssl_ = nullptr;
  std::string input_;
  Received request_;
};

// A port whose connections open, and then wait for the test to take them.
class LoopbackPort {
 public:
  LoopbackPort();
  ~LoopbackPort();
  LoopbackPort(const LoopbackPort&) = delete;
  LoopbackPort& operator=(const LoopbackPort&) = delete;

  std::string Url(const std::string& scheme) const;
  // Null if none is waiting.
  std::unique_ptr<Peer> Take() const;
  // Fills its queue with one connection. Until that is taken, no other can open.
  void Clog() const;

 private:
  int listener_;
};

// Runs `script` on a thread for each connection, and closes the connection when it returns.
class LoopbackServer {
 public:
  // Throws if there is no such address.
  explicit LoopbackServer(std::function<void(Peer&)> script, const std::string& host = "127.0.0.1");
  ~LoopbackServer();

  int port() const { return port_; }
  std::string Url(const std::string& scheme, const std::string& host = "127.0.0.1") const;

  int accepted() const { return accepted_; }
  int closed() const { return closed_; }
  std::vector<Received> requests() const;

 private:
  void Serve(int fd);

  std::function<void(Peer&)> script_;
  int listener_;
  int port_;
  std::atomic<int> accepted_ = 0;
  std::atomic<int> closed_ = 0;
  mutable std::mutex mutex_;
  std::vector<Received> requests_;
  std::vector<int> fds_;
  std::vector<std::thread> threads_;
  std::thread acceptor_;
};

// Answers for the names that it was given, never answers for those that start with "hung", and
// knows no others.
class LoopbackDns {
 public:
  explicit LoopbackDns(std::map<std::string, std::vector<std::string>> ipv4_addresses);
  ~LoopbackDns();

  std::string address() const;
  int ignored() const { return ignored_; }

 private:
  // Empty for no answer.
  std::string Answer(const std::string& query);

  std::map<std::string, std::vector<std::string>> names_;
  int fd_;
  std::atomic<int> ignored_ = 0;
  std::thread thread_;
};

}  // namespace sharder
