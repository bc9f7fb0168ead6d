modcast_library(third_party::core)
# dtl has a member, never instantiated, that only GCC accepts.
target_compile_options(base PRIVATE
  "$<$<CXX_COMPILER_ID:Clang>:-fdelayed-template-parsing;-Wno-delayed-template-parsing-in-cxx20>")
