#include "sharder/relay/http/api_target.h"

#include <deque>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "sharder/base/text.h"

namespace sharder {
namespace {

absl::Status BadEscape() {
  return absl::InvalidArgumentError(
      "the URL has a % that is not followed by two hexadecimal digits");
}

}  // namespace

absl::StatusOr<ApiTarget> ApiTarget::Parse(absl::string_view target) {
  if (!absl::StartsWith(target, "/")) {
    return absl::InvalidArgumentError("the request's target must be a path");
  }
  ApiTarget parsed;
  const std::pair<std::string, absl::string_view> halves =
      absl::StrSplit(target, absl::MaxSplits('?', 1));
  parsed.path_ = halves.first;
  if (absl::Status status = parsed.ReadPath(); !status.ok()) return status;
  for (const absl::string_view raw : absl::StrSplit(halves.second, '&', absl::SkipEmpty())) {
    const std::pair<std::string, std::string> pair =
        absl::StrSplit(absl::StrReplaceAll(raw, {{"+", " "}}), absl::MaxSplits('=', 1));
    const std::optional<std::string> name = UrlUnescape(pair.first);
    const std::optional<std::string> value = UrlUnescape(pair.second);
    if (!name || !value) return BadEscape();
    parsed.query_.push_back({*name, *value, std::string(raw)});
  }
  if (const std::optional<std::string> watch = parsed.Parameter("watch");
      watch && parsed.name.empty()) {
    parsed.watch |= *watch != "0" && !absl::EqualsIgnoreCase(*watch, "false");
  }
  return parsed;
}

// /api/v1 or /apis/GROUP/VERSION, then [watch/][namespaces/NS/]RESOURCE[/NAME[/SUBRESOURCE...]].
absl::Status ApiTarget::ReadPath() {
  const std::optional<std::string> plain = UrlUnescape(path_);
  if (!plain) return BadEscape();
  std::deque<std::string> parts = absl::StrSplit(*plain, '/', absl::SkipEmpty());
  const auto take = [&] {
    if (parts.empty()) return std::string();
    std::string part = std::move(parts.front());
    parts.pop_front();
    absl::StrAppend(&object_path_, "/", UrlEscape(part));
    return part;
  };
  const std::string root = take();
  if (root != "api" && root != "apis") return absl::OkStatus();
  if (root == "apis") group = take();
  take();
  watch = !parts.empty() && parts.front() == "watch";
  if (watch) parts.pop_front();
  if (parts.size() > 2 && parts[0] == "namespaces" && parts[2] != "status" &&
      parts[2] != "finalize") {
    take();
    ns = take();
  }
  resource = take();
  name = take();
  if (!parts.empty()) subresource = parts.front();
  return absl::OkStatus();
}

std::string ApiTarget::ToString() const {
  std::string text = path_;
  for (const Pair& pair : query_)
    absl::StrAppend(&text, &pair == query_.data() ? "?" : "&", pair.raw);
  return text;
}

std::optional<std::string> ApiTarget::Parameter(absl::string_view name) const {
  for (const Pair& pair : query_) {
    if (pair.name == name) return pair.value;
  }
  return std::nullopt;
}

void ApiTarget::SetParameter(const std::string& name, const std::string& value) {
  RemoveParameter(name);
  query_.push_back({name, value, absl::StrCat(name, "=", UrlEscape(value))});
}

void ApiTarget::RemoveParameter(absl::string_view name) {
  std::erase_if(query_, [&](const Pair& pair) { return pair.name == name; });
}

}  // namespace sharder
