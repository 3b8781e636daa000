#include "sharder/yaml/document.h"

#include <yaml.h>

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "sharder/base/encoding.h"

namespace sharder {
namespace {

using NodeKind = DocumentNode::Kind;

absl::Status ErrorAtLine(size_t line, absl::string_view message) {
  return absl::InvalidArgumentError(absl::StrCat("line ", line, ": ", message));
}

std::string YamlString(const yaml_char_t* text) {
  return text == nullptr ? "" : reinterpret_cast<const char*>(text);
}

// Builds the tree from the parser's events. An alias shares its anchor's node, and counts towards
// the limits as a copy would, so that whoever walks the tree is bounded too.
class TreeBuilder {
 public:
  absl::Status Take(const yaml_event_t& event) {
    line_ = event.start_mark.line + 1;
    switch (event.type) {
      case YAML_SCALAR_EVENT:
        return AddScalar(event);
      case YAML_ALIAS_EVENT:
        return AddAlias(YamlString(event.data.alias.anchor));
      case YAML_SEQUENCE_START_EVENT:
        return Open(NodeKind::kList, YamlString(event.data.sequence_start.anchor));
      case YAML_MAPPING_START_EVENT:
        return Open(NodeKind::kMap, YamlString(event.data.mapping_start.anchor));
      case YAML_SEQUENCE_END_EVENT:
      case YAML_MAPPING_END_EVENT:
        return Close();
      default:
        return absl::OkStatus();
    }
  }

  const Document& root() const { return root_; }

 private:
  struct Subtree {
    Document node;
    size_t values = 1;
    size_t bytes = 0;
    size_t height = 0;
  };
  struct Unfinished {
    std::shared_ptr<DocumentNode> node;
    std::string anchor;
    Subtree size;
    Document key;                  // Waits for its value.
    std::vector<Document> merged;  // The maps under `<<`, of which the first wins.
  };

  absl::Status Count(const Subtree& subtree) {
    values_ += subtree.values;
    bytes_ += subtree.bytes;
    if (open_.size() + subtree.height > kMaxDocumentDepth) {
      return ErrorAtLine(line_, absl::StrCat("nested more than ", kMaxDocumentDepth,
                                             " levels deep; is this the right file?"));
    }
    if (values_ > kMaxDocumentValues || bytes_ > kMaxExpandedBytes) {
      return ErrorAtLine(line_, absl::StrCat("past the limit of ", kMaxDocumentValues,
                                             " values or ", kMaxExpandedBytes >> 20,
                                             " MiB, aliases included; make the file smaller"));
    }
    return absl::OkStatus();
  }

  absl::Status AddScalar(const yaml_event_t& event) {
    const auto& scalar = event.data.scalar;
    const std::string tag = YamlString(scalar.tag);
    DocumentNode node{.kind = NodeKind::kScalar,
                      .quoted = scalar.style != YAML_PLAIN_SCALAR_STYLE || tag == YAML_STR_TAG,
                      .line = line_,
                      .text = {reinterpret_cast<const char*>(scalar.value), scalar.length}};
    const std::string& text = node.text;
    if (!node.quoted &&
        (text.empty() || text == "~" || text == "null" || text == "Null" || text == "NULL")) {
      node.kind = NodeKind::kNull;
    }
    const Subtree leaf{.node = std::make_shared<DocumentNode>(std::move(node)),
                       .bytes = scalar.length};
    if (auto status = Count(leaf); !status.ok()) return status;
    return Attach(leaf, YamlString(scalar.anchor));
  }

  absl::Status AddAlias(const std::string& anchor) {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) {
      return ErrorAtLine(line_, "an alias (*) has no finished anchor (&) above it; add the anchor");
    }
    if (auto status = Count(found->second); !status.ok()) return status;
    return Attach(found->second, "");
  }

