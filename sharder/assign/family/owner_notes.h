// The owners whose children stay away from where their key falls, so that finding those children
// again costs no read.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>

namespace sharder {

// A note only ever saves work: no write relies on one. There may be many, so each is kept under a
// hash of the owner's uid. Times are in the order of WorkQueue::Tick.
class OwnerNotes {
 public:
  enum class Note : uint8_t {
    kHeld,         // It stays on a live shard that is not its home, as in a paused ring.
    kNotSelected,  // The ring leaves it, and so its children, alone.
    kGone,
  };

  std::optional<Note> Find(const std::string& uid) const;
  // Adds or renews a note, if there is room. True if that is news.
  bool Set(size_t resource, const std::string& uid, Note note, uint64_t now);
  void Erase(const std::string& uid);
  // Erases the resource's notes of this kind that are older than `time`. True if there were any.
  bool Expire(size_t resource, Note note, uint64_t time);
  bool Any(size_t resource, Note note) const;

 private:
  struct Entry {
    uint64_t time;
    uint32_t resource;
    Note note;
  };

  std::unordered_map<size_t, Entry> entries_;  // No result depends on their order.
};

}  // namespace sharder
