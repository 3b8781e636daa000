// Catch2, in whichever major version the system has. Tests spell the string matchers as version 2
// does: Catch::Contains, Catch::StartsWith and Catch::EndsWith.
#pragma once

#if __has_include(<catch2/catch_all.hpp>)

#include <catch2/catch_all.hpp>
#include <string>

namespace Catch {

using Matchers::EndsWith;
using Matchers::StartsWith;

// Version 3 has given this name to a matcher of ranges.
inline auto Contains(const std::string& text) { return Matchers::ContainsSubstring(text); }

}  // namespace Catch

using Catch::Approx;

#else

#include <catch2/catch.hpp>

#endif
