// Takes the labels of all rings out of a reply as it streams by. It holds back one object's
// metadata at a time, and nothing else.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "sharder/relay/edit/hidden_labels.h"

namespace sharder {

// Several times the largest object that etcd stores.
inline constexpr size_t kMaxMetadataBytes = size_t{8} << 20;

enum class ReplyShape { kObject, kList, kWatch };

class LabelHider {
 public:
  using Listener = std::function<void(const HiddenLabels&)>;

  static std::unique_ptr<LabelHider> ForJson(ReplyShape shape, Listener listener);
  static std::unique_ptr<LabelHider> ForProtobuf(ReplyShape shape, Listener listener);
  virtual ~LabelHider() = default;

  // Appends to `out` what can be passed on. After an error, the rest of the reply cannot.
  virtual absl::Status Take(absl::string_view bytes, std::string& out) = 0;

 protected:
  static absl::Status TooLarge() {
    return absl::ResourceExhaustedError("an object's metadata is larger than 8 MiB");
  }
};

}  // namespace sharder
