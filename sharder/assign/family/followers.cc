#include "sharder/assign/family/followers.h"

#include <utility>

namespace sharder {
namespace {

constexpr size_t kMaxWholeFollowers = 5'000;
constexpr size_t kMaxFollowers = 100'000;

}  // namespace

bool Followers::Add(const ObjectId& owner, size_t resource, const ObjectMeta& child) {
  if (size_ >= kMaxFollowers && !families_.contains(owner)) return false;
  const ObjectId id = ObjectId::Of(resource, child);
  Family& family = families_[owner];
  if (size_ >= kMaxFollowers && !family.children.contains(id)) return false;
  size_ -= family.children.erase(id);
  family.children.try_emplace(id, context_.ring(), child, size_ < kMaxWholeFollowers);
  ++size_;
  if (!family.more_on) family.owner_uid = child.controller.value_or(OwnerRef()).uid;
  family.last_added = context_.env.Now();
  family.confirmed = queue_.Tick();
  return true;
}

bool Followers::MayHave(const ObjectId& owner) const {
  return families_.contains(owner) || size_ >= kMaxFollowers || families_.size() >= kMaxFollowers;
}

Instant Followers::LastAdded(const ObjectId& owner) const {
  const auto found = families_.find(owner);
  return found == families_.end() ? Instant::Past() : found->second.last_added;
}

Followers::Children Followers::Take(const ObjectId& owner) {
  auto family = families_.extract(owner);
  if (family.empty()) return {};
  size_ -= family.mapped().children.size();
  return std::move(family.mapped().children);
}

bool Followers::ExpectMore(const ObjectId& owner, const std::string& uid,
                           const std::string& shard) {
  if (families_.size() >= kMaxFollowers) return false;
  Family& family = families_[owner];
  family.owner_uid = uid;
  family.more_on = shard;
  family.confirmed = queue_.Tick();
  return true;
}

std::optional<std::string> Followers::TakeExpected(const ObjectId& owner, const std::string& uid) {
  const auto found = families_.find(owner);
  if (found == families_.end() || found->second.owner_uid != uid) return std::nullopt;
  return std::exchange(found->second.more_on, std::nullopt);
}

void Followers::Confirm(const ObjectId& owner) {
  if (const auto found = families_.find(owner); found != families_.end()) {
    found->second.confirmed = queue_.Tick();
  }
}

bool Followers::IsUnconfirmed(const ObjectId& owner, uint64_t began) const {
  const auto found = families_.find(owner);
  return found != families_.end() && found->second.confirmed < began;
}

std::vector<ObjectId> Followers::Unconfirmed(size_t resource, uint64_t began) const {
  std::vector<ObjectId> owners;
  for (const auto& [owner, family] : families_) {
    if (owner.resource == resource && family.confirmed < began) owners.push_back(owner);
  }
  return owners;
}

}  // namespace sharder
