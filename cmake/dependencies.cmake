# The libraries, linked statically. Debian's CMake targets are all shared, so
# these come from pkg-config.

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)

set(MISSING_HINT "On Debian, './dev setup' installs what the build needs.")

# Defines third_party::NAME from pkg-config MODULES and further LIBRARIES.
function(modcast_dependency name)
  cmake_parse_arguments(arg "" "" "MODULES;LIBRARIES" ${ARGN})
  pkg_check_modules(${name} QUIET ${arg_MODULES})
  if(NOT ${name}_FOUND)
    message(FATAL_ERROR "Missing one of: ${arg_MODULES}. ${MISSING_HINT}")
  endif()
  set(libraries ${arg_LIBRARIES} ${${name}_STATIC_LIBRARIES})
  list(REMOVE_DUPLICATES libraries)
  list(REMOVE_ITEM libraries c m dl rt pthread)
  list(TRANSFORM libraries PREPEND "-l")
  list(JOIN libraries "," libraries)
  add_library(third_party::${name} INTERFACE IMPORTED)
  target_include_directories(third_party::${name} INTERFACE ${${name}_INCLUDE_DIRS})
  target_link_directories(third_party::${name} INTERFACE ${${name}_STATIC_LIBRARY_DIRS})
  # A group, because these archives refer to each other in circles.
  target_link_libraries(third_party::${name} INTERFACE
    "-Wl,--push-state,-Bstatic,--start-group,${libraries},--end-group,--pop-state"
    Threads::Threads)
endfunction()

modcast_dependency(core MODULES absl_flat_hash_map absl_random_random absl_statusor
  absl_str_format absl_synchronization libcrypto libzstd re2)
modcast_dependency(grpc MODULES grpc++ protobuf)
modcast_dependency(reflection MODULES grpc++ protobuf LIBRARIES grpc++_reflection)
modcast_dependency(sqlite MODULES sqlite3)
modcast_dependency(event MODULES libevent_extra libevent_openssl libevent_pthreads
  libevent_core openssl)
modcast_dependency(zlib MODULES zlib)

find_program(PROTOC protoc)
find_program(GRPC_CPP_PLUGIN grpc_cpp_plugin)
if(NOT PROTOC OR NOT GRPC_CPP_PLUGIN)
  message(FATAL_ERROR "Missing protoc or grpc_cpp_plugin. ${MISSING_HINT}")
endif()
