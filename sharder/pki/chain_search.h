// Looks for a valid chain among all that lead from a certificate to an anchor, as Go does.
#pragma once

#include <vector>

#include "sharder/pki/openssl_ptr.h"

namespace sharder {

// OpenSSL takes the first issuer whose name and key identifier fit, and does not turn back if that
// one has another key, has expired or leads nowhere. This offers it each chain in turn, and leaves
// every check to it. `failed` supplies the certificate, the intermediates and the rules.
bool HasAnotherValidChain(X509_STORE_CTX* failed, const std::vector<OpenSslPtr<X509>>& anchors);

}  // namespace sharder
