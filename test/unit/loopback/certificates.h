// Certificates for tests, made on the spot.
#pragma once

#include <string>

namespace sharder {

struct TestCertificate {
  static TestCertificate Authority(const std::string& name);

  // `alt_names` is as OpenSSL writes them: "DNS:api.test,IP:127.0.0.1". Negative `days` have
  // passed.
  TestCertificate Issue(const std::string& name, const std::string& alt_names, int days = 1) const;
  TestCertificate IssueAuthority(const std::string& name) const;

  std::string cert_pem;
  std::string key_pem;
};

}  // namespace sharder
