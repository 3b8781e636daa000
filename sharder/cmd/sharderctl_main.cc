// The command-line client.

#include <iostream>

#include "sharder/ctl/sharderctl.h"

int main(int argc, char** argv) {
  return sharder::Sharderctl({argv + 1, argv + argc}, SHARDER_VERSION, std::cout, std::cerr);
}
