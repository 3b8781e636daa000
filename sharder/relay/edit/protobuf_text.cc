#include "sharder/relay/edit/protobuf_text.h"

#include <algorithm>
#include <functional>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "absl/strings/str_cat.h"
#include "sharder/protocol/labels.h"

namespace sharder::protobuf {
namespace {

constexpr uint32_t kUid = 5;
constexpr uint32_t kResourceVersion = 6;
constexpr uint32_t kLabels = 11;
constexpr uint32_t kEntryKey = 1;
constexpr uint32_t kEntryValue = 2;
constexpr uint32_t kUnusedField = 2047;  // The last whose tag takes two bytes.

struct WireField {
  uint32_t number = 0;  // Zero unless it is length-delimited.
  absl::string_view content;
  absl::string_view whole;
};

std::vector<WireField> FieldsOf(absl::string_view message) {
  std::vector<WireField> fields;
  protozero::pbf_reader reader(message.data(), message.size());
  for (size_t begin = 0; reader.next(); begin += fields.back().whole.size()) {
    WireField& field = fields.emplace_back();
    if (reader.wire_type() == protozero::pbf_wire_type::length_delimited) {
      field.number = reader.tag();
      const protozero::data_view view = reader.get_view();
      field.content = {view.data(), view.size()};
    } else {
      reader.skip();
    }
    field.whole = message.substr(begin, message.size() - reader.length() - begin);
  }
  return fields;
}

std::string Delimited(uint32_t number, absl::string_view content) {
  std::string field;
  protozero::pbf_writer(field).add_bytes(number, content.data(), content.size());
  return field;
}

// Replaces the content of each field with that number.
std::string Rewritten(absl::string_view message, uint32_t number,
                      const std::function<std::string(absl::string_view)>& rewrite) {
  std::string result;
  for (const WireField& field : FieldsOf(message)) {
    if (field.number == number) {
      result += Delimited(number, rewrite(field.content));
    } else {
      absl::StrAppend(&result, field.whole);
    }
  }
  return result;
}

// Fields of zeros with that many bytes in all, which are 3 or more.
std::string Padding(size_t size) {
  constexpr size_t kOverhead = 3;  // A tag, and a length below 128.
  std::string padding;
  for (; size > 128; size -= 64) padding += Delimited(kUnusedField, std::string(64 - kOverhead, 0));
  return padding + Delimited(kUnusedField, std::string(size - kOverhead, 0));
}

}  // namespace

HiddenLabels BlankRingLabels(std::string& metadata) {
  HiddenLabels hidden;
  for (const WireField& field : FieldsOf(metadata)) {
    if (field.number == kUid) hidden.uid = std::string(field.content);
    if (field.number == kResourceVersion) hidden.resource_version = std::string(field.content);
    if (field.number != kLabels) continue;
    absl::string_view key;
    absl::string_view value;
    for (const WireField& part : FieldsOf(field.content)) {
      if (part.number == kEntryKey) key = part.content;
      if (part.number == kEntryValue) value = part.content;
    }
    if (!IsRingLabelKey(key)) continue;
    hidden.labels.emplace_back(key, value);
    const std::string padding = Padding(field.whole.size());
    std::copy(padding.begin(), padding.end(), &metadata[field.whole.data() - metadata.data()]);
  }
  return hidden;
}

std::string WithLabels(absl::string_view body, const Labels& labels,
                       absl::string_view resource_version) {
  // Of two values for one field or key, the later counts.
  std::string added;
  for (const auto& [key, value] : labels) {
    added += Delimited(kLabels, Delimited(kEntryKey, key) + Delimited(kEntryValue, value));
  }
  if (!resource_version.empty()) added += Delimited(kResourceVersion, resource_version);
  const auto in_metadata = [&](absl::string_view metadata) {
    return absl::StrCat(metadata, added);
  };
  const auto in_object = [&](absl::string_view object) {
    return Rewritten(object, kObjectMetadata, in_metadata);
  };
  return absl::StrCat(body.substr(0, kMagicBytes),
                      Rewritten(body.substr(kMagicBytes), kEnvelopeObject, in_object));
}

}  // namespace sharder::protobuf
