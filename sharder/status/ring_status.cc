#include "sharder/status/ring_status.h"

#include <algorithm>

#include "sharder/base/text.h"

namespace sharder {
namespace {

constexpr absl::Duration kMinStatusInterval = absl::Milliseconds(250);

}  // namespace

void StatusWriter::SetObserved(RingStatus status) {
  // The original's CRD drops `clusters`. Writing it again and again would not help.
  if (status.selected_clusters == 0 && status.conditions == observed_.conditions) {
    status.selected_clusters = observed_.selected_clusters;
    status.ready_clusters = observed_.ready_clusters;
    status.failing_clusters = observed_.failing_clusters;
  }
  observed_ = std::move(status);
  alarm_.RingBy(next_write_);
}

void StatusWriter::SetWanted(RingStatus status) {
  wanted_ = std::move(status);
  alarm_.RingBy(next_write_);
}

void StatusWriter::Write() {
  if (!wanted_ || request_ != nullptr) return;
  Env& env = client_.env();
  RingStatus status = *wanted_;
  for (Condition& condition : status.conditions) {
    const auto before = std::find_if(
        observed_.conditions.begin(), observed_.conditions.end(), [&](const Condition& other) {
          return other.type == condition.type && other.status == condition.status;
        });
    const bool kept = before != observed_.conditions.end() && !before->last_transition_time.empty();
    condition.last_transition_time =
        kept ? before->last_transition_time : FormatTimestamp(env.WallTime());
  }
  if (status == observed_) return;
  if (wanted_ == written_) {
    if (env.Now() < next_repair_) return alarm_.RingBy(next_repair_);
    next_repair_ = env.Now() + kRepairInterval;
  }
  request_ = client_.Call(
      {.method = "PATCH",
       .target = RingResource().Path("", ring_) + "/status",
       .content_type = kJsonPatchType,
       .body = StatusPatch(status, spec_fields_),
       .timeout = kSlowWriteTimeout},
      [this, &env, status, wanted = *wanted_](const absl::StatusOr<HttpResponse>& reply) {
        request_.reset();
        if (reply.ok()) {
          observed_ = status;
          written_ = wanted;
          backoff_.Reset();
          next_write_ = env.Now() + kMinStatusInterval;
        } else {
          if (HttpCodeOf(reply.status()) == 422) on_refused_();
          if (!absl::IsNotFound(reply.status())) {
            env.log().Warning("Cannot write a ring's status",
                              {{"ring", ring_}, {"error", reply.status()}});
          }
          next_write_ = env.Now() + std::max(backoff_.Next(env), RetryAfterOf(reply.status()));
        }
        alarm_.RingAt(next_write_);
      });
}

}  // namespace sharder
