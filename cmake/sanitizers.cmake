# Sanitized builds, which take Clang. docs/testing.md says what they cover.

set(MODCAST_SANITIZE "" CACHE STRING "'address' (with UBSan and libFuzzer) or 'thread'")

if(MODCAST_SANITIZE STREQUAL "address")
  set(sanitizers -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all)
elseif(MODCAST_SANITIZE STREQUAL "thread")
  set(sanitizers -fsanitize=thread)
elseif(MODCAST_SANITIZE)
  message(FATAL_ERROR "MODCAST_SANITIZE is '${MODCAST_SANITIZE}'; use 'address' or 'thread'.")
endif()

if(MODCAST_SANITIZE)
  # Without NDEBUG, Abseil checks its preconditions.
  set(CMAKE_CXX_FLAGS_RELEASE "-O1 -g1 -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS")
  add_compile_options(${sanitizers})
  add_link_options(${sanitizers})
  # mold 1.10 stays at -Bstatic after --pop-state, and libgcc_s is only shared.
  set(CMAKE_CXX_STANDARD_LIBRARIES -Wl,-Bdynamic)
endif()
