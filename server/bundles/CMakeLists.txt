modcast_library(server/log server/store)
