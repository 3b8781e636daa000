#include "sharder/run/relay_files.h"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <system_error>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "sharder/base/json.h"
#include "sharder/base/text.h"

namespace sharder {
namespace {

constexpr absl::string_view kSignature =
    "# Written by sharder-run for each start of the controller.\n";

constexpr char kKubeconfigTemplate[] = R"(apiVersion: v1
kind: Config
current-context: sharder-run
clusters:
- name: sharder-run
  cluster:
    server: https://127.0.0.1:$0
    certificate-authority-data: $1
users:
- name: sharder-run
  user:
    token: $2
contexts:
- name: sharder-run
  context:
    cluster: sharder-run
    user: sharder-run
    namespace: $3
)";

// Only its owner can read it, and no reader sees it half written.
absl::Status ReplaceFile(const std::string& path, absl::string_view content) {
  std::string temporary = path + ".XXXXXX";
  const int file = mkstemp(temporary.data());
  const bool written =
      file >= 0 &&
      write(file, content.data(), content.size()) == static_cast<ssize_t>(content.size()) &&
      rename(temporary.c_str(), path.c_str()) == 0;
  const int error = errno;
  if (file >= 0) close(file);
  if (written) return absl::OkStatus();
  if (file >= 0) unlink(temporary.c_str());
  return absl::FailedPreconditionError(
      absl::StrCat("cannot write ", Quoted(path), ": ", std::generic_category().message(error)));
}

bool IsOurs(const Host& host, const std::string& path) {
  return absl::StartsWith(host.read_file(path, 1 << 20).value_or(""), kSignature);
}

// A volume outlives a restart of the container.
bool IsFreeVolume(const Host& host, const std::string& folder) {
  std::error_code error;
  return access(folder.c_str(), W_OK) == 0 &&
         (std::filesystem::is_empty(folder, error) || IsOurs(host, folder + "/kubeconfig"));
}

// A container with a read-only root still has /dev/shm.
std::string MakeTemporaryFolder(const Host& host) {
  for (const std::string& parent :
       {host.Variable("TMPDIR"), std::string("/tmp"), std::string("/dev/shm")}) {
    std::string folder = parent + "/sharder-run.XXXXXX";
    if (!parent.empty() && mkdtemp(folder.data()) != nullptr) return folder;
  }
  return "";
}

}  // namespace

absl::StatusOr<std::unique_ptr<RelayFiles>> RelayFiles::Prepare(
    const Host& host, const std::string& kubeconfig, const std::string& in_cluster_folder) {
  std::unique_ptr<RelayFiles> files(new RelayFiles);
  std::error_code error;
  if (IsFreeVolume(host, in_cluster_folder) &&
      ReplaceFile(in_cluster_folder + "/kubeconfig", kSignature).ok()) {
    files->in_cluster_folder_ = in_cluster_folder;
    files->kubeconfig_ = in_cluster_folder + "/kubeconfig";
  }
  if (!kubeconfig.empty()) {
    files->kubeconfig_ = std::filesystem::absolute(kubeconfig, error);
    if (std::filesystem::exists(kubeconfig, error) && !IsOurs(host, kubeconfig) &&
        !(std::filesystem::is_regular_file(kubeconfig, error) &&
          std::filesystem::is_empty(kubeconfig, error))) {
      return absl::FailedPreconditionError(
          absl::StrCat("--controller-kubeconfig: ", Quoted(kubeconfig),
                       " exists and would be overwritten; name a new file"));
    }
  } else if (files->kubeconfig_.empty()) {
    files->temporary_folder_ = MakeTemporaryFolder(host);
    if (files->temporary_folder_.empty()) {
      return absl::FailedPreconditionError(
          "cannot write the controller's kubeconfig to $TMPDIR, /tmp or /dev/shm; name a writable "
          "file with --controller-kubeconfig");
    }
    files->kubeconfig_ = files->temporary_folder_ + "/kubeconfig";
  }
  if (const absl::Status status = ReplaceFile(files->kubeconfig_, kSignature); !status.ok()) {
    return absl::FailedPreconditionError(absl::StrCat(
        status.message(), "; name a file in a writable folder with --controller-kubeconfig"));
  }
  return files;
}

RelayFiles::~RelayFiles() {
  std::error_code ignored;
  if (!temporary_folder_.empty()) std::filesystem::remove_all(temporary_folder_, ignored);
}

absl::Status RelayFiles::Write(const RelayContact& contact,
                               std::map<std::string, std::string>& variables) const {
  absl::Status status = ReplaceFile(
      kubeconfig_,
      absl::StrCat(kSignature,
                   absl::Substitute(kKubeconfigTemplate, contact.port,
                                    absl::Base64Escape(contact.authority_pem),
                                    Json(contact.token).text(), Json(contact.ns).text())));
  variables["KUBECONFIG"] = kubeconfig_;
  // Without these two, in-cluster configuration fails where it would bypass the relay.
  variables.erase("KUBERNETES_SERVICE_HOST");
  variables.erase("KUBERNETES_SERVICE_PORT");
  if (!in_cluster_folder_.empty()) {
    variables["KUBERNETES_SERVICE_HOST"] = "127.0.0.1";
    variables["KUBERNETES_SERVICE_PORT"] = variables["KUBERNETES_SERVICE_PORT_HTTPS"] =
        absl::StrCat(contact.port);
    status.Update(ReplaceFile(in_cluster_folder_ + "/token", contact.token));
    status.Update(ReplaceFile(in_cluster_folder_ + "/ca.crt", contact.authority_pem));
    status.Update(ReplaceFile(in_cluster_folder_ + "/namespace", contact.ns));
  }
  // Only Go leaves loopback out by itself.
  if (variables.contains("HTTPS_PROXY") || variables.contains("https_proxy")) {
    const std::string exempt = variables[variables.contains("NO_PROXY") ? "NO_PROXY" : "no_proxy"];
    for (const char* name : {"NO_PROXY", "no_proxy"}) {
      std::string& list = variables.try_emplace(name, exempt).first->second;
      if (list != "*") absl::StrAppend(&list, list.empty() ? "" : ",", "127.0.0.1");
    }
  }
  return status;
}

std::string RelayFiles::Advice() const {
  return absl::StrCat(
      "have it read $KUBECONFIG, or give its own flag the path that --controller-kubeconfig names",
      in_cluster_folder_.empty() ? "; for in-cluster configuration, use `sharderctl inject`" : "");
}

}  // namespace sharder
