sharder_library(sim PUBLIC sharder_protocol absl::str_format)

foreach(folder model scenarios wrapped seeded contract)
  if(EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt")
    add_subdirectory(${folder})
  endif()
endforeach()
