# gRPC's CMake package insists on the plugins of every language, so pkg-config finds it.
pkg_check_modules(GRPC REQUIRED IMPORTED_TARGET GLOBAL grpc++ protobuf)
find_library(GRPC_REFLECTION grpc++_reflection HINTS ${GRPC_LIBRARY_DIRS} REQUIRED)
find_program(PROTOC protoc REQUIRED)
find_program(GRPC_CPP_PLUGIN grpc_cpp_plugin REQUIRED)

set(api sharder/admin/v1/admin)
set(out "${CMAKE_CURRENT_BINARY_DIR}")
add_custom_command(
  OUTPUT ${api}.pb.h ${api}.pb.cc ${api}.grpc.pb.h ${api}.grpc.pb.cc
  COMMAND "${PROTOC}" --cpp_out "${out}" --grpc_out "${out}"
          "--plugin=protoc-gen-grpc=${GRPC_CPP_PLUGIN}" ${api}.proto
  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
  DEPENDS ${api}.proto
  VERBATIM)

add_library(sharder_proto STATIC "${out}/${api}.pb.cc" "${out}/${api}.grpc.pb.cc")
target_include_directories(sharder_proto SYSTEM PUBLIC "${out}")
target_link_libraries(sharder_proto PUBLIC PkgConfig::GRPC PRIVATE sharder_options)
# Generated code is not ours to mend, and is not worth the minute that optimising it takes.
target_compile_options(sharder_proto PRIVATE -w -O0)
