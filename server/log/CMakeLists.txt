modcast_library(base third_party::grpc)
