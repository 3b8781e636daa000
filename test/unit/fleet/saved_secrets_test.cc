// A Secret means the same however its parts were saved.
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "test/catch.h"
#include "test/unit/fleet/fleet_rig.h"

namespace sharder {
namespace {

using samples::Savings;

std::string WrappedBase64(const std::string& bytes, const std::string& line_break) {
  std::string text = samples::Base64(bytes);
  for (size_t at = 76; at < text.size(); at += 76 + line_break.size()) text.insert(at, line_break);
  return text;
}

TEST_CASE_METHOD(FleetRig, "each form of Secret reads the same however it was saved") {
  const auto pair = samples::NewKeyPair();
  const RestConfig clean{.endpoint = {.url = "https://eu.test",
                                      .ca_pem = pair.cert_pem,
                                      .client_cert_pem = pair.cert_pem,
                                      .client_key_pem = pair.key_pem},
                         .token = "abc"};
  Start({.secrets_namespace = "fleet", .cluster_api = true});

  for (const auto& [way, certificate] : Savings(pair.cert_pem)) {
    CAPTURE(way);
    const auto saved = [&way = way](const std::string& text) { return Savings(text).at(way); };
    // The token and the URL were pasted from files that Notepad had saved.
    const std::string kubeconfig = saved(absl::Substitute(
        R"(clusters:
- name: c
  cluster:
    server: "\uFEFFhttps://eu.test/\r\n"
    certificate-authority-data: $0
users:
- name: u
  user:
    token: "\uFEFFabc\r\n"
    client-certificate-data: |
      $0
    client-key-data: >
      $1
contexts: [{name: x, context: {cluster: c, user: u}}])",
        WrappedBase64(certificate, "\n      "), WrappedBase64(saved(pair.key_pem), "\n      ")));
    const std::string config = saved(absl::Substitute(R"({
	"bearerToken": "\ufeffabc\r\n",
	"tlsClientConfig": {"caData": "$0", "certData": "$0", "keyData": "$1"}
})",
                                                      WrappedBase64(certificate, "\\r\\n"),
                                                      WrappedBase64(saved(pair.key_pem), "\\n")));
    SecretDraft argo = SecretDraft::Argo("cluster-1", saved("argo"), config);
    argo.data["server"] = saved("https://eu.test");

    Put(argo);
    Put(SecretDraft::Multicluster("multicluster", kubeconfig));
    Put(SecretDraft::ClusterApi("capi-kubeconfig", "capi", kubeconfig));

    REQUIRE(Problems() == "");
    for (const char* name : {"argo", "multicluster", "capi"}) {
      CAPTURE(name);
      CHECK(clusters.at(name).config == clean);
    }
  }
}

TEST_CASE_METHOD(FleetRig, "the keys of Argo CD's config may be in any case, as in Argo CD") {
  const std::string ca = samples::NewKeyPair().cert_pem;
  Put(SecretDraft::Argo("eu", "eu",
                        absl::StrCat(R"({"BearerToken": "abc", "TLSClientConfig": {"CAData": ")",
                                     samples::Base64(ca), R"("}})")));
  Put(SecretDraft::Argo("us", "us", R"({"bearerToken": "abc", "ProxyURL": "http://proxy.test"})"));
  Start({.secrets_namespace = "fleet"});

  CHECK(Tokens() == "eu=abc");
  CHECK(clusters.at("eu").config.endpoint.ca_pem == ca);
  CHECK_THAT(Problems(), Catch::Contains("the proxy proxy.test:80 is not allowed"));
}

}  // namespace
}  // namespace sharder
