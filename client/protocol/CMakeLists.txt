modcast_library(client/settings)
