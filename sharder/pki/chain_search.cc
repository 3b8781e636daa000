#include "sharder/pki/chain_search.h"

#include <openssl/err.h>
#include <openssl/x509_vfy.h>

#include <algorithm>

#include "absl/cleanup/cleanup.h"

namespace sharder {
namespace {

// Go's limit. The server chooses the intermediates, and must not keep us busy with them.
constexpr int kMaxSignatureChecks = 100;

bool NamesAsIssuer(X509* certificate, X509* issuer) {
  return X509_NAME_cmp(X509_get_issuer_name(certificate), X509_get_subject_name(issuer)) == 0;
}

// Key identifiers are hints, and may change when a CA is renewed with the same key.
bool IsSignedBy(X509* certificate, X509* issuer) {
  EVP_PKEY* key = X509_get0_pubkey(issuer);
  return NamesAsIssuer(certificate, issuer) && key != nullptr && X509_verify(certificate, key) == 1;
}

class ChainSearch {
 public:
  ChainSearch(X509_STORE_CTX* failed, const std::vector<OpenSslPtr<X509>>& anchors)
      : rules_(X509_STORE_CTX_get0_param(failed)),
        intermediates_(X509_STORE_CTX_get0_untrusted(failed)),
        anchors_(anchors),
        chain_{X509_STORE_CTX_get0_cert(failed)} {}

  // Whether the chain so far can be completed.
  bool Extend() {
    for (const OpenSslPtr<X509>& anchor : anchors_) {
      const bool listed = chain_.size() == 1 && X509_cmp(anchor.get(), chain_.front()) == 0;
      if ((listed || MayFollow(anchor.get())) && IsValidWith(anchor.get())) return true;
    }
    for (int i = 0; i < sk_X509_num(intermediates_); ++i) {
      X509* next = sk_X509_value(intermediates_, i);
      if (std::find(chain_.begin(), chain_.end(), next) != chain_.end() || !MayFollow(next))
        continue;
      chain_.push_back(next);
      if (Extend()) return true;
      chain_.pop_back();
    }
    return false;
  }

 private:
  bool MayFollow(X509* issuer) {
    return NamesAsIssuer(chain_.back(), issuer) && Spend(1) && IsSignedBy(chain_.back(), issuer);
  }

  bool Spend(int checks) {
    checks_left_ = std::max(checks_left_ - checks, -1);
    return checks_left_ >= 0;
  }

  bool IsValidWith(X509* anchor) {
    const OpenSslPtr<X509_STORE> store(X509_STORE_new());
    const OpenSslPtr<STACK_OF(X509)> untrusted(sk_X509_new_null());
    const OpenSslPtr<X509_STORE_CTX> attempt(X509_STORE_CTX_new());
    if (!store || !untrusted || !attempt || !Spend(static_cast<int>(chain_.size()))) return false;
    X509_STORE_set_check_issued(store.get(), [](X509_STORE_CTX*, X509* certificate, X509* issuer) {
      return IsSignedBy(certificate, issuer) ? 1 : 0;
    });
    for (X509* link : chain_) sk_X509_push(untrusted.get(), link);
    return X509_STORE_add_cert(store.get(), anchor) == 1 &&
           X509_STORE_CTX_init(attempt.get(), store.get(), chain_.front(), untrusted.get()) == 1 &&
           X509_VERIFY_PARAM_set1(X509_STORE_CTX_get0_param(attempt.get()), rules_) == 1 &&
           X509_verify_cert(attempt.get()) == 1;
  }

  const X509_VERIFY_PARAM* rules_;
  STACK_OF(X509) * intermediates_;
  const std::vector<OpenSslPtr<X509>>& anchors_;
  std::vector<X509*> chain_;  // From the server's own certificate upwards.
  int checks_left_ = kMaxSignatureChecks;
};

}  // namespace

bool HasAnotherValidChain(X509_STORE_CTX* failed, const std::vector<OpenSslPtr<X509>>& anchors) {
  // Errors of the attempts that failed must not fail the handshake.
  const absl::Cleanup forget_errors = ERR_clear_error;
  return !anchors.empty() && ChainSearch(failed, anchors).Extend();
}

}  // namespace sharder
