// Callbacks that wait in line, each for as long as its Handle lives.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <utility>

#include "sharder/base/assert.h"
#include "sharder/base/handle.h"
#include "sharder/base/instant.h"

namespace sharder {

// It must outlive its Handles.
template <typename... Args>
class Waiters {
 public:
  using Callback = std::function<void(Args...)>;

  // Its place is behind all whose `since` is no later.
  [[nodiscard]] Handle Add(Instant since, Callback callback) {
    const Key key{since, added_++};
    line_.emplace(key, std::move(callback));
    return std::make_unique<Place>(line_, key);
  }

  bool empty() const { return line_.empty(); }

  void CallFirst(Args... args) {
    SHARDER_ASSERT(!empty());
    line_.extract(line_.begin()).mapped()(std::move(args)...);
  }

 private:
  using Key = std::pair<Instant, uint64_t>;
  using Line = std::map<Key, Callback>;

  class Place final : public Operation {
   public:
    Place(Line& line, Key key) : line_(line), key_(std::move(key)) {}
    // Not erase: the callback may own other places, and must not die while the map is changing.
    ~Place() override { line_.extract(key_); }

   private:
    Line& line_;
    const Key key_;
  };

  Line line_;
  uint64_t added_ = 0;
};

}  // namespace sharder
