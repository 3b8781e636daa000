#include "sharder/assign/family/owner_notes.h"

#include <algorithm>

#include "sharder/base/text.h"

namespace sharder {
namespace {

constexpr size_t kMaxOwnerNotes = 200'000;

}  // namespace

std::optional<OwnerNotes::Note> OwnerNotes::Find(const std::string& uid) const {
  const auto found = entries_.find(Fingerprint(uid));
  return found == entries_.end() ? std::nullopt : std::optional(found->second.note);
}

bool OwnerNotes::Set(size_t resource, const std::string& uid, Note note, uint64_t now) {
  const std::optional<Note> before = Find(uid);
  if (!before && entries_.size() >= kMaxOwnerNotes) return false;
  entries_[Fingerprint(uid)] = {now, static_cast<uint32_t>(resource), note};
  return before != note;
}

void OwnerNotes::Erase(const std::string& uid) { entries_.erase(Fingerprint(uid)); }

bool OwnerNotes::Expire(size_t resource, Note note, uint64_t time) {
  return std::erase_if(entries_, [&](const auto& entry) {
           return entry.second.resource == resource && entry.second.note == note &&
                  entry.second.time < time;
         }) > 0;
}

bool OwnerNotes::Any(size_t resource, Note note) const {
  return std::any_of(entries_.begin(), entries_.end(), [&](const auto& entry) {
    return entry.second.resource == resource && entry.second.note == note;
  });
}

}  // namespace sharder
