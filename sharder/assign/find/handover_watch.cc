#include "sharder/assign/find/handover_watch.h"

#include <string>

#include "sharder/assign/find/queries.h"

namespace sharder {

std::unique_ptr<Reflector> WatchHandovers(const SiteContext& context, Assigner& assigner,
                                          size_t resource) {
  const LabelKeys& keys = context.ring().keys();
  const auto on_remove = [&assigner, resource](const std::string& ns, const std::string& name) {
    assigner.OnHandedOver({resource, ns, name});
  };
  return Reflector::Start(context.client,
                          MakeQuery(context, resource, {HasLabel(keys.drain), HasLabel(keys.next)}),
                          {.on_remove = on_remove});
}

}  // namespace sharder
