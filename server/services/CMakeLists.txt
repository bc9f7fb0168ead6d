modcast_library(server/health)
