# The unit tests replay the targets' seeds, so every build compiles all of this.
modcast_library(client/agent client/publish server/sqlite server/web GTest::gmock)
add_library(fuzz_main OBJECT main.cc)
target_link_libraries(fuzz_main PUBLIC tests_fuzz)

if(MODCAST_SANITIZE STREQUAL "address")
  add_executable(fuzzer)
  target_link_libraries(fuzzer PRIVATE fuzz_main)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()
