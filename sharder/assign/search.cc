#include "sharder/assign/search.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "sharder/kube/pager.h"

namespace sharder {
namespace {

// The child of an owner that the objectSelector leaves out stays for good. Any other that is missed
// here moves once its label names no Lease.
bool IsSureToMove(const SearchArea& area, size_t resource, const ObjectMeta& object) {
  if (area.uids) return area.uids->contains(object.uid);
  const Site& site = *area.where.site;
  return site.Concerns(resource, object) &&
         (site.IsMain(resource) || site.ring().spec().object_selector.requirements.empty() ||
          !site.OwnerOf(object));
}

class ShardSearch : public Operation {
 public:
  ShardSearch(Env& env, std::vector<SearchArea> areas, std::string shard,
              std::function<void(ShardObjects)> done)
      : areas_(std::move(areas)),
        shard_(std::move(shard)),
        done_(std::move(done)),
        start_(env.After(absl::ZeroDuration(), [this] { ListNext(); })) {
    for (const SearchArea& area : areas_) {
      for (const size_t resource : area.where.site->Served()) steps_.push_back({&area, resource});
    }
  }

 private:
  struct Step {
    const SearchArea* area;
    size_t resource;
  };

  void ListNext() {
    if (steps_.empty()) return Conclude(found_ ? ShardObjects::kSome : ShardObjects::kNone);
    const Step& step = steps_.back();
    const Site& site = *step.area->where.site;
    const Requirement on_shard{site.ring().keys().shard, Requirement::Operator::kIn, {shard_}};
    const Selector selector =
        site.IsMain(step.resource) ? site.ring().spec().object_selector : Selector();
    Query query{.resource = site.api(step.resource), .ns = site.resources[step.resource].ns};
    query.Select(selector.And(on_shard));
    pager_ = Pager::Start(*step.area->where.client, std::move(query),
                          [this](const absl::StatusOr<Page>& page) { OnPage(page); });
  }

  void OnPage(const absl::StatusOr<Page>& page) {
    const Step step = steps_.back();
    if (!page.ok()) return Conclude(ShardObjects::kUnknown);
    const bool found = std::any_of(
        page->objects.begin(), page->objects.end(),
        [&](const Object& object) { return IsSureToMove(*step.area, step.resource, object.meta); });
    found_ |= found;
    found || page->last ? EndStep() : pager_->Next();
  }

  void EndStep() {
    pager_.reset();
    steps_.pop_back();
    ListNext();
  }

  void Conclude(ShardObjects result) {
    pager_.reset();
    std::exchange(done_, nullptr)(result);
  }

  const std::vector<SearchArea> areas_;
  const std::string shard_;
  std::vector<Step> steps_;  // What is left to list, from the back.
  std::function<void(ShardObjects)> done_;
  bool found_ = false;
  std::unique_ptr<Pager> pager_;
  Handle start_;
};

}  // namespace

Handle SearchShard(Env& env, std::vector<SearchArea> areas, std::string shard,
                   std::function<void(ShardObjects)> done) {
  return std::make_unique<ShardSearch>(env, std::move(areas), std::move(shard), std::move(done));
}

}  // namespace sharder
