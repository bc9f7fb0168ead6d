modcast_subdirectories()

add_executable(modcast-client main.cc)
# Nothing refers to a command: each registers itself.
target_link_libraries(modcast-client PRIVATE
  client_agent "$<LINK_LIBRARY:WHOLE_ARCHIVE,client_commands>")
set_target_properties(modcast-client PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/libexec")

add_executable(modcast front.cc)
target_link_libraries(modcast PRIVATE client_flags client_supervisor)
add_dependencies(modcast modcast-client)
