file(GLOB protos CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" modcast/v1/*.proto)
modcast_protobuf(api GRPC ROOT proto FILES ${protos})
modcast_library(api release)
