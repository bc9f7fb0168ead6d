modcast_library(client/cli client/supervisor)
