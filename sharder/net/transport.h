// The real HttpClient: a pool of connections, with deadlines, limits and the retries that are safe.
#pragma once

#include <memory>

#include "sharder/base/env.h"
#include "sharder/net/resolver.h"

namespace sharder {

// `env` and `resolver` must outlive the client and its Handles.
std::unique_ptr<HttpClient> NewTransport(Env& env, Resolver& resolver, const Endpoint& endpoint);

}  // namespace sharder
