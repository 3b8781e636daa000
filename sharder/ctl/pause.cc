// sharderctl pause and resume.
#include "absl/strings/str_cat.h"
#include "sharder/api/names.h"
#include "sharder/base/text.h"
#include "sharder/ctl/commands.h"
#include "sharder/ctl/session.h"
#include "sharder/kube/wire/codec.h"

namespace sharder {
namespace {

Outcome SetPaused(Session& session, bool paused) {
  const std::string ring = session.invocation().arg(0);
  if (!IsDnsSubdomain(ring)) {
    return absl::InvalidArgumentError(absl::StrCat(Quoted(ring), " cannot be a ring's name"));
  }
  absl::StatusOr<KubeClient> kube = session.Kube();
  if (!kube.ok()) return kube.status();

  const Json spec = Json::Object({{"paused", paused ? Json(true) : Json(nullptr)}});
  absl::StatusOr<HttpResponse> reply =
      kube->Call({.method = "PATCH",
                  .target = RingResource().Path("", ring),
                  .content_type = kMergePatchType,
                  .body = Json::Object({{"spec", spec}}).text(),
                  .timeout = std::min(session.call_timeout(), absl::Minutes(1))});
  if (!reply.ok()) {
    return kube->Failure(absl::StrCat(paused ? "pause" : "resume", " ring ", Quoted(ring)),
                         reply.status());
  }
  // The webhook sharder's CRD has no such field, and the API server drops it without an error.
  const absl::StatusOr<JsonDocument> stored = DecodeJson(std::move(reply));
  if (stored.ok() && stored->root()["spec"]["paused"].boolean().value_or(false) != paused) {
    return absl::FailedPreconditionError(
        "the API server did not keep spec.paused; update the CRD: kubectl apply -k config/crd");
  }
  session.PrintResult(
      absl::StrCat("Ring ", ring,
                   paused ? " is paused. Assignment and failover go on." : " is resumed."),
      Json::Object({{"ring", ring}, {"paused", paused}}));
  return ExitCode::kOk;
}

}  // namespace

Outcome RunPause(Session& session) { return SetPaused(session, true); }
Outcome RunResume(Session& session) { return SetPaused(session, false); }

}  // namespace sharder
