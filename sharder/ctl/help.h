// sharderctl's help texts, made from the table of commands.
#pragma once

#include <string>

#include "sharder/ctl/commands.h"

namespace sharder {

// "explain RING RESOURCE [NAMESPACE/]NAME".
std::string Synopsis(const CommandSpec& command);
// For the whole program if `command` is null.
std::string HelpFor(const CommandSpec* command);

}  // namespace sharder
