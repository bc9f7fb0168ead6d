# Compiler and linker settings.

# Options structs are filled in with designated initializers, in part.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers
  -ffunction-sections -fdata-sections -fstack-protector-strong)
# GCC 12 warns of overlap, wrongly, where a literal is added to a std::string.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)
# GCC spends a tenth of its time collecting garbage, unless it may use 512 MB.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:--param=ggc-min-heapsize=524288>)
add_compile_options(
  "$<$<CXX_COMPILER_ID:Clang>:-Wno-missing-designated-field-initializers;-Wthread-safety>")

# Only glibc stays dynamic: the programs then start in a few milliseconds, and
# run on hosts that have nothing installed. A sanitizer intercepts parts of the
# C++ library, which it can do only if that is dynamic.
if(NOT MODCAST_SANITIZE)
  add_link_options(-static-libstdc++ -static-libgcc)
endif()
add_link_options(LINKER:--gc-sections LINKER:--as-needed LINKER:-z,relro,-z,now)

find_program(MOLD mold)
if(MOLD)
  add_link_options(-fuse-ld=mold)
endif()

# With a base directory, checkouts in different places share their objects.
find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER
    "${CMAKE_COMMAND}" -E env "CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}" "${CCACHE}")
endif()
