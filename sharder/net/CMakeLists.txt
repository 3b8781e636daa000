find_package(OpenSSL 3 REQUIRED)
find_package(Boost 1.74 REQUIRED)
find_package(cpprestsdk REQUIRED)
pkg_check_modules(cares REQUIRED IMPORTED_TARGET libcares)

sharder_library(net
  PUBLIC sharder_base sharder_pki
  PRIVATE absl::cleanup Boost::headers OpenSSL::SSL Threads::Threads
    cpprestsdk::cpprest PkgConfig::cares)
# Without this, cpprestsdk defines a macro named U.
target_compile_definitions(sharder_net PRIVATE _TURN_OFF_PLATFORM_STRING)
# <linux/tcp.h> clashes with the <netinet/tcp.h> that Asio includes.
set_source_files_properties(socket_ref.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
