#include "sharder/ctl/ring_file.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "sharder/api/names.h"
#include "sharder/base/encoding.h"
#include "sharder/base/text.h"
#include "sharder/protocol/pruning.h"
#include "sharder/yaml/edit.h"
#include "sharder/yaml/field.h"

namespace sharder {
namespace {

// No API server has checked the ring, and a slip in one of these names would change the grant.
void CheckShape(const Field& spec) {
  std::vector<std::string> fields = {"resources", "namespaceSelector"};
  for (const absl::string_view field : kPrunableFields) fields.emplace_back(field);
  spec.Known(fields);
  const auto check_resource = [](const Field& entry) {
    entry["group"].String();
    entry["resource"].String();
  };
  for (const Field& entry : spec["resources"].Elements()) {
    check_resource(entry.Known({"group", "resource", "controlledResources"}));
    for (const Field& child : entry["controlledResources"].Elements()) {
      check_resource(child.Known({"group", "resource"}));
    }
  }
  const Field selector = spec["namespaceSelector"].Known({"matchLabels", "matchExpressions"});
  selector["matchLabels"].Keys();
  for (const Field& expression : selector["matchExpressions"].Elements()) {
    expression.Known({"key", "operator", "values"})["values"].Elements();
  }
}

void AddRing(const Field& object, const Selector& default_selector, RingFile& file) {
  if (object["apiVersion"].String() != RingResource().api_version()) {
    return object["apiVersion"].Fail(absl::StrCat("must be ", RingResource().api_version()));
  }
  CheckShape(object.Known({"apiVersion", "kind", "metadata", "spec", "status"})["spec"]);
  if (const Field name = object["metadata"]["name"]; !IsDnsSubdomain(name.String())) {
    name.Fail("must be the ring's name, of lower-case letters, digits, '-' and '.'");
  }
  const auto json = JsonDocument::Parse(object.ToJson(Field::Scalars::kTyped).text());
  absl::StatusOr<RingSpec> ring =
      json.ok() ? ParseRing(json->root(), default_selector) : json.status();
  if (!ring.ok()) return object.Check(ring.status());
  if (std::any_of(file.rings.begin(), file.rings.end(),
                  [&](const RingSpec& other) { return other.name == ring->name; })) {
    return object.Fail(absl::StrCat("ring ", Quoted(ring->name), " is there twice; remove one"));
  }
  file.rings.push_back(*std::move(ring));
}

void AddObject(const Field& object, const Selector& default_selector, RingFile& file) {
  const std::string kind = object["kind"].String();
  if (kind == RingResource().kind) {
    AddRing(object, default_selector, file);
  } else if (kind == "CustomResourceDefinition") {
    const Field spec = object["spec"];
    file.scopes[{spec["group"].String(), spec["names"]["plural"].String()}] =
        spec["scope"].String() != "Cluster";
  } else if (absl::EndsWith(kind, "List")) {
    for (const Field& item : object["items"].Elements()) AddObject(item, default_selector, file);
  }
}

}  // namespace

absl::StatusOr<RingFile> RingFile::Parse(absl::string_view bytes,
                                         const Selector& default_namespace_selector) {
  const absl::StatusOr<std::string> text = DecodeText(bytes);
  if (!text.ok()) return text.status();
  RingFile file;
  size_t lines_before = 0;
  for (const absl::string_view piece : SplitDocuments(*text)) {
    const size_t blank_lines =
        std::exchange(lines_before, lines_before + std::count(piece.begin(), piece.end(), '\n'));
    if (!absl::StrContains(piece, RingResource().kind) &&
        !absl::StrContains(piece, "CustomResourceDefinition")) {
      continue;
    }
    // The blank lines make an error's line that of the whole file.
    const auto document = ParseDocument(absl::StrCat(std::string(blank_lines, '\n'), piece));
    if (!document.ok()) return document.status();
    absl::Status error;
    AddObject(Field(*document, error), default_namespace_selector, file);
    if (!error.ok()) return error;
  }
  if (!file.rings.empty()) return file;
  return absl::InvalidArgumentError("it has no ControllerRing; is this the right file?");
}

}  // namespace sharder