  absl::Status Open(NodeKind kind, std::string anchor) {
    const Subtree empty{.height = 1};
    if (auto status = Count(empty); !status.ok()) return status;
    open_.push_back(
        {.node = std::make_shared<DocumentNode>(DocumentNode{.kind = kind, .line = line_}),
         .anchor = std::move(anchor),
         .size = empty});
    return absl::OkStatus();
  }

  absl::Status Close() {
    Unfinished finished = std::move(open_.back());
    open_.pop_back();
    for (const Document& map : finished.merged) {
      finished.node->members.insert(map->members.begin(), map->members.end());
      // These are real copies, which merges within merges would multiply.
      if (auto status = Count({.values = map->members.size()}); !status.ok()) return status;
    }
    finished.size.node = std::move(finished.node);
    return Attach(finished.size, finished.anchor);
  }

  absl::Status Attach(const Subtree& child, const std::string& anchor) {
    if (!anchor.empty()) anchors_[anchor] = child;
    if (open_.empty()) return SetRoot(child.node);
    Unfinished& parent = open_.back();
    parent.size.values += child.values;
    parent.size.bytes += child.bytes;
    parent.size.height = std::max(parent.size.height, child.height + 1);
    if (parent.node->kind == NodeKind::kList) {
      parent.node->elements.push_back(child.node);
    } else if (parent.key != nullptr) {
      return SetMember(parent, *std::exchange(parent.key, nullptr), child.node);
    } else if (child.height > 0) {
      return ErrorAtLine(line_, "a key is a list or a map; is this a template not yet filled in?");
    } else {
      parent.key = child.node;
    }
    return absl::OkStatus();
  }

  static absl::Status SetMember(Unfinished& map, const DocumentNode& key, const Document& value) {
    if (key.text == "<<" && !key.quoted) {
      const std::vector<Document> alone = {value};
      for (const Document& source : value->kind == NodeKind::kList ? value->elements : alone) {
        if (source->kind != NodeKind::kMap) {
          return ErrorAtLine(key.line, "a merge key (<<) needs a map or a list of maps");
        }
        map.merged.push_back(source);
      }
      return absl::OkStatus();
    }
    const auto [member, added] = map.node->members.emplace(key.text, value);
    const DocumentNode& first = *member->second;
    const bool same_scalar =
        first.kind == NodeKind::kScalar && value->kind == first.kind && first.text == value->text;
    if (added || same_scalar) return absl::OkStatus();
    return ErrorAtLine(key.line, absl::StrCat("repeats the key whose value is on line ", first.line,
                                              "; keep one of the two"));
  }

  absl::Status SetRoot(const Document& node) {
    if (node->kind == NodeKind::kNull) return absl::OkStatus();
    if (root_->kind != NodeKind::kNull) {
      return ErrorAtLine(node->line, "a second document begins; keep one document in a file");
    }
    root_ = node;
    return absl::OkStatus();
  }

