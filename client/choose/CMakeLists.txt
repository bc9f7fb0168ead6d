modcast_library(client/cache client/remote)
