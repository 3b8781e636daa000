// Says what a decision alone does not: which setting applies, and what to expect.
#pragma once

#include <string>
#include <vector>

#include "sharder/admin/lookup.h"

namespace sharder {

// Printable sentences. `site` has the ring's view.
std::vector<std::string> NotesOn(const RingReport& ring, const Site& site, const Finding& finding);

}  // namespace sharder