  Document root_ = std::make_shared<DocumentNode>();
  std::vector<Unfinished> open_;
  std::map<std::string, Subtree> anchors_;
  size_t line_ = 0;
  size_t values_ = 0;
  size_t bytes_ = 0;
};

// Blanks the whole-line `//` comments that editors allow in JSON. A JSON string cannot span lines,
// so none is touched.
std::string WithoutJsonComments(std::string text) {
  bool is_json = false;
  for (size_t at = text.find_first_not_of(" \t\n"); at != std::string::npos;) {
    const size_t end = std::min(text.find('\n', at), text.size());
    if (text.compare(at, 2, "//") == 0) {
      text.replace(at, end - at, end - at, ' ');
    } else if (!is_json && text[at] != '{') {
      break;
    } else {
      is_json = true;
    }
    at = text.find_first_not_of(" \t\n", end);
  }
  return text;
}

// The likeliest cause of a syntax error at `line`, which counts from 0. Some cannot be seen.
std::string SyntaxHint(absl::string_view text, size_t line) {
  std::string hint = "check the indentation, quotes and brackets";
  size_t number = 0;
  for (const absl::string_view content : absl::StrSplit(text, '\n')) {
    if (absl::StrContains(content, "\u00A0")) {
      return absl::StrCat("line ", number + 1, " has a no-break space; type a plain one");
    }
    if (number++ < line) continue;
    if (absl::StartsWith(content, "```")) return "remove the Markdown fence";
    const absl::string_view indent = content.substr(0, content.find_first_not_of(" \t"));
    if (absl::StrContains(indent, '\t')) hint += ", and indent with spaces, not tabs";
    break;
  }
  return hint;
}

// libyaml's messages are constants, so they cannot give a credential away.
absl::Status SyntaxError(const yaml_parser_t& parser, absl::string_view text) {
  const char* problem = parser.problem != nullptr ? parser.problem : "out of memory";
  if (parser.error == YAML_READER_ERROR) {
    const absl::string_view before = text.substr(0, parser.problem_offset);
    return ErrorAtLine(std::count(before.begin(), before.end(), '\n') + 1,
                       absl::StrCat(problem, "; save the file as UTF-8 text"));
  }
  std::string message = absl::StrCat("not valid YAML or JSON: ", problem);
  if (parser.context != nullptr && parser.context_mark.line != parser.problem_mark.line) {
    absl::StrAppend(&message, " ", parser.context, " from line ", parser.context_mark.line + 1);
  }
  absl::StrAppend(&message, "; ", SyntaxHint(text, parser.problem_mark.line));
  return ErrorAtLine(parser.problem_mark.line + 1, message);
}

}  // namespace

absl::StatusOr<Document> ParseDocument(absl::string_view bytes) {
  if (bytes.size() > kMaxDocumentBytes) {
    return absl::InvalidArgumentError(
        absl::StrCat("larger than the limit of ", kMaxDocumentBytes >> 20, " MiB"));
  }
  auto text = DecodeText(bytes);
  if (!text.ok()) return text.status();
  *text = WithoutJsonComments(std::move(*text));

  yaml_parser_t parser;
  if (yaml_parser_initialize(&parser) == 0) return absl::ResourceExhaustedError("out of memory");
  const absl::Cleanup parser_deleter = [&parser] { yaml_parser_delete(&parser); };
  yaml_parser_set_encoding(&parser, YAML_UTF8_ENCODING);
  yaml_parser_set_input_string(&parser, reinterpret_cast<const unsigned char*>(text->data()),
                               text->size());
  TreeBuilder builder;
  while (true) {
    yaml_event_t event;
    if (yaml_parser_parse(&parser, &event) == 0) return SyntaxError(parser, *text);
    const absl::Cleanup event_deleter = [&event] { yaml_event_delete(&event); };
    if (event.type == YAML_STREAM_END_EVENT) return builder.root();
    if (auto status = builder.Take(event); !status.ok()) return status;
  }
}

absl::StatusOr<Document> DocumentOf(JsonView value, size_t max_depth) {
  if (max_depth == 0) return absl::InvalidArgumentError("is nested too deeply");
  auto node = std::make_shared<DocumentNode>();
  if (value.is_null()) return node;
  node->kind = NodeKind::kScalar;
  if (value.is_array()) node->kind = NodeKind::kList;
  if (value.is_object()) node->kind = NodeKind::kMap;
  node->quoted = value.is_string();
  node->text = value.is_string() ? value.string() : value.literal();
  for (const JsonView element : value.elements()) {
    auto child = DocumentOf(element, max_depth - 1);
    if (!child.ok()) return child;
    node->elements.push_back(*std::move(child));
  }
  for (const auto& [key, member] : value.members()) {
    auto child = DocumentOf(member, max_depth - 1);
    if (!child.ok()) return child;
    node->members[std::string(key)] = *std::move(child);
  }
  return node;
}

}  // namespace sharder
