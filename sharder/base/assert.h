// Checks of invariants. They run in debug builds, in tests, and where SHARDER_ASSERTIONS is set.
#pragma once

#include <cstdlib>

// Aborts unless `condition` holds. It has no side effects, as a release does not evaluate it.
#define SHARDER_ASSERT(condition)                \
  (!::sharder::assertions_enabled || (condition) \
       ? void()                                  \
       : ::sharder::AssertionFailed(#condition, __FILE__, __LINE__))

namespace sharder {

// A variable and not a build option, so that the tests check the very code that is released.
#ifdef NDEBUG
inline bool assertions_enabled = std::getenv("SHARDER_ASSERTIONS") != nullptr;
#else
inline bool assertions_enabled = true;
#endif

[[noreturn]] void AssertionFailed(const char* condition, const char* file, int line);

}  // namespace sharder
