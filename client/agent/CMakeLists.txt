modcast_library(client/fetch client/launch)
