modcast_library(client/settings proto)
