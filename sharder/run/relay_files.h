// The files and variables by which a controller finds the relay. None holds a credential of the
// cluster.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "sharder/base/host.h"

namespace sharder {

struct RelayContact {
  int port = 0;
  std::string authority_pem;
  std::string token;
  std::string ns;
};

class RelayFiles {
 public:
  // Chooses where they go, and overwrites nothing that it has not written. `kubeconfig` is the path
  // that was asked for, if any. `in_cluster_folder` is used if it is a writable volume of its own.
  static absl::StatusOr<std::unique_ptr<RelayFiles>> Prepare(const Host& host,
                                                             const std::string& kubeconfig,
                                                             const std::string& in_cluster_folder);
  // Removes what was only temporary.
  ~RelayFiles();

  // Writes the files, and edits the controller's variables to match.
  absl::Status Write(const RelayContact& contact,
                     std::map<std::string, std::string>& variables) const;
  // What to do about a controller that has not found them.
  std::string Advice() const;

 private:
  RelayFiles() = default;

  std::string kubeconfig_;
  std::string in_cluster_folder_;  // Empty if in-cluster configuration cannot be served.
  std::string temporary_folder_;
};

}  // namespace sharder
