// The LabelHider for protobuf. It changes no length, so all but metadata passes at once.
#include <algorithm>
#include <protozero/exception.hpp>
#include <protozero/types.hpp>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "sharder/relay/edit/label_hider.h"
#include "sharder/relay/edit/protobuf_text.h"

namespace sharder {
namespace {

// A message on the way from a reply to an object's metadata.
struct Level {
  uint32_t next_field;
  size_t prefix_bytes = 0;  // Before its first field.
};

std::vector<Level> LevelsOf(ReplyShape shape) {
  const Level envelope{protobuf::kEnvelopeObject, protobuf::kMagicBytes};
  const Level object{protobuf::kObjectMetadata};
  if (shape == ReplyShape::kObject) return {envelope, object};
  if (shape == ReplyShape::kList) return {envelope, {protobuf::kListItems}, object};
  return {{protobuf::kEventObject}, {protobuf::kExtensionRaw}, envelope, object};
}

class ProtobufHider final : public LabelHider {
 public:
  ProtobufHider(ReplyShape shape, Listener listener)
      : levels_(LevelsOf(shape)), listener_(std::move(listener)) {
    if (shape != ReplyShape::kWatch) Enter(UINT64_MAX);
  }

  absl::Status Take(absl::string_view bytes, std::string& out) override {
    try {
      while (!bytes.empty()) {
        const bool in_run = next_ == Next::kRun || next_ == Next::kMetadata;
        const absl::string_view piece = bytes.substr(0, in_run ? run_ends_ - offset_ : 1);
        absl::StrAppend(next_ == Next::kMetadata ? &metadata_ : &out, piece);
        bytes.remove_prefix(piece.size());
        offset_ += piece.size();
        if (!in_run) {
          TakeByte(static_cast<unsigned char>(piece[0]));
          if (next_ == Next::kMetadata && run_ends_ - offset_ > kMaxMetadataBytes)
            return TooLarge();
        } else if (offset_ == run_ends_) {
          if (next_ == Next::kMetadata) Hide(out);
          EndField();
        }
      }
    } catch (const protozero::exception&) {
      return absl::InvalidArgumentError("the reply is not valid protobuf");
    }
    return absl::OkStatus();
  }

 private:
  enum class Next { kFrameLength, kTag, kVarint, kLength, kRun, kMetadata };

  void TakeByte(uint64_t byte) {
    if (next_ == Next::kFrameLength) {
      number_ = number_ << 8 | byte;
      if (++digits_ == 4) Enter(offset_ + TakeNumber());
      return;
    }
    if (digits_ == 10 || offset_ > ends_.back()) throw protozero::exception();
    number_ |= (byte & 0x7f) << (7 * digits_++);
    if (byte >= 0x80) return;
    const uint64_t number = TakeNumber();
    if (next_ == Next::kTag) return OnTag(number);
    if (next_ == Next::kVarint) return EndField();
    if (number > ends_.back() - offset_) throw protozero::exception();
    if (field_ != levels_[ends_.size() - 1].next_field) return Run(Next::kRun, number);
    if (ends_.size() == levels_.size()) return Run(Next::kMetadata, number);
    Enter(offset_ + number);
  }

  uint64_t TakeNumber() {
    digits_ = 0;
    return std::exchange(number_, 0);
  }

  void OnTag(uint64_t tag) {
    field_ = tag >> 3;
    switch (static_cast<protozero::pbf_wire_type>(tag & 7)) {
      case protozero::pbf_wire_type::varint:
        next_ = Next::kVarint;
        return;
      case protozero::pbf_wire_type::length_delimited:
        next_ = Next::kLength;
        return;
      case protozero::pbf_wire_type::fixed64:
        return Run(Next::kRun, 8);
      case protozero::pbf_wire_type::fixed32:
        return Run(Next::kRun, 4);
      default:
        throw protozero::exception();
    }
  }

  void Enter(uint64_t end) {
    ends_.push_back(end);
    Run(Next::kRun, end == offset_ ? 0 : levels_[ends_.size() - 1].prefix_bytes);
  }

  void Run(Next kind, uint64_t size) {
    if (size > ends_.back() - offset_) throw protozero::exception();
    if (size == 0) return EndField();
    next_ = kind;
    run_ends_ = offset_ + size;
  }

  void EndField() {
    while (!ends_.empty() && ends_.back() == offset_) ends_.pop_back();
    next_ = ends_.empty() ? Next::kFrameLength : Next::kTag;
  }

  void Hide(std::string& out) {
    const HiddenLabels hidden = protobuf::BlankRingLabels(metadata_);
    if (!hidden.labels.empty()) listener_(hidden);
    out += std::exchange(metadata_, {});
  }

  const std::vector<Level> levels_;
  const Listener listener_;
  Next next_ = Next::kFrameLength;
  uint64_t offset_ = 0;
  std::vector<uint64_t> ends_;  // Of the open messages, one for each level.
  uint64_t run_ends_ = 0;
  uint64_t field_ = 0;
  uint64_t number_ = 0;
  int digits_ = 0;
  std::string metadata_;
};

}  // namespace

std::unique_ptr<LabelHider> LabelHider::ForProtobuf(ReplyShape shape, Listener listener) {
  return std::make_unique<ProtobufHider>(shape, std::move(listener));
}

}  // namespace sharder
