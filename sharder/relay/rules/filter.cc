#include "sharder/relay/rules/filter.h"

#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace sharder {
namespace {

// Others, such as scale, log and exec, do not carry the object's labels.
bool CarriesTheObject(absl::string_view subresource) {
  return subresource.empty() || subresource == "status" || subresource == "finalize" ||
         subresource == "approval" || subresource == "ephemeralcontainers" ||
         subresource == "resize";
}

void SelectShard(const ShardScope& scope, ApiTarget& target) {
  const std::string own(absl::StripAsciiWhitespace(target.Parameter("labelSelector").value_or("")));
  const absl::string_view comma = own.empty() ? "" : ",";
  target.SetParameter("labelSelector",
                      absl::StrCat(scope.keys.shard, "=", scope.shard, comma, own));
}

// A cache that lags, or an old version, would show objects that the shard has let go of. The
// controller started after `oldest`, so a watch from there skips nothing that it could know of.
void ExcludeThePast(uint64_t oldest, ApiTarget& target) {
  const std::optional<std::string> given = target.Parameter("resourceVersion");
  uint64_t version = 0;
  if (!given || !absl::SimpleAtoi(*given, &version) || (version > 0 && version >= oldest)) return;
  if (target.watch && version > 0)
    return target.SetParameter("resourceVersion", absl::StrCat(oldest));
  target.RemoveParameter("resourceVersion");
  if (!target.watch) target.RemoveParameter("resourceVersionMatch");
}

void AskForEditableReply(HttpMessage& request) {
  std::vector<std::string> types;
  for (const auto& [name, value] : request.headers) {
    if (!absl::EqualsIgnoreCase(name, "Accept")) continue;
    for (const absl::string_view type : absl::StrSplit(value, ',', absl::SkipWhitespace())) {
      if (!absl::StrContains(type, "cbor") && !absl::StrContains(type, "yaml"))
        types.emplace_back(type);
    }
  }
  request.RemoveHeader("Accept");
  request.headers.emplace_back("Accept",
                               types.empty() ? "application/json" : absl::StrJoin(types, ","));
  request.RemoveHeader("Accept-Encoding");
  // Clients that watch through a WebSocket take a plain reply as the sign to do without.
  request.upgrade = false;
}

std::optional<WriteForm> FormOf(const HttpMessage& request) {
  if (request.method == "POST") return WriteForm::kCreate;
  if (request.method == "PUT") return WriteForm::kUpdate;
  if (request.method != "PATCH") return std::nullopt;
  const absl::string_view type = request.Header("Content-Type");
  if (absl::StartsWith(type, "application/apply-patch")) return WriteForm::kApply;
  return absl::StartsWith(type, "application/json-patch") ? WriteForm::kJsonPatch
                                                          : WriteForm::kMergePatch;
}

}  // namespace

Treatment FilterRequest(const ShardScope& scope, ApiTarget& target, HttpMessage& request) {
  const RingResourceSpec* resource = scope.Find({target.group, target.resource});
  if (resource == nullptr || !CarriesTheObject(target.subresource)) return {};
  AskForEditableReply(request);
  Treatment treatment{.resource = *resource, .write = FormOf(request)};
  if (treatment.write || (!target.name.empty() && !target.watch)) return treatment;

  SelectShard(scope, target);
  target.watch &= request.method == "GET";
  const auto oldest = scope.oldest_versions.find(resource->name);
  ExcludeThePast(oldest == scope.oldest_versions.end() ? 0 : oldest->second, target);
  request.target = target.ToString();
  treatment.reply = target.watch ? ReplyShape::kWatch : ReplyShape::kList;
  return treatment;
}

}  // namespace sharder
