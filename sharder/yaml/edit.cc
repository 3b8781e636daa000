#include "sharder/yaml/edit.h"

#include <yaml.h>

#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "sharder/yaml/field.h"

namespace sharder {
namespace {

DocumentNode& EditMember(DocumentNode& map, const std::string& key, DocumentNode::Kind kind) {
  Document& member = map.members[key];
  if (member == nullptr || member->kind != kind)
    member = std::make_shared<DocumentNode>(DocumentNode{.kind = kind});
  return Edit(member);
}

// Whether no version of YAML would read it as a number, a date, a boolean or null.
bool IsPlainlyText(absl::string_view text) {
  const bool word = !text.empty() && (absl::ascii_isalpha(text[0]) || text[0] == '/' ||
                                      absl::StartsWith(text, "--"));
  return word && !ParseBool(text) && !absl::EqualsIgnoreCase(text, "null");
}

class YamlWriter {
 public:
  std::string Write(const DocumentNode& root) {
    yaml_emitter_initialize(&emitter_);
    yaml_emitter_set_unicode(&emitter_, 1);
    yaml_emitter_set_width(&emitter_, -1);
    yaml_emitter_set_output(&emitter_, Append, &text_);
    Emit(yaml_stream_start_event_initialize, YAML_UTF8_ENCODING);
    Emit(yaml_document_start_event_initialize, nullptr, nullptr, nullptr, 1);
    WriteNode(root);
    Emit(yaml_document_end_event_initialize, 1);
    yaml_emitter_flush(&emitter_);
    yaml_emitter_delete(&emitter_);
    return text_;
  }

 private:
  static int Append(void* text, unsigned char* bytes, size_t size) {
    static_cast<std::string*>(text)->append(reinterpret_cast<const char*>(bytes), size);
    return 1;
  }

  // Only a lack of memory can fail, since the parser has checked every text.
  template <typename Initialize, typename... Arguments>
  void Emit(Initialize initialize, Arguments... arguments) {
    yaml_event_t event;
    if (initialize(&event, arguments...) == 0 || yaml_emitter_emit(&emitter_, &event) == 0)
      std::abort();
  }

  void WriteScalar(absl::string_view text, bool is_string) {
    const yaml_scalar_style_t style = !is_string                      ? YAML_PLAIN_SCALAR_STYLE
                                      : absl::StrContains(text, '\n') ? YAML_LITERAL_SCALAR_STYLE
                                      : IsPlainlyText(text)           ? YAML_PLAIN_SCALAR_STYLE
                                                            : YAML_SINGLE_QUOTED_SCALAR_STYLE;
    Emit(yaml_scalar_event_initialize, nullptr, nullptr,
         reinterpret_cast<const yaml_char_t*>(text.data()), static_cast<int>(text.size()), 1, 1,
         style);
  }

  void WriteNode(const DocumentNode& node) {
    switch (node.kind) {
      case DocumentNode::Kind::kNull:
        return WriteScalar("null", false);
      case DocumentNode::Kind::kScalar:
        return WriteScalar(node.text, node.quoted);
      case DocumentNode::Kind::kList:
        Emit(yaml_sequence_start_event_initialize, nullptr, nullptr, 1, YAML_BLOCK_SEQUENCE_STYLE);
        for (const Document& element : node.elements) WriteNode(*element);
        return Emit(yaml_sequence_end_event_initialize);
      case DocumentNode::Kind::kMap:
        Emit(yaml_mapping_start_event_initialize, nullptr, nullptr, 1, YAML_BLOCK_MAPPING_STYLE);
        for (const auto& [key, member] : node.members) {
          WriteScalar(key, true);
          WriteNode(*member);
        }
        return Emit(yaml_mapping_end_event_initialize);
    }
  }

  yaml_emitter_t emitter_{};
  std::string text_;
};

}  // namespace

const DocumentNode& Member(const DocumentNode& map, const std::string& key) {
  static const auto& missing = *new DocumentNode;
  const auto found = map.members.find(key);
  return found == map.members.end() ? missing : *found->second;
}

DocumentNode& Edit(Document& node) {
  if (node.use_count() > 1) node = std::make_shared<DocumentNode>(*node);
  return const_cast<DocumentNode&>(*node);  // No node is made const.
}

DocumentNode& EditMap(DocumentNode& map, const std::string& key) {
  return EditMember(map, key, DocumentNode::Kind::kMap);
}

std::vector<Document>& EditList(DocumentNode& map, const std::string& key) {
  return EditMember(map, key, DocumentNode::Kind::kList).elements;
}

void RemoveIfEmpty(DocumentNode& map, const std::string& key) {
  const DocumentNode& member = Member(map, key);
  if (member.kind != DocumentNode::Kind::kScalar && member.elements.empty() &&
      member.members.empty())
    map.members.erase(key);
}

Document DocumentOf(const Json& value) { return ParseDocument(value.text()).value(); }

std::string ToYaml(const DocumentNode& node) { return YamlWriter().Write(node); }

// YAML forbids such a line within a scalar, so no parser is needed to find them.
std::vector<absl::string_view> SplitDocuments(absl::string_view text) {
  std::vector<absl::string_view> pieces;
  size_t begin = 0;
  for (size_t at = text.find("\n---"); at != absl::string_view::npos;
       at = text.find("\n---", at + 1)) {
    if (at + 4 < text.size() && !absl::ascii_isspace(text[at + 4])) continue;
    pieces.push_back(text.substr(begin, at + 1 - begin));
    begin = at + 1;
  }
  pieces.push_back(text.substr(begin));
  return pieces;
}

}  // namespace sharder
