modcast_library(release)
