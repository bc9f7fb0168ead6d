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
set(GENERATED_DIR "${PROJECT_BINARY_DIR}/generated")

include(cmake/sanitizers.cmake)
include(cmake/toolchain.cmake)
include(cmake/dependencies.cmake)
include(cmake/generate.cmake)

include_directories("${PROJECT_SOURCE_DIR}")
include_directories(SYSTEM "${GENERATED_DIR}")

# A library of the .cc files in one directory. Its links are the only parts
# that it may depend on.
function(modcast_library name directory)
  file(GLOB sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/${directory}/*.cc")
  list(FILTER sources EXCLUDE REGEX "/(main|front|log)\\.cc$")
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC ${ARGN})
endfunction()

modcast_library(base base third_party::core)

configure_file(release/version.h.in "${GENERATED_DIR}/release/version.h")
modcast_library(release release base)

modcast_protobuf(api GRPC ROOT proto FILES
  modcast/v1/common.proto modcast/v1/modules.proto modcast/v1/channels.proto
  modcast/v1/audit.proto modcast/v1/admin.proto)
modcast_library(proto proto api release)

file(GLOB migrations CONFIGURE_DEPENDS server/store/migrations/*.sql)
modcast_embed(server/store/migrations.inc ${migrations})
modcast_library(server_store server/store release third_party::sqlite)
add_library(server_log STATIC server/log.cc)
target_link_libraries(server_log PUBLIC base third_party::grpc)
modcast_library(server_bundles server/bundles server_store server_log)
modcast_library(server_audit server/audit server_bundles proto)
modcast_library(server_rpc server/rpc server_audit third_party::reflection)
modcast_embed(server/web/style.inc "${PROJECT_SOURCE_DIR}/server/web/style.css")
modcast_library(server_web server/web server_audit third_party::event)
modcast_library(server server server_rpc server_web)
add_executable(modcast-server server/main.cc)
target_link_libraries(modcast-server PRIVATE server)

modcast_library(client_settings client/settings release)
modcast_library(client_launch client/launch client_settings)
modcast_library(client_supervisor client/supervisor client_launch)
modcast_library(client_remote client/remote client_settings proto)
modcast_library(client_cache client/cache release)
modcast_library(client_audit client/audit client_cache client_remote)
modcast_library(client_agent client/agent client_audit client_launch)
modcast_embed(client/publish/compile_worker.inc
  "${PROJECT_SOURCE_DIR}/client/publish/compile_worker.py")
modcast_library(client_publish client/publish client_remote third_party::zlib)
modcast_protobuf(reports ROOT . FILES client/cli/reports.proto)
modcast_library(client_cli client/cli client_agent client_publish client_supervisor reports)
add_executable(modcast-client client/cli/main.cc)
target_link_libraries(modcast-client PRIVATE client_cli)
set_target_properties(modcast-client PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/libexec")
add_executable(modcast client/cli/front.cc client/cli/syntax.cc)
target_link_libraries(modcast PRIVATE client_supervisor)
add_dependencies(modcast modcast-client)

include(cmake/install.cmake)

if(MODCAST_TESTS)
  find_package(GTest REQUIRED)
  add_subdirectory(tests/fuzz)
  add_subdirectory(tests/unit)
  add_executable(bench-load tests/bench/load.cc)
  target_link_libraries(bench-load PRIVATE proto)
endif()
