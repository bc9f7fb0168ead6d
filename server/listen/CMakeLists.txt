modcast_library(server/limits server/tls)
