file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(unit_tests ${sources})
target_link_libraries(unit_tests PRIVATE
  client_agent client_supervisor server_storage tests_fuzz GTest::gmock_main)
# Tests pick their names freely.
set_target_properties(unit_tests PROPERTIES UNITY_BUILD OFF)

if(MODCAST_SANITIZE STREQUAL "thread")
  # Has the linker send calls of each symbol named there to its wrapper.
  file(READ abseil_for_tsan.cc text)
  string(REGEX MATCHALL "_ZNK?4absl[A-Za-z0-9_]+" symbols "${text}")
  list(TRANSFORM symbols PREPEND "LINKER:--wrap=")
  target_link_options(unit_tests PRIVATE ${symbols})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS abseil_for_tsan.cc)
endif()
