#define CATCH_CONFIG_RUNNER
#include "sharder/base/assert.h"
#include "test/catch.h"

int main(int argc, char** argv) {
  sharder::assertions_enabled = true;
  return Catch::Session().run(argc, argv);
}
