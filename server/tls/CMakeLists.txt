modcast_library(server/log server/net)
