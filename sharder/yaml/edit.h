// Changes a Document and writes it out again. What an alias shares is copied before it is changed.
#pragma once

#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "sharder/base/json.h"
#include "sharder/yaml/document.h"

namespace sharder {

// A node of kind kNull if there is no such member.
const DocumentNode& Member(const DocumentNode& map, const std::string& key);

DocumentNode& Edit(Document& node);
// Each makes the member if it is missing or is of another kind.
DocumentNode& EditMap(DocumentNode& map, const std::string& key);
std::vector<Document>& EditList(DocumentNode& map, const std::string& key);
// Removes a member that is an empty map or list.
void RemoveIfEmpty(DocumentNode& map, const std::string& key);

Document DocumentOf(const Json& value);

// In block style, with keys in order and no comments. A scalar keeps its type for any reader.
std::string ToYaml(const DocumentNode& node);

// Cuts a file before each "---" that begins a document. Joined, the pieces are the file.
std::vector<absl::string_view> SplitDocuments(absl::string_view text);

}  // namespace sharder
