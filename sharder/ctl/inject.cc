// sharderctl inject and uninject.
#include "absl/strings/str_cat.h"
#include "sharder/base/host.h"
#include "sharder/base/text.h"
#include "sharder/ctl/commands.h"
#include "sharder/ctl/session.h"
#include "sharder/inject/manifests.h"

namespace sharder {
namespace {

template <typename Edit>
Outcome EditManifests(Session& session, const Edit& edit) {
  const Invocation& invocation = session.invocation();
  if (invocation.json)
    return absl::InvalidArgumentError(invocation.command + " prints YAML only; leave out --output");
  const bool piped = invocation.arg(0).empty() || invocation.arg(0) == "-";
  const absl::StatusOr<std::string> bytes =
      ReadLocalFile(piped ? "/dev/stdin" : invocation.arg(0), kMaxManifestBytes);
  const absl::StatusOr<EditedManifests> edited = bytes.ok() ? edit(*bytes) : bytes.status();
  if (!edited.ok()) {
    return absl::InvalidArgumentError(absl::StrCat(piped ? "standard input" : invocation.arg(0),
                                                   ": ", edited.status().message()));
  }
  session.out() << edited->text;
  for (const std::string& note : edited->notes) session.Note(note);
  return ExitCode::kOk;
}

}  // namespace

Outcome RunInject(Session& session) {
  const Invocation& invocation = session.invocation();
  const InjectOptions options{.ring = invocation.ring,
                              .container = invocation.container,
                              .entrypoint = invocation.entrypoint,
                              .image = invocation.image,
                              .default_image = "sharder:" + session.version(),
                              .ns = invocation.ns,
                              .wrapper_flags = invocation.wrapper_flags};
  if (absl::Status status = CheckOptions(options); !status.ok()) return status;
  return EditManifests(session, [&](absl::string_view bytes) {
    return InjectManifests(bytes, invocation.workload, options);
  });
}

Outcome RunUninject(Session& session) {
  return EditManifests(session, [&](absl::string_view bytes) {
    return UninjectManifests(bytes, session.invocation().workload);
  });
}

}  // namespace sharder
