modcast_library(client/protocol)
