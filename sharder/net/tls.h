// Whom a connection trusts, and who it says that we are. cpprestsdk would trust the system's roots
// beside a cluster's own, and match the certificate against the Host header.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "sharder/base/http.h"
#include "sharder/net/gate.h"
#include "sharder/pki/openssl_ptr.h"

namespace sharder {

// cpprestsdk has OpenSSL parse the system's roots for each connection before we can stop it, so
// this points $SSL_CERT_FILE and $SSL_CERT_DIR at nothing. We still honour their first values.
void HideSystemRoots();
// Undoes that in the environment of a child process.
void RestoreSystemRoots(std::map<std::string, std::string>& environment);

// What an Endpoint says about TLS, parsed once for all of its connections.
struct TlsSettings {
  static absl::StatusOr<TlsSettings> Parse(const Endpoint& endpoint, const std::string& host);

  std::string server_name;            // A name or IP address that the certificate must have.
  std::shared_ptr<X509_STORE> roots;  // Null to skip verification.
  std::vector<OpenSslPtr<X509>> authorities;  // Those roots, unless they are the system's.
  std::vector<OpenSslPtr<X509>> chain;        // The client's certificate first, if it has one.
  OpenSslPtr<EVP_PKEY> key;
};

// One connection's handshake. With no gate, it can serve several that take turns on one thread.
struct TlsSession {
  // Sets up a context that is for this session alone. The session must outlive its I/O.
  absl::Status Configure(SSL_CTX* context);

  const TlsSettings& settings;
  Gate* gate = nullptr;
  std::string rejection;  // Why we refused the server's certificate.
};

}  // namespace sharder
