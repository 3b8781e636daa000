// Typed access to a Document, with errors that name the line and the field.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "sharder/base/json.h"
#include "sharder/yaml/document.h"

namespace sharder {

// "true", "yes", "on", "t", "1" and their opposites, in any case.
std::optional<bool> ParseBool(absl::string_view text);

// A place in a Document. What is missing, null or wrong reads as empty, and the first fault goes to
// a status that all Fields of one root share: a reader takes all it wants, and then checks once.
// The messages made here never quote a value.
class Field {
 public:
  // The root. `error` must outlive every Field that comes from this one.
  Field(const Document& document, absl::Status& error);

  Field operator[](absl::string_view key) const;
  // This Field, whose members at any depth are found as Go's encoding/json finds them: by their key
  // if it is there, or else in any case.
  Field InAnyCase() const;
  // By exactly this key, for maps whose keys are data.
  Field Member(absl::string_view key) const;
  std::vector<Field> Elements() const;
  std::vector<std::string> Keys() const;
  // Fails for any other key, and suggests the nearest. Returns this Field.
  Field Known(const std::vector<std::string>& keys) const;

  // Not missing, null or the empty string.
  bool given() const;
  const std::string& path() const { return path_; }

  // Without the white space around it, or the byte order mark of a file that it was pasted from.
  std::string String() const;
  // As it stands, for what white space may be part of.
  std::string Verbatim() const;
  std::string Base64() const;
  std::optional<bool> Bool() const;
  std::optional<double> Number(int64_t least, int64_t most) const;
  std::optional<int> Integer(int least, int most) const;
  std::optional<absl::Duration> Duration() const;

  enum class Scalars { kTyped, kAllStrings };
  Json ToJson(Scalars scalars) const;

  void Fail(absl::string_view message) const;
  void Check(const absl::Status& status) const;

 private:
  Field Child(Document node, std::string path) const;
  bool SameKey(absl::string_view a, absl::string_view b) const;
  // False if the value is null, or if it is of another kind, which is a fault.
  bool Is(DocumentNode::Kind kind) const;

  Document node_;  // Null if it is missing.
  size_t line_;
  std::string path_;
  absl::Status* error_;
  bool any_case_ = false;
};

}  // namespace sharder
