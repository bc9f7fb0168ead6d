# What is installed, and the same layout in the build directory:
#
#   bin/modcast, bin/modcast-server
#   libexec/modcast-client   the full client, which bin/modcast starts
#   share/modcast/python/    the package and its sitecustomize, for `modcast run`
#   share/modcast/NOTICES    the licences of the libraries that are linked in
#
# A wheel also puts the package, modcast.pth and modcast.start in site-packages.

set(python_dir "${PROJECT_SOURCE_DIR}/client/python")
set(share_dir "${PROJECT_BINARY_DIR}/share/modcast")

file(GLOB_RECURSE python_files CONFIGURE_DEPENDS RELATIVE "${python_dir}"
  "${python_dir}/sitecustomize.py" "${python_dir}/modcast/*.py")
foreach(file IN LISTS python_files)
  add_custom_command(OUTPUT "${share_dir}/python/${file}" DEPENDS "${python_dir}/${file}"
    COMMAND "${CMAKE_COMMAND}" -E copy "${python_dir}/${file}" "${share_dir}/python/${file}")
endforeach()
list(TRANSFORM python_files PREPEND "${share_dir}/python/")
add_custom_target(bootstrap ALL DEPENDS ${python_files})

if(SKBUILD)
  set(bin_destination "${SKBUILD_SCRIPTS_DIR}")
  set(prefix "${SKBUILD_DATA_DIR}")
  install(FILES "${python_dir}/modcast.pth" "${python_dir}/modcast.start" DESTINATION .)
else()
  set(bin_destination bin)
  set(prefix .)
endif()
install(TARGETS modcast modcast-server DESTINATION "${bin_destination}")
install(TARGETS modcast-client DESTINATION "${prefix}/libexec")
install(DIRECTORY "${share_dir}" DESTINATION "${prefix}/share"
  PATTERN __pycache__ EXCLUDE)
