#include "sharder/relay/edit/hidden_labels.h"

#include "absl/strings/str_cat.h"
#include "sharder/base/text.h"

namespace sharder {

// The place depends on the object alone, so that a busy one pushes out no more than a quiet one.
void PlainVersions::Note(const HiddenLabels& hidden) {
  if (hidden.labels != plain_) return;
  fingerprints_[Fingerprint(hidden.uid) % fingerprints_.size()] =
      Fingerprint(absl::StrCat(hidden.uid, "/", hidden.resource_version));
}

const Labels* PlainVersions::Find(const ObjectMeta& object) const {
  const bool known = !object.uid.empty() && !object.resource_version.empty() &&
                     fingerprints_[Fingerprint(object.uid) % fingerprints_.size()] ==
                         Fingerprint(absl::StrCat(object.uid, "/", object.resource_version));
  return known ? &plain_ : nullptr;
}

}  // namespace sharder
