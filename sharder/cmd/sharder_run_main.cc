// The wrapper that makes a shard of any controller.

#include <openssl/crypto.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <array>
#include <cstdio>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "sharder/base/text.h"
#include "sharder/run/bundle.h"
#include "sharder/run/wrapper.h"
#include "sharder/runtime/log_output.h"
#include "sharder/runtime/log_writer.h"

namespace sharder {
namespace {

constexpr int kRunFailed = 1;
constexpr int kRunMisused = 2;

// The controller writes to the same stream, so each of our lines says whose it is.
std::string Signed(absl::string_view line) { return absl::StrCat("sharder-run: ", line); }

int Complain(const absl::Status& status, int code) {
  std::fputs(Signed(Printable(status.message()) + "\n").c_str(), stderr);
  return code;
}

int RunShard(const RunSettings& settings) {
  LogOutput output(STDERR_FILENO, [](int64_t lines) {
    return Signed(absl::StrCat(lines, " log lines were dropped\n"));
  });
  LogWriter log(
      {.console = true}, [&output](absl::string_view line) { output.Write(Signed(line)); },
      absl::Now);
  const absl::StatusOr<int> code = RunWrapper(settings, log);
  if (!code.ok()) output.Write(Signed(Printable(code.status().message()) + "\n"));
  output.Flush(LogOutput::kStallTime);
  return code.value_or(kRunFailed);
}

int RunMain(const std::vector<std::string>& args) {
  prctl(PR_SET_NAME, "sharder-run");  // In a bundle it would be the loader's.
  RestorePreload();
  // The image's configuration is for the image's own OpenSSL, and may name modules of that.
  OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, nullptr);

  std::array<char, 256> host_name{};
  gethostname(host_name.data(), host_name.size() - 1);
  const absl::StatusOr<RunSettings> settings =
      LoadRunSettings(args, Host::Real(), host_name.data(), SHARDER_VERSION);
  if (!settings.ok()) return Complain(settings.status(), kRunMisused);
  if (!settings->output.empty()) {
    std::fputs(settings->output.c_str(), stdout);
    return 0;
  }
  if (settings->install_folder.empty()) return RunShard(*settings);
  const absl::Status installed = InstallBundle(settings->install_folder);
  return installed.ok() ? 0 : Complain(installed, kRunFailed);
}

}  // namespace
}  // namespace sharder

int main(int argc, char** argv) { return sharder::RunMain({argv + 1, argv + argc}); }
