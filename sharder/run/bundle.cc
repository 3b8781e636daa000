#include "sharder/run/bundle.h"

#include <link.h>
#include <sys/auxv.h>

#include <cstdlib>
#include <filesystem>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "sharder/base/text.h"

namespace sharder {
namespace {

namespace fs = std::filesystem;
using Sources = std::map<fs::path, fs::path>;  // By their place in the bundle.

int AddLibrary(dl_phdr_info* library, size_t /*unused*/, void* sources) {
  // The program itself and the vDSO have no path.
  if (!absl::StrContains(library->dlpi_name, '/')) return 0;
  const fs::path path = library->dlpi_name;
  const bool loader = library->dlpi_addr == getauxval(AT_BASE);
  static_cast<Sources*>(sources)->emplace("lib" / (loader ? "ld.so" : path.filename()), path);
  return 0;
}

}  // namespace

absl::Status InstallBundle(const std::string& folder) {
  constexpr auto kForAnyUser = static_cast<fs::perms>(0755);
  try {
    const fs::path program = fs::read_symlink("/proc/self/exe");
    Sources sources = {{"lib/sharder-run", program},
                       {"sharder-run", program.parent_path() / "sharder-run-launcher"}};
    dl_iterate_phdr(AddLibrary, &sources);
    for (const auto& [place, source] : sources) {
      if (fs::weakly_canonical(folder / place).parent_path() == program.parent_path()) {
        return absl::InvalidArgumentError(
            "--install: that folder holds this very program; name another");
      }
    }
    if (fs::create_directories(fs::path(folder) / "lib"))
      fs::permissions(fs::path(folder) / "lib", kForAnyUser);
    for (const auto& [place, source] : sources) {
      // A new file, as a process may still be running from the old one.
      fs::remove(folder / place);
      fs::copy_file(source, folder / place);
      fs::permissions(folder / place, kForAnyUser);
    }
  } catch (const fs::filesystem_error& error) {
    return absl::FailedPreconditionError(
        absl::StrCat("--install: ", Quoted(error.path1().string()), ": ", error.code().message(),
                     "; name a writable folder, and keep sharder-run-launcher beside sharder-run"));
  }
  return absl::OkStatus();
}

void RestorePreload() {
  if (const char* preload = std::getenv("SHARDER_RUN_LD_PRELOAD")) setenv("LD_PRELOAD", preload, 1);
  unsetenv("SHARDER_RUN_LD_PRELOAD");
}

}  // namespace sharder
