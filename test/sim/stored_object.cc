#include "test/sim/stored_object.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "test/sim/draft.h"

namespace sharder::sim {

StoredObject::StoredObject(std::unique_ptr<Draft> draft, int64_t version)
    : draft_(std::move(draft)), version_(version) {
  draft_->SetString(draft_->metadata(), "resourceVersion", absl::StrCat(version));
  meta_ = ParseObjectMeta(whole());
}

StoredObject::~StoredObject() = default;

JsonView StoredObject::whole() const { return draft_->view(); }

absl::string_view StoredObject::label(absl::string_view key) const {
  const std::string* value = FindLabel(meta_.labels, key);
  return value == nullptr ? absl::string_view() : *value;
}

const std::string& StoredObject::json() const {
  if (json_.empty()) json_ = Serialize(draft_->root());
  return json_;
}

const std::string& StoredObject::metadata_json() const {
  if (metadata_json_.empty()) {
    metadata_json_ =
        absl::StrCat(R"({"kind":"PartialObjectMetadata","apiVersion":"meta.k8s.io/v1","metadata":)",
                     Serialize(draft_->metadata()), "}");
  }
  return metadata_json_;
}

bool DifferInLabelsOnly(const StoredObject& a, const StoredObject& b) {
  return EqualBut(a.draft().root(), b.draft().root(), {"metadata"}) &&
         EqualBut(a.draft().metadata(), b.draft().metadata(),
                  {"labels", "resourceVersion", "managedFields"});
}

}  // namespace sharder::sim
