#include "sharder/inject/manifests.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "test/catch.h"

namespace sharder {
namespace {

using Catch::Contains;

// As it is written out, so that undoing an injection gives the same bytes.
constexpr char kDeployment[] = R"(---
# Source: chart/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: shop
spec:
  template:
    metadata:
      labels:
        'on': 'yes'
        version: '1.10'
    spec:
      containers:
      - args:
        - |
          two
          lines
        command:
        - /web
        - --
        image: web
        livenessProbe:
          httpGet:
            path: /livez
            port: health
            scheme: HTTPS
          periodSeconds: 20
        name: main
        ports:
        - containerPort: 9781
          name: health
        volumeMounts:
        - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
          name: token
      serviceAccountName: robot
      volumes:
      - name: token
        projected:
          defaultMode: 0444
)";

constexpr char kOthers[] = "# A comment.\nkind:   ConfigMap\ndata: {a: 1, a: 2, text: \"---\"}\n";

std::string Injected(absl::string_view text, InjectOptions options = {},
                     const std::string& workload = "") {
  options.ring = "ring";
  options.default_image = "sharder:1";
  const absl::StatusOr<EditedManifests> edited = InjectManifests(text, workload, options);
  return edited.ok() ? edited->text : std::string(edited.status().message());
}

std::string Edited(absl::string_view from, absl::string_view to) {
  return absl::StrReplaceAll(kDeployment, {{from, to}});
}

TEST_CASE("an injection wraps the command, moves the credentials and takes over the probes") {
  const std::string injected = Injected(kDeployment);
  CHECK_THAT(injected, Contains(R"(
        - /sharder-run/sharder-run
        - --ring=ring
        - --name=$(SHARDER_RUN_NAME)
        - --http-address=:9782
        - --start-timeout=60s
        - --liveness-probe={"httpGet":{"path":"/livez","port":9781,"scheme":"HTTPS"}}
        - --
        - /web
)"));
  CHECK_THAT(injected, Contains("path: /healthz\n            port: 9782\n            scheme: "
                                "HTTP\n          periodSeconds: 20"));
  CHECK_THAT(injected,
             Contains("- mountPath: /var/run/secrets/sharder-run\n          name: token"));
  CHECK_THAT(injected, Contains("name: sharder-run-relay\n          readOnly: false"));
  CHECK_THAT(injected, Contains("- kind: ServiceAccount\n  name: robot\n  namespace: shop"));
}

TEST_CASE("a second injection changes nothing, and undoing it gives the file back") {
  const std::string deployment =
      GENERATE(as<std::string>(), kDeployment, Edited("Deployment", "StatefulSet"),
               Edited("        command:\n        - /web\n        - --\n", ""),
               Edited("  namespace: shop\n", ""), Edited("/var/run/secrets", "/elsewhere"));
  const std::string file = absl::StrCat(kOthers, deployment, "---\n", kOthers);
  const std::string injected = Injected(file, {.entrypoint = {"/web", "a,b"},
                                               .image = "mirror/sharder",
                                               .ns = "shop",
                                               .wrapper_flags = {"--stop-timeout=20s"}});
  CHECK_THAT(injected, Catch::StartsWith(kOthers) && Catch::EndsWith(kOthers) &&
                           Contains("image: mirror/sharder"));
  CHECK(Injected(injected) == injected);
  CHECK(UninjectManifests(injected, "").value().text == file);
}

TEST_CASE("a List, and what an alias shares, are injected like any other") {
  const std::string injected = Injected(R"(
kind: List
items:
- {apiVersion: apps/v1, kind: Deployment, metadata: {name: one, namespace: x}, spec: &shared {template: {spec: {containers: [{name: c, command: [run]}]}}}}
- {apiVersion: apps/v1, kind: Deployment, metadata: {name: two, namespace: x}, spec: *shared}
)",
                                        {}, "one");
  CHECK_THAT(injected,
             Contains("--ring=ring") &&
                 Catch::EndsWith("- command:\n          - run\n          name: c\nkind: List\n"));
}

TEST_CASE("where a manifest does not say enough, the error names the flag") {
  CHECK_THAT(Injected(Edited("command:", "other:")),
             Contains("Deployment \"web\"") && Contains("give --entrypoint"));
  CHECK_THAT(Injected(Edited("      - args:", "      - name: proxy\n      - args:")),
             Contains(R"(give --container one of "proxy", "main")"));
  CHECK_THAT(Injected(Edited("  namespace: shop\n", "")), Contains("give --namespace"));
  CHECK_THAT(Injected(kDeployment + Edited("web", "hook")),
             Contains(R"(give --workload one of "web", "hook")"));
  CHECK_THAT(Injected(kDeployment + Edited("lines", "serve-webhook")), Contains("give --workload"));
  CHECK_THAT(Injected(Edited("- --\n", "- --kubeconfig=/etc/admin\n")),
             Contains("--wrapper-flag=--controller-kubeconfig="));
  CHECK_THAT(Injected(kOthers), Contains("no Deployment or StatefulSet"));
  CHECK_THAT(Injected(kOthers + Edited("  name: web", "\tname: web")), Contains("line 9:"));
}

}  // namespace
}  // namespace sharder
