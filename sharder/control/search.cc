#include "sharder/control/search.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "sharder/kube/pager.h"

namespace sharder {
namespace {

class ShardSearch : public Operation {
 public:
  ShardSearch(Env& env, const RingView& ring, std::vector<Scope> scopes, const std::string& shard,
              std::function<void(bool)> done)
      : on_shard_{ring.keys().shard, Requirement::Operator::kIn, {shard}},
        object_selector_(ring.spec().object_selector),
        scopes_(std::move(scopes)),
        done_(std::move(done)),
        start_(env.After(absl::ZeroDuration(), [this] { ListNext(); })) {}

 private:
  void ListNext() {
    pager_.reset();
    while (!scopes_.empty() && scopes_.back().resources.empty()) scopes_.pop_back();
    if (scopes_.empty()) return Conclude(false);
    const Scope& scope = scopes_.back();
    const ServedResource& resource = scope.resources.back();
    const Selector selector = resource.role == Role::kMain ? object_selector_ : Selector();
    pager_ = Pager::Start(
        *scope.client,
        {.resource = resource.api, .label_selector = selector.And(on_shard_).ToString()},
        [this](const absl::StatusOr<Page>& page) { OnPage(page); });
  }

  void OnPage(const absl::StatusOr<Page>& page) {
    Scope& scope = scopes_.back();
    if (!page.ok()) {
      scope.resources.clear();
      return ListNext();
    }
    const ServedResource& resource = scope.resources.back();
    if (std::any_of(page->objects.begin(), page->objects.end(), [&](const Object& object) {
          return (resource.role == Role::kMain || IsSureToMove(scope, object.meta)) &&
                 scope.Covers(resource.api, object.meta);
        })) {
      return Conclude(true);
    }
    if (!page->last) return pager_->Next();
    scope.resources.pop_back();
    ListNext();
  }

  // The child of an owner that the objectSelector leaves out stays for good. Any other that is
  // missed here moves once its label names no Lease.
  bool IsSureToMove(const Scope& scope, const ObjectMeta& child) const {
    return child.controller &&
           (object_selector_.requirements.empty() || scope.OwnerResource(child) == nullptr);
  }

  void Conclude(bool found) { std::exchange(done_, nullptr)(found); }

  const Requirement on_shard_;
  const Selector object_selector_;
  std::vector<Scope> scopes_;  // What is left to list, from the back.
  std::function<void(bool)> done_;
  std::unique_ptr<Pager> pager_;
  Handle start_;
};

}  // namespace

Handle SearchShard(Env& env, const RingView& ring, std::vector<Scope> scopes,
                   const std::string& shard, std::function<void(bool)> done) {
  return std::make_unique<ShardSearch>(env, ring, std::move(scopes), shard, std::move(done));
}

}  // namespace sharder
