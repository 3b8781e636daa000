#include "sharder/relay/rules/own_elections.h"

#include <fnmatch.h>

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "sharder/api/lease_spec.h"
#include "sharder/base/text.h"
#include "sharder/relay/edit/json_text.h"
#include "sharder/relay/edit/label_keeper.h"
#include "sharder/relay/rules/status_reply.h"

namespace sharder {
namespace {

constexpr int kReadsOfAStandby = 10;
constexpr size_t kMaxLocks = 256;
constexpr size_t kMaxLockBytes = size_t{16} << 10;

bool IsLease(const ApiTarget& target) {
  return target.group == LeaseResource().group && target.resource == LeaseResource().resource;
}

// A Lease's fields are at most one level down, so no more of RFC 7386 is needed.
std::string MergedLock(std::string lock, absl::string_view patch) {
  for (const JsonPart& part : JsonParts(patch)) {
    std::string value(part.value);
    if (absl::StartsWith(value, "{")) {
      value = std::string(JsonMember(lock, part.key));
      for (const JsonPart& field : JsonParts(part.value))
        value = WithJsonMember(value, field.key, field.value);
    }
    if (!value.empty()) lock = WithJsonMember(lock, part.key, value);
  }
  return lock;
}

}  // namespace

// Another machine's clock can only delay a start here. No guarantee of the ring rests on it.
bool IsStillHeld(JsonView lease, absl::Time now) {
  const LeaseSpec spec = ParseLeaseSpec(lease);
  const std::optional<absl::Time> renewed = ParseTimestamp(spec.renew_time);
  return !spec.holder.empty() && renewed && now < *renewed + spec.duration;
}

std::optional<std::string> OwnElections::LockOf(const ApiTarget& target,
                                                const HttpMessage& request) {
  // Older releases of client-go lock the last two.
  const bool lockable =
      IsLease(target) ||
      (target.group.empty() && (target.resource == "configmaps" || target.resource == "endpoints"));
  if (!lockable || target.watch || !target.subresource.empty()) return std::nullopt;
  const std::string name = request.method == "POST"
                               ? MetadataInBody(request.body).value_or(ObjectMeta()).name
                               : target.name;
  if (name.empty()) return std::nullopt;
  const std::string lock = absl::StrCat(target.resource, "/", target.ns, "/", name);
  if (locks_.size() < kMaxLocks && IsElection(target, name, request)) locks_.try_emplace(lock);
  return locks_.contains(lock) ? std::optional(lock) : std::nullopt;
}

bool OwnElections::IsElection(const ApiTarget& target, const std::string& name,
                              const HttpMessage& request) const {
  const auto matches = [&](const std::string& pattern) {
    return fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
  };
  // client-go and controller-runtime name the client that they make for an election.
  if (absl::StrContains(request.Header("User-Agent"), "leader-election")) return true;
  if (!names_.empty()) return std::any_of(names_.begin(), names_.end(), matches);
  return IsLease(target) && !at_work_ && request.method == "GET" && target.ns != "kube-node-lease";
}

bool OwnElections::IsPolled(const ApiTarget& target, const HttpMessage& request) {
  if (!IsLease(target) || target.name.empty() || request.method != "GET") return false;
  if (std::exchange(last_read_, target.name) != target.name) reads_in_a_row_ = 0;
  return ++reads_in_a_row_ == kReadsOfAStandby;
}

// Some controllers only update a lock that their chart has created.
void OwnElections::Inherit(const std::string& lock, absl::string_view lease) {
  const absl::string_view spec = JsonMember(lease, "spec");
  if (IsTaken(lock) || spec.empty()) return;
  const auto names_holder = [](const JsonPart& field) { return field.key == "holderIdentity"; };
  locks_.at(lock) = {"application/json",
                     Spliced(lease, spec, WithoutJsonMembers(spec, names_holder))};
}

// There is one candidate, so no write can conflict.
HttpMessage OwnElections::Answer(const std::string& lock, const HttpMessage& request) {
  Lock& stored = locks_.at(lock);
  const absl::string_view type = request.Header("Content-Type");
  const bool creates = request.method == "POST";
  if (creates && IsTaken(lock)) return StatusReply(409, lock + " already exists");
  if (creates || request.method == "PUT" || request.method == "PATCH") {
    if (absl::StartsWith(type, "application/json-patch") ||
        !(request.method == "PATCH" || MetadataInBody(request.body))) {
      return StatusReply(
          415, "an election's lock must be an object or a merge patch, in JSON or protobuf");
    }
    if (std::max(stored.body.size(), request.body.size()) > kMaxLockBytes) {
      return StatusReply(413, "an election's lock is larger than 16 KiB");
    }
    stored.body = request.method == "PATCH" ? MergedLock(stored.body, request.body) : request.body;
    stored.content_type =
        std::string(absl::StrContains(type, "protobuf") ? type : "application/json");
    if (const absl::string_view metadata = JsonMember(stored.body, "metadata"); !metadata.empty()) {
      const Json version(absl::StrCat(++writes_));
      stored.body = Spliced(stored.body, metadata,
                            WithJsonMember(metadata, "resourceVersion", version.text()));
    }
  }
  if (!IsTaken(lock)) return StatusReply(404, lock + " not found");
  HttpMessage reply{.code = creates ? 201 : 200,
                    .reason = "OK",
                    .headers = {{"Content-Type", stored.content_type}},
                    .body = stored.body};
  if (request.method == "DELETE") stored.body.clear();
  return reply;
}

}  // namespace sharder
