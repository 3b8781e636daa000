cmake_minimum_required(VERSION 3.25)
project(sharder VERSION 0.1.0 DESCRIPTION "Shards Kubernetes controllers" LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
# Most of a file's compile time goes to headers, so each library is compiled as one file.
if(NOT DEFINED CMAKE_UNITY_BUILD AND NOT CMAKE_BUILD_TYPE MATCHES "^(Debug|None)$")
  set(CMAKE_UNITY_BUILD ON)
endif()
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
# Boost is found by its own package file.
if(POLICY CMP0167)
  cmake_policy(SET CMP0167 NEW)
endif()

# The programs need no test library. Whoever asks for the tests gets them or an error.
find_package(Catch2 QUIET)
option(BUILD_TESTING "Build the tests and the benchmark's programs" ${Catch2_FOUND})
option(SHARDER_WERROR "Treat compiler warnings as errors" OFF)
option(SHARDER_CHECK_INCLUDES "Check that each library links what it includes" OFF)
set(SHARDER_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(GNUInstallDirs)
include(cmake/Targets.cmake)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(absl REQUIRED)
find_package(RapidJSON REQUIRED)

add_subdirectory(proto)

# Each folder may use only those before it.
foreach(folder
    base yaml cli api pki
    kube
    placement protocol fleet/access fleet
    status membership admission
    assign/queue assign/family assign/write assign/find assign
    control config
    net runtime serve
    shard relay/edit relay/http relay/rules relay run
    inject portforward admin ctl cmd)
  sharder_add_folder(sharder/${folder})
endforeach()

if(SHARDER_CHECK_INCLUDES)
  include(cmake/CheckIncludes.cmake)
endif()

if(BUILD_TESTING)
  enable_testing()
  find_package(Catch2 REQUIRED)
  foreach(folder test/unit test/model test/sim test/fuzz test/deploy test/e2e test/openssl bench)
    sharder_add_folder(${folder})
  endforeach()
endif()

include(cmake/Packaging.cmake OPTIONAL)
