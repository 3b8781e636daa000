#include "sharder/placement/hash.h"

#include <xxhash.h>

namespace sharder {

uint64_t Xxh64(absl::string_view text) { return XXH64(text.data(), text.size(), 0); }

}  // namespace sharder
