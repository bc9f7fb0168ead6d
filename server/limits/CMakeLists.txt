modcast_library(release third_party::grpc)
