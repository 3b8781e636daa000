#include "sharder/assign/find/child_search.h"

#include <optional>
#include <set>
#include <utility>

#include "sharder/assign/find/queries.h"

namespace sharder {
namespace {

constexpr absl::Duration kSearchInterval = absl::Seconds(1);
constexpr size_t kMaxSearchedOwners = 10'000;
// Beyond these, a wider list is better than a long selector.
constexpr size_t kMaxSearchedShards = 16;

}  // namespace

ChildSearch::ChildSearch(const SiteContext& context, Assigner& assigner, size_t resource)
    : context_(context),
      assigner_(assigner),
      resource_(resource),
      begin_(context.env, [this] { Begin(); }) {}

void ChildSearch::Find(const ObjectId& owner, const std::string& shard) {
  if (next_.size() >= kMaxSearchedOwners) return context_.listener.OnDropped();
  const auto [entry, added] = next_.try_emplace(owner, shard);
  if (entry->second != shard) entry->second.clear();
  if (current_.empty()) begin_.RingBy(began_ + kSearchInterval);
}

void ChildSearch::Resume() {
  if (list_ != nullptr) list_->Resume();
}

void ChildSearch::Begin() {
  began_ = context_.env.Now();
  current_ = std::exchange(next_, {});
  const SiteResource& children = context_.site().resources[resource_];
  std::map<std::string, std::set<std::string>> shards_by_namespace;
  std::set<std::string> all_shards;
  for (const auto& [owner, shard] : current_) {
    // An owner in a namespace has children in that namespace only.
    if (!owner.ns.empty() && !(children.api.namespaced && children.Reaches(owner.ns))) continue;
    shards_by_namespace[owner.ns].insert(shard);
    all_shards.insert(shard);
  }
  if (NeedsOneWideList(shards_by_namespace)) {
    shards_by_namespace = {{"", all_shards}};
  }
  for (const auto& [ns, shards] : shards_by_namespace) {
    std::vector<Requirement> requirements;
    if (!shards.contains("") && shards.size() <= kMaxSearchedShards) {
      requirements.push_back({context_.ring().keys().shard, Requirement::Operator::kIn,
                              std::vector<std::string>(shards.begin(), shards.end())});
    }
    queries_.push_back(MakeQuery(context_, resource_, std::move(requirements)));
    if (!ns.empty()) queries_.back().ns = ns;
  }
  ListNext();
}

void ChildSearch::ListNext() {
  if (queries_.empty()) return End();
  const auto on_object = [this](const ObjectMeta& child) {
    const std::optional<ObjectId> owner = context_.site().OwnerOf(child);
    if (!owner || !current_.contains(*owner)) return;
    assigner_.families().OnChildFound(*owner, resource_, child);
  };
  const auto on_done = [this](const absl::Status& status) {
    list_.reset();
    if (status.ok()) return ListNext();
    // The sweep and the Finder take over. They keep trying, and report what fails.
    queries_.clear();
    context_.listener.OnDropped();
    End();
  };
  list_ = std::make_unique<PacedList>(
      context_, assigner_, resource_, std::move(queries_.back()), Lane::kHandover,
      PacedList::Callbacks{.on_object = on_object, .on_done = on_done});
  queries_.pop_back();
}

void ChildSearch::End() {
  for (const auto& [owner, shard] : std::exchange(current_, {})) {
    assigner_.families().OnSearchEnd(owner);
  }
  if (!next_.empty()) begin_.RingBy(began_ + kSearchInterval);
}

}  // namespace sharder
