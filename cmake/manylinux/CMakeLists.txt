# Links programs so that they run on glibc 2.17 and later. They still use the
# host's own glibc, and so its name services, its libpq and its security updates.

option(MANYLINUX "Link for glibc 2.17 and later" OFF)

add_library(newer_glibc OBJECT EXCLUDE_FROM_ALL newer_glibc.cc)
# The host's libraries, such as libpq, must go on calling the host's functions.
target_compile_options(newer_glibc PRIVATE -fvisibility=hidden)

if(NOT MANYLINUX)
  return()
endif()

find_program(PYTHON python3 REQUIRED)
execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND "${PYTHON}"
  "${CMAKE_CURRENT_SOURCE_DIR}/age_glibc.py" "${CMAKE_CXX_COMPILER}" "${CMAKE_CURRENT_BINARY_DIR}")
foreach(program modcast modcast-client modcast-server)
  target_link_libraries(${program} PRIVATE newer_glibc)
  target_link_directories(${program} BEFORE PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
  set_target_properties(${program} PROPERTIES SKIP_BUILD_RPATH ON)
  # Before 2.34, these three held part of what is now in libc. An old loader
  # finds a function there only if they come before libc.
  target_link_options(${program} PRIVATE LINKER:--wrap=__libc_start_main
    LINKER:--push-state,--no-as-needed,-l:libpthread.so.0,-l:libdl.so.2,-l:librt.so.1,--pop-state)
endforeach()
