// The client's side of TLS. cpprestsdk would trust the system's roots beside a cluster's own, parse
// them for each connection, and match the certificate against the Host header. So all connections
// share one context of ours, which verifies in its place.
#pragma once

#include <openssl/types.h>

#include <map>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "sharder/base/http.h"
#include "sharder/runtime/tls_records.h"

namespace sharder {

// cpprestsdk reads $SSL_CERT_FILE and $SSL_CERT_DIR for each connection before we can stop it, so
// this points them at nothing. We still honour their first values.
void HideSystemRoots();
// Undoes that in the environment of a child process.
void RestoreSystemRoots(std::map<std::string, std::string>& environment);

// An endpoint's roots and client certificate, parsed. Endpoints with equal ones share them.
struct TlsCredentials;
absl::StatusOr<std::shared_ptr<const TlsCredentials>> LoadTlsCredentials(const Endpoint& endpoint);

// What one connection and its TLS layer tell each other.
struct TlsSession {
  std::shared_ptr<const TlsCredentials> credentials;
  std::string server_name;  // A name or an IP address that the certificate must have.

  RecordGate gate;
  BIO* socket_end = nullptr;

  std::string error;  // Why we refused to go on with the handshake.
};

// Returns a new reference to the shared context. The next SSL made from it belongs to `session`.
SSL_CTX* TlsContextFor(std::shared_ptr<TlsSession> session);

}  // namespace sharder
