modcast_library(proto server/bundles)
