# Fails unless each folder of sharder/ includes only the libraries that it links, and links only
# those that it includes. hack/lint.sh runs it. A library that another links PUBLIC counts as linked.

# Sets `result` to this project's own libraries in that property of the targets.
function(own_libraries result property)
  set(all "")
  foreach(target IN LISTS ARGN)
    get_target_property(libraries ${target} ${property})
    list(APPEND all ${libraries})
  endforeach()
  list(FILTER all INCLUDE REGEX "^sharder_")
  list(REMOVE_ITEM all sharder_options sharder_proto)
  set(${result} "${all}" PARENT_SCOPE)
endfunction()

# Sets `result` to the libraries whose headers the file includes: sharder_a_b for sharder/a/b/c.h.
function(included_libraries result file)
  file(STRINGS "${file}" includes REGEX "^#include \"sharder/")
  list(FILTER includes EXCLUDE REGEX "\\.pb\\.h\"")
  list(TRANSFORM includes REPLACE "^#include \"([^\"]*)/[^\"/]*\".*" "\\1")
  list(TRANSFORM includes REPLACE "/" "_")
  list(REMOVE_DUPLICATES includes)
  set(${result} "${includes}" PARENT_SCOPE)
endfunction()

function(check_includes folder)
  get_directory_property(visible DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  own_libraries(unused LINK_LIBRARIES ${visible})
  set(pending ${unused})
  while(pending)
    list(APPEND visible ${pending})
    own_libraries(pending INTERFACE_LINK_LIBRARIES ${pending})
    list(REMOVE_ITEM pending ${visible})
  endwhile()

  # A folder of programs has no library for its own headers.
  string(REPLACE "/" "_" own ${folder})
  list(APPEND visible ${own})

  file(GLOB files RELATIVE "${PROJECT_SOURCE_DIR}" ${folder}/*.h ${folder}/*.cc)
  foreach(file IN LISTS files)
    included_libraries(included ${file})
    list(REMOVE_ITEM unused ${included})
    list(REMOVE_ITEM included ${visible})
    if(included)
      message(SEND_ERROR "${file} includes ${included}, which ${folder}/CMakeLists.txt does not link")
    endif()
  endforeach()
  if(unused)
    message(SEND_ERROR "${folder}/CMakeLists.txt links ${unused}, which no file there includes")
  endif()
endfunction()

file(GLOB_RECURSE folders RELATIVE "${PROJECT_SOURCE_DIR}" sharder/CMakeLists.txt)
list(TRANSFORM folders REPLACE "/CMakeLists.txt$" "")
foreach(folder IN LISTS folders)
  check_includes(${folder})
endforeach()
