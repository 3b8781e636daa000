#include "sharder/control/work_queue.h"

#include <algorithm>
#include <iterator>

namespace sharder {

Item* WorkQueue::Find(const ObjectId& id) {
  const auto found = items_.find(id);
  return found == items_.end() ? nullptr : &found->second;
}

Item& WorkQueue::Add(const ObjectId& id, Lane lane) {
  Item& item = items_[id];
  item.id = id;
  item.lane = lane;
  ++CountOf(item);
  Park(item, lanes_[static_cast<size_t>(lane)]);
  return item;
}

void WorkQueue::Erase(Item& item) {
  Place(item, nullptr, /*shelved=*/false);
  --CountOf(item);
  items_.erase(items_.find(item.id));
}

Item* WorkQueue::Pop(Lane lane) {
  Line& line = lanes_[static_cast<size_t>(lane)];
  if (line.empty()) return nullptr;
  Item* item = line.front();
  Place(*item, nullptr, /*shelved=*/false);
  return item;
}

void WorkQueue::Requeue(Item& item, Lane lane) {
  item.pending.reset();
  --CountOf(item);
  item.lane = lane;
  ++CountOf(item);
  Line& line = lanes_[static_cast<size_t>(lane)];
  Park(item, line);
  line.splice(line.begin(), line, item.position);
}

void WorkQueue::Release(Line& line, size_t count) {
  const std::vector<Item*> first(
      line.begin(), std::next(line.begin(), static_cast<ptrdiff_t>(std::min(count, line.size()))));
  std::for_each(first.rbegin(), first.rend(), [this](Item* item) { Requeue(*item); });
}

void WorkQueue::Place(Item& item, Line* line, bool shelved) {
  --CountOf(item);
  item.shelved = shelved;
  ++CountOf(item);
  if (item.line != nullptr) item.line->erase(item.position);
  item.line = line;
  if (line != nullptr) item.position = line->insert(line->end(), &item);
}

size_t& WorkQueue::CountOf(const Item& item) {
  return item.shelved ? shelved_ : loads_[static_cast<size_t>(item.lane)];
}

}  // namespace sharder
