#include "sharder/shard/drain_round.h"

#include <algorithm>
#include <utility>

#include "absl/strings/numbers.h"
#include "sharder/shard/acknowledgement.h"
#include "sharder/shard/ring_follower.h"

namespace sharder {
namespace {

constexpr size_t kAcknowledgementsAtOnce = 16;
constexpr int kMaxListPasses = 10;

}  // namespace

DrainRound::DrainRound(ApiClient& client, ShardScope scope, Callback done)
    : client_(client),
      scope_(std::move(scope)),
      queries_(DrainQueries(scope_)),
      done_(std::move(done)),
      start_(client.env().After(absl::ZeroDuration(), [this] { List(0); })) {}

void DrainRound::List(size_t query) {
  if (query == queries_.size()) return OnListed();
  pager_ = Pager::Start(client_, queries_[query], [this, query](absl::StatusOr<Page> page) {
    if (!page.ok()) return std::exchange(done_, nullptr)(page.status());
    NoteVersion(query, page->resource_version);
    for (Object& object : page->objects) {
      const std::string path = queries_[query].resource.Path(object.meta.ns, object.meta.name);
      drains_[path] = {query, std::move(object.meta)};
    }
    if (page->last) return List(query + 1);
    pager_->Next();
  });
}

// A family is drained from the top down. Lists of several resources may thus show a member and miss
// its owner, and a controller that kept only the owner would create that member again.
void DrainRound::OnListed() {
  const bool grown = std::exchange(found_before_, drains_.size()) < drains_.size();
  if (grown && scope_.ring.moves_whole_families() && queries_.size() > 1 &&
      ++passes_ < kMaxListPasses) {
    return List(0);
  }
  pager_.reset();
  Acknowledge();
}

void DrainRound::Acknowledge() {
  while (!drains_.empty() && under_way_.size() < kAcknowledgementsAtOnce) {
    auto next = drains_.extract(drains_.begin());
    const std::string& path = next.key();
    // Whatever refuses them all must not keep the controller down for each in turn.
    if (refusals_in_a_row_ >= static_cast<int>(kAcknowledgementsAtOnce)) {
      outcome_.refused.insert(path);
      continue;
    }
    under_way_[path] = std::make_unique<Acknowledgement>(
        client_, scope_, path, std::move(next.mapped().object),
        [this, path, query = next.mapped().query](absl::StatusOr<std::string> version) {
          OnAcknowledged(path, query, std::move(version));
        });
  }
  if (under_way_.empty()) std::exchange(done_, nullptr)(std::move(outcome_));
}

void DrainRound::OnAcknowledged(const std::string& path, size_t query,
                                absl::StatusOr<std::string> version) {
  if (version.ok()) {
    NoteVersion(query, *version);
    ++outcome_.acknowledged;
    refusals_in_a_row_ = 0;
  } else {
    client_.env().log().Warning("Cannot acknowledge a drain, so the object stays on this shard",
                                {{"object", path}, {"error", version.status()}});
    outcome_.refused.insert(path);
    ++refusals_in_a_row_;
  }
  under_way_.erase(path);
  Acknowledge();
}

void DrainRound::NoteVersion(size_t query, const std::string& version) {
  uint64_t number = 0;
  if (!absl::SimpleAtoi(version, &number)) return;
  uint64_t& oldest = outcome_.oldest_versions[queries_[query].resource.name()];
  oldest = std::max(oldest, number);
}

}  // namespace sharder
