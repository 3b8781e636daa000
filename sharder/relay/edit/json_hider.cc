// The LabelHider for JSON.
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "sharder/protocol/labels.h"
#include "sharder/relay/edit/json_text.h"
#include "sharder/relay/edit/label_hider.h"

namespace sharder {
namespace {

// Only an object's own metadata is edited, and not that of a template within it.
enum class Place { kEvent, kList, kItems, kRows, kObject, kMetadata };

// A Table stands in for an object or a list. Each of its rows holds an object as an event does.
std::optional<Place> PlaceWithin(Place outer, absl::string_view key) {
  if (outer == Place::kItems || (outer == Place::kEvent && key == "object")) return Place::kObject;
  if (outer == Place::kRows) return Place::kEvent;
  if (outer == Place::kList && key == "items") return Place::kItems;
  if (outer == Place::kObject && key == "metadata") return Place::kMetadata;
  if (outer != Place::kEvent && key == "rows") return Place::kRows;
  return std::nullopt;
}

class JsonHider final : public LabelHider {
 public:
  JsonHider(ReplyShape shape, Listener listener)
      : root_(shape == ReplyShape::kWatch  ? Place::kEvent
              : shape == ReplyShape::kList ? Place::kList
                                           : Place::kObject),
        listener_(std::move(listener)) {}

  absl::Status Take(absl::string_view bytes, std::string& out) override {
    size_t passed = 0;
    const auto pass_until = [&](size_t end, std::string& to) {
      absl::StrAppend(&to, bytes.substr(passed, end - passed));
      passed = end;
    };
    for (size_t i = 0; i < bytes.size(); ++i) {
      const JsonNesting before = nesting_;
      nesting_.Take(bytes[i]);
      if (nesting_.depth < 0 || nesting_.depth > kMaxJsonDepth) {
        return absl::InvalidArgumentError("the reply is not valid JSON");
      }
      if (before.depth > static_cast<int>(path_.size())) continue;
      if (nesting_.depth < before.depth) {
        if (in_metadata()) {
          pass_until(i + 1, metadata_);
          if (metadata_.size() > kMaxMetadataBytes) return TooLarge();
          out += Hide(std::exchange(metadata_, {}));
        }
        path_.pop_back();
      } else if (in_metadata()) {
        continue;
      } else if (nesting_.depth > before.depth) {
        const std::optional<Place> place = path_.empty() ? root_ : PlaceWithin(path_.back(), key_);
        if (place) path_.push_back(*place);
        if (place == Place::kMetadata) pass_until(i, out);
      } else if (nesting_.in_string && !before.in_string) {
        key_.clear();
      } else if (nesting_.in_string && key_.size() <= kLongestKey) {
        key_ += bytes[i];
      }
    }
    pass_until(bytes.size(), in_metadata() ? metadata_ : out);
    return metadata_.size() > kMaxMetadataBytes ? TooLarge() : absl::OkStatus();
  }

 private:
  static constexpr size_t kLongestKey = 8;

  bool in_metadata() const { return !path_.empty() && path_.back() == Place::kMetadata; }

  std::string Hide(const std::string& metadata) const {
    HiddenLabels hidden;
    absl::string_view labels;
    for (const JsonPart& part : JsonParts(metadata)) {
      if (part.key == "labels") labels = part.value;
      if (part.key == "uid") hidden.uid = JsonString(part.value);
      if (part.key == "resourceVersion") hidden.resource_version = JsonString(part.value);
    }
    bool others = false;
    const std::string visible = WithoutJsonMembers(labels, [&](const JsonPart& label) {
      const bool ours = IsRingLabelKey(label.key);
      if (ours) hidden.labels.emplace_back(label.key, JsonString(label.value));
      others |= !ours;
      return ours;
    });
    if (hidden.labels.empty()) return metadata;
    listener_(hidden);
    if (others) return Spliced(metadata, labels, visible);
    // As the API server would have sent it.
    return WithoutJsonMembers(metadata, [](const JsonPart& part) { return part.key == "labels"; });
  }

  const Place root_;
  const Listener listener_;
  JsonNesting nesting_;
  std::vector<Place> path_;  // The open brackets, as far as they can lead to metadata.
  std::string key_;          // The latest string there. Before a bracket, that is its key.
  std::string metadata_;
};

}  // namespace

std::unique_ptr<LabelHider> LabelHider::ForJson(ReplyShape shape, Listener listener) {
  return std::make_unique<JsonHider>(shape, std::move(listener));
}

}  // namespace sharder
