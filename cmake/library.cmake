# Makes a library of the current directory, named after its path: client/cache
# is client_cache. The arguments are what it depends on, by path or by target.
#
# The source root is on nobody's include path. Each library has a directory that
# leads to its own headers alone, so a header of ours is found only through a
# chain of links.
function(modcast_library)
  file(RELATIVE_PATH path "${PROJECT_SOURCE_DIR}" "${CMAKE_CURRENT_SOURCE_DIR}")
  string(REPLACE / _ name "${path}")
  string(REPLACE / _ links "${ARGN}")
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
  if(sources)
    add_library(${name} STATIC ${sources})
    set(scope PUBLIC)
  else()
    add_library(${name} INTERFACE)
    set(scope INTERFACE)
  endif()
  target_link_libraries(${name} ${scope} ${links})

  set(include "${CMAKE_CURRENT_BINARY_DIR}/include")
  cmake_path(GET path PARENT_PATH parent)
  file(MAKE_DIRECTORY "${include}/${parent}")
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}" "${include}/${path}" SYMBOLIC)
  target_include_directories(${name} ${scope} "${include}")
  target_include_directories(${name} SYSTEM ${scope} "${CMAKE_CURRENT_BINARY_DIR}/generated")
endfunction()

function(modcast_subdirectories)
  file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH directory)
    add_subdirectory("${directory}")
  endforeach()
endfunction()
