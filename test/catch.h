// Catch2, in whichever major version the system has.
#pragma once

#include <catch2/catch.hpp>
