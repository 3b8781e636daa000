// Decides what the relay does with a request, so that a controller sees its own shard only.
#pragma once

#include <optional>

#include "sharder/protocol/shard_scope.h"
#include "sharder/relay/edit/label_hider.h"
#include "sharder/relay/edit/label_keeper.h"
#include "sharder/relay/http/api_target.h"
#include "sharder/relay/http/message.h"

namespace sharder {

// With no field set, the request and its reply pass as they are.
struct Treatment {
  std::optional<RingResourceSpec> resource;
  std::optional<WriteForm> write;  // If labels have to be kept in the request's body.
  ReplyShape reply = ReplyShape::kObject;
};

// Also narrows the request's target to the shard, and asks for a reply that can be edited.
Treatment FilterRequest(const ShardScope& scope, ApiTarget& target, HttpMessage& request);

}  // namespace sharder
