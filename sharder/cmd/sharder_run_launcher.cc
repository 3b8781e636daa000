// Starts the sharder-run of a bundle with that bundle's own loader and libraries. It is linked
// statically, which sharder-run cannot be: Debian has cpprestsdk as a shared library only.

#include <sys/auxv.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

int main(int argc, char** argv) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): that is how getauxval returns a path.
  const std::string self = reinterpret_cast<const char*>(getauxval(AT_EXECFN));
  std::string libraries = self.substr(0, self.rfind('/') + 1) + "lib";
  std::string loader = libraries + "/ld.so";
  std::string option = "--library-path";
  std::string program = libraries + "/sharder-run";
  std::vector<char*> args = {loader.data(), option.data(), libraries.data(), program.data()};
  args.insert(args.end(), argv + 1, argv + argc + 1);

  // What the image preloads was built for the image's C library.
  if (const char* preload = std::getenv("LD_PRELOAD")) setenv("SHARDER_RUN_LD_PRELOAD", preload, 1);
  unsetenv("LD_PRELOAD");
  execv(loader.c_str(), args.data());
  std::fprintf(
      stderr, "sharder-run: cannot run %s: %s; use the folder that `sharder-run --install` fills\n",
      loader.c_str(), std::strerror(errno));
  return 1;
}
