add_library(sharder_test_main STATIC main.cc)
target_link_libraries(sharder_test_main PUBLIC sharder_base Catch2::Catch2)
target_compile_options(sharder_test_main PRIVATE -O0)

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite ${suites})
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
