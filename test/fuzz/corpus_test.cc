#include <filesystem>

#include "absl/strings/match.h"
#include "sharder/base/host.h"
#include "test/catch.h"
#include "test/fuzz/targets.h"

namespace sharder::fuzz {
namespace {

// A seed that its parser refuses teaches a fuzzer little, so those that it must refuse say so.
TEST_CASE("each seed is accepted unless it is named bad-*, and no part of one breaks a promise") {
  for (const auto& [name, target] : Targets()) {
    int seeds = 0;
    for (const auto& file :
         std::filesystem::directory_iterator(SHARDER_SOURCE_DIR "/test/fuzz/corpus/" + name)) {
      CAPTURE(file.path());
      const std::string seed = ReadLocalFile(file.path(), 1 << 16).value();
      CHECK(target(seed) != absl::StartsWith(file.path().filename().string(), "bad-"));
      for (size_t size = 0; size < seed.size(); ++size) target(seed.substr(0, size));
      ++seeds;
    }
    CHECK(seeds > 0);
  }
}

}  // namespace
}  // namespace sharder::fuzz
