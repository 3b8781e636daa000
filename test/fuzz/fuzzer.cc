// libFuzzer's entry to the target that FUZZ_TARGET names.
#include <cstddef>
#include <cstdint>

#include "sharder/base/host.h"
#include "test/fuzz/targets.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const sharder::fuzz::Target target =
      sharder::fuzz::Targets().at(sharder::Host::Real().Variable("FUZZ_TARGET"));
  target({reinterpret_cast<const char*>(data), size});
  return 0;
}
