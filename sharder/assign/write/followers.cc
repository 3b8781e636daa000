#include "sharder/assign/write/followers.h"

#include <utility>

namespace sharder {
namespace {

constexpr size_t kMaxFollowers = 10'000;
constexpr size_t kMaxPassedOver = 50'000;

}  // namespace

bool Followers::Add(const ObjectId& owner, size_t resource, const ObjectMeta& child, Instant now) {
  if (size_ >= kMaxFollowers) return false;
  Entry& family = families_[owner];
  if (family.children.insert_or_assign(ObjectId::Of(resource, child), child).second) ++size_;
  family.last_added = now;
  return true;
}

Instant Followers::LastAdded(const ObjectId& owner) const {
  const auto found = families_.find(owner);
  return found == families_.end() ? Instant::Past() : found->second.last_added;
}

Followers::Family Followers::Take(const ObjectId& owner) {
  auto family = families_.extract(owner);
  if (family.empty()) return {};
  size_ -= family.mapped().children.size();
  return std::move(family.mapped().children);
}

void Followers::Confirm(const ObjectId& owner) {
  if (const auto found = families_.find(owner); found != families_.end()) {
    found->second.confirmed = true;
  }
}

Followers::Family Followers::TakeUnconfirmed() {
  Family children;
  for (auto family = families_.begin(); family != families_.end();) {
    if (std::exchange(family->second.confirmed, false)) {
      ++family;
      continue;
    }
    size_ -= family->second.children.size();
    children.merge(family->second.children);
    family = families_.erase(family);
  }
  return children;
}

void Followers::NotePassedOver(const ObjectMeta& owner) {
  if (passed_over_.size() >= kMaxPassedOver) return;
  passed_over_.insert(std::hash<std::string>()(owner.uid));
}

bool Followers::TakePassedOver(const ObjectMeta& owner) {
  return passed_over_.erase(std::hash<std::string>()(owner.uid)) > 0;
}

}  // namespace sharder
