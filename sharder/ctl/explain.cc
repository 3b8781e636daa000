// sharderctl explain, which names an object in any of the ways that kubectl does.
#include <set>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "sharder/admin/answers.h"
#include "sharder/base/text.h"
#include "sharder/ctl/catalog.h"
#include "sharder/ctl/show.h"

namespace sharder {
namespace {

// Cuts what is before the first slash off `text`. Empty if it has no slash.
std::optional<std::string> CutAtSlash(std::string& text) {
  const size_t slash = text.find('/');
  if (slash == std::string::npos) return std::nullopt;
  std::string head = text.substr(0, slash);
  text.erase(0, slash + 1);
  return head;
}

absl::StatusOr<api::ExplainRequest> ParseObject(const Invocation& invocation) {
  api::ExplainRequest request;
  if (invocation.cluster) request.set_cluster(*invocation.cluster);
  request.set_namespace_(invocation.ns);
  const size_t count = invocation.args.size();
  std::string name = invocation.args.back();
  const std::optional<std::string> head = CutAtSlash(name);
  // With -n, two words are what they are to kubectl.
  if (count == 2 && !head && !invocation.ns.empty()) {
    request.set_resource(invocation.arg(0));
    request.set_name(name);
    return request;
  }
  if (count < 3 && (head.value_or("").empty() || absl::StrContains(name, '/'))) {
    return absl::InvalidArgumentError(absl::StrCat(
        count == 1 ? "RESOURCE is missing" : "NAME is missing",
        "; usage: sharderctl explain RING RESOURCE [NAMESPACE/]NAME, [RING] RESOURCE/NAME, "
        "or RESOURCE NAME -n NAMESPACE"));
  }
  if (count == 3 && head) {
    if (!invocation.ns.empty() && invocation.ns != *head) {
      return absl::InvalidArgumentError("give the namespace once: with -n, or as NAMESPACE/NAME");
    }
    request.set_namespace_(*head);
  }
  if (count > 1) request.set_ring(invocation.arg(0));
  request.set_resource(count == 3 ? invocation.arg(1) : *head);
  request.set_name(name);
  return request;
}

// Spells the resource as a ring does, and names that ring. Returns false if no ring has it.
absl::StatusOr<bool> FindResource(Session& session, api::ExplainRequest& request) {
  const auto status = session.GetStatus(request.ring(), Detail::kResources, session.call_timeout());
  if (!status.ok()) return status.status();
  std::set<std::pair<std::string, std::string>> found;  // A ring and its resource.
  const auto look_for = [&](const std::string& resource) {
    for (const api::Ring& ring : status->rings()) {
      const auto is_it = [&](const api::Watch& watch) { return watch.resource() == resource; };
      if (absl::c_any_of(ring.watches(), is_it)) found.emplace(ring.name(), resource);
    }
  };
  look_for(request.resource());
  // As for kubectl, other spellings are those of the kubeconfig's cluster.
  if (absl::StatusOr<KubeClient> kube = session.Kube(); found.empty() && kube.ok()) {
    kube->LimitTo(session.call_timeout());
    const Catalog catalog = ReadCatalog(*kube, {}).value_or(Catalog());
    for (const ApiResource& each : catalog.Spelt(request.resource())) {
      look_for(each.name().ToString());
    }
  }
  if (found.empty()) return false;
  if (found.size() > 1) {
    std::vector<std::string> choices;
    choices.reserve(found.size());
    for (const auto& [ring, resource] : found) choices.push_back(absl::StrCat(ring, " ", resource));
    return absl::InvalidArgumentError(absl::StrCat(
        Quoted(request.resource()),
        " is ambiguous; write the ring and the resource as one of: ", FirstFew(choices)));
  }
  request.set_ring(found.begin()->first);
  request.set_resource(found.begin()->second);
  return true;
}

absl::StatusOr<api::ExplainResponse> AskAboutObject(Session& session, api::ExplainRequest request) {
  const auto ask = [&] {
    return session.Ask(&AdminStub::Explain, Explain, request, Question::Needs::kObject);
  };
  absl::StatusOr<api::ExplainResponse> response = absl::NotFoundError(absl::StrCat(
      "no ring has the resource ", Quoted(request.resource()), "; see \"sharderctl status\""));
  if (!request.ring().empty()) {
    response = ask();
    if (!absl::StrContains(response.status().message(), kNoSuchResource)) return response;
  }
  const absl::StatusOr<bool> found = FindResource(session, request);
  if (!found.ok()) return found.status();
  return *found ? ask() : response;
}

}  // namespace

Outcome RunExplain(Session& session) {
  absl::StatusOr<api::ExplainRequest> request = ParseObject(session.invocation());
  if (!request.ok()) return request.status();
  if (request->namespace_().empty() && !session.router().UsesAddress()) {
    if (const auto kube = session.Kube(); kube.ok()) request->set_namespace_(kube->ns());
  }
  return Show(session, AskAboutObject(session, *std::move(request)));
}

}  // namespace sharder
