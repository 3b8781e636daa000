// The real HttpClient: a pool of connections, with deadlines, limits and the retries that are safe.
#pragma once

#include <memory>

#include "sharder/base/env.h"
#include "sharder/net/connect_queue.h"
#include "sharder/net/resolver.h"

namespace sharder {

// `env`, `resolver` and `turns` must outlive the client and its Handles.
std::unique_ptr<HttpClient> NewTransport(Env& env, Resolver& resolver, ConnectQueue& turns,
                                         const Endpoint& endpoint);

}  // namespace sharder
