// The whole of sharderctl.
#pragma once

#include <ostream>
#include <string>
#include <vector>

namespace sharder {

// `words` is without the program's name. Returns the exit code.
int Sharderctl(const std::vector<std::string>& words, const std::string& version, std::ostream& out,
               std::ostream& err);

}  // namespace sharder
