#include "sharder/admin/builtin_scopes.h"

#include <map>
#include <set>
#include <string>

namespace sharder {

std::optional<bool> IsBuiltinNamespaced(const GroupResource& name) {
  // Each group with its cluster-scoped resources. A test compares this with a real API server.
  static const std::map<std::string, std::set<std::string>> kGroups = {
      {"", {"namespaces", "nodes", "persistentvolumes"}},
      {"admissionregistration.k8s.io",
       {"mutatingadmissionpolicies", "mutatingadmissionpolicybindings",
        "mutatingwebhookconfigurations", "validatingadmissionpolicies",
        "validatingadmissionpolicybindings", "validatingwebhookconfigurations"}},
      {"apiextensions.k8s.io", {"customresourcedefinitions"}},
      {"apiregistration.k8s.io", {"apiservices"}},
      {"apps", {}},
      {"autoscaling", {}},
      {"batch", {}},
      {"certificates.k8s.io", {"certificatesigningrequests", "clustertrustbundles"}},
      {"coordination.k8s.io", {}},
      {"discovery.k8s.io", {}},
      {"events.k8s.io", {}},
      {"flowcontrol.apiserver.k8s.io", {"flowschemas", "prioritylevelconfigurations"}},
      {"networking.k8s.io", {"ingressclasses", "ipaddresses", "servicecidrs"}},
      {"node.k8s.io", {"runtimeclasses"}},
      {"policy", {}},
      {"rbac.authorization.k8s.io", {"clusterrolebindings", "clusterroles"}},
      {"resource.k8s.io", {"deviceclasses", "devicetaintrules", "resourceslices"}},
      {"scheduling.k8s.io", {"priorityclasses"}},
      {"storage.k8s.io",
       {"csidrivers", "csinodes", "storageclasses", "volumeattachments",
        "volumeattributesclasses"}}};
  const auto group = kGroups.find(name.group);
  if (group == kGroups.end()) return std::nullopt;
  return !group->second.contains(name.resource);
}

}  // namespace sharder
