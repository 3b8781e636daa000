// Shell completion. The scripts only pass the command line on, so all shells complete alike.
#pragma once

#include <string>
#include <vector>

namespace sharder {

// The hidden command that the scripts run.
inline constexpr char kCompleteCommand[] = "__complete";

// The candidates for the last of `words`, which may be empty. With none, shells offer files. Names
// of rings, shards and the like come from the sharder or the cluster, if that answers at once.
std::vector<std::string> Complete(std::vector<std::string> words);

}  // namespace sharder
