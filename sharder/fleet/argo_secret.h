// Reads the `config` of an Argo CD cluster Secret, and says which of its other fields are not
// heeded.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "sharder/base/json.h"
#include "sharder/kube/config/access_request.h"

namespace sharder {

// `request` has its server's URL already.
absl::Status ReadArgoConfig(absl::string_view bytes, AccessRequest& request,
                            std::vector<std::string>& notes);

void NoteUnheededArgoFields(JsonView secret, std::vector<std::string>& notes);

}  // namespace sharder
