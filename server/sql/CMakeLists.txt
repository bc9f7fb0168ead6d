modcast_library(base)
