// The general-purpose hash that both placements are built on.
#pragma once

#include <cstdint>

#include "absl/strings/string_view.h"

namespace sharder {

// XXH64 with seed 0.
uint64_t Xxh64(absl::string_view text);

}  // namespace sharder
