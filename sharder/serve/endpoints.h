// What /healthz, /readyz and /metrics answer.
#pragma once

#include <functional>
#include <string>

#include "sharder/base/log.h"
#include "sharder/serve/authorizer.h"
#include "sharder/serve/http_server.h"

namespace sharder {

// /healthz needs no check of its own: the loop answers it, so an answer shows that the loop turns.
RequestHandler HealthHandler(std::function<bool()> ready);

// With a null `authorizer`, anyone may read.
RequestHandler MetricsHandler(std::function<std::string()> scrape, Authorizer* authorizer,
                              Logger& log);

}  // namespace sharder
