// Credentials and files for the tests of what reads them.
#pragma once

#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "sharder/base/host.h"

namespace sharder::samples {

struct KeyPair {
  std::string cert_pem;
  std::string key_pem;
};

// A fresh self-signed certificate.
KeyPair NewKeyPair(absl::Time not_after = absl::FromUnixSeconds(4'000'000'000));

std::string Base64(absl::string_view bytes);

// ASCII `text` as editors, shells and Windows save it, by the name of the way.
std::map<std::string, std::string> Savings(const std::string& text);

// A host that has these files and variables, and no others.
Host HostWith(std::map<std::string, std::string> files,
              std::map<std::string, std::string> variables = {});

// One context "main". `cluster` and `user` are the bodies of its entries, as in "token: abc".
std::string KubeconfigWith(absl::string_view cluster, absl::string_view user);

// The message of an error, or "no error".
template <typename T>
std::string ErrorOf(const absl::StatusOr<T>& result) {
  return result.ok() ? "no error" : std::string(result.status().message());
}

}  // namespace sharder::samples
