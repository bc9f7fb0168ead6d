modcast_library(proto)
