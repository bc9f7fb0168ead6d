modcast_library(client/launch)
