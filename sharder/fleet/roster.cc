#include "sharder/fleet/roster.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "sharder/api/names.h"
#include "sharder/base/text.h"
#include "sharder/protocol/labels.h"
#include "sharder/yaml/encoding.h"

namespace sharder {

absl::Status CheckClusterName(absl::string_view name) {
  // Printable leaves valid UTF-8 alone. Anything else could not go into a status or a gRPC reply.
  const bool text = IsOneLine(name) && !absl::StrContains(Printable(name), "\\x");
  if (!name.empty() && name.size() <= 253 && text) return absl::OkStatus();
  return absl::InvalidArgumentError("a cluster's name must be one line of 1 to 253 bytes of UTF-8");
}

Labels ClusterLabels(const std::string& name, Labels source_labels) {
  const LabelKeys ours = LabelKeys::ForRing("");
  std::erase_if(source_labels, [&ours](const auto& label) {
    return label.first == kClusterNameLabel || absl::StartsWith(label.first, ours.shard) ||
           absl::StartsWith(label.first, ours.drain);
  });
  if (IsLabelValue(name)) source_labels.emplace_back(kClusterNameLabel, name);
  std::sort(source_labels.begin(), source_labels.end());
  return source_labels;
}

const std::string& Roster::Contest::Oldest() const {
  return std::min_element(
             claims.begin(), claims.end(),
             [](const auto& a, const auto& b) { return a.second.since < b.second.since; })
      ->first;
}

void Roster::Offer(const std::string& source, Claim claim) {
  Withdraw(source);
  const std::string name = claim.spec->name;
  claimed_names_[source] = name;
  contests_[name].claims[source] = std::move(claim);
  changed_.insert(name);
}

void Roster::Withdraw(const std::string& source) {
  const auto claimed = claimed_names_.extract(source);
  if (claimed.empty()) return;
  contests_[claimed.mapped()].claims.erase(source);
  changed_.insert(claimed.mapped());
}

void Roster::Publish() {
  for (const std::string& name : std::exchange(changed_, {})) {
    Contest& contest = contests_[name];
    const auto before = contest.published;
    if (contest.claims.empty()) {
      contests_.erase(name);
      if (before != nullptr) listener_.on_remove(name);
      continue;
    }
    if (!contest.claims.contains(contest.holder)) contest.holder = contest.Oldest();
    contest.published = contest.claims.at(contest.holder).spec;
    if (contest.claims.size() > 1) on_duplicate_();
    if (before == nullptr || *before != *contest.published) listener_.on_update(*contest.published);
  }
}

std::vector<Roster::Duplicate> Roster::Duplicates() const {
  std::vector<Duplicate> duplicates;
  for (const auto& [name, contest] : contests_) {
    if (contest.published == nullptr) continue;
    for (const auto& [source, claim] : contest.claims) {
      if (source == contest.holder) continue;
      duplicates.push_back(
          {claim.spec,
           absl::StrCat(claim.spec->source, " is ignored: cluster ", Quoted(name),
                        " already comes from ", contest.published->source, "; rename or remove one",
                        source == contest.Oldest() ? " before a restart swaps the two" : "")});
    }
  }
  return duplicates;
}

}  // namespace sharder
