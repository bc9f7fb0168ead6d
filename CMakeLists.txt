cmake_minimum_required(VERSION 3.25)
project(modcast VERSION 0.1.0 LANGUAGES CXX)

option(MODCAST_TESTS "Build the unit tests" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# The build directory is laid out like an installation, so it runs in place.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
# Most of a file's time goes on headers, so a directory is compiled as one. Its
# file-local names must then differ. The linter still takes each file alone.
set(CMAKE_UNITY_BUILD ON CACHE BOOL "Compile each directory as one file")
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

include(cmake/sanitizers.cmake)
include(cmake/toolchain.cmake)
include(cmake/dependencies.cmake)
include(cmake/notices.cmake)
include(cmake/generate.cmake)
include(cmake/library.cmake)

foreach(directory base release proto reports server client)
  add_subdirectory(${directory})
endforeach()

add_subdirectory(cmake/manylinux)
include(cmake/install.cmake)

if(MODCAST_TESTS)
  find_package(GTest REQUIRED)
  include_directories("${PROJECT_SOURCE_DIR}")  # Tests may reach anything.
  add_subdirectory(tests/fuzz)
  add_subdirectory(tests/unit)
  add_executable(bench-load tests/bench/load.cc)
  target_link_libraries(bench-load PRIVATE proto)
endif()
