#include "test/sim/model/elector.h"

#include <algorithm>
#include <utility>

#include "sharder/base/text.h"
#include "sharder/protocol/labels.h"
#include "test/sim/model/resources.h"

namespace sharder::sim {

Elector::Elector(World& world, Store& store, std::string ring, std::string name,
                 std::vector<std::string> namespaces, LeaseTiming timing, ClockSkew skew,
                 Callbacks callbacks)
    : world_(world),
      store_(store),
      ring_(std::move(ring)),
      name_(std::move(name)),
      namespaces_(std::move(namespaces)),
      namespace_(namespaces_.front()),
      timing_(timing),
      skew_(skew),
      callbacks_(std::move(callbacks)),
      next_attempt_(world.After(absl::Milliseconds(1), [this] { Tick(); })) {}

void Elector::Tick() {
  const bool held = callbacks_.can_reach_server() && TryAcquireOrRenew();
  absl::Duration delay = timing_.retry_period / skew_.rate;
  if (!held && !leading_) delay = world_.Between(delay, delay * 2.2);
  next_attempt_ = world_.After(delay, [this] { Tick(); });

  if (held) {
    deadline_.reset();
    if (!std::exchange(leading_, true)) callbacks_.on_started_leading(created_);
  } else if (leading_ && !deadline_) {
    // Until then it leads, even if it has seen another take the Lease.
    deadline_ = world_.After(timing_.renew_deadline / skew_.rate, callbacks_.on_stopped_leading);
  }
}

bool Elector::TryAcquireOrRenew() {
  if (!leading_) {
    const auto found = std::find_if(namespaces_.begin(), namespaces_.end(), [&](const auto& ns) {
      return store_.Get(LeaseResource(), ns, name_) != nullptr;
    });
    namespace_ = found == namespaces_.end() ? namespaces_.front() : *found;
  }
  const ObjectPtr lease = store_.Get(LeaseResource(), namespace_, name_);
  const JsonView spec = lease ? lease->whole()["spec"] : JsonView();
  const absl::string_view holder = spec["holderIdentity"].view();
  if (!holder.empty() && holder != name_) {
    const std::string record = absl::StrCat(holder, " ", spec["renewTime"].view());
    if (std::exchange(observed_record_, record) != record) observed_at_ = world_.now();
    const absl::Duration duration =
        absl::Seconds(spec["leaseDurationSeconds"].integer().value_or(0));
    if ((world_.now() - observed_at_) * skew_.rate < duration) return false;
  }

  const std::string now = Timestamp();
  std::string record = absl::StrCat(R"("renewTime":")", now, R"(")");
  if (holder != name_ || !leading_) {
    absl::StrAppend(&record, R"(,"holderIdentity":")", name_, R"(","acquireTime":")", now,
                    R"(","leaseDurationSeconds":)", absl::ToInt64Seconds(timing_.duration));
  }
  created_ = !lease;
  if (lease) {
    const std::string patch = absl::StrCat(R"({"spec":{)", record, "}}");
    return store_.Patch(LeaseResource(), namespace_, name_, patch, {name_}).ok();
  }
  const Json metadata =
      Json::Object({{"name", name_}, {"labels", Json::Object({{std::string(kRingLabel), ring_}})}});
  const std::string body =
      absl::StrCat(R"({"metadata":)", metadata.text(), R"(,"spec":{)", record, "}}");
  return store_.Create(LeaseResource(), body, {name_}, namespace_).ok();
}

void Elector::Release() {
  const ObjectPtr lease = store_.Get(LeaseResource(), namespace_, name_);
  if (!leading_ || !callbacks_.can_reach_server() || !lease ||
      lease->whole()["spec"]["holderIdentity"].view() != name_) {
    return;
  }
  const Json spec = Json::Object({{"holderIdentity", ""},
                                  {"leaseDurationSeconds", 1},
                                  {"acquireTime", Timestamp()},
                                  {"renewTime", Timestamp()}});
  store_.Patch(LeaseResource(), namespace_, name_, Json::Object({{"spec", spec}}).text(), {name_})
      .value();
}

std::string Elector::Timestamp() const {
  return FormatMicroTimestamp(world_.wall_time() + skew_.offset);
}

}  // namespace sharder::sim
