#include "sharder/membership/lease_membership.h"

#include <algorithm>
#include <utility>

#include "sharder/base/assert.h"

namespace sharder {

LeaseMembership::LeaseMembership(ApiClient& client, RingSpec spec, absl::Duration lease_duration,
                                 Callbacks callbacks)
    : spec_(std::move(spec)),
      callbacks_(std::move(callbacks)),
      view_(client, spec_,
            {.on_change = [this] { Invalidate(); },
             .on_renewed =
                 [this](const Lease& lease) {
                   if (!TakeRenewal(lease)) Invalidate();
                 },
             // One that comes and goes in a single burst of events is missing all the same.
             .on_leaving =
                 [this](const LeaseView::Entry& entry) {
                   if (outdated_ && entry.changed >= judged_at_) JudgeLeases();
                 }}),
      missing_(client.env(), view_),
      clock_(client.env()),
      lease_duration_(lease_duration),
      publish_(client.env(), [this] { Publish(); }) {}

bool LeaseMembership::Configure(const RingSpec& spec) {
  SHARDER_ASSERT(spec.name == spec_.name);
  if (spec.flux.has_value() != spec_.flux.has_value()) return false;
  if (spec.flux &&
      (spec.flux->controller != spec_.flux->controller || spec.flux->ns != spec_.flux->ns)) {
    return false;
  }
  spec_ = spec;
  Invalidate();
  return true;
}

std::string LeaseMembership::WhyNotFenced(const std::string& /*shard*/) const {
  if (const auto problem = view_.problem(); problem && !view_.current()) return problem->message;
  return "its Lease is missing, and a running shard gets time to create it again";
}

void LeaseMembership::NotePresent(const std::vector<const LeaseView::Entry*>& leases) {
  missing_.Observe(leases, std::max(lease_duration_, spec_.missing_lease_timeout));
}

void LeaseMembership::JudgeAgainAfter(const Verdict& verdict) {
  if (view_.current()) publish_.RingWithin(verdict.holds_for);
}

void LeaseMembership::Invalidate() {
  outdated_ = true;
  publish_.RingSoon();
}

void LeaseMembership::Publish() {
  outdated_ = false;
  judged_at_ = clock_.Now();
  Roster roster = JudgeLeases();
  if (std::optional<Problem> problem = view_.problem()) {
    roster.problems.insert(roster.problems.begin(), *std::move(problem));
  }
  if (roster != roster_ || view_.synced() != synced_) {
    roster_ = std::move(roster);
    synced_ = view_.synced();
    callbacks_.on_change();
  }
  if (std::exchange(list_awaited_, false)) callbacks_.on_fenced();
}

}  // namespace sharder
