modcast_library(client/audit client/choose)
