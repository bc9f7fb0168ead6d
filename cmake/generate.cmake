# Generated sources. They go to generated/, in the caller's build directory.

# A library of the messages, and with GRPC the services, of FILES below ROOT.
function(modcast_protobuf name)
  cmake_parse_arguments(arg "GRPC" "ROOT" "FILES" ${ARGN})
  set(root "${PROJECT_SOURCE_DIR}/${arg_ROOT}")
  set(generated "${CMAKE_CURRENT_BINARY_DIR}/generated")
  file(MAKE_DIRECTORY "${generated}")
  set(flags "--cpp_out=${generated}")
  set(suffixes .pb.h .pb.cc)
  if(arg_GRPC)
    list(APPEND flags "--grpc_out=${generated}" "--plugin=protoc-gen-grpc=${GRPC_CPP_PLUGIN}")
    list(APPEND suffixes .grpc.pb.h .grpc.pb.cc)
  endif()
  foreach(suffix IN LISTS suffixes)
    list(TRANSFORM arg_FILES REPLACE "(.*)\\.proto$" "${generated}/\\1${suffix}"
      OUTPUT_VARIABLE files)
    list(APPEND outputs ${files})
  endforeach()
  list(TRANSFORM arg_FILES PREPEND "${root}/" OUTPUT_VARIABLE inputs)
  add_custom_command(OUTPUT ${outputs} DEPENDS ${inputs}
    COMMAND "${PROTOC}" "-I${root}" ${flags} ${arg_FILES})
  add_custom_target(${name}_sources DEPENDS ${outputs})
  add_library(${name} STATIC ${outputs})
  add_dependencies(${name} ${name}_sources)
  # Each file of messages has the same file-local names.
  list(FILTER outputs EXCLUDE REGEX "\\.grpc\\.pb\\.")
  set_source_files_properties(${outputs} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  target_include_directories(${name} SYSTEM PUBLIC "${generated}")
  target_link_libraries(${name} PUBLIC third_party::grpc)
endfunction()

# Writes `output`, a file to #include: the given files as C++ string literals,
# separated by commas.
function(modcast_embed output)
  foreach(file IN LISTS ARGN)
    file(READ "${file}" text)
    string(APPEND literals "${separator}R\"embedded(${text})embedded\"")
    set(separator ",\n")
  endforeach()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  file(CONFIGURE OUTPUT "generated/${output}" CONTENT "@literals@\n" @ONLY)
endfunction()
