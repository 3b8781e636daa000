// The command-line client, which is also the kubectl plugin "sharder".

#include <iostream>

#include "absl/strings/match.h"
#include "sharder/ctl/completion.h"
#include "sharder/ctl/sharderctl.h"

int main(int argc, char** argv) {
  std::vector<std::string> words(argv + 1, argv + argc);
  if (absl::EndsWith(argv[0], "kubectl_complete-sharder")) {
    words.insert(words.begin(), sharder::kCompleteCommand);
  }
  return sharder::Sharderctl(words, SHARDER_VERSION, std::cout, std::cerr);
}
