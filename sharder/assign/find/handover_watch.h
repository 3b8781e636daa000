// Notices the drains of one main resource that the admission policy ends. Such an object is never
// without a shard, so the Finder's watch does not show it.
#pragma once

#include <cstddef>
#include <memory>

#include "sharder/assign/write/assigner.h"
#include "sharder/kube/reflector.h"

namespace sharder {

std::unique_ptr<Reflector> WatchHandovers(const SiteContext& context, Assigner& assigner,
                                          size_t resource);

}  // namespace sharder
