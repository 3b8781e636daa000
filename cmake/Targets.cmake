# The few ways in which this project declares a target.

add_library(sharder_options INTERFACE)
target_include_directories(sharder_options INTERFACE "${PROJECT_SOURCE_DIR}")
# Designated initialisers leave fields at their defaults on purpose.
target_compile_options(sharder_options INTERFACE
  -Wall -Wextra -Wno-missing-field-initializers $<$<BOOL:${SHARDER_WERROR}>:-Werror>)
if(SHARDER_SANITIZE)
  target_compile_options(sharder_options INTERFACE
    -fsanitize=${SHARDER_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer
    $<$<CXX_COMPILER_ID:Clang>:-fsanitize-ignorelist=${CMAKE_CURRENT_LIST_DIR}/sanitizer-ignorelist.txt>)
  # Clang 14 cannot compile a coroutine with this check.
  target_compile_options(sharder_options INTERFACE
    $<$<AND:$<CXX_COMPILER_ID:Clang>,$<BOOL:$<TARGET_PROPERTY:HAS_COROUTINES>>>:-fno-sanitize=function>)
  target_link_options(sharder_options INTERFACE -fsanitize=${SHARDER_SANITIZE})
endif()

function(sharder_add_folder folder)
  if(EXISTS "${PROJECT_SOURCE_DIR}/${folder}/CMakeLists.txt")
    add_subdirectory(${folder})
  endif()
endfunction()

# sharder_library(NAME [PUBLIC libraries...] [PRIVATE libraries...])
# Builds this folder's sources into the library sharder_NAME.
function(sharder_library name)
  cmake_parse_arguments(arg "" "" "PUBLIC;PRIVATE" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  add_library(sharder_${name} STATIC ${sources})
  target_link_libraries(sharder_${name} PUBLIC sharder_options ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
endfunction()

# sharder_test(NAME libraries...)
# Builds this folder's *_test.cc into the Catch2 program and ctest test NAME_test.
function(sharder_test name)
  file(GLOB sources CONFIGURE_DEPENDS *_test.cc)
  add_executable(${name}_test ${sources})
  target_link_libraries(${name}_test PRIVATE ${ARGN} sharder_test_main)
  target_compile_definitions(${name}_test PRIVATE SHARDER_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  # Optimising assertions costs minutes and gains nothing.
  target_compile_options(${name}_test PRIVATE -O0)
  set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/test")
  add_test(NAME ${name}_test COMMAND ${name}_test)
  set_tests_properties(${name}_test PROPERTIES LABELS unit)
endfunction()
