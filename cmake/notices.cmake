# Describes the libraries that are linked in, from Debian's packages: their
# licences in share/modcast/NOTICES, and their versions in LINKED_LIBRARIES.

string(REGEX MATCH "^[0-9]+" compiler_major "${CMAKE_CXX_COMPILER_VERSION}")
set(notices "modcast's programs contain these libraries.\n")
set(LINKED_LIBRARIES "")
# The package of libstdc++ also answers for libgcc.
foreach(package libabsl-dev libc-ares-dev libcli11-dev libdtl-dev libevent-dev libgrpc++-dev
    libprotobuf-dev libre2-dev libsqlite3-dev libssl-dev libstdc++-${compiler_major}-dev
    libtoml11-dev libzstd-dev zlib1g-dev)
  set(copyright "/usr/share/doc/${package}/copyright")
  set(text "Its licence is not on the machine that built this; see its own source.\n")
  if(EXISTS "${copyright}")
    file(READ "${copyright}" text)
  endif()
  string(APPEND notices "\n======== ${package} ========\n\n${text}")

  execute_process(COMMAND dpkg-query --show "--showformat=\${Version}" ${package}
    OUTPUT_VARIABLE version ERROR_QUIET)
  if(NOT version)
    set(version unknown)
  endif()
  string(APPEND LINKED_LIBRARIES "\n${package} ${version}")
endforeach()

# Debian's copyright files refer to these, and do not repeat them.
foreach(licence Apache-2.0 GPL-3)
  if(EXISTS /usr/share/common-licenses/${licence})
    file(READ /usr/share/common-licenses/${licence} text)
    string(APPEND notices "\n======== ${licence} ========\n${text}")
  endif()
endforeach()
file(WRITE "${PROJECT_BINARY_DIR}/share/modcast/NOTICES" "${notices}")

# So that an upgrade of a package shows in the next build.
if(EXISTS /var/lib/dpkg/status)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS /var/lib/dpkg/status)
endif()
